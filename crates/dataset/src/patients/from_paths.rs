//! Patients from the names of files and folders, in two stages: slices are joined into scans, and scans into patients.
//!
//! Where the names leave a doubt, merging two patients is the safer mistake, since it leaks nothing.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

use lungaug_io::{Fault, Format};

use super::{MAX_SCANS_PER_PATIENT, PatientSource};
use crate::file_names::{IMAGE_FOLDERS, SEPARATORS, below_common_folder, folder_names, stem, without_channel};
use crate::{Case, Split};

/// Fewer names than this, without a number in them, are more likely diagnoses than patients.
const MIN_NAMED_PATIENTS: usize = 3;
/// The same for folders, which are often named after diagnoses or sites.
const MIN_PATIENT_FOLDERS: usize = 5;
/// Before a number, these mark a patient's id.
const PATIENT_WORDS: &[&str] = &["p", "pt", "pat", "patient", "pid", "sub", "subj", "subject", "case", "id", "mrn"];
/// These mark one of a patient's scans.
const SCAN_WORDS: &[&str] = &["t", "tp", "v", "visit", "phase", "ses", "session", "series", "scan", "ct", "recon"];
const SLICE_WORDS: [&str; 4] = ["slice", "frame", "sl", "z"];

/// The parts of an image's path that may say whose it is.
struct ImageName {
    folders: Vec<String>,
    stem: String,
    /// Identifies its scan, and is the patient's id unless scans are joined. It starts as the whole path below the data
    /// set's folder, and [`join_slices`] replaces it.
    scan_id: String,
}

/// Sets the patient of each case from its path, and says how much the paths told.
pub fn name_patients(cases: &mut [&mut Case]) -> Result<PatientSource, Fault> {
    let mut names = image_names(cases);
    let image_count = distinct(names.iter().map(|name| &name.scan_id));
    let are_slices = 2 * cases.iter().filter(|case| is_slice(case)).count() > cases.len();
    let scans_are_known = !are_slices || join_slices(&mut names, cases)?;
    let patients = scans_are_known.then(|| join_scans(&names)).flatten();
    let patients = patients.unwrap_or_else(|| names.into_iter().map(|name| name.scan_id).collect());
    let source = if distinct(&patients) < image_count {
        PatientSource::Paths
    } else if scans_are_known || image_count < 2 {
        PatientSource::Scans
    } else {
        PatientSource::Unknown
    };
    for (case, patient) in cases.iter_mut().zip(patients) {
        case.patient = patient;
    }
    Ok(source)
}

/// The number of distinct items.
fn distinct<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> usize {
    items.into_iter().collect::<HashSet<_>>().len()
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// Whether a name, or the last part of a path, is one of `words` and a number, as `sub-01` is.
fn is_numbered(name: &str, words: &[&str]) -> bool {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    let word = last_part.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(SEPARATORS);
    let last_word = word.rsplit(SEPARATORS).next().unwrap_or(word);
    last_part.ends_with(|c: char| c.is_ascii_digit()) && words.contains(&last_word.to_lowercase().as_str())
}

fn are_all_numbered(names: &[String], words: &[&str]) -> bool {
    names.iter().all(|name| is_numbered(name, words))
}

/// Whether a case is a 2D image, by its mask's shape or else by its format.
fn is_slice(case: &Case) -> bool {
    let format = Format::of(&case.image);
    match &case.mask_summary {
        _ if case.image.is_dir() => false,
        Some(mask) => mask.shape.contains(&1),
        None => !format.holds_geometry() || format == Format::Dicom,
    }
}

fn image_names(cases: &[&mut Case]) -> Vec<ImageName> {
    let paths: Vec<&Path> = cases.iter().map(|case| case.image.as_path()).collect();
    let is_generic = |folder: &String| {
        let lower = folder.to_lowercase();
        IMAGE_FOLDERS.contains(&lower.as_str())
            || ["imagestr", "imagests"].contains(&lower.as_str())
            || lower.parse::<Split>().is_ok()
    };
    let name = |path: &Path| {
        let stem = stem(path);
        let after_split = stem.split_once(SEPARATORS).filter(|(first, _)| first.parse::<Split>().is_ok());
        ImageName {
            folders: folder_names(path).filter(|folder| !is_generic(folder)).collect(),
            stem: after_split.map_or(stem.as_str(), |(_, rest)| rest).to_owned(),
            scan_id: path.to_string_lossy().into_owned(),
        }
    };
    below_common_folder(&paths).into_iter().map(name).collect()
}

/// Gives the slices of one scan one name, if their names or folders show the scans. Says whether they do.
fn join_slices(names: &mut [ImageName], cases: &[&mut Case]) -> Result<bool, Fault> {
    let slice_names: Vec<SliceName> = names.iter().map(|name| SliceName::of(&name.stem)).collect();
    let prefixes: Vec<String> = slice_names.iter().map(|name| name.scan.to_lowercase()).collect();
    let folders: Vec<String> = names.iter().map(|name| name.folders.join("/")).collect();
    let classes: Vec<Option<u8>> = cases.iter().map(|case| case.class()).collect();
    // Groups that only repeat the classes of ROIs say nothing about patients.
    let are_classes = |groups: &[String]| {
        classes.iter().all(Option::is_some) && distinct(groups.iter().zip(&classes)) == distinct(&classes)
    };

    let prefix_count = distinct(prefixes.iter().filter(|prefix| !prefix.is_empty()));
    let are_marked = slice_names.iter().all(|name| name.has_slice_word || has_digit(&name.scan));
    let min_prefix_count = if are_marked { 2 } else { MIN_NAMED_PATIENTS };
    let by_prefix = prefix_count >= min_prefix_count && !are_classes(&prefixes);
    let folder_count = distinct(&folders);
    let by_folder = folder_count >= 2 && !are_classes(&folders);
    let prefixes_recur = by_prefix && by_folder && distinct(prefixes.iter().zip(&folders)) > distinct(&prefixes);

    if by_prefix && !(prefixes_recur && folders_are_patients(&folders, &prefixes)?) {
        for (name, slice) in names.iter_mut().zip(slice_names).filter(|(_, slice)| !slice.scan.is_empty()) {
            name.scan_id.clone_from(&slice.scan);
            name.stem = slice.scan;
        }
        return Ok(true);
    }
    if by_folder && folder_count < MIN_PATIENT_FOLDERS && !folders.iter().all(|folder| has_digit(folder)) {
        let example = folders.iter().find(|folder| !folder.is_empty()).map_or("", String::as_str);
        return Err(Fault::content(format!(
            "its slices lie in {folder_count} folders, such as `{example}`, which may or may not be patients; list them \
             in a CSV with a `patient` column"
        )));
    }
    if by_folder {
        for (name, folder) in names.iter_mut().zip(folders) {
            if let Some(innermost) = name.folders.pop() {
                name.stem = innermost;
                name.scan_id = folder;
            }
        }
    }
    Ok(by_folder)
}

/// Where the same names recur in several folders, whether the patients are the folders, as in `p01/axial_7.png`, and
/// not the names, as in `visit1/p01_7.png`.
fn folders_are_patients(folders: &[String], prefixes: &[String]) -> Result<bool, Fault> {
    let [folders_have_digits, prefixes_have_digits] =
        [folders, prefixes].map(|names| names.iter().all(|name| has_digit(name)));
    if are_all_numbered(prefixes, PATIENT_WORDS) {
        Ok(false)
    } else if are_all_numbered(folders, PATIENT_WORDS) || are_all_numbered(prefixes, SCAN_WORDS) {
        Ok(true)
    } else if are_all_numbered(folders, SCAN_WORDS) {
        Ok(false)
    } else if folders_have_digits != prefixes_have_digits {
        Ok(folders_have_digits)
    } else {
        Err(Fault::content(format!(
            "its patients may be its folders, such as `{}`, or its file names, such as `{}`; list the slices in a CSV \
             with a `patient` column",
            folders[0], prefixes[0]
        )))
    }
}

/// A slice's name without its slice number.
struct SliceName {
    /// What is left, which names the scan. It is empty if the name has no number, or nothing else.
    scan: String,
    /// Whether a word such as `z` or `slice` marked the number.
    has_slice_word: bool,
}

impl SliceName {
    fn of(stem: &str) -> Self {
        let numbers = numbers_in(stem);
        for number in numbers.iter().rev() {
            let before = stem[..number.start].trim_end_matches(SEPARATORS);
            let without_word = |word: &&str| {
                let (rest, end) = before.split_at_checked(before.len().checked_sub(word.len())?)?;
                let stands_alone = *word == "slice" || !rest.ends_with(char::is_alphabetic);
                (end.eq_ignore_ascii_case(word) && stands_alone).then(|| rest.trim_end_matches(SEPARATORS))
            };
            if let Some(rest) = SLICE_WORDS.iter().find_map(without_word) {
                let scan = if rest.is_empty() { stem[number.end..].trim_start_matches(SEPARATORS) } else { rest };
                return Self { scan: scan.to_owned(), has_slice_word: true };
            }
        }
        let before_last = numbers.last().map_or("", |number| stem[..number.start].trim_end_matches(SEPARATORS));
        Self { scan: before_last.to_owned(), has_slice_word: false }
    }
}

/// Where each run of digits lies in a name.
fn numbers_in(name: &str) -> Vec<std::ops::Range<usize>> {
    let mut numbers = Vec::new();
    let mut start = 0;
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            numbers.push(start..start + run.len());
        }
        start += run.len();
    }
    numbers
}

/// The patients, if a folder or the start of the names joins a few scans each, as visits or phases of breath do.
fn join_scans(names: &[ImageName]) -> Option<Vec<String>> {
    let depth = names.iter().map(|name| name.folders.len()).max().unwrap_or(0);
    let by_folders = (1..=depth).filter_map(|depth| by_folder(names, depth));
    let by_numbers = (0..3).filter_map(|count| by_start_of_name(names, count));
    by_folders.chain(by_numbers).find(|patients| joins_a_few_scans(names, patients))
}

/// Whether a grouping is plausible: it joins some scans, and either the names say which part is the patient, or the mean
/// number of scans for each patient is at most [`MAX_SCANS_PER_PATIENT`] and at most the number of patients.
fn joins_a_few_scans(names: &[ImageName], patients: &[String]) -> bool {
    let scan_count = distinct(names.iter().map(|name| &name.scan_id));
    let patient_count = distinct(patients);
    let are_few = scan_count <= patient_count * patient_count.min(MAX_SCANS_PER_PATIENT);
    // In `LUNG1_phase50` the rest of the name says so.
    let ends_in_scan_number = |(name, patient): (&ImageName, &String)| {
        has_digit(patient) && name.stem.strip_prefix(patient.as_str()).is_some_and(|rest| is_numbered(rest, SCAN_WORDS))
    };
    let are_marked = are_all_numbered(patients, PATIENT_WORDS) || names.iter().zip(patients).all(ends_in_scan_number);
    (2..scan_count).contains(&patient_count) && (are_few || are_marked)
}

/// Each scan's first `depth` folders as its patient, if they hold numbers, are many, or have the same names within
/// them.
fn by_folder(names: &[ImageName], depth: usize) -> Option<Vec<String>> {
    let outer = |name: &ImageName| name.folders.get(..depth).map_or(name.scan_id.clone(), |folders| folders.join("/"));
    let patients: Vec<String> = names.iter().map(outer).collect();
    let inner_names = distinct(names.iter().map(|name| (name.folders.get(depth..), &name.stem)));
    let names_recur = 2 * inner_names <= distinct(names.iter().map(|name| &name.scan_id));
    let are_many = distinct(&patients) >= MIN_PATIENT_FOLDERS;
    (patients.iter().all(|folder| has_digit(folder)) || names_recur || are_many).then_some(patients)
}

/// The start of each name as its patient: up to the end of its number at index `number`, or its first word if it has
/// no number. So `p01_t2` gives `p01` for index 0.
///
/// `None` if what is cut off looks like an id, unless the starts tell most scans apart and so are ids themselves.
fn by_start_of_name(names: &[ImageName], number: usize) -> Option<Vec<String>> {
    let cut = |name: &ImageName| {
        let stem = without_channel(&name.stem);
        let numbers = numbers_in(stem);
        let end = match numbers.get(number) {
            Some(digits) => digits.end,
            None if numbers.is_empty() => stem.find(SEPARATORS).unwrap_or(stem.len()),
            None => stem.len(),
        };
        (stem[..end].to_owned(), holds_an_id(&stem[end..]))
    };
    let (starts, rest_is_id): (Vec<String>, Vec<bool>) = names.iter().map(cut).unzip();
    let mut stems_by_start = HashMap::<&str, HashSet<&str>>::new();
    for (start, name) in starts.iter().zip(names) {
        stems_by_start.entry(start).or_default().insert(&name.stem);
    }
    // Files of the very same name, in different folders, are numbered anew in each.
    let is_shared = |start: &str| stems_by_start[start].len() > 1;
    let start_is_id = 3 * stems_by_start.len() > 2 * distinct(names.iter().map(|name| &name.stem));
    if !start_is_id && starts.iter().zip(rest_is_id).any(|(start, rest_is_id)| rest_is_id && is_shared(start)) {
        return None;
    }
    let patient =
        |(start, name): (&String, &ImageName)| if is_shared(start) { start.clone() } else { name.scan_id.clone() };
    Some(starts.iter().zip(names).map(patient).collect())
}

/// Whether a part of a name has a number that is neither a small count nor a year or a date.
fn holds_an_id(text: &str) -> bool {
    numbers_in(text).into_iter().map(|digits| &text[digits]).any(|digits| {
        let is_date = [4, 8].contains(&digits.len()) && (digits.starts_with("19") || digits.starts_with("20"));
        digits.trim_start_matches('0').len() > 2 && !is_date
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    /// How many patients the paths give. `{p}` runs over `patients`, `{i}` over `images`, and `{n}` counts all.
    fn count(pattern: &str, patients: &[&str], images: &[&str]) -> Result<usize, Fault> {
        let pairs = patients.iter().flat_map(|patient| images.iter().map(move |image| (patient, image)));
        let case = |(n, (patient, image)): (usize, (&&str, &&str))| {
            let path = pattern.replace("{p}", patient).replace("{i}", image).replace("{n}", &format!("{n:03}"));
            Case::new(path.into(), Target::Mask("mask".into()))
        };
        let mut cases: Vec<Case> = pairs.enumerate().map(case).collect();
        name_patients(&mut cases.iter_mut().collect::<Vec<_>>())?;
        Ok(distinct(cases.iter().map(|case| &case.patient)))
    }

    const IDS: [&str; 4] = ["p01", "p02", "p03", "p04"];
    const NUMBERS: [&str; 3] = ["1", "2", "3"];

    #[test]
    fn slices_and_visits_join_their_patient() {
        for pattern in [
            "images/{p}_z00{i}.png",
            "{p}-{i}_ct.png",
            "slice{i}_{p}.png",
            "{p}/00{i}_images.png",
            "{p}/images/img_{n}.png",
            "train/{p}/{n}.png",
            "{p}/visit{i}/ct.nii.gz",
            "{p}_t{i}.nii.gz",
            "LIDC-IDRI-{p}_R_{i}.nii.gz",
            "sub-{p}_2019010{i}_0000.nii.gz",
            "{p}_scan{i}_z001.png",
        ] {
            assert_eq!(count(pattern, &IDS, &NUMBERS).unwrap(), 4, "{pattern}");
        }
        assert_eq!(count("{p}_z{i}.png", &["r_1_8590", "r_2_8649", "r_2_8650", "r_3_7000"], &NUMBERS).unwrap(), 3);
        assert_eq!(count("{p}_z{i}.png", &["a", "b"], &NUMBERS).unwrap(), 2);
        assert_eq!(count("{p}-{i}.nii", &["a", "b", "c"], &["soft", "sharp"]).unwrap(), 3);
        assert_eq!(count("{p}/{i}_1.png", &IDS, &["axial", "coronal", "sagittal"]).unwrap(), 4);
    }

    #[test]
    fn patients_are_told_from_their_many_series_and_phases() {
        let many = ["1", "2", "3", "4", "5", "6", "7", "8"];
        for pattern in [
            "{p}/series{i}_001.png",
            "visit{i}/{p}_z1.png",
            "{p}_t{i}.nii.gz",
            "{p}/{i}/ct.nii.gz",
            "x{p}_phase{i}.nii.gz",
        ] {
            assert_eq!(count(pattern, &IDS, &many).unwrap(), 4, "{pattern}");
        }
        assert!(count("a{p}/b{i}_z1.png", &NUMBERS, &many).unwrap_err().to_string().contains("`patient`"));
    }

    #[test]
    fn separate_scans_stay_apart() {
        for pattern in ["{n}.png", "case_{n}.nii.gz", "LUNG1-{n}.nii.gz", "{n}/ct.nii.gz", "site{p}-10{i}.nii"] {
            assert_eq!(count(pattern, &IDS, &NUMBERS).unwrap(), 12, "{pattern}");
        }
        for pattern in ["{p}_{i}.nii.gz", "{p}/{n}.nii.gz"] {
            assert_eq!(count(pattern, &["covid", "normal", "fibrosis"], &NUMBERS).unwrap(), 9, "{pattern}");
        }
        assert_eq!(count("{p}_{i}.png", &["train", "val", "test"], &NUMBERS).unwrap(), 9);
    }

    #[test]
    fn a_few_folders_of_slices_are_ambiguous() {
        assert!(count("{p}/{n}.png", &["covid", "normal"], &NUMBERS).unwrap_err().to_string().contains("`patient`"));
    }
}
