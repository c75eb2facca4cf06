//! The layouts of nnU-Net v2 and of the Medical Segmentation Decathlon, which a `dataset.json` describes.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_io::Fault;
use serde_json::Value;

use super::{Layout, Listing, description, folders};
use crate::file_names::{file_name, images_in, pairing_stem, without_channel};
use crate::{Case, Split, Target};

pub fn read(listing: &mut Listing, description: &Path) -> Result<(), Fault> {
    let json = description::parse(description)?;
    let channel_names = json.get("channel_names").or(json.get("modality")).and_then(Value::as_object);
    if let Some(channels @ 2..) = channel_names.map(|names| names.len()) {
        return Err(Fault::content(format!(
            "it has {channels} channels, and a CT has one; list the CT's files in a CSV"
        )));
    }
    match json["training"].as_array().filter(|_| json.get("channel_names").is_none()) {
        Some(training) => read_decathlon(listing, training)?,
        None => read_nnunet(listing),
    }
    Ok(())
}

fn read_nnunet(listing: &mut Listing) {
    listing.layout = Layout::Nnunet;
    let folder = listing.path.clone();
    listing.states_split = folder.join("labelsTs").is_dir();
    let parts = [("Tr", Split::Train), ("Ts", Split::Test)];
    for (part, split) in parts.into_iter().take(if listing.states_split { 2 } else { 1 }) {
        let images = images_in(&folder.join(format!("images{part}")));
        let by_stem = images.into_iter().map(|image| (without_channel(&pairing_stem(&image)).to_owned(), image));
        folders::pair(listing, by_stem, &folder.join(format!("labels{part}")), &BTreeMap::new(), split);
    }
    listing.states_split = listing.cases.iter().any(|case| case.split == Split::Test);
}

fn read_decathlon(listing: &mut Listing, training: &[Value]) -> Result<(), Fault> {
    listing.layout = Layout::Decathlon;
    for entry in training {
        let file = |key: &str| entry[key].as_str().map(|path| listing.path.join(path.trim_start_matches("./")));
        let (Some(image), Some(mask)) = (file("image"), file("label")) else {
            return Err(Fault::content(format!(
                "the entry {entry} of `training` lacks its image or its label; add it"
            )));
        };
        // nnU-Net v1 lists an image without the number of its channel.
        let with_channel = image.with_file_name(file_name(&image).replace(".nii", "_0000.nii"));
        let image = if !image.exists() && with_channel.exists() { with_channel } else { image };
        listing.cases.push(Case::new(image, Target::Mask(mask)));
    }
    Ok(())
}
