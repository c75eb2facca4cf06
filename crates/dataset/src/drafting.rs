//! A first CSV for a folder of scans, for the user to check and complete.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::ScanFiles;
use crate::folders::{is_image_file, stem, without_suffix};
use lungaug_io::{At, Error, Fault, Format, Result, csv_text, is_hidden, list_series};

pub struct Found {
    pub files: ScanFiles,
    /// A number for each DICOM patient.
    patient: Option<u64>,
}

/// A CSV of the scans under `folder`, with paths as seen from the folder `base`, and how many rows it has.
///
/// Masks are matched to images by name. DICOM patients are numbered, so that no tag of theirs is written.
pub fn draft(folder: &Path, base: &Path) -> Result<(Vec<u8>, usize)> {
    let (folder, base) = (folder.canonicalize().at(folder)?, base.canonicalize().unwrap_or_default());
    let (scans, problems) = scans_under(&folder);
    problems.into_iter().next().map_or(Ok(()), Err)?;
    if scans.is_empty() {
        return Err(Fault::content("it holds no scans; give the folder above them").at(&folder));
    }
    let mut patients = HashMap::new();
    let row = |Found { files, patient }: &Found| {
        let next = patients.len() + 1;
        let patient = *patients.entry(patient.ok_or(files.image.clone())).or_insert(next);
        let [label, lungs] = [&files.label, &files.lungs].map(|mask| mask.as_ref().map(|mask| relative(mask, &base)));
        let cells = [Some(relative(&files.image, &base)), files.series.clone(), label, lungs];
        cells.map(Option::unwrap_or_default).into_iter().chain([format!("patient{patient:03}")]).collect()
    };
    let header = ["image", "series", "label", "lungs", "patient"].map(String::from).to_vec();
    Ok((csv_text([header].into_iter().chain(scans.iter().map(row))), scans.len()))
}

/// The scans under `folder` with the masks of their names, and the faults of the DICOM folders that cannot be listed.
pub fn scans_under(folder: &Path) -> (Vec<Found>, Vec<Error>) {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let files = walk
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let (dicom, others): (Vec<_>, Vec<_>) =
        files.map(walkdir::DirEntry::into_path).partition(|path| Format::of(path) == Format::Dicom);
    let is_mask = |path: &PathBuf| without_suffix(&stem(path)).is_some();
    let (masks, images): (Vec<_>, Vec<_>) = others.into_iter().filter(|path| is_image_file(path)).partition(is_mask);
    let (mut scans, problems) = series_among(&dicom);
    scans.extend(images.into_iter().map(|image| Found { files: ScanFiles::new(image), patient: None }));
    scans.sort_by(|a, b| a.files.image.cmp(&b.files.image));

    // By folder, whether they are of the lungs, and the stem that they belong to. A bare `mask.nii.gz` has none.
    let mut by_name = BTreeMap::<_, Vec<&PathBuf>>::new();
    for mask in &masks {
        let own = stem(mask);
        without_suffix(&own).into_iter().for_each(|(short, mark)| {
            by_name.entry((mask.parent(), mark.starts_with("lung"), short.to_owned())).or_default().push(mask)
        });
    }
    let mut neighbours = HashMap::<_, usize>::new();
    scans.iter().for_each(|scan| *neighbours.entry(scan.files.image.parent()).or_default() += 1);
    let mask_of = |image: &Path, of_lungs: bool| {
        let stems = [Some(stem(image)), (neighbours[&image.parent()] == 1).then(String::new)].into_iter().flatten();
        let found = stems.filter_map(|stem| by_name.get(&(image.parent(), of_lungs, stem))).next();
        found.filter(|found| found.len() == 1).map(|found| found[0].clone())
    };
    let with_masks = |&Found { ref files, patient }: &Found| {
        let [label, lungs] = [false, true].map(|of_lungs| mask_of(&files.image, of_lungs));
        Found { files: ScanFiles { label, lungs, ..files.clone() }, patient }
    };
    (scans.iter().map(with_masks).collect(), problems)
}

fn series_among(files: &[PathBuf]) -> (Vec<Found>, Vec<Error>) {
    let mut by_folder = BTreeMap::<&Path, Vec<PathBuf>>::new();
    for file in files {
        by_folder.entry(file.parent().unwrap_or(file)).or_default().push(file.clone());
    }
    let mut found = Vec::new();
    let mut problems = Vec::new();
    for (folder, files) in by_folder {
        for series in list_series(folder, &files).map_err(|error| problems.push(error)).unwrap_or_default() {
            let number = series.number.map(|number| number.to_string());
            let files = ScanFiles { series: number, ..ScanFiles::new(folder.into()) };
            found.push(Found { files, patient: Some(series.patient) });
        }
    }
    (found, problems)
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
