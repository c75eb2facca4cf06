//! Where a random patch lies: near a voxel of a wanted class, or else near the lung, or else anywhere.

use lungaug_core::{Draws, Result, Sample, Voxels};

use super::SampleStore;
use super::block::Block;
use crate::Plan;

impl SampleStore {
    /// A random patch of a stored sample, near the class with this index. It always holds a labelled slice.
    pub(super) fn random_patch(
        &self,
        index: usize,
        size: [usize; 3],
        class: Option<usize>,
        plan: &Plan,
        draws: &mut Draws,
    ) -> Result<Block> {
        let [depth, height, width] = self.shape(index);
        let (z, first_slice) = if plan.is_3d() {
            let z = weighted_choice(self.voxels_by_slice(index, class), draws).map_or(0, |(z, _)| z);
            (z, start_near(z, depth, size[0], draws))
        } else {
            (0, 0)
        };
        let slice = self.read(index, Block { start: [z as isize, 0, 0], shape: [1, height, width] })?;
        let mut patch = random_patch_of_slice(&slice, size, class, plan, draws);
        patch.start[0] = first_slice;
        Ok(patch)
    }
}

/// A random patch of a single slice, near the class with this index.
pub fn random_patch_of_slice(
    slice: &Sample,
    size: [usize; 3],
    class: Option<usize>,
    plan: &Plan,
    draws: &mut Draws,
) -> Block {
    let in_class = class.zip(slice.labels()).and_then(|(class, labels)| {
        random_pixel(&labels.hard(), |label| plan.classes.classes[class].members.contains(&label), draws)
    });
    let anchor = in_class.or_else(|| random_pixel(slice.lungs()?, |lung| lung > 0, draws));
    let mut start_along = |axis: usize| {
        let len = slice.frame().shape[axis];
        match anchor {
            Some(pixel) => start_near(pixel[axis], len, size[axis], draws),
            None => (len as isize - size[axis] as isize).min(0) + draws.below(len.abs_diff(size[axis]) + 1) as isize,
        }
    };
    Block { start: [0, start_along(1), start_along(2)], shape: size }
}

/// A start that puts `anchor` in the middle half of a patch, as far as the patch stays within `len` voxels or holds them.
fn start_near(anchor: usize, len: usize, size: usize, draws: &mut Draws) -> isize {
    // It is negative where the patch is larger than the image.
    let slack = len as isize - size as isize;
    let offset_in_patch = size / 4 + draws.below(size / 2 + 1);
    (anchor as isize - offset_in_patch as isize).clamp(slack.min(0), slack.max(0))
}

/// A uniformly random pixel among those with a wanted label.
fn random_pixel(labels: &Voxels<u8>, is_wanted: impl Fn(u8) -> bool, draws: &mut Draws) -> Option<[usize; 3]> {
    let histogram = labels.histogram();
    let counts =
        (0..=u8::MAX).zip(&histogram).map(|(label, &count)| if count > 0 && is_wanted(label) { count } else { 0 });
    let (label, skipped) = weighted_choice(counts, draws)?;
    labels.find(label as u8, skipped)
}

/// Draws one of all the things in groups of these sizes. Returns the index of its group, and its index in that group.
fn weighted_choice(counts: impl Iterator<Item = usize> + Clone, draws: &mut Draws) -> Option<(usize, usize)> {
    let mut skipped = draws.below(counts.clone().sum::<usize>().max(1));
    for (group, count) in counts.enumerate() {
        if skipped < count {
            return Some((group, skipped));
        }
        skipped -= count;
    }
    None
}
