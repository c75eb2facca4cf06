//! Checks the orientation in a scan's header against the anatomy of the chest.
//!
//! Three landmarks are used. The mediastinum parts the lungs along the left-right axis. The spine is bone between the
//! backs of the lungs at every level, while the sternum is thinner and ends halfway down. And the lungs lie close
//! together at their apices, and spread around the diaphragm. Nothing here can see a header that only mirrors left and
//! right, since situs inversus looks the same.

use std::array::from_fn;
use std::fmt;
use std::ops::{Range, RangeInclusive};

use lungaug_core::ndarray::{ArrayView3, Slice};
use lungaug_core::{Geometry, Sample, Voxels};

use crate::axial::{Direction, Towards, direction_of};

/// The scan is subsampled to about this spacing.
const SAMPLING_MM: f64 = 3.0;
/// An image without a spacing is taken to be this long along each axis, with voxels no longer than the second.
const ASSUMED_EXTENT_MM: f64 = 350.0;
const MAX_ASSUMED_SPACING_MM: f64 = 5.0;
/// Lungs that span less than this, or fewer voxels, along any axis are not judged.
const MIN_EXTENT_MM: f64 = 120.0;
const MIN_EXTENT_VOXELS: usize = 6;
/// The fraction of the lung at either end of an axis that is left out of its extent.
const TRIMMED_FRACTION: f64 = 0.005;

/// At the mediastinum, the lungs' cross-section falls below this fraction of its peaks on both sides.
const MAX_MEDIASTINUM_RATIO: f64 = 0.3;
/// If it never falls below this fraction along an axis, that axis crosses no mediastinum.
const MIN_UNDIVIDED_RATIO: f64 = 0.7;

const BONE_HU: f32 = 200.0;
/// The spine lies within this distance of the midline, and in this part of the lungs' extent from front to back.
const SPINE_HALF_WIDTH_MM: f64 = 25.0;
const SPINE_DEPTH: Range<f64> = 0.7..1.1;
/// Bone counts as far as all but this fraction of the levels have it, which leaves out contrast in the heart.
const SPINE_QUANTILE: f64 = 0.1;
/// A spine has this much bone at least, and this many times the bone of the place that it is compared with.
const MIN_SPINE_MM2: f64 = 150.0;
const MIN_SPINE_RATIO: f64 = 2.5;

/// The apices and the bases are this fraction of the lungs' height.
const END_FRACTION: f64 = 0.2;
/// The bases lie at least this many times as far from the chest's long axis as the apices.
const MIN_SPREAD_RATIO: f64 = 1.2;

/// How a header contradicts the anatomy. It prints as what the header implies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrientationConflict {
    /// Front and back are exchanged.
    SpineInFront,
    /// Head and feet are exchanged.
    DiaphragmOnTop,
    /// Two axes are exchanged.
    AxesExchanged,
}

impl fmt::Display for OrientationConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SpineInFront => "the spine lies in front",
            Self::DiaphragmOnTop => "the diaphragm lies above the lungs",
            Self::AxesExchanged => "the chest lies across the body's axes",
        })
    }
}

/// How `geometry` clearly contradicts the anatomy around `lungs`, if it does.
///
/// A scan that shows too little of the lungs, or only one, is not judged. The spine is found only in HU.
pub fn check_orientation(sample: &Sample, geometry: &Geometry, lungs: &Voxels<u8>) -> Option<OrientationConflict> {
    let shape = lungs.shape();
    let left = direction_of(Towards::Left, geometry, shape)?;
    let back = direction_of(Towards::Back, geometry, shape)?;
    let head = direction_of(Towards::Head, geometry, shape)?;
    if left.axis == back.axis || back.axis == head.axis || head.axis == left.axis {
        return None;
    }
    let chest = Chest::new(sample, geometry, lungs)?;

    let midline = chest.narrowest(left.axis);
    if midline.ratio > MAX_MEDIASTINUM_RATIO {
        let is_divided_otherwise = [back.axis, head.axis].into_iter().any(|axis| chest.has_midline_and_spine(axis));
        return (midline.ratio > MIN_UNDIVIDED_RATIO && is_divided_otherwise)
            .then_some(OrientationConflict::AxesExchanged);
    }
    let bone_behind = chest.midline_bone_mm2(midline, back);
    let has_spine = |direction: Direction| is_spine(chest.midline_bone_mm2(midline, direction), bone_behind);
    if has_spine(head) || has_spine(head.reversed()) {
        Some(OrientationConflict::AxesExchanged)
    } else if has_spine(back.reversed()) {
        Some(OrientationConflict::SpineInFront)
    } else if chest.spread_mm(midline, head) > MIN_SPREAD_RATIO * chest.spread_mm(midline, head.reversed()) {
        Some(OrientationConflict::DiaphragmOnTop)
    } else {
        None
    }
}

fn is_spine(bone_mm2: f64, bone_elsewhere_mm2: f64) -> bool {
    bone_mm2 >= MIN_SPINE_MM2 && bone_mm2 >= MIN_SPINE_RATIO * bone_elsewhere_mm2
}

/// The lung and the bone of a subsampled scan, as lists of voxels in the stored axis order.
struct Chest {
    spacing: [f64; 3],
    lung: Vec<[usize; 3]>,
    bone: Vec<[usize; 3]>,
    /// Along each axis, the number of lung voxels at each index.
    profiles: [Vec<usize>; 3],
    /// Along each axis, the indices that the lungs span.
    extents: [RangeInclusive<usize>; 3],
}

/// The plane across an axis where the lungs' cross-section is smallest.
#[derive(Clone, Copy)]
struct Midline {
    axis: usize,
    index: usize,
    /// That cross-section, as a fraction of the lower of the peaks on its two sides.
    ratio: f64,
}

impl Chest {
    /// `None` if the lungs are too small to judge.
    fn new(sample: &Sample, geometry: &Geometry, lungs: &Voxels<u8>) -> Option<Self> {
        let shape = lungs.shape();
        let assumed_spacing = shape.map(|len| (ASSUMED_EXTENT_MM / len as f64).min(MAX_ASSUMED_SPACING_MM));
        let stored_spacing = geometry.spacing.unwrap_or(assumed_spacing);
        let steps: [usize; 3] =
            from_fn(|axis| ((SAMPLING_MM / stored_spacing[axis]).round() as usize).clamp(1, shape[axis]));
        let spacing: [f64; 3] = from_fn(|axis| stored_spacing[axis] * steps[axis] as f64);

        let lung = subsampled_voxels(lungs.view(), steps, |side| side != 0);
        let mut profiles: [Vec<usize>; 3] = from_fn(|axis| vec![0; shape[axis].div_ceil(steps[axis])]);
        for voxel in &lung {
            for axis in 0..3 {
                profiles[axis][voxel[axis]] += 1;
            }
        }
        let extents = [extent(&profiles[0])?, extent(&profiles[1])?, extent(&profiles[2])?];
        for (extent, mm) in extents.iter().zip(spacing) {
            let voxels = extent.clone().count();
            if voxels < MIN_EXTENT_VOXELS || (voxels as f64) * mm < MIN_EXTENT_MM {
                return None;
            }
        }
        let bone = if crate::is_hu(sample) {
            subsampled_voxels(sample.image().view(), steps, |hu| hu > BONE_HU)
        } else {
            Vec::new()
        };
        Some(Self { spacing, lung, bone, profiles, extents })
    }

    /// Where a voxel lies in the lungs' extent: 0 at their start, and 1 at their end in `direction`.
    fn position_along(&self, voxel: &[usize; 3], direction: Direction) -> f64 {
        let extent = &self.extents[direction.axis];
        let position = (voxel[direction.axis] as f64 - *extent.start() as f64) / (extent.end() - extent.start()) as f64;
        if direction.is_ascending { position } else { 1.0 - position }
    }

    fn distance_mm(&self, voxel: &[usize; 3], midline: Midline) -> f64 {
        voxel[midline.axis].abs_diff(midline.index) as f64 * self.spacing[midline.axis]
    }

    /// The best candidate for the mediastinum in the middle half of the lungs' extent along `axis`.
    fn narrowest(&self, axis: usize) -> Midline {
        let profile = &self.profiles[axis];
        let extent = &self.extents[axis];
        let quarter = (extent.end() - extent.start()) / 4;
        let peak = |part: &[usize]| part.iter().copied().max().unwrap_or(0);
        let candidates: Vec<Midline> = (extent.start() + quarter..=extent.end() - quarter)
            .map(|index| {
                let lower_peak = peak(&profile[..=index]).min(peak(&profile[index..]));
                Midline { axis, index, ratio: profile[index] as f64 / lower_peak as f64 }
            })
            .collect();
        // A wide mediastinum has many planes without lung, and the midline is the middle one.
        let lowest = candidates.iter().map(|candidate| candidate.ratio).fold(f64::INFINITY, f64::min);
        let tied: Vec<Midline> = candidates.into_iter().filter(|candidate| candidate.ratio == lowest).collect();
        tied[tied.len() / 2]
    }

    /// Whether a mediastinum lies across `axis`, with a spine at one end of it.
    fn has_midline_and_spine(&self, axis: usize) -> bool {
        let midline = self.narrowest(axis);
        let has_spine_at_one_end = |other_axis: usize| {
            let direction = Direction { axis: other_axis, is_ascending: true };
            let at_end = self.midline_bone_mm2(midline, direction);
            let at_start = self.midline_bone_mm2(midline, direction.reversed());
            is_spine(at_end, at_start) || is_spine(at_start, at_end)
        };
        midline.ratio <= MAX_MEDIASTINUM_RATIO && (0..3).filter(|&other| other != axis).any(has_spine_at_one_end)
    }

    /// The cross-section of bone that nearly every level has where the spine would be, if the back lay in `direction`.
    fn midline_bone_mm2(&self, midline: Midline, direction: Direction) -> f64 {
        let level_axis = third_axis(midline.axis, direction.axis);
        let mut counts = vec![0usize; self.profiles[level_axis].len()];
        for voxel in &self.bone {
            let is_at_depth = SPINE_DEPTH.contains(&self.position_along(voxel, direction));
            if is_at_depth && self.distance_mm(voxel, midline) < SPINE_HALF_WIDTH_MM {
                counts[voxel[level_axis]] += 1;
            }
        }
        let levels = &mut counts[self.extents[level_axis].clone()];
        levels.sort_unstable();
        let count = levels[(SPINE_QUANTILE * levels.len() as f64) as usize];
        count as f64 * self.spacing[midline.axis] * self.spacing[direction.axis]
    }

    /// The mean distance from the chest's long axis of the lung that lies furthest in `direction`.
    fn spread_mm(&self, midline: Midline, direction: Direction) -> f64 {
        let depth_axis = third_axis(midline.axis, direction.axis);
        let centre = mean(self.lung.iter().map(|voxel| voxel[depth_axis] as f64));
        let end = self.lung.iter().filter(|voxel| self.position_along(voxel, direction) > 1.0 - END_FRACTION);
        mean(end.map(|voxel| {
            let depth_mm = (voxel[depth_axis] as f64 - centre) * self.spacing[depth_axis];
            self.distance_mm(voxel, midline).hypot(depth_mm)
        }))
    }
}

/// The indices of the voxels that pass `test`, on the grid of every `steps`-th voxel.
fn subsampled_voxels<T: Copy>(values: ArrayView3<T>, steps: [usize; 3], test: impl Fn(T) -> bool) -> Vec<[usize; 3]> {
    let subsampled = values.slice_each_axis(|axis| Slice::new(0, None, steps[axis.axis.index()] as isize));
    subsampled.indexed_iter().filter(|(_, value)| test(**value)).map(|(index, _)| index.into()).collect()
}

/// The indices that hold all but the outermost voxels of a profile, so that a stray speck does not stretch them.
fn extent(profile: &[usize]) -> Option<RangeInclusive<usize>> {
    let trimmed = (TRIMMED_FRACTION * profile.iter().sum::<usize>() as f64) as usize;
    let passes_trimmed = || {
        let mut seen = 0;
        move |count: &usize| {
            seen += count;
            seen > trimmed
        }
    };
    Some(profile.iter().position(passes_trimmed())?..=profile.iter().rposition(passes_trimmed())?)
}

fn third_axis(first: usize, second: usize) -> usize {
    3 - first - second
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value;
        count += 1.0;
    }
    sum / count
}
