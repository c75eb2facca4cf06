//! Runs the steps that model the scanner on the image as it was acquired. Resampled first, it would have lost the
//! detail and the neighbouring slices that they act on.

use std::array::from_fn;

use lungaug_core::warp::Affine;
use lungaug_core::{Pipeline, Result, Seed, Voxels};

use super::block::Block;
use super::store::AcquiredImage;
use crate::Preprocessing;

/// The acquired pixels around a block that filters within a slice may draw on.
const FILTER_MARGIN: usize = 16;

/// A block of a sample, made anew from the acquired image after `steps`. `None` if they drew no change.
pub fn rescanned(
    acquired: &AcquiredImage,
    block: Block,
    preprocessing: &Preprocessing,
    steps: &Pipeline,
    seed: Seed,
) -> Result<Option<Voxels<'static, f32>>> {
    let frame = acquired.frame();
    let mut mapping = preprocessing.resize(frame);
    let start = from_fn(|axis| acquired.sample_start[axis] as f64 + block.start[axis] as f64);
    mapping.affine = Affine::translation(start).then(&mapping.affine);
    mapping.frame.shape = block.shape;

    let first = mapping.affine.point([0.0; 3]).map(f64::floor);
    let last = mapping.affine.point(block.shape.map(|size| size as f64 - 1.0)).map(f64::ceil);
    let covered = Block {
        start: first.map(|index| index as isize),
        shape: from_fn(|axis| (last[axis] - first[axis]) as usize + 1),
    };
    let margin = |axis: usize| {
        let for_steps = if axis == frame.slice_axis() { steps.reach_across_slices(frame) } else { FILTER_MARGIN };
        // The anti-aliasing filter is about as wide as a new voxel.
        let step = mapping.affine.linear[axis][axis];
        for_steps + if step > 1.0 { step.ceil() as usize } else { 0 }
    };
    let source = covered.grown(from_fn(|axis| 2 * margin(axis))).clipped(frame.shape);

    let scanned = steps.apply(acquired.read(source)?, None, seed)?;
    mapping.affine = mapping.affine.then(&Affine::translation(source.start.map(|index| -index as f64)));
    Ok(scanned.record.has_applied_steps().then(|| mapping.image(scanned.sample.image(), 0.0)))
}
