//! Inference: from an image to its labels, a few slices at a time and in batches of patches.
//!
//! This file resamples slices to the model's spacing and runs the network. `scan.rs` adds the axis order and the lungs.

mod flips;
mod options;
mod scan;
mod sliding_window;

use std::borrow::Cow;
use std::ops::Range;

use candle_core::Tensor;
use flips::TestTimeAugmentation;
use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Sample, Voxels, morphology};
pub use options::PredictOptions;
use rayon::prelude::*;
pub use scan::{PredictError, Prediction, Probabilities, SliceProgress};
use sliding_window::{Patch, Windows};

use crate::batch::{Batch, checked_extent, most_likely, probabilities};
use crate::executor::Executor;
use crate::preprocessing::Conversion;
use crate::{Error, Hardware, Result, Run};

/// For each thread, the pixels of the slices that are processed together.
const GROUP_PIXELS: usize = 1 << 18;
/// For each thread, the pixels of a batch of patches.
const BATCH_PIXELS: usize = 1 << 14;
/// The most logits of one slice: 2 GB.
const MAX_LOGITS: usize = 1 << 29;
/// The default overlap for a fixed patch size, and that for the patches of a very large slice.
const FIXED_PATCH_OVERLAP: f64 = 0.5;
const LARGE_SLICE_OVERLAP: f64 = 0.25;

/// Labels new images with a run.
pub struct Predictor<'r> {
    run: Cow<'r, Run>,
    options: PredictOptions,
    parameters: Tensor,
    executor: Box<dyn Executor>,
}

/// The prediction for one slice, on the slice's own grid.
pub struct SlicePrediction {
    /// Each pixel's label.
    pub labels: Vec<u8>,
    /// For each class, each pixel's probability. Empty unless asked for.
    pub probabilities: Vec<Vec<f32>>,
}

impl<'r> Predictor<'r> {
    /// Puts the run's weights on the device.
    pub fn new(run: &'r Run, hardware: &Hardware) -> Result<Self> {
        Self::load(Cow::Borrowed(run), hardware)
    }

    /// Like [`new`](Self::new), and it keeps the run.
    pub fn owning(run: Run, hardware: &Hardware) -> Result<Self> {
        Self::load(Cow::Owned(run), hardware)
    }

    fn load(run: Cow<'r, Run>, hardware: &Hardware) -> Result<Self> {
        let parameters = Tensor::new(run.weights().parameters.as_slice(), &hardware.device)?;
        let executor = hardware.executor(&run.network.graph()?)?;
        Ok(Self { run, options: PredictOptions::default(), parameters, executor })
    }

    /// Sets the options of sliding-window inference and test-time augmentation.
    pub fn set_options(&mut self, options: PredictOptions) -> Result<()> {
        options.check()?;
        self.options = options;
        Ok(())
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The labels of an image whose slices lie along z, on its own grid. `progress` is called after each slice.
    ///
    /// For a scan in any axis order, or a model that has seen only lung, use [`predict_scan`](Self::predict_scan).
    pub fn labels(&mut self, sample: &Sample, progress: impl Fn()) -> Result<Voxels<'static, u8>> {
        let mut labels = lungaug_core::memory::with_capacity(sample.image().values().len());
        self.each_slice(sample, None, false, |slice| {
            labels.extend(slice.labels);
            progress();
        })?;
        Ok(Voxels::new(sample.frame().shape, labels))
    }

    /// Hands over each slice in turn, so that memory does not grow with their number. Where `region` is 0 nothing is
    /// computed: the label is [`Classes::outside_label`](crate::Classes::outside_label), and each probability is 0.
    pub fn each_slice(
        &mut self,
        sample: &Sample,
        region: Option<&Voxels<u8>>,
        with_probabilities: bool,
        mut receive: impl FnMut(SlicePrediction),
    ) -> Result<()> {
        let preprocessing = self.run.preprocessing;
        let conversion = preprocessing.domain.conversion(sample, self.options.trained_as)?;
        let [depth, height, width] = sample.frame().shape;
        let slice_frame = Frame { shape: [1, height, width], ..sample.frame() };
        let to_network = preprocessing.resize(slice_frame);
        let network_frame = to_network.frame;
        self.check_size(slice_frame, network_frame)?;
        let to_slice =
            Mapping::resize(network_frame, slice_frame.shape).sampled(Interpolation::Linear, Some(Border::Edge));

        let [_, rows, columns] = network_frame.shape;
        let network_pixels = rows * columns;
        let windows = [self.windows(rows), self.windows(columns)];
        let augmentation = self.test_time_augmentation();
        let group_size = (GROUP_PIXELS * rayon::current_num_threads()).div_ceil(network_pixels.max(height * width));

        for first in (0..depth).step_by(group_size) {
            let slices = first..depth.min(first + group_size);
            let images = self.network_inputs(sample, slices.clone(), conversion, &to_network);
            let needed_in = |z: usize| region.map(|region| needed_pixels(&region.slice(z), &to_network));
            let needed: Vec<_> = slices.clone().into_par_iter().map(needed_in).collect();
            let patches = needed_patches(&windows, &needed, &augmentation);
            let logits = self.blended_logits(&images, &patches, &augmentation, network_frame)?;

            let run = &*self.run;
            let predict_slice = |z: usize| {
                let resample = |output: &Vec<f32>| {
                    let plane = &output[(z - first) * network_pixels..][..network_pixels];
                    to_slice.image(&Voxels::new(network_frame.shape, plane), 0.0).into_vec()
                };
                let logits: Vec<Vec<f32>> = logits.iter().map(resample).collect();
                let region = region.map(|region| region.slice(z));
                postprocess(run, &logits, slice_frame, region.as_ref(), with_probabilities)
            };
            let predictions: Vec<_> = slices.into_par_iter().map(predict_slice).collect();
            for prediction in predictions {
                receive(prediction);
            }
        }
        Ok(())
    }

    fn check_size(&self, slice: Frame, at_model_spacing: Frame) -> Result<()> {
        let [_, height, width] = slice.shape;
        let [_, rows, columns] = at_model_spacing.shape;
        let pixels = rows.saturating_mul(columns).max(height * width);
        if pixels.saturating_mul(self.run.network.outputs) > MAX_LOGITS {
            return Err(Error::data(format!(
                "a slice of {height}x{width} is {rows}x{columns} at the model's resolution, which is too large; check \
                 its spacing, or crop it"
            )));
        }
        Ok(())
    }

    /// The positions of the sliding window along an axis of `len` pixels.
    fn windows(&self, len: usize) -> Windows {
        let overlap = self.options.overlap;
        match self.options.tile.or(self.run.tile) {
            Some(patch_size) => Windows::fixed(len, patch_size, overlap.unwrap_or(FIXED_PATCH_OVERLAP)),
            None => Windows::fitted(len, overlap.unwrap_or(LARGE_SLICE_OVERLAP), 1 << self.run.network.depth),
        }
    }

    fn test_time_augmentation(&self) -> TestTimeAugmentation {
        if self.options.flips.unwrap_or(self.run.flips) {
            TestTimeAugmentation::new(&self.run.classes.classes, &self.run.laterality)
        } else {
            TestTimeAugmentation::none()
        }
    }

    /// Some slices in the model's units, at its spacing, and normalised.
    fn network_inputs(
        &self,
        sample: &Sample,
        slices: Range<usize>,
        conversion: Option<Conversion>,
        to_network: &Mapping,
    ) -> Vec<Vec<f32>> {
        let preprocessing = self.run.preprocessing;
        let prepare = |z: usize| {
            let mut slice = sample.image().slice(z);
            if let Some(conversion) = conversion {
                slice = slice.map(|hu| conversion.of(hu));
            }
            let mut values = to_network.image(&slice, 0.0).into_vec();
            for value in &mut values {
                *value = preprocessing.normalise(*value);
            }
            values
        };
        slices.into_par_iter().map(prepare).collect()
    }

    /// For each output of the network, the logits of all the `images`, averaged over patches and flips.
    fn blended_logits(
        &mut self,
        images: &[Vec<f32>],
        patches: &[Patch],
        augmentation: &TestTimeAugmentation,
        frame: Frame,
    ) -> Result<Vec<Vec<f32>>> {
        let [_, rows, columns] = frame.shape;
        let mut sums = vec![vec![0.0; images.len() * rows * columns]; self.run.network.outputs];
        let Some([height, width]) = patches.first().map(|patch| patch.size) else { return Ok(sums) };
        let patch_pixels = height * width;
        let flip_weight = (augmentation.flips.len() as f32).recip();
        let batches = (patches.len() * patch_pixels).div_ceil(BATCH_PIXELS * rayon::current_num_threads());
        for patches in patches.chunks(patches.len().div_ceil(batches)) {
            let extent = checked_extent(patches.len(), [1, height, width])?;
            let mut batch = Batch { extent, images: vec![0.0; extent.pixels()], targets: Vec::new() };
            for (patch, input) in patches.iter().zip(batch.images.chunks_mut(patch_pixels)) {
                patch.extract(&images[patch.slice], columns, input);
            }
            // The logits are laid out by output, then by patch.
            let mut logits = self.executor.infer(&self.parameters, &self.run.weights().moments, &batch, None)?.logits;
            for (index, patch) in patches.iter().enumerate() {
                let outputs = logits.chunks_mut(extent.pixels());
                let mut planes: Vec<_> =
                    outputs.map(|output| &mut output[index * patch_pixels..][..patch_pixels]).collect();
                augmentation.restore_sides(patch.flip, &mut planes);
            }
            sums.par_iter_mut().zip(logits.par_chunks_mut(extent.pixels())).for_each(|(sums, output)| {
                for (patch, plane) in patches.iter().zip(output.chunks_mut(patch_pixels)) {
                    patch.accumulate(plane, flip_weight, &mut sums[patch.slice * rows * columns..], columns);
                }
            });
        }
        Ok(sums)
    }
}

/// The pixels at the model's spacing whose logits can reach a pixel of the region, with some to spare.
fn needed_pixels(region: &Voxels<u8>, to_network: &Mapping) -> Voxels<'static, bool> {
    let factors = (1..3).map(|axis| region.shape()[axis].div_ceil(to_network.frame.shape[axis]));
    let downsampling = factors.max().unwrap_or(1);
    let dilated = morphology::dilate(&region.map(|label| label != 0), downsampling).map(u8::from);
    morphology::dilate(&to_network.labels(&dilated, Border::Edge, 0).map(|label| label != 0), 1)
}

/// Each flip of each patch that holds a needed pixel. `needed` has an entry for each slice, and `None` needs them all.
fn needed_patches<'a>(
    windows: &'a [Windows; 2],
    needed: &[Option<Voxels<bool>>],
    augmentation: &TestTimeAugmentation,
) -> Vec<Patch<'a>> {
    let mut patches = Vec::new();
    for (slice, needed) in needed.iter().enumerate() {
        for patch in Patch::covering(slice, windows) {
            let holds_any = |needed: &Voxels<bool>| {
                patch.rows_in_slice(needed.shape()[2]).any(|row| needed.values()[row].contains(&true))
            };
            if needed.as_ref().is_none_or(holds_any) {
                patches.extend(augmentation.flips.iter().map(|&flip| patch.flipped(flip)));
            }
        }
    }
    patches
}

/// From a slice's logits to its labels: the argmax, the run's morphological closing, and the region.
fn postprocess(
    run: &Run,
    logits: &[Vec<f32>],
    frame: Frame,
    region: Option<&Voxels<u8>>,
    with_probabilities: bool,
) -> SlicePrediction {
    let mut classes = most_likely(logits);
    if run.closing > 1 {
        let foreground = Voxels::new(frame.shape, classes).map(|class| class > 0);
        classes = morphology::close(&foreground, run.closing).map(u8::from).into_vec();
    }
    let mut labels: Vec<u8> = classes.into_iter().map(|class| run.classes.classes[usize::from(class)].label).collect();
    let mut probabilities = if with_probabilities { probabilities(logits) } else { Vec::new() };
    if let Some(region) = region {
        fill_outside(&mut labels, region, run.classes.outside_label());
        for plane in &mut probabilities {
            fill_outside(plane, region, 0.0);
        }
    }
    SlicePrediction { labels, probabilities }
}

fn fill_outside<T: Copy>(values: &mut [T], region: &Voxels<u8>, fill: T) {
    for (value, &inside) in values.iter_mut().zip(region.values()) {
        *value = if inside == 0 { fill } else { *value };
    }
}
