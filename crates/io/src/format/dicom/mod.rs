//! DICOM files and series, on dicom-rs's element decoders, dictionary and transfer syntaxes.
//!
//! Headers are read first, to choose and order the frames. Pixels are then decoded in parallel, straight into the
//! volume. No patient's name or date is ever parsed.

mod elements;
mod header;
mod jpeg_lossless;
mod pixels;
mod segmentation;
mod series;
mod volume;

use std::path::{Path, PathBuf};

use header::Header;
use rayon::prelude::*;
pub use series::Series;

use super::{ListedSeries, is_hidden};
use crate::error::At;
use crate::{Fault, Format, Image, Result, Segment};

const MOST_FILES: usize = 1_000_000;

pub fn read(path: &Path, choice: Option<&str>) -> Result<Image> {
    let mut found = if path.is_dir() {
        series_in(&files_under(path)?)?
    } else {
        series::group(vec![Header::read(path).at(path)?.at(path)?]).at(path)?
    };
    let series = series::choose(&mut found, choice).at(path)?;
    if series.header().segments.is_empty() { volume::read(&series, path) } else { segmentation::read(&series, path) }
}

pub fn segments(path: &Path) -> Result<Vec<Segment>, Fault> {
    Ok(Header::read(path)??.segments)
}

/// The files under a folder that may be DICOM, in order.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        let entry = entry
            .map_err(|error| Fault::content(format!("{error}; check the folder's links and permissions")).at(folder))?;
        // Scanners also end their files in .img.
        if entry.file_type().is_file() && matches!(Format::of(entry.path()), Format::Dicom | Format::NiftiPair) {
            files.push(entry.into_path());
        }
        if files.len() > MOST_FILES {
            return Err(Fault::content(format!("it holds over {MOST_FILES} files; give one study's folder")).at(folder));
        }
    }
    Ok(files)
}

/// The series among some files. A file that is no image is skipped, but a damaged one is an error: it may be a slice.
pub fn series_in(files: &[PathBuf]) -> Result<Vec<Series>> {
    let headers = files
        .par_iter()
        .map(|file| Header::read(file).at(file))
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let folder = files.first().and_then(|file| file.parent()).unwrap_or(Path::new(""));
    series::group(headers.into_iter().flatten().collect()).at(folder)
}

pub fn list_series(folder: &Path, files: &[PathBuf]) -> Result<Vec<ListedSeries>> {
    if series_in(files)?.is_empty() {
        return Ok(Vec::new());
    }
    // Numbers count the series of subfolders too, as they do when the folder is read.
    let all = series_in(&files_under(folder)?)?;
    let numbered = (1..).zip(&all).filter(|(_, series)| series.files().next().and_then(Path::parent) == Some(folder));
    let list = |(number, series): (usize, &Series)| ListedSeries {
        number: (all.len() > 1).then_some(number),
        patient: series.patient(),
    };
    Ok(numbered.map(list).collect())
}
