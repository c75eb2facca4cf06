//! `preview` on one image: a contact sheet of augmented copies and their differences from the original.

use lungaug_core::{Augmented, HasRemedy, Partners, Sample, Scale, Seed, Voxels};
use lungaug_io::{Format, Outputs};
use lungaug_report::{Sheet, Tile, View, Window};

use super::inputs::checked_slice;
use super::{Augmentation, DEFAULT_MEMORY, Destination, Inputs, Written};
use crate::error::in_file;
use crate::{Error, Result};

pub(super) const TILE_SIDE: usize = 320;
const MAX_COPIES: usize = 24;
const COLUMNS: usize = 5;

/// Draws a contact sheet of one slice: the original and its copies with their outlines, and under each copy its
/// difference from the original. The slice is the one with the most labelled pixels, unless one is given.
pub fn preview(
    inputs: &Inputs,
    augmentation: &Augmentation,
    slice: Option<usize>,
    destination: &Destination,
) -> Result<Written> {
    check_is_png(destination)?;
    augmentation.count(MAX_COPIES)?;
    let seed = augmentation.seed.unwrap_or_else(Seed::entropy);
    let (scan, partner) = inputs.read(&augmentation.pipeline)?;
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, inputs.paths())?;
    let depth = scan.sample.frame().shape[0];
    let z = match slice {
        Some(index) => checked_slice(index, depth)?,
        None => most_labelled_slice(&scan.sample),
    };

    let take_slice = |_, copy: lungaug_core::Result<Augmented>| {
        let copy = copy.map_err(|error| in_file(&inputs.image, error.to_message()))?.sample;
        // A crop or a resampling may have changed the number of slices.
        Ok(copy.slice(z * copy.frame().shape[0] / depth))
    };
    let partners = partner.as_ref().map(|partner| partner as &dyn Partners);
    let copies = augmentation.for_each_copy(&scan.sample, partners, Seed::new(seed), DEFAULT_MEMORY, take_slice)?;

    let rows = into_rows(&columns(&scan.sample.slice(z), &copies));
    let slice_note = if depth > 1 { format!(", slice {z}") } else { String::new() };
    let title = format!("{} (seed {seed}{slice_note})", augmentation.pipeline);
    let sheet = Sheet { title, rows, names: scan.names };
    let files = vec![outputs.bytes(name, sheet.png(TILE_SIDE))?];
    outputs.commit()?;
    Ok(Written { files, seed: Some(seed), warnings: scan.warnings })
}

/// One image of the sheet, and under it its difference from the original.
struct Column {
    image: Tile,
    difference: Option<Tile>,
}

/// A column for the original and one for each copy. All differences share one colour scale.
fn columns(original: &Sample, copies: &[Sample]) -> Vec<Column> {
    let differences: Vec<_> = copies.iter().map(|copy| Difference::between(original, copy)).collect();
    let limit = differences.iter().flatten().map(|difference| difference.colour_limit).fold(0.0, f32::max);
    let unit = if original.scale.calibration.is_some() { " HU" } else { "" };

    let mut columns = vec![Column { image: tile(original, "original".into()), difference: None }];
    for (index, (copy, difference)) in copies.iter().zip(differences).enumerate() {
        let mut image = tile(copy, format!("copy {} of {}", index + 1, copies.len()));
        if !is_rescaled(original.scale, copy.scale) {
            image.view = Window::Lung.view(original.scale);
        }
        let difference = difference.map(|Difference { change, rms, .. }| Tile {
            caption: format!("minus original: rms {}{unit}, blue to red \u{b1}{}", two_digits(rms), two_digits(limit)),
            image: change,
            spacing: image.spacing,
            view: View::Difference(limit),
            labels: None,
        });
        columns.push(Column { image, difference });
    }
    columns
}

/// Wraps the columns into rows of images, each followed by a row of differences if there are any.
fn into_rows(columns: &[Column]) -> Vec<Vec<Option<Tile>>> {
    let mut rows = Vec::new();
    for group in columns.chunks(COLUMNS) {
        rows.push(group.iter().map(|column| Some(column.image.clone())).collect());
        if group.iter().any(|column| column.difference.is_some()) {
            rows.push(group.iter().map(|column| column.difference.clone()).collect());
        }
    }
    rows
}

pub(super) fn check_is_png(destination: &Destination) -> Result<()> {
    match Format::split(&destination.path) {
        Some((_, Format::Png)) => Ok(()),
        _ => Err(Error::usage(format!("{}: a preview is a PNG; end its name in .png", destination.path.display()))),
    }
}

/// The slice with the most pixels of the labels 2 to 254, which are usually lesions. Ties go to the slice with the
/// most pixels of label 1, and then to the one nearest the middle.
pub(super) fn most_labelled_slice(sample: &Sample) -> usize {
    let depth = sample.frame().shape[0];
    let middle = depth / 2;
    let Some(labels) = sample.labels().map(|labels| labels.hard()) else { return middle };
    let priority = |&z: &usize| {
        let counts = labels.slice(z).histogram();
        let lesion_pixels: usize = counts[2..255].iter().sum();
        (lesion_pixels, counts[1], std::cmp::Reverse(z.abs_diff(middle)))
    };
    (0..depth).max_by_key(priority).unwrap_or(0)
}

/// A picture of a slice with the outlines of its labels, in a lung window if it is in HU.
pub(super) fn tile(slice: &Sample, caption: String) -> Tile {
    Tile {
        caption,
        image: slice.image().clone().into_owned(),
        spacing: slice.frame().spacing,
        view: Window::Lung.view(slice.scale),
        labels: slice.labels().map(|labels| labels.hard().into_owned()),
    }
}

/// Whether a window or a normalisation has changed the units.
fn is_rescaled(before: Scale, after: Scale) -> bool {
    before.calibration != after.calibration || after.span() < before.span() / 10.0
}

/// A copy minus its original.
struct Difference {
    change: Voxels<'static, f32>,
    /// The root mean square of the change.
    rms: f32,
    /// The 99th percentile of the absolute change, or the RMS if that is larger.
    colour_limit: f32,
}

impl Difference {
    /// `None` if the two differ in their grid or their units.
    fn between(original: &Sample, copy: &Sample) -> Option<Self> {
        if original.frame() != copy.frame() || is_rescaled(original.scale, copy.scale) {
            return None;
        }
        let change: Vec<f32> =
            copy.image().values().iter().zip(original.image().values()).map(|(new, old)| new - old).collect();
        let sum_of_squares: f64 = change.iter().map(|&value| f64::from(value).powi(2)).sum();
        let rms = (sum_of_squares / change.len() as f64).sqrt() as f32;
        let mut magnitudes: Vec<f32> = change.iter().map(|value| value.abs()).collect();
        let (_, percentile, _) = magnitudes.select_nth_unstable_by((change.len() - 1) * 99 / 100, f32::total_cmp);
        Some(Self { change: Voxels::new(copy.frame().shape, change), rms, colour_limit: percentile.max(rms) })
    }
}

/// Formats a value with two significant digits, or as an integer if it is 10 or more.
fn two_digits(value: f32) -> String {
    let decimals = if value > 0.0 { (1.0 - value.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}
