//! A first CSV for a folder of scans, for the user to check and complete.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::folders::{is_hidden, is_image_file, stem, without_suffix};
use crate::error::At;
use crate::{Fault, Format, Result, csv_text};

struct Found {
    image: PathBuf,
    series: String,
    /// A number for each DICOM patient.
    patient: Option<u64>,
}

/// A CSV of the scans under `folder`, with paths as seen from the folder `base`, and how many rows it has.
///
/// Masks are matched to images by name. DICOM patients are numbered, so that no tag of theirs is written.
pub fn draft(folder: &Path, base: &Path) -> Result<(Vec<u8>, usize)> {
    let (folder, base) = (folder.canonicalize().at(folder)?, base.canonicalize().unwrap_or_default());
    let walk = walkdir::WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter();
    let files = walk
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let (dicom, others): (Vec<_>, Vec<_>) =
        files.map(walkdir::DirEntry::into_path).partition(|path| Format::of(path) == Format::Dicom);
    let is_mask = |path: &PathBuf| without_suffix(&stem(path)).is_some();
    let (masks, images): (Vec<_>, Vec<_>) = others.into_iter().filter(|path| is_image_file(path)).partition(is_mask);
    let mut scans: Vec<_> =
        images.into_iter().map(|image| Found { image, series: String::new(), patient: None }).collect();
    scans.extend(series_among(&dicom)?);
    scans.sort_by(|a, b| a.image.cmp(&b.image));
    if scans.is_empty() {
        return Err(Fault::content("it holds no scans; give the folder above them").at(&folder));
    }

    // By folder, whether they are of the lungs, and the stem that they belong to. A bare `mask.nii.gz` has none.
    let mut by_name = BTreeMap::<_, Vec<&PathBuf>>::new();
    for mask in &masks {
        let own = stem(mask);
        without_suffix(&own).into_iter().for_each(|(short, mark)| {
            by_name.entry((mask.parent(), mark.starts_with("lung"), short.to_owned())).or_default().push(mask)
        });
    }
    let mut neighbours = HashMap::<_, usize>::new();
    scans.iter().for_each(|scan| *neighbours.entry(scan.image.parent()).or_default() += 1);
    let mask_of = |image: &Path, of_lungs: bool| {
        let stems = [Some(stem(image)), (neighbours[&image.parent()] == 1).then(String::new)].into_iter().flatten();
        let found = stems.filter_map(|stem| by_name.get(&(image.parent(), of_lungs, stem))).next();
        found.filter(|found| found.len() == 1).map_or(String::new(), |found| relative(found[0], &base))
    };
    let mut patients = HashMap::new();
    let row = |scan: &Found| {
        let next = patients.len() + 1;
        let patient = *patients.entry(scan.patient.ok_or(scan.image.clone())).or_insert(next);
        vec![
            relative(&scan.image, &base),
            scan.series.clone(),
            mask_of(&scan.image, false),
            mask_of(&scan.image, true),
            format!("patient{patient:03}"),
        ]
    };
    let header = ["image", "series", "label", "lungs", "patient"].map(String::from).to_vec();
    Ok((csv_text([header].into_iter().chain(scans.iter().map(row))), scans.len()))
}

#[cfg(feature = "dicom")]
fn series_among(files: &[PathBuf]) -> Result<Vec<Found>> {
    use crate::format::dicom::series_under;

    let folders: std::collections::BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    let mut found = Vec::new();
    for folder in folders {
        // Asking folder by folder keeps a choice by number the same as when the row is read.
        let direct: Vec<PathBuf> = files.iter().filter(|file| file.parent() == Some(folder)).cloned().collect();
        let all = if crate::format::dicom::series_in(&direct)?.is_empty() { Vec::new() } else { series_under(folder)? };
        for (number, series) in
            (1..).zip(&all).filter(|(_, series)| series.files().next().and_then(Path::parent) == Some(folder))
        {
            let choice = if all.len() > 1 { format!("{number}") } else { String::new() };
            found.push(Found { image: folder.to_owned(), series: choice, patient: Some(series.patient()) });
        }
    }
    Ok(found)
}

#[cfg(not(feature = "dicom"))]
fn series_among(_: &[PathBuf]) -> Result<Vec<Found>> {
    Ok(Vec::new())
}

fn relative(path: &Path, base: &Path) -> String {
    let shared = path.iter().zip(base).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return path.display().to_string();
    }
    let parts: Vec<_> = base
        .iter()
        .skip(shared)
        .map(|_| "..".into())
        .chain(path.iter().skip(shared).map(|part| part.to_string_lossy()))
        .collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}
