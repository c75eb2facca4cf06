//! Data sets that are laid out as plain folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug_core::Remedy;
use lungaug_io::{At, Fault, Result};

use super::table::class_labels;
use super::{Layout, Listing};
use crate::file_names::{
    IMAGE_FOLDERS, LABEL_FOLDERS, LUNG_FOLDERS, child, file_name, images_in, is_named_like_a_mask, masks_by_stem,
    pairing_stem, subfolders,
};
use crate::labels::structures_in;
use crate::{Case, Split, Target};

/// Reads a folder for each split.
pub fn read_splits(listing: &mut Listing, splits: &[(Split, PathBuf)]) -> Result<()> {
    listing.states_split = true;
    for (split, folder) in splits {
        let first = listing.cases.len();
        read(listing, folder)?;
        for case in &mut listing.cases[first..] {
            case.split = *split;
        }
    }
    Ok(())
}

/// Reads `images/` beside `labels/`, a folder for each scan, or a folder for each class.
pub fn read(listing: &mut Listing, folder: &Path) -> Result<()> {
    if let (Some(images), Some(labels)) = (child(folder, IMAGE_FOLDERS), child(folder, LABEL_FOLDERS)) {
        listing.layout = Layout::Paired;
        let lungs = child(folder, LUNG_FOLDERS).map(|lungs| masks_by_stem(&lungs)).unwrap_or_default();
        let by_stem = images_in(&images).into_iter().map(|image| (pairing_stem(&image), image));
        pair(listing, by_stem, &labels, &lungs, Split::Train);
        return Ok(());
    }
    let subfolders = subfolders(folder);
    if subfolders.iter().any(|scan| scan_with_structures(scan).is_some()) {
        read_scan_folders(listing, &subfolders);
        return Ok(());
    }
    read_classes(listing, folder, &subfolders)
}

/// The case of a folder that holds one image beside a folder of binary masks.
pub fn scan_with_structures(folder: &Path) -> Option<Case> {
    let masks = child(folder, LABEL_FOLDERS).filter(|masks| !structures_in(masks).is_empty())?;
    let images: Vec<PathBuf> = images_in(folder).into_iter().filter(|path| *path != masks).collect();
    let [image] = <[PathBuf; 1]>::try_from(images).ok()?;
    let is_folder_of_images = child(folder, IMAGE_FOLDERS).is_some_and(|images| images.is_dir());
    (!is_folder_of_images).then(|| Case::new(image, Target::Mask(masks)))
}

fn read_scan_folders(listing: &mut Listing, folders: &[PathBuf]) {
    listing.layout = Layout::Paired;
    for folder in folders {
        match scan_with_structures(folder) {
            Some(case) => listing.cases.push(case),
            None => {
                let text = "it does not hold one image beside a folder of masks, as the others do; move it away";
                listing.problems.push(Fault::content(text).at(folder));
            }
        }
    }
}

fn read_classes(listing: &mut Listing, folder: &Path, subfolders: &[PathBuf]) -> Result<()> {
    let all = subfolders.iter().map(|class| (file_name(class), images_in(class)));
    let (names, images): (Vec<String>, Vec<Vec<PathBuf>>) = all.filter(|(_, images)| !images.is_empty()).unzip();
    if names.len() < 2 || images.iter().flatten().any(|path| path.is_dir() || is_named_like_a_mask(path)) {
        let text = "it is not laid out as a data set; give a CSV, images/ beside labels/, a folder of ROIs for each \
                    class, or an nnU-Net or Decathlon folder";
        return Err(Fault::with_remedy(text, Remedy::DraftIndex).at(folder));
    }
    listing.layout = Layout::Classes;
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let labels = class_labels(&mut listing.options, &names).at(folder)?;
    for (images, label) in images.into_iter().zip(labels) {
        listing.cases.extend(images.into_iter().map(|image| Case::new(image, Target::Class(label))));
    }
    Ok(())
}

/// Adds a case for each image, given with its stem, and the mask of the same stem in `labels`.
pub fn pair(
    listing: &mut Listing,
    images: impl Iterator<Item = (String, PathBuf)>,
    labels: &Path,
    lungs: &BTreeMap<String, Vec<PathBuf>>,
    split: Split,
) {
    let masks = masks_by_stem(labels);
    for (stem, image) in images {
        let lungs = lungs.get(&stem).and_then(|found| found.first()).cloned();
        match masks.get(&stem).map_or(&[][..], Vec::as_slice) {
            [mask] => listing.cases.push(Case { lungs, split, ..Case::new(image, Target::Mask(mask.clone())) }),
            found => {
                let cause = format!("{} masks in {} have its name", found.len(), file_name(labels));
                listing.problems.push(Fault::content(format!("{cause}; give it one, or move it away")).at(image));
            }
        }
    }
}
