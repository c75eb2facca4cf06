//! Volumes, percentages and densities of the regions of the lungs.

mod cells;
mod figures;
mod regions;
mod stack;
mod tally;

use std::collections::BTreeMap;

pub use cells::cell_votes;
use figures::RegionBuilder;
pub use figures::{ClassFigures, NormalisedDensity, Region, RegionKind};
use lungaug_core::ndarray::{Axis, Zip};
use lungaug_core::{Class, Sample, Voxels};
use rayon::prelude::*;
pub use regions::{RIND_MM, RegionMap};
pub(crate) use stack::MAX_THICKNESS_MM;
pub use stack::Stack;
pub use tally::LOW_ATTENUATION_HU;
use tally::{Tally, Voxel};

use crate::axial::Direction;
use crate::{Error, RIGHT, Result};

/// Slices are tallied by region in groups of this many, whose sums do not depend on the number of threads.
const SLICES_PER_GROUP: usize = 16;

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
    Measurement { sample, normalised: None, lungs, labels, classes, stack }.of_regions(&[])
}

/// All that is measured of a scan, on one grid.
pub(crate) struct Measurement<'a> {
    pub sample: &'a Sample<'a>,
    /// The image after kernel normalisation.
    pub normalised: Option<&'a Voxels<'a, f32>>,
    pub lungs: &'a Voxels<'a, u8>,
    pub labels: &'a Voxels<'a, u8>,
    pub classes: &'a [Class],
    pub stack: &'a Stack,
}

impl Measurement<'_> {
    /// The whole lung, its sides and its thirds, and then the regions of each map.
    pub fn of_regions(&self, maps: &[RegionMap]) -> Result<Measures> {
        let levels = self.levels_from_head_to_feet();
        if levels.is_empty() {
            return Err(Error::NoLung);
        }
        let right = Tally::sum(levels.iter().map(|level| &level.right));
        let left = Tally::sum(levels.iter().map(|level| &level.left));
        let whole = Tally::sum([&right, &left]);

        let figures = RegionBuilder {
            classes: self.classes,
            voxel_ml: self.stack.voxel_ml(),
            is_hu: crate::is_hu(self.sample),
            is_normalised: self.normalised.is_some(),
        };
        let mut regions = vec![figures.region("whole", RegionKind::Whole, &whole)];
        if self.stack.has_sides() {
            regions.push(figures.region("right", RegionKind::Side, &right));
            regions.push(figures.region("left", RegionKind::Side, &left));
        }
        if self.stack.towards_head().is_some() && levels.len() >= 3 {
            for (number, name) in ["upper", "middle", "lower"].into_iter().enumerate() {
                regions.push(figures.region(name, RegionKind::Third, &third(&levels, whole.volume(), number)));
            }
        }
        for map in maps {
            let mut tallies = self.tallies_by_region(&map.map);
            for (label, name) in &map.names {
                // Tables tell regions apart by their names alone.
                let is_taken = regions.iter().any(|region| region.region == *name);
                let name = if is_taken { &format!("{name} (region {label})") } else { name };
                regions.push(figures.region(name, map.kind, &tallies.remove(label).unwrap_or_default()));
            }
        }
        let histogram = if figures.is_hu { whole.plain.histogram(-1100..200, 10) } else { Vec::new() };
        Ok(Measures { regions, histogram })
    }

    /// Visits the lung's voxels in one plane across `axis`, each with its value in `parts`.
    fn visit_plane(&self, axis: Axis, index: usize, parts: &Voxels<u8>, mut visit: impl FnMut(u8, Voxel)) {
        let image = self.sample.image();
        let [image, normalised] =
            [image.view(), self.normalised.unwrap_or(image).view()].map(|image| image.index_axis_move(axis, index));
        let [lungs, labels, parts] =
            [self.lungs.view(), self.labels.view(), parts.view()].map(|map| map.index_axis_move(axis, index));
        let voxels = Zip::indexed(lungs).and(parts).and(labels).and(image).and(normalised);
        voxels.for_each(|(row, _), &side, &part, &label, &hu, &normalised_hu| {
            if side != 0 {
                // Weights belong to the stored slices, along z. If the plane cuts across those, z is the row.
                let z = if axis == Axis(0) { index } else { row };
                visit(part, Voxel { label, hu, normalised_hu, weight: self.stack.weights[z] });
            }
        });
    }

    /// The axial planes that have lung. Without an orientation, they are the slices along z.
    fn levels_from_head_to_feet(&self) -> Vec<Level> {
        let towards_head = self.stack.towards_head().unwrap_or(Direction { axis: 0, is_ascending: true });
        let tally_level = |index: usize| {
            let mut level = Level::default();
            self.visit_plane(Axis(towards_head.axis), index, self.lungs, |side, voxel| {
                if side == RIGHT { &mut level.right } else { &mut level.left }.add_voxel(voxel);
            });
            (level.volume() > 0.0).then_some(level)
        };
        let mut levels: Vec<Level> =
            (0..self.lungs.shape()[towards_head.axis]).into_par_iter().filter_map(tally_level).collect();
        if towards_head.is_ascending {
            levels.reverse();
        }
        levels
    }

    fn tallies_by_region(&self, map: &Voxels<u8>) -> BTreeMap<u8, Tally> {
        let tally_group = |slices: Vec<usize>| {
            let mut tallies: Vec<Option<Tally>> = vec![None; 256];
            for z in slices {
                self.visit_plane(Axis(0), z, map, |region, voxel| {
                    tallies[usize::from(region)].get_or_insert_default().add_voxel(voxel);
                });
            }
            (0..=u8::MAX).zip(tallies).filter_map(|(region, tally)| Some((region, tally?)))
        };
        let groups = (0..map.shape()[0]).into_par_iter().chunks(SLICES_PER_GROUP);
        let mut totals = BTreeMap::<u8, Tally>::new();
        for (region, tally) in groups.flat_map_iter(tally_group).collect::<Vec<_>>() {
            totals.entry(region).or_default().add(&tally, 1.0);
        }
        totals
    }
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
