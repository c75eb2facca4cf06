//! Sliding-window inference: where the patches of a slice lie, and how their logits are blended where they overlap.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use super::flips::Flip;

/// A network that takes any size gets whole slices up to this side, which bounds its memory.
const MAX_PATCH_SIZE: usize = 1024;

/// The positions of the window along one axis.
pub struct Windows {
    pub size: usize,
    pub positions: Vec<Window>,
}

/// One position of the window along one axis.
pub struct Window {
    start: usize,
    /// The blending weight of each of its pixels that lie within the slice. A pixel's weights add up to 1.
    weights: Vec<f32>,
}

impl Windows {
    /// Windows of one size over `len` pixels. The last may reach past the end.
    pub fn fixed(len: usize, size: usize, overlap: f64) -> Self {
        Self::new(len, size, size - overlap_pixels(size, overlap))
    }

    /// As few windows as can be. They start on multiples of `alignment`, so that pooling treats a pixel alike in all.
    pub fn fitted(len: usize, overlap: f64, alignment: usize) -> Self {
        if len <= MAX_PATCH_SIZE {
            return Self::new(len, len, len);
        }
        let overlap = overlap_pixels(MAX_PATCH_SIZE, overlap);
        let count = (len - overlap).div_ceil(MAX_PATCH_SIZE - overlap);
        let stride = (len - overlap).div_ceil(count).next_multiple_of(alignment);
        Self::new(len, stride + overlap, stride)
    }

    fn new(len: usize, size: usize, stride: usize) -> Self {
        // A weight rises as a squared sine from the window's edge, across the overlap.
        let ramp = (size - stride).min(size / 2).max(1) as f32;
        let weight = |pixel: usize| {
            let from_edge = pixel.min(size - 1 - pixel) as f32 + 0.5;
            ((from_edge / ramp).min(1.0) * FRAC_PI_2).sin().powi(2)
        };
        let starts = (0..=len.saturating_sub(size).div_ceil(stride)).map(|number| number * stride);
        let mut positions: Vec<Window> =
            starts.map(|start| Window { start, weights: (0..size.min(len - start)).map(weight).collect() }).collect();

        let mut totals = vec![0.0; len];
        for window in &positions {
            for (total, weight) in totals[window.start..].iter_mut().zip(&window.weights) {
                *total += weight;
            }
        }
        for window in &mut positions {
            for (weight, total) in window.weights.iter_mut().zip(&totals[window.start..]) {
                *weight /= total;
            }
        }
        Self { size, positions }
    }
}

fn overlap_pixels(size: usize, overlap: f64) -> usize {
    ((size as f64 * overlap).round() as usize).min(size - 1)
}

/// One input of the network: a rectangle of one slice, perhaps flipped.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    /// Which of the slices that are processed together it is from.
    pub slice: usize,
    /// Its height and width.
    pub size: [usize; 2],
    pub flip: Flip,
    along_y: &'a Window,
    along_x: &'a Window,
}

impl<'a> Patch<'a> {
    /// The unflipped patches that cover a slice, row by row, given the windows along y and x.
    pub fn covering(slice: usize, [rows, columns]: &'a [Windows; 2]) -> impl Iterator<Item = Self> {
        let size = [rows.size, columns.size];
        rows.positions.iter().flat_map(move |along_y| {
            columns.positions.iter().map(move |along_x| Self { slice, size, flip: Flip::NONE, along_y, along_x })
        })
    }

    /// The same patch, as the network sees it under `flip`.
    pub fn flipped(self, flip: Flip) -> Self {
        Self { flip, ..self }
    }

    /// For each of its rows, the indices that it covers in a slice of `width`.
    pub fn rows_in_slice(&self, width: usize) -> impl Iterator<Item = Range<usize>> {
        let rows = self.along_y.start..self.along_y.start + self.along_y.weights.len();
        rows.map(move |y| {
            let start = y * width + self.along_x.start;
            start..start + self.along_x.weights.len()
        })
    }

    /// The indices of its row `y` in the network's input and output.
    fn row_in_patch(&self, y: usize) -> Range<usize> {
        let [height, width] = self.size;
        let y = if self.flip.y { height - 1 - y } else { y };
        y * width..(y + 1) * width
    }

    /// Copies it out of its slice. Past the edge, the last row and column repeat.
    pub fn extract(&self, slice: &[f32], width: usize, patch: &mut [f32]) {
        let last_row = self.rows_in_slice(width).last().unwrap_or_default();
        let source_rows = self.rows_in_slice(width).chain(std::iter::repeat(last_row)).take(self.size[0]);
        for (y, source_row) in source_rows.enumerate() {
            let source = &slice[source_row];
            let row = &mut patch[self.row_in_patch(y)];
            row[..source.len()].copy_from_slice(source);
            row[source.len()..].fill(source[source.len() - 1]);
            if self.flip.x {
                row.reverse();
            }
        }
    }

    /// Adds its logits to those of its slice, unflipped and multiplied by the blending weights and by `scale`.
    pub fn accumulate(&self, logits: &mut [f32], scale: f32, slice: &mut [f32], width: usize) {
        for (y, (target, row_weight)) in self.rows_in_slice(width).zip(&self.along_y.weights).enumerate() {
            let row = &mut logits[self.row_in_patch(y)];
            if self.flip.x {
                row.reverse();
            }
            for ((sum, logit), column_weight) in slice[target].iter_mut().zip(row).zip(&self.along_x.weights) {
                *sum += *logit * (column_weight * (row_weight * scale));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blending_the_extracted_patches_gives_the_slice_back() {
        let fixed = |overlap| ([13, 47], [Windows::fixed(13, 20, overlap), Windows::fixed(47, 20, overlap)]);
        let fitted = ([3, 2049], [Windows::fitted(3, 0.25, 8), Windows::fitted(2049, 0.25, 8)]);
        for ([height, width], windows) in [fixed(0.0), fixed(0.5), fixed(0.9), fitted] {
            assert!(windows[1].size <= MAX_PATCH_SIZE + 8);
            let slice: Vec<f32> = (0..height * width).map(|index| (index % 101) as f32).collect();
            let mut sums = vec![0.0; slice.len()];
            for patch in Patch::covering(0, &windows) {
                for flip in [Flip { y: false, x: true }, Flip { y: true, x: false }] {
                    let mut values = vec![0.0; patch.size[0] * patch.size[1]];
                    patch.flipped(flip).extract(&slice, width, &mut values);
                    patch.flipped(flip).accumulate(&mut values, 0.5, &mut sums, width);
                }
            }
            assert!(sums.iter().zip(&slice).all(|(sum, value)| (sum - value).abs() < 1e-3));
        }
    }
}
