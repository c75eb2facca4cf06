//! Data sets that are laid out as folders.

mod cohort;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Case, DataSet, Layout, Split, Target, challenge, split, table};
use lungaug_io::{At, Fault, Format, Result, is_hidden};

const IMAGES: &[&str] = &["images", "image", "imgs", "img"];
const LABELS: &[&str] = &["labels", "label", "masks", "mask", "segmentations"];
const LUNGS: &[&str] = &["lungs", "lung_masks"];
/// What a mask's name may add to its image's.
const SUFFIXES: &[&str] = &["mask", "masks", "seg", "segmentation", "label", "labels", "gt", "lung", "lungs"];

pub enum Arrangement {
    Table(PathBuf),
    Challenge(PathBuf),
    /// A folder for each split, each laid out alike.
    Splits(Vec<(Split, PathBuf)>),
    Paired,
    Classes,
}

pub fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["csv", "tsv"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
        && !path.is_dir()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What a folder holds, in order.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !is_hidden(path))
        .collect();
    paths.sort();
    paths
}

/// The images in a folder: files of a known format, and folders, which may be DICOM series. A pair counts once.
pub fn images_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir() || is_image_file(path)).collect()
}

pub fn is_image_file(path: &Path) -> bool {
    Format::split(path)
        .is_some_and(|(_, format)| format != Format::NiftiPair || name_of(path).to_lowercase().contains(".hdr"))
}

fn child(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    entries(folder).into_iter().find(|path| names.iter().any(|name| name_of(path).eq_ignore_ascii_case(name)))
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir()).collect()
}

pub fn recognise(folder: &Path) -> Option<Arrangement> {
    let splits: Vec<_> =
        subfolders(folder).into_iter().filter_map(|path| Some((name_of(&path).parse().ok()?, path))).collect();
    // The folders of a DICOM study are series, and those of a cohort hold volumes: only flat pictures are taken as ROIs.
    let holds_rois = |class: &PathBuf| images_in(class).iter().any(|path| !Format::of(path).holds_geometry());
    match () {
        () if let Some(index) = child(folder, &["index.csv"]) => Some(Arrangement::Table(index)),
        () if let Some(description) = child(folder, &["dataset.json"]) => Some(Arrangement::Challenge(description)),
        () if child(folder, IMAGES).is_some() && child(folder, LABELS).is_some() => Some(Arrangement::Paired),
        () if splits.len() >= 2 => Some(Arrangement::Splits(splits)),
        () if subfolders(folder).iter().filter(|class| holds_rois(class)).count() >= 2 => Some(Arrangement::Classes),
        () => None,
    }
}

pub fn read(data: &mut DataSet) -> Result<()> {
    let folder = data.path.clone();
    match recognise(&folder) {
        Some(Arrangement::Table(index)) => {
            data.path = index.clone();
            return table::read(data).at(&index);
        }
        Some(Arrangement::Challenge(description)) => challenge::read(data, &folder, &description).at(&description)?,
        Some(Arrangement::Splits(splits)) => {
            data.drawn_split = splits.iter().all(|(split, _)| *split != Split::Val);
            for (split, folder) in splits {
                let first = data.cases.len();
                read_part(data, &folder)?;
                data.cases[first..].iter_mut().for_each(|case| case.split = split);
            }
        }
        _ => read_part(data, &folder)?,
    }
    if data.drawn_split {
        split::name_patients(&mut data.cases);
    }
    Ok(())
}

fn read_part(data: &mut DataSet, folder: &Path) -> Result<()> {
    if let Some((images, labels)) = child(folder, IMAGES).zip(child(folder, LABELS)) {
        data.layout = Layout::Paired;
        let lungs = child(folder, LUNGS).map(|lungs| by_stem(&lungs)).unwrap_or_default();
        pair(data, images_in(&images).into_iter().map(|image| (stem(&image), image)), &labels, &lungs, Split::Train);
        return Ok(());
    }
    let classes: Vec<_> = subfolders(folder)
        .into_iter()
        .map(|class| (name_of(&class), images_in(&class)))
        .filter(|class| !class.1.is_empty())
        .collect();
    let is_mask = |path: &PathBuf| without_suffix(&stem(path)).is_some();
    if classes.len() < 2 || classes.iter().flat_map(|class| &class.1).any(|path| path.is_dir() || is_mask(path)) {
        let known = "a CSV, images/ beside labels/, a folder of ROIs for each class, or an nnU-Net or Decathlon folder";
        return Err(Fault::content(format!(
            "it is not laid out as a data set; give {known}, or draft a CSV with `lungaug inspect --draft`"
        ))
        .at(folder));
    }
    data.layout = Layout::Classes;
    let labels =
        table::class_labels(&mut data.read_options, classes.iter().map(|(name, _)| name.as_str())).at(folder)?;
    for ((_, images), label) in classes.into_iter().zip(labels) {
        data.cases.extend(images.into_iter().map(|image| Case::new(image, Target::Class(label))));
    }
    Ok(())
}

pub fn stem(path: &Path) -> String {
    Format::split(path).map_or_else(|| name_of(path), |(stem, _)| stem).to_lowercase()
}

/// A mask's stem without what marks it as one, and that mark.
pub fn without_suffix(stem: &str) -> Option<(&str, &'static str)> {
    SUFFIXES.iter().find_map(|suffix| {
        let rest = stem.strip_suffix(suffix)?;
        (rest.is_empty() || rest.ends_with(['_', '-', '.', ' ']))
            .then(|| (rest.trim_end_matches(['_', '-', '.', ' ']), *suffix))
    })
}

fn by_stem(folder: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for path in images_in(folder) {
        let full = stem(&path);
        without_suffix(&full)
            .into_iter()
            .for_each(|(short, _)| found.entry(short.to_owned()).or_default().push(path.clone()));
        found.entry(full).or_default().push(path);
    }
    found
}

/// Adds a case for each image, with the mask of the same stem in `labels`.
pub fn pair(
    data: &mut DataSet,
    images: impl Iterator<Item = (String, PathBuf)>,
    labels: &Path,
    lungs: &BTreeMap<String, Vec<PathBuf>>,
    split: Split,
) {
    let masks = by_stem(labels);
    for (stem, image) in images {
        let lungs = lungs.get(&stem).and_then(|found| found.first()).cloned();
        match masks.get(&stem).map_or(&[][..], Vec::as_slice) {
            [mask] => data.cases.push(Case { lungs, split, ..Case::new(image, Target::Mask(mask.clone())) }),
            found => {
                let message = format!(
                    "{} masks in {} have its name; give it one, or move it away",
                    found.len(),
                    labels.display()
                );
                data.problems.push(Fault::content(message).at(image));
            }
        }
    }
}
