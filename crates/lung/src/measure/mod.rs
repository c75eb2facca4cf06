//! Volumes, percentages and densities of the regions of the lungs.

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

use crate::axial::Direction;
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
    /// The low-attenuation area: the percent of it that lies strictly below -950 HU.
    pub laa950_percent: Option<f64>,
    /// The 15th percentile of its density, to 1 HU.
    pub perc15_hu: Option<f64>,
    /// The percent of it that belongs to any class.
    pub labelled_percent: Option<f64>,
    /// The sum of the percentages of the classes that are disease.
    pub disease_percent: Option<f64>,
    /// Each class's part of it.
    pub classes: Vec<ClassFigures>,
}

/// The extent of one class in a region.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassFigures {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its volume.
    pub ml: Option<f64>,
    /// Its percent of the region's labelled volume.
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
/// This takes the geometry on trust, while [`quantify`](crate::quantify) checks it against the anatomy.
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
    let towards_head = stack.towards_head();
    let levels = levels_from_head_to_feet(sample, lungs, labels, stack);
    if levels.is_empty() {
        return Err(Error::NoLung);
    }
    let right = Tally::sum(levels.iter().map(|level| &level.right));
    let left = Tally::sum(levels.iter().map(|level| &level.left));
    let whole = Tally::sum([&right, &left]);

    let is_hu = crate::is_hu(sample);
    let figures = |name: &'static str, tally: &Tally| region(name, tally, classes, stack.voxel_ml(), is_hu);
    let mut regions = vec![figures("whole", &whole)];
    if stack.has_sides() {
        regions.extend([figures("right", &right), figures("left", &left)]);
    }
    if towards_head.is_some() && levels.len() >= 3 {
        for (number, name) in ["upper", "middle", "lower"].into_iter().enumerate() {
            regions.push(figures(name, &third(&levels, whole.volume(), number)));
        }
    }
    let histogram = if is_hu { whole.histogram(-1100..200, 10) } else { Vec::new() };
    Ok(Measures { regions, histogram })
}

/// The lung in one axial plane.
#[derive(Default)]
struct Level {
    right: Tally,
    left: Tally,
}

impl Level {
    fn volume(&self) -> f64 {
        self.right.volume() + self.left.volume()
    }
}

/// The axial planes that have lung. Without an orientation, they are the slices along z.
fn levels_from_head_to_feet(sample: &Sample, lungs: &Voxels<u8>, labels: &Voxels<u8>, stack: &Stack) -> Vec<Level> {
    let towards_head = stack.towards_head().unwrap_or(Direction { axis: 0, is_ascending: true });
    let axis = Axis(towards_head.axis);
    let tally_level = |index: usize| {
        let image = sample.image().view().index_axis_move(axis, index);
        let lungs = lungs.view().index_axis_move(axis, index);
        let labels = labels.view().index_axis_move(axis, index);
        let mut level = Level::default();
        Zip::indexed(lungs).and(labels).and(image).for_each(|(row, _), &side, &label, &hu| {
            if side != 0 {
                // Weights belong to the stored slices, along z. If the levels cut across those, z is the row.
                let z = if axis == Axis(0) { index } else { row };
                let tally = if side == RIGHT { &mut level.right } else { &mut level.left };
                tally.add_voxel(label, hu, stack.weights[z]);
            }
        });
        (level.volume() > 0.0).then_some(level)
    };
    let mut levels: Vec<Level> =
        (0..lungs.shape()[towards_head.axis]).into_par_iter().filter_map(tally_level).collect();
    if towards_head.is_ascending {
        levels.reverse();
    }
    levels
}

/// One of three equal volumes, numbered from 0. A level at the border of two is divided between them.
fn third(levels: &[Level], total_volume: f64, number: usize) -> Tally {
    let start = number as f64 * total_volume / 3.0;
    let end = (number + 1) as f64 * total_volume / 3.0;
    let mut tally = Tally::default();
    let mut level_start = 0.0;
    for level in levels {
        let volume = level.volume();
        let level_end = level_start + volume;
        let fraction = (end.min(level_end) - start.max(level_start)) / volume;
        if fraction > 0.0 {
            tally.add(&level.right, fraction);
            tally.add(&level.left, fraction);
        }
        level_start = level_end;
    }
    tally
}

/// The figures of a tally. `voxel_ml` is the volume of one voxel, if the spacing is known.
fn region(name: &'static str, tally: &Tally, classes: &[Class], voxel_ml: Option<f64>, is_hu: bool) -> Region {
    let volume_of = |class: &Class| tally.volume_by_label[usize::from(class.label)];
    let labelled_volume: f64 = classes.iter().map(volume_of).sum();
    let class_figures = |class: &Class| ClassFigures {
        label: class.label,
        name: class.name.clone(),
        ml: voxel_ml.map(|ml| ml * volume_of(class)),
        percent: percent(volume_of(class), labelled_volume),
    };
    let disease_classes = classes.iter().filter(|class| class.role == Some(Role::Disease));
    let disease_volume = disease_classes.map(volume_of).reduce(|sum, volume| sum + volume);
    let density = tally.density().filter(|_| is_hu);
    Region {
        region: name,
        ml: voxel_ml.map(|ml| ml * tally.volume()),
        mean_hu: density.map(|density| density.mean_hu),
        laa950_percent: density.map(|density| density.laa950_percent),
        perc15_hu: density.map(|density| density.perc15_hu),
        labelled_percent: percent(labelled_volume, tally.volume()).filter(|_| !classes.is_empty()),
        disease_percent: disease_volume.and_then(|volume| percent(volume, labelled_volume)),
        classes: classes.iter().map(class_figures).collect(),
    }
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| 100.0 * part / whole)
}
