use std::f32::consts::LOG2_E;

use lungaug_core::simd::{LANES, SimdBase, exp2, load_partial, splat, store_partial};
use lungaug_core::vectorised;
use lungaug_kernels::Extent;

use crate::{Error, Result};

/// The most pixels in a batch: 64 slices of 512x512.
const MOST_PIXELS: usize = 1 << 24;

/// A probability stops at two to this power, well above the subnormal numbers.
const LOWEST_EXPONENT: f32 = -100.0;

/// Normalised images of one size, with what they should be labelled.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// With one channel.
    pub extent: Extent,
    pub images: Vec<f32>,
    /// For each class, its share of every pixel. A pixel with no share is ignored. Empty for inference.
    pub targets: Vec<f32>,
}

pub fn checked_extent(batch: usize, height: usize, width: usize) -> Result<Extent> {
    if batch.saturating_mul(height).saturating_mul(width) > MOST_PIXELS {
        return Err(Error::setting(format!(
            "a batch of {batch} images of {height}x{width} is over the limit of {MOST_PIXELS} pixels; make either smaller"
        )));
    }
    Ok(Extent { batch, height, width, channels: 1 })
}

/// The softmax of each pixel's logits, by class. A single logit stands for the second of two classes.
pub fn probabilities(logits: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let implied = (logits.len() == 1).then(|| vec![0.0; logits[0].len()]);
    let mut planes: Vec<Vec<f32>> = implied.into_iter().chain(logits.iter().cloned()).collect();
    vectorised!(simd => for at in (0..logits[0].len()).step_by(LANES) {
        let (mut largest, mut total) = (splat(simd, f32::MIN), splat(simd, 0.0));
        for plane in &planes {
            largest = largest.max(load_partial(simd, &plane[at..], 0.0));
        }
        for plane in &mut planes {
            let odds = exp2(((load_partial(simd, &plane[at..], 0.0) - largest) * LOG2_E).max(LOWEST_EXPONENT));
            store_partial(odds, &mut plane[at..]);
            total += odds;
        }
        for plane in &mut planes {
            store_partial(load_partial(simd, &plane[at..], 0.0) / total, &mut plane[at..]);
        }
    });
    planes
}

/// For each pixel, the class with the largest logit. A single logit stands for the second of two classes.
pub fn most_likely(logits: &[impl AsRef<[f32]>]) -> Vec<u8> {
    let first = logits[0].as_ref();
    if logits.len() == 1 {
        return first.iter().map(|&logit| u8::from(logit > 0.0)).collect();
    }
    let (mut classes, mut largest) = (vec![0; first.len()], first.to_vec());
    for (class, plane) in (0..=u8::MAX).zip(logits).skip(1) {
        for ((best, largest), &logit) in classes.iter_mut().zip(&mut largest).zip(plane.as_ref()) {
            (*best, *largest) = if logit > *largest { (class, logit) } else { (*best, *largest) };
        }
    }
    classes
}
