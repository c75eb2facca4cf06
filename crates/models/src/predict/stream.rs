//! One network's logits for one scan. They are computed from the first slice to the last, and only those of the
//! present window are kept, so memory does not grow with the number of slices.

use std::collections::VecDeque;
use std::ops::Range;

use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Sample, Voxels, morphology};
use lungaug_network::Extent;
use rayon::prelude::*;

use super::PredictOptions;
use super::flips::{Flip, TestTimeAugmentation};
use super::input::NetworkInput;
use super::sliding_window::{Padding, Patch, Windows};
use crate::batch::{Batch, checked_extent};
use crate::{Result, Run};

/// For each thread, the voxels of a batch of patches.
const BATCH_VOXELS: usize = 1 << 14;
/// The default overlap for a fixed patch size, and that for the patches of a very large slice.
const FIXED_PATCH_OVERLAP: f64 = 0.5;
const LARGE_SLICE_OVERLAP: f64 = 0.25;

pub struct LogitStream<'a> {
    run: &'a Run,
    input: NetworkInput<'a>,
    /// Where it is 0, no logits are needed.
    region: Option<&'a Voxels<'a, u8>>,
    scan_depth: usize,
    /// From a slice of the network's grid to one of the scan's.
    to_scan_slice: Mapping,
    windows: [Windows; 3],
    padding: Padding,
    augmentation: TestTimeAugmentation,
    /// The first of the positions along z that has not been computed.
    next_window: usize,
    /// The blended logits of the network's slices from `first_slice` on, each by output and then by pixel.
    sums: VecDeque<Vec<f32>>,
    first_slice: usize,
}

impl<'a> LogitStream<'a> {
    /// A 3D window gets at most `max_slices`.
    pub fn new(
        run: &'a Run,
        input: NetworkInput<'a>,
        sample: &Sample,
        region: Option<&'a Voxels<'a, u8>>,
        options: &PredictOptions,
        max_slices: usize,
    ) -> Self {
        let [scan_depth, height, width] = sample.frame().shape;
        let shape = input.frame().shape;
        let network_slice = Frame { shape: [1, shape[1], shape[2]], ..input.frame() };
        let (windows, padding) = match run.patch_size {
            // Training pads a volume with air too.
            Some(patch_size) => {
                let air = run.preprocessing.normalise(f32::NEG_INFINITY);
                (volume_windows(patch_size, shape, options, max_slices), Padding::Constant(air))
            }
            None => (slice_windows(run, shape, options), Padding::Edge),
        };
        let flip_axes = if options.flips.unwrap_or(run.flips) { run.flip_axes } else { [false; 3] };
        Self {
            run,
            input,
            region,
            scan_depth,
            to_scan_slice: Mapping::resize(network_slice, [1, height, width])
                .sampled(Interpolation::Linear, Some(Border::Edge)),
            windows,
            padding,
            augmentation: TestTimeAugmentation::new(flip_axes, &run.classes.classes, &run.laterality),
            next_window: 0,
            sums: VecDeque::new(),
            first_slice: 0,
        }
    }

    /// Computes what [`logits`](Self::logits) needs for these slices of the scan, and forgets the earlier ones.
    ///
    /// `infer` gives a batch's logits, by output and then by patch.
    pub fn advance(&mut self, slices: Range<usize>, mut infer: impl FnMut(&Batch) -> Result<Vec<f32>>) -> Result<()> {
        let first_needed = self.network_z(slices.start).floor() as usize;
        let last_needed = self.network_z(slices.end - 1).ceil() as usize;
        let pending = &self.windows[0].positions[self.next_window..];
        let keep_from = pending.first().map_or(first_needed, |window| window.covered().start.min(first_needed));
        self.sums.drain(..keep_from - self.first_slice);
        self.first_slice = keep_from;

        let due = &pending[..pending.partition_point(|window| window.covered().start <= last_needed)];
        let Some((first, last)) = due.first().zip(due.last()) else { return Ok(()) };
        let covered = first.covered().start..last.covered().end;
        let along_z = self.next_window..self.next_window + due.len();
        self.next_window = along_z.end;

        let [_, rows, columns] = self.input.frame().shape;
        let mut sums = std::mem::take(&mut self.sums);
        sums.resize_with(covered.end - self.first_slice, || vec![0.0; self.run.network.outputs * rows * columns]);
        let passes = self.needed_passes(along_z, covered.clone());
        if !passes.is_empty() {
            let images = self.input.slices(covered.clone());
            let patch_voxels: usize = passes[0].0.size.iter().product();
            let batches = (passes.len() * patch_voxels).div_ceil(BATCH_VOXELS * rayon::current_num_threads());
            for passes in passes.chunks(passes.len().div_ceil(batches)) {
                let batch = self.batch(passes, |z| &images[z - covered.start])?;
                let mut logits = infer(&batch)?;
                self.undo_flips(passes, batch.extent, &mut logits);
                self.blend(passes, batch.extent, &logits, &mut sums);
            }
        }
        self.sums = sums;
        Ok(())
    }

    /// For each output of the network, the logits of a slice of the scan, interpolated onto the scan's grid.
    pub fn logits(&self, z: usize) -> Vec<Vec<f32>> {
        let position = self.network_z(z);
        let fraction = position.fract() as f32;
        let [below, above] = [position.floor(), position.ceil()].map(|z| &self.sums[z as usize - self.first_slice]);
        let [_, rows, columns] = self.input.frame().shape;
        let resample = |(below, above): (&[f32], &[f32])| {
            let plane = if fraction == 0.0 {
                Voxels::new([1, rows, columns], below)
            } else {
                let between = below.iter().zip(above).map(|(below, above)| below + fraction * (above - below));
                Voxels::new([1, rows, columns], between.collect::<Vec<_>>())
            };
            self.to_scan_slice.image(&plane, 0.0).into_vec()
        };
        below.chunks(rows * columns).zip(above.chunks(rows * columns)).map(resample).collect()
    }

    /// Where the centre of a slice of the scan lies among the network's slices.
    fn network_z(&self, z: usize) -> f64 {
        let depth = self.input.frame().shape[0] as f64;
        ((z as f64 + 0.5) * depth / self.scan_depth as f64 - 0.5).clamp(0.0, depth - 1.0)
    }

    /// Each flip of each patch at these positions along z that holds a needed voxel.
    fn needed_passes(&self, along_z: Range<usize>, covered: Range<usize>) -> Vec<(Patch<'_>, Flip)> {
        let columns = self.input.frame().shape[2];
        let needed: Option<Vec<_>> =
            self.region.map(|region| covered.clone().into_par_iter().map(|z| self.needed_pixels(region, z)).collect());
        let is_needed = |patch: &Patch| {
            let Some(needed) = &needed else { return true };
            let mut slices = patch.slices().map(|z| needed[z - covered.start].values());
            slices.any(|slice| patch.rows_in_slice(columns).any(|row| slice[row].contains(&true)))
        };
        let patches = Patch::covering(&self.windows, along_z).filter(is_needed);
        patches.flat_map(|patch| self.augmentation.flips.iter().map(move |&flip| (patch, flip))).collect()
    }

    /// The pixels of one of the network's slices whose logits can reach the region, with some to spare.
    fn needed_pixels(&self, region: &Voxels<u8>, z: usize) -> Voxels<'static, bool> {
        let [depth, height, width] = region.shape();
        let mut reached = Voxels::filled([1, height, width], false);
        for scan_z in (0..depth).filter(|&scan_z| (self.network_z(scan_z) - z as f64).abs() < 1.0) {
            for (is_reached, &label) in reached.values_mut().iter_mut().zip(region.slice(scan_z).values()) {
                *is_reached |= label != 0;
            }
        }
        let [_, rows, columns] = self.input.frame().shape;
        let downsampling = height.div_ceil(rows).max(width.div_ceil(columns));
        let dilated = morphology::dilate(&reached, downsampling).map(u8::from);
        let to_network = Mapping::resize(self.to_scan_slice.frame, [1, rows, columns]);
        morphology::dilate(&to_network.labels(&dilated, Border::Edge, 0).map(|label| label != 0), 1)
    }

    fn batch<'s>(&self, passes: &[(Patch, Flip)], slice: impl Fn(usize) -> &'s [f32]) -> Result<Batch> {
        let extent = checked_extent(passes.len(), passes[0].0.size)?;
        let mut images = vec![0.0; extent.pixels()];
        for ((patch, flip), image) in passes.iter().zip(images.chunks_mut(extent.pixels() / extent.batch)) {
            patch.extract(&slice, self.input.frame().shape[2], self.padding, image);
            flip.apply(image, patch.size);
        }
        Ok(Batch { extent, images, targets: Vec::new() })
    }

    fn undo_flips(&self, passes: &[(Patch, Flip)], extent: Extent, logits: &mut [f32]) {
        let patch_voxels = extent.pixels() / extent.batch;
        for (index, (patch, flip)) in passes.iter().enumerate() {
            let outputs = logits.chunks_mut(extent.pixels());
            let mut outputs: Vec<_> =
                outputs.map(|output| &mut output[index * patch_voxels..][..patch_voxels]).collect();
            self.augmentation.undo(*flip, patch.size, &mut outputs);
        }
    }

    fn blend(&self, passes: &[(Patch, Flip)], extent: Extent, logits: &[f32], sums: &mut VecDeque<Vec<f32>>) {
        let [_, rows, columns] = self.input.frame().shape;
        let flip_weight = (self.augmentation.flips.len() as f32).recip();
        sums.par_iter_mut().enumerate().for_each(|(index, slice)| {
            let z = self.first_slice + index;
            for (plane, output) in slice.chunks_mut(rows * columns).zip(logits.chunks(extent.pixels())) {
                let patches = passes.iter().zip(output.chunks(extent.pixels() / extent.batch));
                for ((patch, _), logits) in patches.filter(|((patch, _), _)| patch.slices().contains(&z)) {
                    patch.accumulate(logits, flip_weight, z, plane, columns);
                }
            }
        });
    }
}

/// The windows of a 2D network, which are one slice deep.
fn slice_windows(run: &Run, [depth, rows, columns]: [usize; 3], options: &PredictOptions) -> [Windows; 3] {
    let in_plane = |len: usize| match options.tile.or(run.tile) {
        Some(size) => Windows::fixed(len, size, options.overlap.unwrap_or(FIXED_PATCH_OVERLAP)),
        None => Windows::fitted(len, options.overlap.unwrap_or(LARGE_SLICE_OVERLAP), 1 << run.network.depth),
    };
    [Windows::fixed(depth, 1, 0.0), in_plane(rows), in_plane(columns)]
}

/// The windows of a 3D network, which have the size of its training patch. Its receptive field is larger than that, so
/// a larger window would show it context that it has never seen.
fn volume_windows(
    [depth, rows, columns]: [usize; 3],
    shape: [usize; 3],
    options: &PredictOptions,
    max_slices: usize,
) -> [Windows; 3] {
    let size = [depth.min(max_slices), options.tile.unwrap_or(rows), options.tile.unwrap_or(columns)];
    [0, 1, 2].map(|axis| Windows::spread(shape[axis], size[axis], options.overlap.unwrap_or(FIXED_PATCH_OVERLAP)))
}
