//! Segments the lung fields from HU and anatomy alone.
//!
//! Each axial slice is thresholded into tissues. The largest components of air through the stack are the aerated lung.
//! That is split into sides, and each slice then recovers the vessels and the disease that were too dense for it.

mod aerated;
mod rays;
mod recovery;
mod sides;
mod tissues;

use lungaug_core::{Geometry, Sample, Voxels};
use rayon::prelude::*;
use recovery::{Recovery, Surroundings, recover, with_vessels};
use sides::Divide;
use tissues::Tissues;

use crate::axial::{Axial, Towards, direction_of};
use crate::plane::{Plane, Raster, components_3d};
use crate::{Error, Result};

/// The label of the right lung in a mask of the lungs.
pub const RIGHT: u8 = 1;
/// The label of the left lung.
pub const LEFT: u8 = 2;

/// Coronal and sagittal slices are resliced axially if they span this much.
const CHEST_MM: f64 = 150.0;
/// How far above and below a slice its ribs are looked for.
const RIB_REACH_MM: f64 = 10.0;

/// The lungs that the anatomy of a scan shows.
pub struct Fields {
    /// [`RIGHT`], [`LEFT`] or 0, on the scan's grid. Without a direction, the right lung is the one at the lower x.
    pub mask: Voxels<'static, u8>,
    /// The fraction of the mask that is dense disease, whose border is an estimate.
    pub recovered: f64,
    /// The dense tissue within the ribs that was left out and may be lung, as a fraction of the mask.
    pub unexplained: f64,
    /// The airways and the bowel of each axial slice.
    gas: Vec<Plane>,
    axial: Axial,
}

/// Finds the lungs in one CT slice, a stack with gaps or a volume. Where there are none, the mask is empty.
pub fn find(sample: &Sample, geometry: &Geometry) -> Result<Fields> {
    let shape = sample.frame().shape;
    if !crate::is_hu(sample) {
        return Err(Error::NotHu);
    }
    if is_thin_and_not_axial(shape, geometry) {
        return Err(Error::NotAxial);
    }
    let axial = Axial::new(shape, geometry);
    let image = sample.image();
    let raster = axial.raster;
    let tissues_of = |z: usize| Tissues::of(axial.slice(image, z).values(), raster);
    let mut tissues: Vec<Tissues> = (0..axial.depth()).into_par_iter().map(tissues_of).collect();
    if !is_mostly_soft_tissue(&tissues) {
        return Err(Error::NotCt);
    }

    let mut aerated = aerated::largest_components(&tissues, raster);
    let divide = Divide::of(&axial, image, &aerated);
    let centre = chest_centre(&aerated, &divide, raster);
    aerated::add_bullae(&mut aerated, &mut tissues, centre[1], axial.gap, geometry.direction.is_some());

    let between_lung = between_lung(&aerated, raster);
    let rib_reach = (RIB_REACH_MM / axial.gap).round() as usize;
    let segment_slice = |z: usize| {
        let nearby = &tissues[z.saturating_sub(rib_reach)..tissues.len().min(z + rib_reach + 1)];
        let ribs = nearby.iter().fold(raster.empty(), |ribs, slice| ribs.or(&slice.bone));
        let surroundings = Surroundings { centre, ribs, between_lung: (tissues.len() > 2).then(|| &between_lung[z]) };
        let sides = divide.split(&aerated[z], &tissues[z].hazy).map(|side| with_vessels(&side));
        let recovery = recover(&sides, &tissues[z], &surroundings);
        (divide.split(&recovery.lung, &tissues[z].hazy), recovery)
    };
    let (sides, recoveries): (Vec<_>, Vec<Recovery>) = (0..tissues.len()).into_par_iter().map(segment_slice).unzip();

    let total = |count: fn(&Recovery) -> usize| recoveries.iter().map(count).sum::<usize>() as f64;
    let lung_pixels = total(|slice| slice.lung.count()).max(1.0);
    Ok(Fields {
        mask: axial.stored_mask(&sides),
        recovered: total(|slice| slice.recovered) / lung_pixels,
        unexplained: total(|slice| slice.unexplained) / lung_pixels,
        gas: tissues.iter().map(|slice| slice.gas.or(&slice.lining)).collect(),
        axial,
    })
}

/// Gives each voxel of a mask that is not 0 its side, [`RIGHT`] or [`LEFT`]. The image need not be in HU.
///
/// Where the lungs touch, they are parted along a border between the values of the mask, if it has several.
pub fn sides(image: &Voxels<f32>, mask: &Voxels<u8>, geometry: &Geometry) -> Voxels<'static, u8> {
    let axial = Axial::new(mask.shape(), geometry);
    let mask = axial.mask(mask);
    let lungs = axial.planes(&mask);
    let has_several_labels = mask.distinct().len() > 2;
    let divide = Divide::of(&axial, image, &lungs);
    let split = |(z, lung): (usize, &Plane)| {
        let junction = if has_several_labels {
            label_borders(mask.slice(z).values(), axial.raster)
        } else {
            axial.raster.select(axial.slice(image, z).values(), |value| value > tissues::HAZE_HU)
        };
        divide.split(lung, &junction)
    };
    let sides: Vec<[Plane; 2]> = lungs.par_iter().enumerate().map(split).collect();
    axial.stored_mask(&sides)
}

impl Fields {
    /// A mask of 1 on the lungs, and on those parts of `more` that are connected to them and are not free gas.
    pub fn extended(&self, more: &Voxels<u8>) -> Voxels<'static, u8> {
        let lungs = self.axial.planes(&self.axial.mask(&self.mask));
        let more = self.axial.planes(&self.axial.mask(more));
        let both: Vec<Plane> = (0..lungs.len()).map(|z| lungs[z].or(&more[z].without(&self.gas[z]))).collect();
        let connected = components_3d(&both).into_iter().filter(|part| part.count_in_stack(|z| &lungs[z]) > 0);
        let planes = self.axial.raster.paint_stack(lungs.len(), connected);
        let slices: Vec<[Plane; 1]> = planes.into_iter().map(|plane| [plane]).collect();
        self.axial.stored_mask(&slices)
    }
}

fn is_thin_and_not_axial(shape: [usize; 3], geometry: &Geometry) -> bool {
    let is_thin = geometry.spacing.is_some_and(|spacing| spacing[0] * (shape[0] as f64) < CHEST_MM);
    is_thin && direction_of(Towards::Head, geometry, shape).is_some_and(|head| head.axis != 0)
}

/// A body in CT is, while a radiograph spreads over all values.
fn is_mostly_soft_tissue(slices: &[Tissues]) -> bool {
    let tissue: usize = slices.iter().map(|slice| slice.tissue_pixels).sum();
    let soft: usize = slices.iter().map(|slice| slice.soft_tissue_pixels).sum();
    2 * soft > tissue
}

/// The pixels whose label differs from that of the pixel before them.
fn label_borders(labels: &[u8], raster: Raster) -> Plane {
    let changes = labels.array_windows().map(|[before, label]| before != label);
    let is_border: Vec<bool> = [false].into_iter().chain(changes).collect();
    raster.select(&is_border, |is_border| is_border)
}

/// The row and the column of the middle of the chest: halfway from the lungs' front to their back, and between them.
fn chest_centre(lungs: &[Plane], divide: &Divide, raster: Raster) -> [f64; 2] {
    let runs = lungs.iter().fold(raster.empty(), |all, lung| all.or(lung)).runs();
    let column = match *divide {
        Divide::Near(column) => Some(column),
        Divide::OnlyRight => runs.iter().map(|run| run.columns().end - 1).max(),
        Divide::OnlyLeft => runs.iter().map(|run| run.columns().start).min(),
    };
    let row = runs.first().zip(runs.last()).map_or(0.0, |(front, back)| (front.row() + back.row()) as f64 / 2.0);
    [row, column.unwrap_or(0) as f64]
}

/// For each slice, the pixels that have lung in some slice before it and in some slice after it.
fn between_lung(lungs: &[Plane], raster: Raster) -> Vec<Plane> {
    let union_so_far = |seen: &mut Plane, lung: &Plane| Some(std::mem::replace(seen, seen.or(lung)));
    let before = lungs.iter().scan(raster.empty(), union_so_far);
    let after: Vec<Plane> = lungs.iter().rev().scan(raster.empty(), union_so_far).collect();
    before.zip(after.iter().rev()).map(|(before, after)| before.and(after)).collect()
}
