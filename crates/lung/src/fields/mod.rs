//! Lung fields from HU and anatomy alone.

mod aerated;
mod rays;
mod recovery;
mod sides;
mod tissues;

use lungaug_core::{Geometry, Sample, Voxels};
use rayon::prelude::*;
use recovery::{Surroundings, recover, smoothed};
use sides::Divide;
use tissues::Tissues;

use crate::axial::{Axial, Towards, direction_of};
use crate::plane::{Plane, Raster, parts_of};
use crate::{Error, Result};

/// The label of the right lung in a mask of the lungs.
pub const RIGHT: u8 = 1;
/// The label of the left lung.
pub const LEFT: u8 = 2;

/// Slices that are not axial are cut again if they span this much.
const CHEST_MM: f64 = 150.0;
/// How far above and below a slice its ribs are looked for.
const RIB_REACH_MM: f64 = 10.0;

/// The lungs of a scan.
pub struct Fields {
    /// [`RIGHT`], [`LEFT`] or 0, on the scan's grid. Without a direction, the right lung is the one at the lower x.
    pub mask: Voxels<'static, u8>,
    /// The share of the mask that is dense disease, whose border is an estimate.
    pub recovered: f64,
    /// The dense tissue within the ribs that was left out and may be lung, as a share of the mask.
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
    let is_short = |axis: usize| geometry.spacing.is_some_and(|mm| mm[axis] * (shape[axis] as f64) < CHEST_MM);
    if direction_of(Towards::Head, geometry, shape).is_some_and(|head| head.axis != 0 && is_short(0)) {
        return Err(Error::NotAxial);
    }
    let axial = Axial::new(shape, geometry);
    let (image, raster) = (sample.image(), axial.raster);
    let tissues_of = |z: usize| Tissues::of(axial.slice(image, z).values(), raster);
    let mut tissues: Vec<_> = (0..axial.depth()).into_par_iter().map(tissues_of).collect();
    let [tissue, soft] = [0, 1].map(|kind| tissues.iter().map(|slice| slice.counts[kind]).sum::<usize>());
    if 2 * soft <= tissue {
        return Err(Error::NotCt);
    }

    let mut aerated = aerated::largest_parts(&tissues, raster);
    let divide = Divide::of(&axial, image, &aerated);
    let centre = centre_of(&aerated, &divide, raster);
    aerated::add_bullae(&mut aerated, &mut tissues, centre[1], axial.gap, geometry.direction.is_some());
    let spanned = spanned(&aerated, raster);
    let reach = (RIB_REACH_MM / axial.gap).round() as usize;
    let finish = |z: usize| {
        let (own, nearby) = (&tissues[z], &tissues[z.saturating_sub(reach)..tissues.len().min(z + reach + 1)]);
        let ribs = nearby.iter().fold(raster.empty(), |ribs, slice| ribs.or(&slice.bone));
        let around = Surroundings { centre, ribs, spanned: (tissues.len() > 2).then(|| &spanned[z]) };
        let found = recover(&divide.split(&aerated[z], &own.hazy).map(|side| smoothed(&side)), own, &around);
        (divide.split(&found.lung, &own.hazy), [found.lung.count(), found.recovered, found.unexplained])
    };
    let (sides, counts): (Vec<_>, Vec<_>) = (0..tissues.len()).into_par_iter().map(finish).unzip();
    let [lung, recovered, unexplained] = [0, 1, 2].map(|kind| counts.iter().map(|of| of[kind]).sum::<usize>() as f64);
    Ok(Fields {
        mask: axial.stored_mask(&sides),
        recovered: recovered / lung.max(1.0),
        unexplained: unexplained / lung.max(1.0),
        gas: tissues.iter().map(|slice| slice.gas.or(&slice.lining)).collect(),
        axial,
    })
}

/// Gives each voxel of a mask that is not 0 its side, [`RIGHT`] or [`LEFT`]. The image need not be in HU.
///
/// Where the lungs touch, they are parted along a border between the values of the mask, if it has several.
pub fn sides(image: &Voxels<f32>, mask: &Voxels<u8>, geometry: &Geometry) -> Voxels<'static, u8> {
    let axial = Axial::new(mask.shape(), geometry);
    let (mask, raster) = (axial.mask(mask), axial.raster);
    let (lungs, has_parts) = (axial.planes(&mask), mask.distinct().len() > 2);
    let divide = Divide::of(&axial, image, &lungs);
    let split = |(z, lung): (usize, &Plane)| {
        let junction = if has_parts {
            let labels = mask.slice(z);
            let changes = labels.values().array_windows().map(|[before, own]| before != own);
            raster.select(&[false].into_iter().chain(changes).collect::<Vec<_>>(), |is_border| is_border)
        } else {
            raster.select(axial.slice(image, z).values(), |value| value > tissues::HAZE_HU)
        };
        divide.split(lung, &junction)
    };
    axial.stored_mask(&lungs.par_iter().enumerate().map(split).collect::<Vec<_>>())
}

impl Fields {
    /// A mask of 1 on the lungs, and on those parts of `more` that hang together with them and are not free gas.
    pub fn extended(&self, more: &Voxels<u8>) -> Voxels<'static, u8> {
        let [lungs, more] = [&self.mask, more].map(|mask| self.axial.planes(&self.axial.mask(mask)));
        let both: Vec<Plane> = (0..lungs.len()).map(|z| lungs[z].or(&more[z].without(&self.gas[z]))).collect();
        let joined = parts_of(&both).into_iter().filter(|part| part.count_through(|z| &lungs[z]) > 0);
        let slices = self.axial.raster.paint_stack(lungs.len(), joined).into_iter().map(|plane| [plane]);
        self.axial.stored_mask(&slices.collect::<Vec<_>>())
    }
}

/// The middle of the chest: between the lungs, and halfway from their front to their back.
fn centre_of(lungs: &[Plane], divide: &Divide, raster: Raster) -> [f64; 2] {
    let runs = lungs.iter().fold(raster.empty(), |all, lung| all.or(lung)).runs();
    let column = match *divide {
        Divide::Near(column) => Some(column),
        Divide::OneLung(0) => runs.iter().map(|run| run.columns().end - 1).max(),
        Divide::OneLung(_) => runs.iter().map(|run| run.columns().start).min(),
    };
    let rows = runs.first().zip(runs.last()).map_or(0, |(front, back)| front.row() + back.row());
    [rows as f64 / 2.0, column.unwrap_or(0) as f64]
}

/// For each slice, the pixels that have lung in a slice before it and in one after it.
fn spanned(lungs: &[Plane], raster: Raster) -> Vec<Plane> {
    let so_far = |seen: &mut Plane, lung: &Plane| Some(std::mem::replace(seen, seen.or(lung)));
    let after: Vec<Plane> = lungs.iter().rev().scan(raster.empty(), so_far).collect();
    lungs.iter().scan(raster.empty(), so_far).zip(after.iter().rev()).map(|(before, after)| before.and(after)).collect()
}
