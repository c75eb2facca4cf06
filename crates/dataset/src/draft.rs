//! A first CSV for a folder of scans, for the user to check and complete.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use lungaug_io::{
    At, Error, Fault, Format, ListedSeries, Result, StructureSet, csv_text, folder_if_dicomdir, is_hidden, list_series,
};
use rayon::prelude::*;

use crate::file_names::{
    LABEL_FOLDERS, LUNG_FOLDERS, child, image_folder, is_image_file, is_named_like_a_mask, masks_by_stem, pairing_stem,
    split_mask_suffix,
};
use crate::{Case, ScanFiles, Target, patients};

/// A scan that a search of a folder found.
pub struct FoundScan {
    pub files: ScanFiles,
    series: Option<ListedSeries>,
}

/// A CSV of the scans under `folder`, with paths as seen from the folder `base`, and how many rows it has.
///
/// Masks are matched to images by name, and RT structure sets by UID. Patients are numbered, so that no DICOM tag of theirs is written.
pub fn draft(folder: &Path, base: &Path) -> Result<(Vec<u8>, usize)> {
    let folder = folder_if_dicomdir(folder).canonicalize().at(folder)?;
    let base = base.canonicalize().unwrap_or_default();
    let images = image_folder(&folder).filter(|images| images.is_dir());
    let (mut scans, problems) = scans_under(images.as_ref().unwrap_or(&folder));
    if images.is_some() {
        attach_masks_from_folders(scans.iter_mut().map(|scan| &mut scan.files), &folder);
    }
    attach_structure_sets(&mut scans, &folder);
    if let Some(problem) = problems.into_iter().next() {
        return Err(problem);
    }
    if scans.is_empty() {
        return Err(Fault::content("it holds no scans; give the folder above them").at(&folder));
    }
    let mut rows = vec![["image", "series", "label", "lungs", "patient"].map(String::from).to_vec()];
    for (FoundScan { files, .. }, patient) in scans.iter().zip(patient_numbers(&scans)) {
        let cell = |path: Option<&PathBuf>| path.map(|path| relative_path(path, &base)).unwrap_or_default();
        rows.push(vec![
            cell(Some(&files.image)),
            files.series.clone().unwrap_or_default(),
            cell(files.label.as_ref()),
            cell(files.lungs.as_ref()),
            patient.map_or(String::new(), |number| format!("patient{number:03}")),
        ]);
    }
    Ok((csv_text(rows), scans.len()))
}

/// A number from 1 for each scan's patient. Where the paths leave the patients open, the user must fill them in.
fn patient_numbers(scans: &[FoundScan]) -> Vec<Option<usize>> {
    let as_case = |scan: &FoundScan| Case::new(scan.files.image.clone(), Target::Mask(PathBuf::new()));
    let mut cases: Vec<Case> = scans.iter().map(as_case).collect();
    let are_named = patients::resolve(&mut cases, &vec![None; scans.len()], &[]).is_ok();
    let mut numbers = HashMap::new();
    let number = |(scan, case): (&FoundScan, Case)| {
        let patient = match &scan.series {
            Some(series) => format!("/{}", series.patient),
            None => are_named.then_some(case.patient)?,
        };
        let next = numbers.len() + 1;
        Some(*numbers.entry(patient).or_insert(next))
    };
    scans.iter().zip(cases).map(number).collect()
}

/// The scans under `folder` with the masks of their names, and the errors of the DICOM folders that cannot be listed.
pub fn scans_under(folder: &Path) -> (Vec<FoundScan>, Vec<Error>) {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let visible = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())).flatten();
    let files = visible.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let (dicom, others): (Vec<_>, Vec<_>) = files.partition(|path| Format::of(path) == Format::Dicom);
    let (masks, images): (Vec<_>, Vec<_>) =
        others.into_iter().filter(|path| is_image_file(path)).partition(|path| is_named_like_a_mask(path));

    let (mut scans, problems) = series_among(&dicom);
    scans.extend(images.into_iter().map(|image| FoundScan { files: ScanFiles::new(image), series: None }));
    attach_masks(&mut scans, &masks);

    // A name such as `p1_lung` is a scan's own where no scan `p1` is there to own it.
    let stems: HashSet<_> =
        scans.iter().map(|scan| (scan.files.image.parent(), pairing_stem(&scan.files.image))).collect();
    let is_scan = |file: &&PathBuf| {
        split_mask_suffix(&pairing_stem(file)).is_some_and(|(stem, suffix)| {
            suffix.starts_with("lung") && !stem.is_empty() && !stems.contains(&(file.parent(), stem.to_owned()))
        })
    };
    let unowned: Vec<PathBuf> = masks.iter().filter(is_scan).cloned().collect();
    scans.extend(unowned.into_iter().map(|image| FoundScan { files: ScanFiles::new(image), series: None }));
    scans.sort_by(|a, b| a.files.image.cmp(&b.files.image));
    (scans, problems)
}

/// Gives each scan whichever masks of its name `labels/` and `lungs/` in `folder` have.
pub fn attach_masks_from_folders<'a>(scans: impl IntoIterator<Item = &'a mut ScanFiles>, folder: &Path) {
    let masks_in = |names: &[&str]| child(folder, names).map(|masks| masks_by_stem(&masks)).unwrap_or_default();
    let labels = masks_in(LABEL_FOLDERS);
    let lungs = masks_in(LUNG_FOLDERS);
    for scan in scans {
        let stem = pairing_stem(&scan.image);
        let [label, lung_mask] = [&labels, &lungs].map(|masks| masks.get(&stem)?.first().cloned());
        scan.label = label.or(scan.label.take());
        scan.lungs = lung_mask.or(scan.lungs.take());
    }
}

/// Gives each DICOM series without a mask the structure set under `folder` that was drawn on it, if there is just one.
pub fn attach_structure_sets(scans: &mut [FoundScan], folder: &Path) {
    let sets: Vec<_> =
        StructureSet::files(folder).par_iter().filter_map(|file| StructureSet::read(file).ok()).collect();
    for FoundScan { files, series } in scans.iter_mut().filter(|scan| scan.files.label.is_none()) {
        let is_own = |set: &&StructureSet| series.as_ref().is_some_and(|series| set.is_drawn_on(&series.uids));
        if let [only] = sets.iter().filter(is_own).collect::<Vec<_>>()[..] {
            files.label = Some(only.path.clone());
        }
    }
}

/// What a mask's path says of the scan that it belongs to.
#[derive(PartialEq, Eq, Hash)]
struct MaskOwner {
    folder: PathBuf,
    /// It is empty for a bare name such as `mask.nii.gz`, which belongs to the only scan in its folder.
    image_stem: String,
    is_lung_mask: bool,
}

fn attach_masks(scans: &mut [FoundScan], masks: &[PathBuf]) {
    let folder_of = |path: &Path| path.parent().unwrap_or(path).to_owned();
    let mut by_owner = HashMap::<MaskOwner, Vec<&PathBuf>>::new();
    for mask in masks {
        if let Some((image_stem, suffix)) = split_mask_suffix(&pairing_stem(mask)) {
            let is_lung_mask = suffix.starts_with("lung");
            let owner = MaskOwner { folder: folder_of(mask), image_stem: image_stem.to_owned(), is_lung_mask };
            by_owner.entry(owner).or_default().push(mask);
        }
    }
    let mut scans_in_folder = HashMap::<PathBuf, usize>::new();
    for scan in &*scans {
        *scans_in_folder.entry(folder_of(&scan.files.image)).or_default() += 1;
    }
    for FoundScan { files, .. } in scans {
        let folder = folder_of(&files.image);
        let stems = [Some(pairing_stem(&files.image)), (scans_in_folder[&folder] == 1).then(String::new)];
        let only_mask = |is_lung_mask: bool| {
            let owner = |image_stem: &String| MaskOwner {
                folder: folder.clone(),
                image_stem: image_stem.clone(),
                is_lung_mask,
            };
            let found = stems.iter().flatten().find_map(|stem| by_owner.get(&owner(stem)))?;
            (found.len() == 1).then(|| found[0].clone())
        };
        files.label = only_mask(false);
        files.lungs = only_mask(true);
    }
}

fn series_among(files: &[PathBuf]) -> (Vec<FoundScan>, Vec<Error>) {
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
            found.push(FoundScan { files, series: Some(series) });
        }
    }
    (found, problems)
}

/// `path` as seen from the folder `base`, with forward slashes. Both must be canonical.
pub fn relative_path(path: &Path, base: &Path) -> String {
    let shared = path.iter().zip(base).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return path.display().to_string();
    }
    let upwards = base.iter().skip(shared).map(|_| "..".into());
    let parts: Vec<_> = upwards.chain(path.iter().skip(shared).map(|part| part.to_string_lossy())).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}
