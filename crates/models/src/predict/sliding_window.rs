//! Sliding-window inference: where the patches of a volume lie, and how their logits are blended where they overlap.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

/// A 2D network that takes any size gets whole slices up to this side, which bounds its memory.
const MAX_PATCH_SIZE: usize = 1024;
/// The Gaussian weight has fallen by this many standard deviations at a window's edge. At an overlap of a half, that
/// makes the deviation an eighth of the window, as in nnU-Net and MONAI.
const GAUSSIAN_REACH: f32 = 4.0;

/// The positions of the window along one axis.
pub struct Windows {
    pub size: usize,
    pub positions: Vec<Window>,
}

/// One position of the window along one axis.
pub struct Window {
    start: usize,
    /// The padding that comes before `start` in the patch.
    margin: usize,
    /// The blending weight of each of its voxels that lie within the volume. A voxel's weights add up to 1.
    weights: Vec<f32>,
}

impl Window {
    /// The indices of the volume that it covers.
    pub fn covered(&self) -> Range<usize> {
        self.start..self.start + self.weights.len()
    }

    /// The volume's index at an index of the patch. Padding gives the nearest one as an error.
    fn source(&self, index: usize) -> Result<usize, usize> {
        let nearest = index.saturating_sub(self.margin).min(self.weights.len() - 1);
        if self.margin + nearest == index { Ok(self.start + nearest) } else { Err(self.start + nearest) }
    }
}

/// How a blending weight rises from a window's edge, at 0, to the end of the overlap, at 1.
type Taper = fn(f32) -> f32;

fn squared_sine(rise: f32) -> f32 {
    (rise * FRAC_PI_2).sin().powi(2)
}

fn gaussian(rise: f32) -> f32 {
    (-0.5 * (GAUSSIAN_REACH * (1.0 - rise)).powi(2)).exp()
}

impl Windows {
    /// For a 2D network: windows of one size over `len` pixels. The last may reach past the end.
    pub fn fixed(len: usize, size: usize, overlap: f64) -> Self {
        Self::strided(len, size, size - overlap_voxels(size, overlap))
    }

    /// For a 2D network: as few windows as can be. They start on multiples of `alignment`, so that pooling treats a
    /// pixel alike in all.
    pub fn fitted(len: usize, overlap: f64, alignment: usize) -> Self {
        if len <= MAX_PATCH_SIZE {
            return Self::strided(len, len, len);
        }
        let overlap = overlap_voxels(MAX_PATCH_SIZE, overlap);
        let count = (len - overlap).div_ceil(MAX_PATCH_SIZE - overlap);
        let stride = (len - overlap).div_ceil(count).next_multiple_of(alignment);
        Self::strided(len, stride + overlap, stride)
    }

    fn strided(len: usize, size: usize, stride: usize) -> Self {
        let starts = (0..=len.saturating_sub(size).div_ceil(stride)).map(|number| number * stride);
        Self::new(len, size, starts, size - stride, squared_sine)
    }

    /// For a 3D network: windows that are spread evenly from end to end, and overlap by at least this fraction.
    /// A window that is longer than the axis is centred on it.
    pub fn spread(len: usize, size: usize, overlap: f64) -> Self {
        let overlap = overlap_voxels(size, overlap);
        let slack = len.saturating_sub(size);
        let steps = slack.div_ceil(size - overlap);
        let starts = (0..=steps).map(|number| number * slack / steps.max(1));
        let mut windows = Self::new(len, size, starts, size.saturating_sub(slack / steps.max(1)), gaussian);
        windows.positions[0].margin = size.saturating_sub(len) / 2;
        windows
    }

    fn new(len: usize, size: usize, starts: impl Iterator<Item = usize>, overlap: usize, taper: Taper) -> Self {
        let ramp = overlap.min(size / 2).max(1) as f32;
        let weight = |voxel: usize| {
            let from_edge = voxel.min(size - 1 - voxel) as f32 + 0.5;
            taper((from_edge / ramp).min(1.0))
        };
        let window = |start| Window { start, margin: 0, weights: (0..size.min(len - start)).map(weight).collect() };
        let mut positions: Vec<Window> = starts.map(window).collect();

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

fn overlap_voxels(size: usize, overlap: f64) -> usize {
    ((size as f64 * overlap).round() as usize).min(size - 1)
}

/// What a patch holds where it reaches past the volume.
#[derive(Clone, Copy)]
pub enum Padding {
    /// The nearest voxel.
    Edge,
    Constant(f32),
}

/// One input of the network: a box of the volume.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    /// Its depth, height and width.
    pub size: [usize; 3],
    /// Its position along z, y and x.
    windows: [&'a Window; 3],
}

impl<'a> Patch<'a> {
    /// The patches at some of the positions along z, with x changing fastest.
    pub fn covering(windows: &'a [Windows; 3], along_z: Range<usize>) -> impl Iterator<Item = Self> {
        let size = windows.each_ref().map(|axis| axis.size);
        let [slices, rows, columns] = windows.each_ref().map(|axis| &axis.positions);
        slices[along_z].iter().flat_map(move |z| {
            rows.iter().flat_map(move |y| columns.iter().map(move |x| Self { size, windows: [z, y, x] }))
        })
    }

    /// The slices that it covers.
    pub fn slices(&self) -> Range<usize> {
        self.windows[0].covered()
    }

    /// For each of its rows, the indices that it covers in a slice of `width`.
    pub fn rows_in_slice(&self, width: usize) -> impl Iterator<Item = Range<usize>> {
        let Range { start, end } = self.windows[2].covered();
        self.windows[1].covered().map(move |y| y * width + start..y * width + end)
    }

    /// Copies it out of the volume, whose slices have rows of `width`.
    pub fn extract<'s>(&self, slice: impl Fn(usize) -> &'s [f32], width: usize, padding: Padding, patch: &mut [f32]) {
        let [along_z, along_y, along_x] = self.windows;
        let [_, rows, columns] = self.size;
        for (index, row) in patch.chunks_mut(columns).enumerate() {
            let (z, y) = match (along_z.source(index / rows), along_y.source(index % rows), padding) {
                (Ok(z), Ok(y), _) | (Ok(z) | Err(z), Ok(y) | Err(y), Padding::Edge) => (z, y),
                (_, _, Padding::Constant(value)) => {
                    row.fill(value);
                    continue;
                }
            };
            let source = &slice(z)[y * width..][along_x.covered()];
            let [before, after] = match padding {
                Padding::Edge => [source[0], source[source.len() - 1]],
                Padding::Constant(value) => [value; 2],
            };
            let end = along_x.margin + source.len();
            row[..along_x.margin].fill(before);
            row[along_x.margin..end].copy_from_slice(source);
            row[end..].fill(after);
        }
    }

    /// Adds its logits in slice `z` of the volume to `sums`, multiplied by the blending weights and by `scale`.
    pub fn accumulate(&self, logits: &[f32], scale: f32, z: usize, sums: &mut [f32], width: usize) {
        let [along_z, along_y, along_x] = self.windows;
        let [_, rows, columns] = self.size;
        let scale = scale * along_z.weights[z - along_z.start];
        let first_row = (along_z.margin + z - along_z.start) * rows + along_y.margin;
        let logit_rows = logits[first_row * columns..].chunks(columns).map(|row| &row[along_x.margin..]);
        for ((target, row), row_weight) in self.rows_in_slice(width).zip(logit_rows).zip(&along_y.weights) {
            for ((sum, logit), column_weight) in sums[target].iter_mut().zip(row).zip(&along_x.weights) {
                *sum += logit * (column_weight * (row_weight * scale));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    fn spread(shape: [usize; 3], size: [usize; 3], overlap: f64) -> [Windows; 3] {
        from_fn(|axis| Windows::spread(shape[axis], size[axis], overlap))
    }

    #[test]
    fn blending_the_extracted_patches_gives_the_volume_back() {
        let slices = || Windows::fixed(2, 1, 0.0);
        let fixed =
            |overlap| ([2, 13, 47], [slices(), Windows::fixed(13, 20, overlap), Windows::fixed(47, 20, overlap)]);
        let fitted = ([2, 3, 2049], [slices(), Windows::fitted(3, 0.25, 8), Windows::fitted(2049, 0.25, 8)]);
        let in_3d = [([21, 13, 47], 0.5), ([3, 50, 9], 0.0), ([20, 19, 17], 0.9)]
            .map(|(shape, overlap)| (shape, spread(shape, [8, 16, 16], overlap)));
        for ([depth, height, width], windows) in [fixed(0.0), fixed(0.5), fixed(0.9), fitted].into_iter().chain(in_3d) {
            assert!(windows[2].size <= MAX_PATCH_SIZE + 8);
            let pixels = height * width;
            let volume: Vec<f32> = (0..depth * pixels).map(|index| (index % 101) as f32).collect();
            let mut sums = vec![0.0; volume.len()];
            for patch in Patch::covering(&windows, 0..windows[0].positions.len()) {
                for padding in [Padding::Edge, Padding::Constant(f32::NAN)] {
                    let mut values = vec![0.0; patch.size.iter().product()];
                    patch.extract(|z| &volume[z * pixels..], width, padding, &mut values);
                    for z in patch.slices() {
                        patch.accumulate(&values, 0.5, z, &mut sums[z * pixels..], width);
                    }
                }
            }
            assert!(sums.iter().zip(&volume).all(|(sum, value)| (sum - value).abs() < 1e-3));
        }
    }

    #[test]
    fn a_small_volume_is_centred_in_the_training_patch() {
        let windows = spread([1, 1, 2], [3, 3, 4], 0.5);
        let mut values = [0.0; 36];
        Patch::covering(&windows, 0..1).next().unwrap().extract(
            |_| &[1.0, 2.0],
            2,
            Padding::Constant(9.0),
            &mut values,
        );
        assert_eq!(values, from_fn(|index| if (17..19).contains(&index) { index as f32 - 16.0 } else { 9.0 }));
    }

    #[test]
    fn at_an_overlap_of_a_half_the_weights_are_a_gaussian_of_an_eighth_of_the_window() {
        let windows = Windows::spread(48, 32, 0.5);
        let bell = |index: usize| (-0.5 * ((index as f64 - 15.5) / 4.0).powi(2)).exp();
        for (index, &weight) in windows.positions[0].weights.iter().enumerate().skip(16) {
            let expected = bell(index) / (bell(index) + bell(index - 16));
            assert!((f64::from(weight) - expected).abs() < 1e-6);
        }
    }
}
