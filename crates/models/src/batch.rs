//! The shape of a batch, and the conversion of its logits into probabilities and classes.

use std::f32::consts::LOG2_E;

use lungaug_core::simd::{LANES, SimdBase, exp2, load_partial, splat, store_partial};
use lungaug_core::{counted, vectorised};
pub use lungaug_network::Batch;
use lungaug_network::Extent;

use crate::{Error, Result};

/// The GPU kernels count a batch's pixels in 32 bits. Whether a batch fits in memory is for the executor to say.
const MAX_PIXELS: usize = 1 << 30;

/// Probabilities are clamped at two to this power, well above the subnormal numbers, which are slow.
const MIN_EXPONENT: f32 = -100.0;

/// The shape of a batch of volumes with one channel. Fails if it has too many pixels to index.
pub fn checked_extent(batch: usize, shape: [usize; 3]) -> Result<Extent> {
    let extent = Extent::volumes(batch, shape);
    if shape.into_iter().fold(batch, usize::saturating_mul) > MAX_PIXELS {
        return Err(Error::setting(format!(
            "a batch of {} is over the limit of {MAX_PIXELS} pixels; \
             lower the batch size or the patch size",
            describe_batch(extent)
        )));
    }
    Ok(extent)
}

/// A batch as messages word it: "2 images of 16x24", or "2 volumes of 8x16x24".
pub fn describe_batch(Extent { batch, depth, height, width, .. }: Extent) -> String {
    if depth == 1 {
        format!("{} of {height}x{width}", counted(batch, "images"))
    } else {
        format!("{} of {depth}x{height}x{width}", counted(batch, "volumes"))
    }
}

/// The softmax over classes, with one plane of pixels per class. A single logit is the foreground of two classes.
pub fn probabilities(logits: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let pixels = logits[0].len();
    let background = (logits.len() == 1).then(|| vec![0.0; pixels]);
    let mut planes: Vec<Vec<f32>> = background.into_iter().chain(logits.iter().cloned()).collect();
    vectorised!(simd => for start in (0..pixels).step_by(LANES) {
        let mut largest = splat(simd, f32::MIN);
        for plane in &planes {
            largest = largest.max(load_partial(simd, &plane[start..], 0.0));
        }
        let mut total = splat(simd, 0.0);
        for plane in &mut planes {
            let shifted = load_partial(simd, &plane[start..], 0.0) - largest;
            let exponential = exp2((shifted * LOG2_E).max(MIN_EXPONENT));
            store_partial(exponential, &mut plane[start..]);
            total += exponential;
        }
        for plane in &mut planes {
            store_partial(load_partial(simd, &plane[start..], 0.0) / total, &mut plane[start..]);
        }
    });
    planes
}

/// The argmax over classes for each pixel. A single logit is the foreground of two classes.
pub fn most_likely(logits: &[impl AsRef<[f32]>]) -> Vec<u8> {
    let first = logits[0].as_ref();
    if logits.len() == 1 {
        return first.iter().map(|&logit| u8::from(logit > 0.0)).collect();
    }
    let mut best_classes = vec![0; first.len()];
    let mut best_logits = first.to_vec();
    for (class, plane) in (0..=u8::MAX).zip(logits).skip(1) {
        for ((best_class, best_logit), &logit) in best_classes.iter_mut().zip(&mut best_logits).zip(plane.as_ref()) {
            // Both are always stored, which lets the loop be vectorised.
            let is_better = logit > *best_logit;
            *best_class = if is_better { class } else { *best_class };
            *best_logit = if is_better { logit } else { *best_logit };
        }
    }
    best_classes
}
