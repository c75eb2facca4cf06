//! Binary morphology within slices.

use crate::Voxels;

/// Closing: fills holes and gaps narrower than a square of `side` pixels, which is rounded up to an odd number.
///
/// The image's edge neither erodes nor dilates the mask.
pub fn close(mask: &Voxels<bool>, side: usize) -> Voxels<'static, bool> {
    let grown = dilate(mask, side / 2);
    dilate(&grown.map(|set| !set), side / 2).map(|set| !set)
}

/// Dilation: sets each pixel that has a set one within `radius` along both y and x.
pub fn dilate(mask: &Voxels<bool>, radius: usize) -> Voxels<'static, bool> {
    let [_, height, width] = mask.shape();
    let along_x = dilate_along_axis(mask.values(), width, 1, radius.min(width - 1));
    Voxels::new(mask.shape(), dilate_along_axis(&along_x, height * width, width, radius.min(height - 1)))
}

/// Dilates each chunk of `line_len` values along the axis whose neighbours lie `stride` apart.
fn dilate_along_axis(values: &[bool], line_len: usize, stride: usize, radius: usize) -> Vec<bool> {
    let mut out = values.to_vec();
    for (out, line) in out.chunks_mut(line_len).zip(values.chunks(line_len)) {
        for shift in (1..=radius).map(|step| step * stride) {
            for (out, set) in out.iter_mut().zip(&line[shift..]) {
                *out |= set;
            }
            for (out, set) in out[shift..].iter_mut().zip(line) {
                *out |= set;
            }
        }
    }
    out
}
