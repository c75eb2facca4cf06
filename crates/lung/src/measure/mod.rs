//! Volumes, shares and densities of the regions of the lungs.

mod cells;
mod stack;
mod tally;

pub use cells::cell_votes;
use lungaug_core::ndarray::{Axis, Zip};
use lungaug_core::{Class, Role, Sample, Voxels};
use rayon::prelude::*;
use serde::Serialize;
pub use stack::Stack;
use tally::Tally;

use crate::{Error, RIGHT, Result};

/// The figures of one region. Each is `None` where the scan cannot give it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Region {
    /// `whole`, `right`, `left`, or the `upper`, `middle` or `lower` third of the volume.
    pub region: &'static str,
    /// Its volume.
    pub ml: Option<f64>,
    /// Its mean density.
    pub mean_hu: Option<f64>,
    /// How much of it lies strictly below -950 HU.
    pub laa950_percent: Option<f64>,
    /// The lowest whole HU that 15% of it lies at or below.
    pub perc15_hu: Option<f64>,
    /// How much of it belongs to any class.
    pub labelled_percent: Option<f64>,
    /// The sum of the percentages of the classes that are disease.
    pub disease_percent: Option<f64>,
    /// Each class's part of it.
    pub classes: Vec<ClassShare>,
}

/// How much of a region one class takes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassShare {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its volume.
    pub ml: Option<f64>,
    /// Its share of all that belongs to a class.
    pub percent: Option<f64>,
}

/// The figures of a scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Measures {
    /// The whole lung, then the sides and the thirds where the geometry gives them.
    pub regions: Vec<Region>,
    /// For a scan in HU, the lowest HU of each bin of 10, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
}

/// Measures the lungs of a mask that [`find`](crate::find) or [`sides`](crate::sides) gave.
///
/// A voxel whose label is none of `classes` counts towards volume and density, and towards no percentage of a class.
///
/// # Panics
/// If the arrays and the stack differ in size.
pub fn measure(
    sample: &Sample,
    lungs: &Voxels<u8>,
    labels: &Voxels<u8>,
    classes: &[Class],
    stack: &Stack,
) -> Result<Measures> {
    let (axis, rises) = stack.upward().unwrap_or((0, true));
    let (image, lungs, labels) = (sample.image().view(), lungs.view(), labels.view());
    let tally_level = |level: usize| {
        let mut sides: [Tally; 2] = Default::default();
        let [lungs, labels] = [lungs, labels].map(|mask| mask.index_axis_move(Axis(axis), level));
        Zip::indexed(lungs).and(labels).and(image.index_axis(Axis(axis), level)).for_each(
            |(row, _), &side, &label, &hu| {
                if side != 0 {
                    sides[usize::from(side != RIGHT)].count(
                        label,
                        hu,
                        stack.weights[if axis == 0 { level } else { row }],
                    );
                }
            },
        );
        Some(sides).filter(|sides| sides.iter().any(|side| side.volume() > 0.0))
    };
    let mut levels: Vec<[Tally; 2]> = (0..lungs.shape()[axis]).into_par_iter().filter_map(tally_level).collect();
    if levels.is_empty() {
        return Err(Error::NoLung);
    } else if rises {
        levels.reverse();
    }

    let [right, left] = [0, 1].map(|side| Tally::sum(levels.iter().map(|level| (&level[side], 1.0))));
    let mut tallies = vec![("whole", Tally::sum([(&right, 1.0), (&left, 1.0)]))];
    if stack.has_sides() {
        tallies.extend([("right", right), ("left", left)]);
    }
    if stack.upward().is_some() && levels.len() >= 3 {
        tallies.extend(["upper", "middle", "lower"].into_iter().zip(thirds(&levels, tallies[0].1.volume())));
    }
    let is_hu = crate::is_hu(sample);
    Ok(Measures {
        histogram: if is_hu { tallies[0].1.histogram(-1100..200, 10) } else { Vec::new() },
        regions: tallies.iter().map(|(name, tally)| region(name, tally, classes, stack.voxel_ml(), is_hu)).collect(),
    })
}

/// Three equal volumes. A slice at a border is shared between its two sides.
fn thirds(levels: &[[Tally; 2]], total: f64) -> [Tally; 3] {
    [0.0, 1.0, 2.0].map(|third| {
        let (from, to, mut passed) = (third * total / 3.0, (third + 1.0) * total / 3.0, 0.0);
        Tally::sum(levels.iter().flat_map(|sides| {
            let (start, volume) = (passed, sides[0].volume() + sides[1].volume());
            passed += volume;
            let share = (to.min(passed) - from.max(start)) / volume;
            sides.iter().map(move |side| (side, share))
        }))
    })
}

fn region(name: &'static str, tally: &Tally, classes: &[Class], voxel_ml: Option<f64>, is_hu: bool) -> Region {
    let volume = |class: &Class| tally.by_label[usize::from(class.label)];
    let labelled: f64 = classes.iter().map(volume).sum();
    let percent = |part: f64, whole: f64| (whole > 0.0).then(|| 100.0 * part / whole);
    let share = |class: &Class| ClassShare {
        label: class.label,
        name: class.name.clone(),
        ml: voxel_ml.map(|ml| ml * volume(class)),
        percent: percent(volume(class), labelled),
    };
    let disease =
        classes.iter().filter(|class| class.role == Some(Role::Disease)).map(volume).reduce(|all, next| all + next);
    let density = tally.density().filter(|_| is_hu);
    let [mean_hu, laa950_percent, perc15_hu] = [0, 1, 2].map(|index| density.map(|figures| figures[index]));
    Region {
        region: name,
        ml: voxel_ml.map(|ml| ml * tally.volume()),
        mean_hu,
        laa950_percent,
        perc15_hu,
        labelled_percent: percent(labelled, tally.volume()).filter(|_| !classes.is_empty()),
        disease_percent: disease.and_then(|disease| percent(disease, labelled)),
        classes: classes.iter().map(share).collect(),
    }
}
