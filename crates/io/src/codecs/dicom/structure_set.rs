//! Parses RT structure sets (PS3.3 C.8.8.5 and C.8.8.6), and finds the series that one was drawn on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use lungaug_core::Remedy;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::elements::{Elements, File, decimal};
use super::folder::{files_under, survey};
use super::header::Contents;
use super::series::Series;
use crate::error::{Fault, Result};
use crate::format::is_hidden;
use crate::structure_set::{Contour, ListedStructure, StructureSet};

/// No patient coordinate is larger.
const MAX_COORDINATE_MM: f64 = 1e6;
/// The search for a set's series looks at no more files and folders than this.
const MAX_SEARCHED_ENTRIES: usize = 200_000;
/// In a folder other than the set's own, this many files are tried to see whether it holds the series.
const PROBED_FILES: usize = 4;

/// The structure sets that `path` is, or that lie under it.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let candidates = if path.is_dir() { files_under(path).unwrap_or_default() } else { vec![path.to_owned()] };
    let is_set = |file: &PathBuf| file.is_file() && matches!(Contents::read(file), Ok(Contents::StructureSet));
    candidates.into_par_iter().filter(is_set).collect()
}

pub fn read(path: &Path) -> Result<StructureSet, Fault> {
    let bytes = std::fs::read(path)?;
    let file = File::open(&bytes)?;
    let top = file.elements(true)?;
    let contours = closed_contours(&top)?;
    let rois = top.items(tags::STRUCTURE_SET_ROI_SEQUENCE)?;
    let structure = |roi: &Elements| {
        let number = roi_number(roi, tags::ROI_NUMBER)?;
        let name = roi.decoded(tags::ROI_NAME, &top).unwrap_or(format!("structure {number}"));
        Ok(ListedStructure { name, contours: contours.get(&number).map_or(0, Vec::len), number })
    };

    let frames = top.items(tags::REFERENCED_FRAME_OF_REFERENCE_SEQUENCE)?;
    let studies = nested(&frames, tags::RT_REFERENCED_STUDY_SEQUENCE)?;
    let series = nested(&studies, tags::RT_REFERENCED_SERIES_SEQUENCE)?;
    let texts = |items: &[Elements], tag| items.iter().filter_map(|item| item.text(tag)).collect::<Vec<_>>();
    // The frames of the structures are those that their coordinates are in. The set may list more.
    let mut frames_of_reference = texts(&rois, tags::REFERENCED_FRAME_OF_REFERENCE_UID);
    if frames_of_reference.is_empty() {
        frames_of_reference = texts(&frames, tags::FRAME_OF_REFERENCE_UID);
    }
    frames_of_reference.dedup();
    Ok(StructureSet {
        path: path.to_owned(),
        structures: rois.iter().map(structure).collect::<Result<_, Fault>>()?,
        frames_of_reference,
        series_uids: texts(&series, tags::SERIES_INSTANCE_UID),
    })
}

/// The closed contours of each of these structures.
pub fn contours(path: &Path, numbers: &[i64]) -> Result<Vec<Vec<Contour>>, Fault> {
    let bytes = std::fs::read(path)?;
    let file = File::open(&bytes)?;
    let contours = closed_contours(&file.elements(true)?)?;
    let parse =
        |number| contours.get(number).map_or(&[][..], Vec::as_slice).par_iter().map(|data| points(data)).collect();
    numbers.iter().map(parse).collect()
}

/// The text of each closed contour, by the number of its structure.
fn closed_contours<'a>(top: &Elements<'a>) -> Result<HashMap<i64, Vec<&'a [u8]>>, Fault> {
    // The sequence is required, and follows the list of structures.
    top.bytes(tags::ROI_CONTOUR_SEQUENCE).ok_or(Fault::Truncated)?;
    let mut by_number = HashMap::<_, Vec<_>>::new();
    for roi in top.items(tags::ROI_CONTOUR_SEQUENCE)? {
        let own = by_number.entry(roi_number(&roi, tags::REFERENCED_ROI_NUMBER)?).or_default();
        for contour in roi.items(tags::CONTOUR_SEQUENCE)? {
            // CLOSED_PLANAR, or CLOSEDPLANAR_XOR.
            if contour.text(tags::CONTOUR_GEOMETRIC_TYPE).is_none_or(|kind| kind.starts_with("CLOSED")) {
                own.extend(contour.bytes(tags::CONTOUR_DATA).filter(|data| !data.is_empty()));
            }
        }
    }
    Ok(by_number)
}

fn roi_number(item: &Elements, tag: Tag) -> Result<i64, Fault> {
    item.text(tag).and_then(|text| text.parse().ok()).ok_or_else(|| Fault::damaged("a structure has no number"))
}

fn nested<'a>(items: &[Elements<'a>], sequence: Tag) -> Result<Vec<Elements<'a>>, Fault> {
    Ok(items.iter().map(|item| item.items(sequence)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn points(data: &[u8]) -> Result<Contour, Fault> {
    let coordinate = |text| decimal(text).filter(|mm| mm.abs() < MAX_COORDINATE_MM);
    let text = str::from_utf8(data).unwrap_or_default().trim_end_matches('\0');
    let coordinates: Vec<f64> = text.split('\\').map(coordinate).collect::<Option<_>>().unwrap_or_default();
    match coordinates.as_chunks() {
        (points @ [_, ..], []) => Ok(points.to_vec()),
        _ => Err(Fault::damaged("a contour is not a list of x, y and z in millimetres")),
    }
}

/// The series that a set was drawn on. It is sought in the set's folder, below it, and then in the folders beside it.
pub fn find_series(set: &StructureSet) -> Result<Series> {
    let own_folder = Path::new(".").join(set.path.parent().unwrap_or(Path::new("")));
    let nearby = [own_folder.clone(), own_folder.join("..")].into_iter().flat_map(|root| {
        let walk = WalkDir::new(root).max_depth(2).follow_links(true).sort_by_file_name().into_iter();
        walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())).take(MAX_SEARCHED_ENTRIES).flatten()
    });
    let shares_frame = |file: &PathBuf| match Contents::read(file) {
        Ok(Contents::Image(header)) => {
            let uids = header.uids();
            set.is_drawn_on(&uids) || set.frames_of_reference.contains(&uids.frame_of_reference)
        }
        _ => false,
    };
    let mut found = Vec::new();
    for folder in nearby.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path) {
        let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let files = entries.filter(|path| super::folder::may_be_dicom(path) && path.is_file());
        let mut files: Vec<PathBuf> = files.collect();
        files.sort();
        let probed = if folder == own_folder { files.len() } else { PROBED_FILES };
        if files.iter().take(probed).any(shares_frame) {
            found = survey(&files)?.series;
            found.retain(|series| set.is_drawn_on(&series.header().uids()) && series.header().segments.is_empty());
            if !found.is_empty() {
                break;
            }
        }
    }
    let cause = match found.len() {
        1 => return Ok(found.remove(0)),
        0 => "the series that it was drawn on is neither in its folder nor in one beside it",
        _ => "it may belong to several series beside it",
    };
    let text = format!("it is an RT structure set, and {cause}; give it as the mask of its image");
    Err(Fault::with_remedy(text, Remedy::SupplyImage).at(&set.path))
}
