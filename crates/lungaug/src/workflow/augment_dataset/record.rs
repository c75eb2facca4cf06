//! The record file of an augmented data set: the seed, and each copy's source and random parameters.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use lungaug_core::Record;
use lungaug_dataset::AUGMENTATION_RECORD;
use serde::{Deserialize, Serialize};

use super::listing::Entry;
use crate::workflow::augment::RECORD_FORMAT;
use crate::workflow::stale::{files_in, image_stem};

#[derive(Serialize, Deserialize)]
struct RecordFile {
    format: u32,
    seed: u64,
    copies: Vec<CopyRecord>,
    /// For each copy that holds other patients' pixels, an image of each of them.
    #[serde(default)]
    mixed_with: BTreeMap<String, Vec<String>>,
}

/// One copy: its image's path, its source's path, and its random parameters.
#[derive(Serialize, Deserialize)]
pub struct CopyRecord {
    pub image: String,
    pub source: String,
    pub record: Record,
}

/// The bytes of the record file.
pub fn contents(seed: u64, copies: Vec<CopyRecord>, entries: &[Entry]) -> Vec<u8> {
    // In reverse, so that each patient's first image is inserted last and stays.
    let originals = entries.iter().rev().filter(|entry| !entry.is_copy);
    let first_image: HashMap<&str, String> =
        originals.map(|entry| (entry.case.patient.as_str(), entry.image_file())).collect();
    let images_mixed_into = |entry: &Entry| {
        let images = entry.mixed_with.iter().filter_map(|patient| first_image.get(patient.as_str()).cloned());
        (entry.image_file(), images.collect())
    };
    let mixed_with = entries.iter().filter(|entry| !entry.mixed_with.is_empty()).map(images_mixed_into).collect();
    serde_json::to_vec_pretty(&RecordFile { format: RECORD_FORMAT, seed, copies, mixed_with })
        .expect("it is plain data")
}

/// The images and masks that an earlier call wrote into `folder`, according to its record. Those of the cases in
/// `entries` count too, since a case may have had another split or format then.
pub fn earlier_files(folder: &Path, entries: &[Entry]) -> Vec<PathBuf> {
    let bytes = std::fs::read(folder.join(AUGMENTATION_RECORD)).unwrap_or_default();
    let Ok(earlier) = serde_json::from_slice::<RecordFile>(&bytes) else { return Vec::new() };
    let recorded = earlier.copies.into_iter().flat_map(|copy| [copy.image, copy.source]);
    let images: Vec<PathBuf> = recorded.chain(entries.iter().map(Entry::image_file)).map(PathBuf::from).collect();

    let stems: BTreeSet<String> = images.iter().filter_map(|image| image_stem(image)).collect();
    let mask_folders = ["labels", "labelsTr", "labelsTs", "imagesTr", "imagesTs", "lungs", "shares"].map(Path::new);
    let subfolders: BTreeSet<&Path> = images.iter().filter_map(|image| image.parent()).chain(mask_folders).collect();
    let candidates = subfolders.into_iter().flat_map(|subfolder| files_in(&folder.join(subfolder)));
    candidates.filter(|file| image_stem(file).is_some_and(|stem| stems.contains(&stem))).collect()
}
