//! What the names of files and folders say: which are images, which are masks, and which belong together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug_io::{Format, StructureSet, is_hidden};

pub const IMAGE_FOLDERS: &[&str] = &["images", "image", "imgs", "img"];
pub const LABEL_FOLDERS: &[&str] = &["labels", "label", "masks", "mask", "segmentations"];
pub const LUNG_FOLDERS: &[&str] = &["lungs", "lung_masks"];
/// What stands between the words of a name.
pub const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];
/// What a mask's name may add to its image's.
const MASK_SUFFIXES: &[&str] = &["mask", "masks", "seg", "segmentation", "label", "labels", "gt", "lung", "lungs"];

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file's name without the extension of its format.
pub fn stem(path: &Path) -> String {
    Format::split(path).map_or_else(|| file_name(path), |(stem, _)| stem)
}

/// The stem by which files are paired, whatever their letter case.
pub fn pairing_stem(path: &Path) -> String {
    stem(path).to_lowercase()
}

/// A stem without the number that nnU-Net gives an image's first channel.
pub fn without_channel(stem: &str) -> &str {
    stem.strip_suffix("_0000").unwrap_or(stem)
}

/// A mask's lower-case stem without the suffix that marks it as a mask, and that suffix.
pub fn split_mask_suffix(stem: &str) -> Option<(&str, &'static str)> {
    MASK_SUFFIXES.iter().find_map(|suffix| {
        let rest = stem.strip_suffix(suffix)?;
        (rest.is_empty() || rest.ends_with(SEPARATORS)).then(|| (rest.trim_end_matches(SEPARATORS), *suffix))
    })
}

pub fn is_named_like_a_mask(path: &Path) -> bool {
    split_mask_suffix(&pairing_stem(path)).is_some()
}

pub fn is_table(path: &Path) -> bool {
    let has_ending = |ending: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    (has_ending("csv") || has_ending("tsv")) && !path.is_dir()
}

/// Whether a file has the extension of an image format. Of a NIfTI pair, only the header counts.
pub fn is_image_file(path: &Path) -> bool {
    Format::split(path)
        .is_some_and(|(_, format)| format != Format::NiftiPair || file_name(path).to_lowercase().contains(".hdr"))
}

/// What a folder holds, in order and without hidden files.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = all.filter(|path| !is_hidden(path)).collect();
    paths.sort();
    paths
}

pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir()).collect()
}

/// The images in a folder: files of a known format, and folders, which may be DICOM series.
pub fn images_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir() || is_image_file(path)).collect()
}

/// The entry of a folder that has one of these names, in any letter case.
pub fn child(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    entries(folder).into_iter().find(|path| names.iter().any(|name| file_name(path).eq_ignore_ascii_case(name)))
}

/// The subfolder that holds a folder's images. One series beside its structure set is a planning export, and has none.
pub fn image_folder(folder: &Path) -> Option<PathBuf> {
    let images = child(folder, IMAGE_FOLDERS)?;
    let is_export = child(folder, LABEL_FOLDERS).is_some_and(|labels| {
        let is_set = |file: &PathBuf| file.is_file() && !StructureSet::files(file).is_empty();
        let is_dicom_file = |file: &PathBuf| file.is_file() && Format::of(file) == Format::Dicom;
        entries(&labels).first().is_some_and(is_set) && entries(&images).iter().all(is_dicom_file)
    });
    (!is_export).then_some(images)
}

/// The masks of a folder, by the stem of the image that they may belong to.
pub fn masks_by_stem(folder: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut masks = BTreeMap::<_, Vec<_>>::new();
    for path in images_in(folder) {
        let full_stem = pairing_stem(&path);
        if let Some((image_stem, _)) = split_mask_suffix(&full_stem) {
            masks.entry(image_stem.to_owned()).or_default().push(path.clone());
        }
        masks.entry(full_stem).or_default().push(path);
    }
    masks
}

/// Each path below the folder that all of them share, so that names do not depend on where a data set lies.
pub fn below_common_folder<'a>(paths: &[&'a Path]) -> Vec<&'a Path> {
    let parents = paths.iter().map(|path| path.parent().unwrap_or(Path::new("")).to_owned());
    let shared_start =
        |a: PathBuf, b: PathBuf| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|pair| pair.0).collect();
    let root = parents.reduce(shared_start).unwrap_or_default();
    paths.iter().map(|path| path.strip_prefix(&root).unwrap_or(path)).collect()
}

/// The names of the folders in a relative path.
pub fn folder_names(path: &Path) -> impl Iterator<Item = String> {
    path.parent().into_iter().flatten().map(|name| name.to_string_lossy().into_owned())
}
