//! DICOM files and series, on dicom-rs's element decoders, dictionary and transfer syntaxes.
//!
//! Headers are read first, to choose and order the frames. Pixels are then decoded in parallel, straight into the
//! volume. No patient's name or date is ever parsed.

mod elements;
mod folder;
mod grouping;
mod header;
mod jpeg_lossless;
mod pixels;
mod segmentation;
mod series;
mod storage;
mod volume;

use std::path::Path;

pub use folder::{files_under, survey};
use header::{Contents, Header};
use lungaug_core::Remedy;
use series::Series;

use crate::data_type::Float;
use crate::error::{At, Fault, Result};
use crate::format::endings;
use crate::image::Image;
use crate::segments::Segment;

/// Reads a file, or the series of a folder that `choice` names by its number, UID or description.
pub fn read<T: Float>(path: &Path, choice: Option<&str>) -> Result<Image<T>> {
    let found = if path.is_dir() {
        let survey = survey(&files_under(path)?)?;
        if survey.series.is_empty() {
            let text = "it holds no DICOM image and no data set; give one image file, a series' folder or a data set";
            return Err(survey.first_refusal.unwrap_or_else(|| Fault::content(text).at(path)));
        }
        survey.series
    } else {
        grouping::group(vec![header(path).at(path)?])
    };
    let series = choose(found, choice).at(path)?;
    if series.header().segments.is_empty() { volume::read(&series, path) } else { segmentation::read(&series, path) }
}

pub fn segments(path: &Path) -> Result<Vec<Segment>, Fault> {
    Ok(header(path)?.segments)
}

fn header(path: &Path) -> Result<Header, Fault> {
    match Contents::read(path)? {
        Contents::Image(header) => Ok(*header),
        Contents::Unsupported(message) => Err(Fault::content(message)),
        Contents::NoImage => Err(folder::no_image()),
        Contents::Blank(_) | Contents::NotDicom => Err(Fault::content(format!(
            "it is not an image in a known format; give DICOM, or one of {}",
            endings(|_| true)
        ))),
    }
}

fn choose(mut found: Vec<Series>, choice: Option<&str>) -> Result<Series, Fault> {
    let is_chosen = |&index: &usize| {
        let header = found[index].header();
        choice.is_none_or(|choice| {
            choice.parse() == Ok(index + 1)
                || choice == header.series_uid
                || choice.eq_ignore_ascii_case(&header.description)
        })
    };
    if let [index] = (0..found.len()).filter(is_chosen).collect::<Vec<_>>()[..] {
        return Ok(found.swap_remove(index));
    }
    let listing: String =
        (1..).zip(&found).map(|(number, series)| format!("\n    {number}: {}", series.describe())).collect();
    let cause =
        choice.map_or("it holds several series".into(), |choice| format!("`{choice}` does not name one of its series"));
    Err(Fault::with_remedy(format!("{cause}; choose one by its number{listing}"), Remedy::ChooseSeries))
}
