//! Finds the DICOM images among a folder's files, and the files that a failed copy left in place of slices.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::grouping::group;
use super::header::Contents;
use super::series::Series;
use crate::error::{At, Error, Fault, Result};
use crate::format::{Format, is_hidden};

const MAX_FILES: usize = 1_000_000;
const DICOM_ENDINGS: [&str; 4] = ["dcm", "dicom", "dic", "ima"];

/// The files under a folder that may be DICOM, in order.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        let entry = entry
            .map_err(|error| Fault::content(format!("{error}; check the folder's links and permissions")).at(folder))?;
        if entry.file_type().is_file() && may_be_dicom(entry.path()) {
            files.push(entry.into_path());
        }
        if files.len() > MAX_FILES {
            return Err(Fault::content(format!("it holds over {MAX_FILES} files; give one study's folder")).at(folder));
        }
    }
    Ok(files)
}

pub fn may_be_dicom(file: &Path) -> bool {
    // Scanners also end their files in .img.
    !is_hidden(file) && matches!(Format::of(file), Format::Dicom | Format::NiftiPair)
}

/// What some files hold.
pub struct Survey {
    pub series: Vec<Series>,
    /// Why the first DICOM file that was skipped cannot be read.
    pub first_refusal: Option<Error>,
}

/// Sorts files into series. A file that is no image is skipped, but a damaged one is an error: it may be a slice.
pub fn survey(files: &[PathBuf]) -> Result<Survey> {
    let contents: Vec<_> = files.par_iter().map(|file| Contents::read(file).at(file)).collect();
    let contents = contents.into_iter().collect::<Result<Vec<_>>>()?;
    let images = files.iter().zip(&contents).filter(|(_, contents)| matches!(contents, Contents::Image(_)));
    let slice_patterns: HashSet<String> = images.map(|(file, _)| name_pattern(file)).collect();

    let mut headers = Vec::new();
    let mut unsupported = None;
    let mut other_object = None;
    for (file, contents) in files.iter().zip(contents) {
        match contents {
            Contents::Image(header) => headers.push(*header),
            Contents::Unsupported(message) => unsupported = unsupported.or(Some(Fault::content(message).at(file))),
            Contents::NoImage | Contents::StructureSet => other_object = other_object.or(Some(no_image().at(file))),
            Contents::Blank(state) if may_be_slice(file, &slice_patterns) => {
                return Err(Fault::LostSlice(state).at(file));
            }
            Contents::NotDicom if has_dicom_ending(file) => return Err(Fault::LostSlice("is not DICOM").at(file)),
            Contents::Blank(_) | Contents::NotDicom => {}
        }
    }
    Ok(Survey { series: group(headers), first_refusal: unsupported.or(other_object) })
}

pub fn no_image() -> Fault {
    Fault::content(
        "it is not an image, but a plan, a dose, a structure set or a report; give an image, or a binary SEG",
    )
}

fn has_dicom_ending(file: &Path) -> bool {
    file.extension().is_some_and(|ending| DICOM_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// A file's name without its digits, which the slices of one export share.
fn name_pattern(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(|c: char| c.is_ascii_digit(), "")
}

/// Whether a file has the name of a slice. `slice_patterns` are the [patterns](name_pattern) of the intact slices.
fn may_be_slice(file: &Path, slice_patterns: &HashSet<String>) -> bool {
    if has_dicom_ending(file) || slice_patterns.contains(&name_pattern(file)) {
        return true;
    }
    // Slices that are named by a UID or a hash share no pattern, but have digits and no ending of letters.
    let is_numbered = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.rsplit('.').next().is_some_and(|last_part| last_part.contains(|c: char| c.is_ascii_digit()))
            && !["log", "lock", "readme"].iter().any(|word| name.contains(word))
    };
    slice_patterns.len() > 1 && is_numbered(file)
}
