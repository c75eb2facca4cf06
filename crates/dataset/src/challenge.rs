//! The layouts of nnU-Net v2 and of the Medical Segmentation Decathlon, which a `dataset.json` describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::folders::{images_in, pair, stem};
use crate::table::label_number;
use crate::{Case, DataSet, Layout, Split, Target};
use lungaug_io::Fault;

fn parse(description: &Path) -> Result<Value, Fault> {
    serde_json::from_str(&lungaug_io::read_text(description)?)
        .map_err(|error| Fault::content(format!("it is not JSON ({error}); mend it")))
}

/// Takes the names of the labels from a description, if there is one.
pub fn read_names(data: &mut DataSet, description: &Path) -> Result<(), Fault> {
    let json = if description.is_file() { parse(description)? } else { Value::Null };
    let number = |value: &Value| value.as_str().map_or_else(|| label_number(&value.to_string()), label_number);
    for (key, value) in json["labels"].as_object().into_iter().flatten() {
        // The Decathlon lists names by label, and nnU-Net labels by name. A region of several labels names none.
        let entry = number(value).map(|label| (label, key.as_str())).or_else(|| key.parse().ok().zip(value.as_str()));
        if let Some((label, name)) = entry {
            data.ignored.extend((name == "ignore").then_some(label));
            data.read_options.scheme.names.entry(label).or_insert_with(|| name.to_owned());
        }
    }

    Ok(())
}

pub fn read(data: &mut DataSet, folder: &Path, description: &Path) -> Result<(), Fault> {
    let json = parse(description)?;
    let channels = json
        .get("channel_names")
        .or(json.get("modality"))
        .and_then(Value::as_object)
        .map_or(1, |channels| channels.len());
    if channels > 1 {
        return Err(Fault::content(format!(
            "it has {channels} channels, and a CT has one; list the CT's files in a CSV"
        )));
    }
    read_names(data, description)?;
    let Some(training) = json["training"].as_array().filter(|_| json.get("channel_names").is_none()) else {
        data.layout = Layout::Nnunet;
        let named = |image: PathBuf| (stem(&image).trim_end_matches("_0000").to_owned(), image);
        for (part, split) in [("Tr", Split::Train), ("Ts", Split::Test)] {
            let labels = folder.join(format!("labels{part}"));
            if split == Split::Train || labels.is_dir() {
                pair(
                    data,
                    images_in(&folder.join(format!("images{part}"))).into_iter().map(named),
                    &labels,
                    &BTreeMap::new(),
                    split,
                );
            }
        }
        return Ok(());
    };
    data.layout = Layout::Decathlon;
    for entry in training {
        let file = |key: &str| entry[key].as_str().map(|path| folder.join(path.trim_start_matches("./")));
        let (image, mask) = file("image")
            .zip(file("label"))
            .ok_or_else(|| Fault::content("an entry of `training` lacks its image or its label; mend it"))?;
        // nnU-Net v1 lists an image without the number of its channel.
        let numbered =
            image.with_file_name(image.file_name().unwrap_or_default().to_string_lossy().replace(".nii", "_0000.nii"));
        data.cases
            .push(Case::new(if !image.exists() && numbered.exists() { numbered } else { image }, Target::Mask(mask)));
    }
    Ok(())
}
