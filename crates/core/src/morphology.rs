//! Binary morphology within slices.

use crate::Voxels;

/// Fills holes and gaps narrower than a square of `side` pixels, which is rounded up to an odd number.
///
/// The image's edge neither wears the mask down nor adds to it from outside.
pub fn close(mask: &Voxels<bool>, side: usize) -> Voxels<'static, bool> {
    let grown = dilate(mask, side / 2);
    dilate(&grown.map(|set| !set), side / 2).map(|set| !set)
}

/// Sets each pixel that has a set one within `radius` along both y and x.
pub fn dilate(mask: &Voxels<bool>, radius: usize) -> Voxels<'static, bool> {
    let [_, height, width] = mask.shape();
    let along_x = spread(mask.values(), width, 1, radius.min(width - 1));
    Voxels::new(mask.shape(), spread(&along_x, height * width, width, radius.min(height - 1)))
}

fn spread(values: &[bool], line_len: usize, stride: usize, radius: usize) -> Vec<bool> {
    let mut out = values.to_vec();
    for (out, line) in out.chunks_mut(line_len).zip(values.chunks(line_len)) {
        for shift in (1..=radius).map(|step| step * stride) {
            out.iter_mut().zip(&line[shift..]).for_each(|(out, set)| *out |= set);
            out[shift..].iter_mut().zip(line).for_each(|(out, set)| *out |= set);
        }
    }
    out
}
