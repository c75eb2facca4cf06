use lungaug_core::{HasRemedy, Sample, Scale, Seed, Voxels};
use lungaug_io::{Format, Outputs};
use lungaug_report::{Sheet, Tile, View};

use super::inputs::checked_slice;
use super::{Augmentation, Destination, Inputs, USUAL_MEMORY, Written};
use crate::error::in_file;
use crate::{Error, Result};

pub(super) const TILE_SIDE: usize = 320;
const MOST_COPIES: usize = 24;
const COLUMNS: usize = 5;
const LUNG_WINDOW_HU: [f32; 2] = [-1200.0, 300.0];

/// Draws a contact sheet of one slice: the original and its copies with their outlines, and under each copy its
/// difference from the original. The slice is the one with the most labelled pixels, unless one is given.
pub fn preview(
    inputs: &Inputs,
    augmentation: &Augmentation,
    slice: Option<usize>,
    destination: &Destination,
) -> Result<Written> {
    check_is_png(destination)?;
    let (count, seed) = (augmentation.count(MOST_COPIES)?, augmentation.seed.unwrap_or_else(Seed::entropy));
    let (scan, partner) = inputs.read(&augmentation.pipeline)?;
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, inputs.paths())?;
    let depth = scan.sample.frame().shape[0];
    let z = slice.map_or_else(|| Ok(fullest_slice(&scan.sample)), |slice| checked_slice(slice, depth))?;
    let original = scan.sample.slice(z);

    let copies = augmentation.for_each_copy(
        &scan.sample,
        partner.as_ref().map(|partner| partner as _),
        (Seed::new(seed), USUAL_MEMORY),
        |_, copy| {
            let copy = copy.map_err(|error| in_file(&inputs.image, error.to_message()))?.sample;
            Ok(copy.slice(z * copy.frame().shape[0] / depth))
        },
    )?;
    let differences: Vec<_> = copies.iter().map(|copy| difference(&original, copy)).collect();
    let range = differences.iter().flatten().map(|(_, _, usual)| *usual).fold(0.0, f32::max);
    let unit = if original.scale.calibration.is_some() { " HU" } else { "" };

    let mut columns = vec![[Some(tile(&original, "original".into())), None]];
    for (number, (copy, difference)) in copies.iter().zip(differences).enumerate() {
        let mut shown = tile(copy, format!("copy {} of {count}", number + 1));
        if !is_rescaled(original.scale, copy.scale) {
            shown.view = view(original.scale);
        }
        let below = difference.map(|(image, rms, _)| Tile {
            caption: format!("minus original: rms {}{unit}, blue to red \u{b1}{}", short(rms), short(range)),
            image,
            spacing: shown.spacing,
            view: View::Difference(range),
            labels: None,
        });
        columns.push([Some(shown), below]);
    }
    let rows = columns
        .chunks(COLUMNS)
        .flat_map(|columns| [0, 1].map(|row| columns.iter().map(|column| column[row].clone()).collect::<Vec<_>>()));
    let rows = rows.filter(|row| row.iter().any(Option::is_some)).collect();
    let place = if depth > 1 { format!(", slice {z}") } else { String::new() };
    let sheet = Sheet { title: format!("{} (seed {seed}{place})", augmentation.pipeline), rows, names: scan.names };
    let files = vec![outputs.bytes(name, sheet.png(TILE_SIDE))?];
    outputs.commit()?;
    Ok(Written { files, seed: Some(seed), warnings: scan.warnings })
}

pub(super) fn check_is_png(destination: &Destination) -> Result<()> {
    let fault = || Error::usage(format!("{}: a preview is a PNG; end its name in .png", destination.path.display()));
    Format::split(&destination.path).filter(|(_, format)| *format == Format::Png).map(drop).ok_or_else(fault)
}

/// The slice with the most pixels above label 1, or failing that above 0, or else the middle one.
pub(super) fn fullest_slice(sample: &Sample) -> usize {
    let depth = sample.frame().shape[0];
    let Some(labels) = sample.labels().map(|labels| labels.hard()) else { return depth / 2 };
    let fullness = |&z: &usize| {
        let counts = labels.slice(z).histogram();
        (counts[2..255].iter().sum::<usize>(), counts[1], usize::MAX - z.abs_diff(depth / 2))
    };
    (0..depth).max_by_key(fullness).unwrap_or(0)
}

/// A slice with its outlines, in a lung window if it is in HU.
pub(super) fn tile(slice: &Sample, caption: String) -> Tile {
    let labels = slice.labels().map(|labels| labels.hard().into_owned());
    Tile {
        caption,
        image: slice.image().clone().into_owned(),
        spacing: slice.frame().spacing,
        view: view(slice.scale),
        labels,
    }
}

fn view(scale: Scale) -> View {
    let lung_window = |[water, thousand]: [f32; 2]| LUNG_WINDOW_HU.map(|hu| water + hu * (thousand - water) / 1000.0);
    View::Grey(scale.calibration.map_or([scale.floor, scale.ceiling], lung_window))
}

/// Whether a window or a normalisation has changed the units.
fn is_rescaled(before: Scale, after: Scale) -> bool {
    before.calibration != after.calibration || after.span() < before.span() / 10.0
}

/// The change, its root mean square and its 99th percentile in size, where the two can be compared.
fn difference(original: &Sample, copy: &Sample) -> Option<(Voxels<'static, f32>, f32, f32)> {
    if original.frame() != copy.frame() || is_rescaled(original.scale, copy.scale) {
        return None;
    }
    let change: Vec<f32> =
        copy.image().values().iter().zip(original.image().values()).map(|(new, old)| new - old).collect();
    let rms = (change.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / change.len() as f64).sqrt();
    let mut sizes: Vec<f32> = change.iter().map(|value| value.abs()).collect();
    let usual = *sizes.select_nth_unstable_by((change.len() - 1) * 99 / 100, f32::total_cmp).1;
    Some((Voxels::new(copy.frame().shape, change), rms as f32, usual.max(rms as f32)))
}

/// Two significant digits, or all of the whole ones.
fn short(value: f32) -> String {
    format!("{value:.*}", if value > 0.0 { (1.0 - value.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 })
}
