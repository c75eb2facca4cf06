//! DICOM files and series, on dicom-rs's element decoders, dictionary and transfer syntaxes.
//!
//! Headers are read first, to choose and order the frames. Pixels are then decoded in parallel, straight into the
//! volume. A patient's name or date is parsed only to be copied into a SEG.

mod elements;
mod encoder;
mod folder;
mod grouping;
mod header;
mod jpeg_lossless;
mod pixels;
mod segmentation;
pub mod segmentation_writer;
mod series;
mod storage;
pub mod structure_set;
mod volume;

use std::path::Path;

pub use folder::{files_under, survey};
use header::{Contents, Header};
use lungaug_core::Remedy;
use series::Series;

use crate::data_type::Float;
use crate::error::{At, Fault, Result};
use crate::format::{endings, folder_if_dicomdir};
use crate::image::Image;
use crate::read_options::ReadOptions;
use crate::segments::Segment;
use crate::space::Space;
use crate::structure_set::StructureSet;

/// Reads a file, or the series of a folder that the options name by its number, UID or description.
pub fn read<T: Float>(path: &Path, read_options: &ReadOptions) -> Result<Image<T>> {
    let path = folder_if_dicomdir(path);
    let found = if path.is_dir() {
        series_under(path)?
    } else {
        match Contents::read(path).at(path)? {
            Contents::StructureSet => return rasterise(&StructureSet::read(path)?, read_options),
            contents => grouping::group(vec![header(contents).at(path)?]),
        }
    };
    let series = choose(found, read_options.series.as_deref()).at(path)?;
    if series.header().segments.is_empty() { volume::read(&series, path) } else { segmentation::read(&series, path) }
}

/// The shape and the space of a folder's series, from its headers.
pub fn grid(folder: &Path, choice: Option<&str>) -> Result<([usize; 3], Space)> {
    grid_of(&choose(series_under(folder)?, choice).at(folder)?).at(folder)
}

fn grid_of(series: &Series) -> Result<([usize; 3], Space), Fault> {
    let slices = series.distinct()?;
    Ok((series.shape(&slices), series.space(&slices)?.0))
}

fn series_under(folder: &Path) -> Result<Vec<Series>> {
    let survey = survey(&files_under(folder)?)?;
    if survey.series.is_empty() {
        let text = "it holds no DICOM image and no data set; give one image file, a series' folder or a data set";
        return Err(survey.first_refusal.unwrap_or_else(|| Fault::content(text).at(folder)));
    }
    Ok(survey.series)
}

/// A structure set as a segmentation of the series beside it.
fn rasterise<T: Float>(set: &StructureSet, read_options: &ReadOptions) -> Result<Image<T>> {
    let (shape, space) = grid_of(&structure_set::find_series(set)?).at(&set.path)?;
    let mask = set.rasterise(shape, &space, read_options).at(&set.path)?;
    let segments = mask.names.into_iter().map(|(label, name)| Segment { name, label, layer: 0 }).collect();
    Ok(Image::of_segments(vec![mask.labels], segments).with_header(space, mask.warnings))
}

pub fn holds_segmentation(path: &Path) -> bool {
    path.is_dir() && series_under(path).is_ok_and(|found| !found[0].header().segments.is_empty())
}

pub fn segments(path: &Path) -> Result<Vec<Segment>, Fault> {
    Ok(header(Contents::read(path)?)?.segments)
}

fn header(contents: Contents) -> Result<Header, Fault> {
    match contents {
        Contents::Image(header) => Ok(*header),
        Contents::Unsupported(message) => Err(Fault::content(message)),
        Contents::NoImage | Contents::StructureSet => Err(folder::no_image()),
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
