//! Segments the lung fields from HU and anatomy alone.
//!
//! Each axial slice is thresholded into tissues. The largest components of air through the stack are the aerated lung.
//! That is split into sides, and each slice then recovers the vessels and the disease that were too dense for it.
//! Last, neighbouring slices vote on what was recovered, so that the mask is steady along the body.

mod aerated;
mod mediastinum;
mod rays;
mod recovery;
mod sides;
mod tissues;

use lungaug_core::{Geometry, Sample, Voxels};
use rayon::prelude::*;
use recovery::{PLEURA_MM, Recovery, Surroundings, recover, with_vessels};
use sides::Divide;
use tissues::Tissues;

use crate::axial::{Axial, Towards, direction_of};
use crate::measure::MAX_THICKNESS_MM;
use crate::plane::{Plane, Raster, closed_by_ball, components_3d, dilated_by_ball, majority};
use crate::{Error, Result};

/// The label of the right lung in a mask of the lungs.
pub const RIGHT: u8 = 1;
/// The label of the left lung.
pub const LEFT: u8 = 2;

/// Coronal and sagittal slices are resliced axially if they span this much.
const CHEST_MM: f64 = 150.0;
/// How far above and below a slice its ribs are looked for.
const RIB_REACH_MM: f64 = 10.0;
/// An effusion goes on this far above or below a slice.
const FLUID_REACH_MM: f64 = 36.0;
/// Across gaps up to this, a slice takes the dense tissue that both its neighbours have as lung.
const MAX_BRIDGED_GAP_MM: f64 = 12.0;
/// The heart and the diaphragm curve with a larger radius than this.
const MASS_RADIUS_MM: f64 = 22.0;
/// Only the apex of the heart curves more tightly than this.
const ORGAN_RADIUS_MM: f64 = 35.0;
/// Two outlines of the same lung differ by up to this.
const OUTLINE_MM: f64 = 3.0;
/// The slices within this distance vote on a slice's dense tissue.
const VOTE_REACH_MM: f64 = 9.0;
const MAX_VOTERS_A_SIDE: usize = 18;

/// The lungs that the anatomy of a scan shows.
pub struct Fields {
    /// [`RIGHT`], [`LEFT`] or 0, on the scan's grid. Without a direction, the right lung is the one at the lower x.
    pub mask: Voxels<'static, u8>,
    /// The fraction of the mask that is dense disease, whose border is an estimate.
    pub recovered: f64,
    /// The dense tissue and the gas within the ribs that were left out and may be lung, as a fraction of the mask.
    pub unexplained: f64,
    /// Likewise, what bulges into the lung like a mass, and was left out since it may be the heart or the diaphragm.
    pub suspected_masses: f64,
    /// The dense tissue of each axial slice that is unexplained.
    undecided: Vec<Plane>,
    /// The airways, the bowel and the room around the body, in each axial slice.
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
    let centre = chest_centre(&aerated, &divide);
    let has_gaps = axial.gap > MAX_THICKNESS_MM;
    let runs_towards_head = geometry.direction.is_some();
    let mut undecided_gas = aerated::add_bullae(&mut aerated, &mut tissues, centre[1], has_gaps, runs_towards_head);
    if has_gaps && runs_towards_head {
        undecided_gas += aerated::remove_stomach(&mut aerated, &tissues);
    }
    let lung_below = lung_before(aerated.iter(), raster);
    let lung_above = lung_before(aerated.iter().rev(), raster);
    let has_neighbours = tissues.len() > 2;

    let slices = || (0..axial.depth()).into_par_iter();
    let split = |z: usize, lung: &Plane| divide.split(lung, &tissues[z].hazy);
    let sides: Vec<[Plane; 2]> = slices().map(|z| split(z, &aerated[z]).map(|side| with_vessels(&side))).collect();
    let [tightly_closed, widely_closed] =
        [MASS_RADIUS_MM, ORGAN_RADIUS_MM].map(|radius| each_side_closed(&sides, axial.gap, radius));
    let rib_reach = (RIB_REACH_MM / axial.gap).round() as usize;
    let fluid_reach = (FLUID_REACH_MM / axial.gap).ceil() as usize;
    let recover_slice = |z: usize| {
        let nearby = &tissues[z.saturating_sub(rib_reach)..tissues.len().min(z + rib_reach + 1)];
        let distant = [z.wrapping_sub(fluid_reach), z + fluid_reach].into_iter().filter_map(|z| tissues.get(z));
        let between_lung = lung_below[z].and(&lung_above[tissues.len() - 1 - z]);
        let surroundings = Surroundings {
            centre,
            ribs: Plane::union(nearby.iter().map(|slice| &slice.bone)),
            distant_fluid: distant.fold(raster.empty(), |fluid, slice| fluid.or(&slice.fluid)),
            between_lung: has_neighbours.then_some(&between_lung),
            lung_below: (has_neighbours && runs_towards_head).then_some(&lung_below[z]),
            tightly_closed: &tightly_closed[z],
            widely_closed: &widely_closed[z],
            has_gaps,
        };
        recover(&sides[z], &tissues[z], &surroundings)
    };
    let recoveries: Vec<Recovery> = slices().map(recover_slice).collect();
    let mut lungs: Vec<Plane> = recoveries.iter().map(|slice| slice.lung.clone()).collect();
    let without_disease = |z: usize| Plane::union(&sides[z]);
    if !has_gaps {
        let vote = |z: usize| steadied(&lungs, z, axial.gap).or(&without_disease(z).and(&lungs[z]));
        lungs = slices().map(vote).collect();
    } else if axial.gap <= MAX_BRIDGED_GAP_MM {
        let hila = mediastinum::band(raster, centre[1], mediastinum::HILA_MM);
        lungs = slices().map(|z| lungs[z].or(&between_neighbours(&lungs, z, &tissues[z], &hila))).collect();
    }

    let total = |count: &dyn Fn(usize) -> usize| (0..lungs.len()).map(count).sum::<usize>() as f64;
    let lung_pixels = total(&|z| lungs[z].count()).max(1.0);
    let undecided: Vec<Plane> = slices().map(|z| recoveries[z].unexplained.without(&lungs[z])).collect();
    Ok(Fields {
        mask: axial.stored_mask(&slices().map(|z| split(z, &lungs[z])).collect::<Vec<_>>()),
        recovered: total(&|z| lungs[z].without(&without_disease(z)).opened(PLEURA_MM).count()) / lung_pixels,
        unexplained: (total(&|z| undecided[z].count()) + undecided_gas as f64) / lung_pixels,
        suspected_masses: total(&|z| recoveries[z].suspected_masses.without(&lungs[z]).count()) / lung_pixels,
        undecided,
        gas: tissues.iter().map(|slice| slice.gas.or(&slice.lining).or(&slice.room)).collect(),
        axial,
    })
}

/// For each slice, both lungs after closing each by a ball on its own, so that the mediastinum stays open.
fn each_side_closed(sides: &[[Plane; 2]], gap: f64, radius: f64) -> Vec<Plane> {
    let [right, left] = [0, 1].map(|side| {
        let planes: Vec<Plane> = sides.iter().map(|slice| slice[side].clone()).collect();
        closed_by_ball(&planes, gap, radius)
    });
    right.iter().zip(left).map(|(right, left)| right.or(&left)).collect()
}

/// The tissue of slice `z` that the slices on both sides of it have as lung, away from the `hila`.
fn between_neighbours(lungs: &[Plane], z: usize, tissues: &Tissues, hila: &Plane) -> Plane {
    let Some([before, lung, after]) = lungs[z.saturating_sub(1)..].first_chunk().filter(|_| z > 0) else {
        return lungs[z].raster.empty();
    };
    let missed = before.and(after).without(lung).and(&tissues.hazy).without(&tissues.bone);
    let thick = missed.opened(PLEURA_MM).filter_components(|part| part.fraction_in(hila) < 0.5);
    thick.dilated(PLEURA_MM).and(&missed)
}

/// The median of slice `z` and its neighbours along the body, as many on either side.
fn steadied(lungs: &[Plane], z: usize, gap: f64) -> Plane {
    let reach = ((VOTE_REACH_MM / gap).round() as usize).min(MAX_VOTERS_A_SIDE).min(z).min(lungs.len() - 1 - z);
    majority(&lungs[z - reach..=z + reach])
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
    /// Takes what is known to be a finding outside the lung from what is [`unexplained`](Self::unexplained).
    pub(crate) fn explain(&mut self, findings: &Voxels<u8>) {
        let findings = self.axial.planes(&self.axial.mask(findings));
        let explained: usize =
            self.undecided.iter().zip(&findings).map(|(tissue, found)| tissue.and(found).count()).sum();
        let lung_pixels = self.mask.values().iter().filter(|&&side| side != 0).count().max(1);
        self.unexplained = (self.unexplained - explained as f64 / lung_pixels as f64).max(0.0);
    }

    /// The number of voxels of `mask` that lie too far from these lungs to be a difference of outline.
    pub(crate) fn count_beyond(&self, mask: &Voxels<u8>) -> usize {
        let tolerance = OUTLINE_MM.max(self.axial.raster.longest_pixel_side());
        let near = dilated_by_ball(&self.axial.planes(&self.axial.mask(&self.mask)), self.axial.gap, tolerance);
        self.axial.planes(&self.axial.mask(mask)).iter().zip(&near).map(|(mask, near)| mask.without(near).count()).sum()
    }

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
fn chest_centre(lungs: &[Plane], divide: &Divide) -> [f64; 2] {
    let runs = Plane::union(lungs).runs();
    let column = match *divide {
        Divide::Near(column) => Some(column),
        Divide::OnlyRight => runs.iter().map(|run| run.columns().end - 1).max(),
        Divide::OnlyLeft => runs.iter().map(|run| run.columns().start).min(),
    };
    let row = runs.first().zip(runs.last()).map_or(0.0, |(front, back)| (front.row() + back.row()) as f64 / 2.0);
    [row, column.unwrap_or(0) as f64]
}

/// For each slice, the pixels that have lung in some slice before it.
fn lung_before<'a>(lungs: impl Iterator<Item = &'a Plane>, raster: Raster) -> Vec<Plane> {
    lungs.scan(raster.empty(), |seen: &mut Plane, lung| Some(std::mem::replace(seen, seen.or(lung)))).collect()
}
