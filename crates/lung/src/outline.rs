//! Tells a map of the whole lung, whose 0 is outside, from a map of lesions, whose 0 is healthy lung too.

use lungaug_core::{Sample, Voxels};
use rayon::prelude::*;

/// Lung below this is well aerated, and a map of lesions leaves most of it out.
const AERATED_HU: f32 = -700.0;
/// How far beyond a drawn edge the surroundings are read, in pixels.
const SURROUNDINGS_PIXELS: usize = 3;
/// The fraction of voxels that must pass either test.
const NEARLY_ALL: f64 = 0.8;

/// Whether what is `drawn`, not 0, covers the well aerated part of `lungs` in the slices that have any of it.
pub fn covers_lungs(sample: &Sample, drawn: &Voxels<u8>, lungs: &Voxels<u8>) -> bool {
    let limit = if crate::is_hu(sample) { AERATED_HU } else { f32::INFINITY };
    let is_drawn_on = |z: &usize| drawn.slice(*z).values().iter().any(|&mark| mark != 0);
    let count_covered = |z: usize| {
        let image = sample.image().slice(z);
        let drawn = drawn.slice(z);
        let lungs = lungs.slice(z);
        let voxels = image.values().iter().zip(lungs.values()).zip(drawn.values());
        let aerated = voxels.filter(|((hu, lung), _)| **lung != 0 && **hu < limit);
        Count::of(aerated.map(|(_, &mark)| mark != 0))
    };
    nearly_all_pass((0..drawn.shape()[0]).into_par_iter().filter(is_drawn_on).map(count_covered))
}

/// Whether what is `drawn` is darker than nearly all around it. A lung is, in any units, and a lesion in a lung is not.
pub fn is_dark_against_surroundings(image: &Voxels<f32>, drawn: &Voxels<u8>) -> bool {
    let mean = mean_within(image, drawn);
    let width = image.shape()[2];
    let count_brighter = |(values, marks): (&[f32], &[u8])| {
        let edges = (1..width).filter(|&x| (marks[x - 1] == 0) != (marks[x] == 0));
        let step_outside =
            |x: usize| if marks[x] == 0 { x + SURROUNDINGS_PIXELS - 1 } else { x.wrapping_sub(SURROUNDINGS_PIXELS) };
        let surroundings = edges.map(step_outside).filter(|&x| marks.get(x) == Some(&0));
        Count::of(surroundings.map(|x| values[x] > mean))
    };
    nearly_all_pass(image.values().par_chunks(width).zip(drawn.values().par_chunks(width)).map(count_brighter))
}

fn mean_within(image: &Voxels<f32>, mask: &Voxels<u8>) -> f32 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for (&value, &mark) in image.values().iter().zip(mask.values()) {
        if mark != 0 {
            sum += f64::from(value);
            count += 1.0;
        }
    }
    (sum / count) as f32
}

/// How many voxels were tested, and how many of them passed.
#[derive(Clone, Copy, Default)]
struct Count {
    passed: usize,
    tested: usize,
}

impl Count {
    fn of(results: impl Iterator<Item = bool>) -> Self {
        results.map(|passed| Self { passed: passed.into(), tested: 1 }).fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self { passed: self.passed + other.passed, tested: self.tested + other.tested }
    }
}

fn nearly_all_pass(counts: impl ParallelIterator<Item = Count>) -> bool {
    let total = counts.reduce(Count::default, Count::plus);
    total.passed as f64 > NEARLY_ALL * total.tested as f64
}
