//! Tells a map of the whole lung, whose 0 is outside, from a map of lesions, whose 0 is healthy lung too.

use lungaug_core::{Sample, Voxels};
use rayon::prelude::*;

/// Lung below this is well aerated, and a map of lesions leaves most of it out.
const AERATED_HU: f32 = -700.0;
/// How far beyond a drawn edge the surroundings are read, in pixels.
const BEYOND: usize = 3;
const NEARLY_ALL: f64 = 0.8;

/// Whether what is `drawn`, not 0, covers the well aerated part of `lungs` in the slices that have any of it.
pub fn covers_lungs(sample: &Sample, drawn: &Voxels<u8>, lungs: &Voxels<u8>) -> bool {
    let limit = if crate::is_hu(sample) { AERATED_HU } else { f32::INFINITY };
    let count = |z: usize| {
        let (image, drawn, lungs) = (sample.image().slice(z), drawn.slice(z), lungs.slice(z));
        let voxels = image.values().iter().zip(lungs.values()).zip(drawn.values());
        let aerated = voxels.filter(|((hu, lung), _)| **lung != 0 && **hu < limit);
        drawn.values().iter().any(|&mark| mark != 0).then(|| tally(aerated.map(|(_, &mark)| mark != 0)))
    };
    is_nearly_all((0..drawn.shape()[0]).into_par_iter().filter_map(count))
}

/// Whether what is `drawn` is darker than nearly all around it. A lung is, in any units, and a lesion in a lung is not.
pub fn is_dark_against_surroundings(image: &Voxels<f32>, drawn: &Voxels<u8>) -> bool {
    let inside = image.values().iter().zip(drawn.values()).filter(|(_, mark)| **mark != 0);
    let (sum, count) = inside.fold((0.0, 0.0), |(sum, count), (&value, _)| (sum + f64::from(value), count + 1.0));
    let (mean, width) = ((sum / count) as f32, image.shape()[2]);
    let row = |(values, marks): (&[f32], &[u8])| {
        let edges = (1..width).filter(|&x| (marks[x - 1] == 0) != (marks[x] == 0));
        let beyond = edges.map(|x| if marks[x] == 0 { x + BEYOND - 1 } else { x.wrapping_sub(BEYOND) });
        tally(beyond.filter(|&x| marks.get(x) == Some(&0)).map(|x| values[x] > mean))
    };
    is_nearly_all(image.values().par_chunks(width).zip(drawn.values().par_chunks(width)).map(row))
}

fn tally(answers: impl Iterator<Item = bool>) -> [usize; 2] {
    answers.fold([0; 2], |[yes, all], answer| [yes + usize::from(answer), all + 1])
}

fn is_nearly_all(tallies: impl ParallelIterator<Item = [usize; 2]>) -> bool {
    let [yes, all] = tallies.reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    yes as f64 > NEARLY_ALL * all as f64
}
