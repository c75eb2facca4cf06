//! Inference: from an image to its labels, a few slices at a time and in batches of patches.
//!
//! `input.rs` resamples the scan, `stream.rs` slides a network's window over it, and `labels.rs` joins the members of
//! an ensemble. `scan.rs` adds the axis order and the lungs. A 2D network is one whose window is one slice deep.

mod flips;
mod input;
mod labels;
mod options;
mod scan;
mod sliding_window;
mod stream;

use std::borrow::Cow;

use candle_core::Tensor;
use input::NetworkInput;
use labels::SliceLabeller;
pub use labels::SlicePrediction;
use lungaug_core::{Sample, Voxels};
pub use options::PredictOptions;
use rayon::prelude::*;
pub use scan::{PredictError, Prediction, Probabilities, SliceProgress};
use stream::LogitStream;

use crate::executor::Executor;
use crate::postprocessing::RawLabels;
use crate::{Hardware, Result, Run};

/// For each thread, the pixels of the slices that are labelled together.
const GROUP_PIXELS: usize = 1 << 18;
/// The inputs and logits that all members hold at once: 1 GB.
const HELD_VALUES: usize = 1 << 28;
/// To keep within that, a 3D window may have fewer slices than the training patch, but no fewer than these.
const MIN_WINDOW_SLICES: usize = 16;

/// Labels new images with a run or an ensemble.
pub struct Predictor<'r> {
    run: Cow<'r, Run>,
    options: PredictOptions,
    /// In the order of the run's members.
    networks: Vec<LoadedNetwork>,
    /// One for each architecture, so that members share its buffers.
    executors: Vec<Box<dyn Executor>>,
}

struct LoadedNetwork {
    parameters: Tensor,
    /// An index into the executors.
    executor: usize,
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
        let mut networks: Vec<LoadedNetwork> = Vec::new();
        let mut executors = Vec::new();
        for member in run.members() {
            let twin = run.members().iter().zip(&networks).find(|(earlier, _)| earlier.network == member.network);
            let executor = twin.map_or(executors.len(), |(_, loaded)| loaded.executor);
            if executor == executors.len() {
                executors.push(hardware.executor(&member.network.graph()?)?);
            }
            let parameters = Tensor::new(member.weights().parameters.as_slice(), &hardware.device)?;
            networks.push(LoadedNetwork { parameters, executor });
        }
        Ok(Self { run, options: PredictOptions::default(), networks, executors })
    }

    /// Sets the options of sliding-window inference, test-time augmentation and post-processing.
    pub fn set_options(&mut self, options: PredictOptions) -> Result<()> {
        options.check(&self.run)?;
        self.options = options;
        Ok(())
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The labels of an image that is in [the run's axis order](Run::reorientation), on its own grid. `progress` is
    /// called after each slice.
    ///
    /// For a scan in any axis order, or a model that has seen only lung, use [`predict_scan`](Self::predict_scan).
    pub fn labels(&mut self, sample: &Sample, progress: impl Fn()) -> Result<Voxels<'static, u8>> {
        self.labels_within(sample, None, false, |_| progress())
    }

    /// The post-processed labels. `watch` sees each slice before that.
    fn labels_within(
        &mut self,
        sample: &Sample,
        region: Option<&Voxels<u8>>,
        with_probabilities: bool,
        mut watch: impl FnMut(&SlicePrediction),
    ) -> Result<Voxels<'static, u8>> {
        let is_postprocessed = !self.options.skip_postprocessing;
        let with_confidence = is_postprocessed && self.run.postprocessing.needs_confidence();
        let mut found = RawLabels::for_shape(sample.frame().shape, with_confidence);
        self.each_slice(sample, region, with_probabilities || with_confidence, |slice| {
            watch(&slice);
            found.add(&slice);
        })?;
        let (mut labels, confidence) = found.into_maps();
        if is_postprocessed {
            self.run.postprocessing.apply(&mut labels, confidence.as_ref(), sample);
        }
        Ok(labels)
    }

    /// Hands over each slice in turn, so that memory does not grow with their number. Where `region` is 0 nothing is
    /// computed: the label is [`Classes::outside_label`](crate::Classes::outside_label), and each probability is 0.
    ///
    /// The run's [post-processing](crate::Postprocessing) is left out, since it needs the whole volume.
    pub fn each_slice(
        &mut self,
        sample: &Sample,
        region: Option<&Voxels<u8>>,
        with_probabilities: bool,
        mut receive: impl FnMut(SlicePrediction),
    ) -> Result<()> {
        let Self { run, options, networks, executors } = self;
        let members = run.members();
        let [depth, height, width] = sample.frame().shape;
        let inputs = members.iter().map(|member| NetworkInput::new(member, sample, options.trained_as));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;

        let slice_pixels: Vec<usize> = inputs.iter().map(|input| input.frame().shape[1..].iter().product()).collect();
        let largest_slice = slice_pixels.iter().copied().fold(height * width, usize::max);
        let logits_per_slice: usize =
            members.iter().zip(&slice_pixels).map(|(member, pixels)| member.network.outputs * pixels).sum();
        let input_per_slice = slice_pixels.into_iter().max().unwrap_or(1);
        let max_slices = (HELD_VALUES / (logits_per_slice + input_per_slice)).max(MIN_WINDOW_SLICES);
        let stream = |(member, input)| LogitStream::new(member, input, sample, region, options, max_slices);
        let mut streams: Vec<_> = members.iter().zip(inputs).map(stream).collect();

        let labeller = SliceLabeller {
            run,
            shape: [1, height, width],
            with_probabilities,
            with_disagreement: options.disagreement,
        };
        let group_size = (GROUP_PIXELS * rayon::current_num_threads()).div_ceil(largest_slice).min(max_slices);
        for first in (0..depth).step_by(group_size) {
            let slices = first..depth.min(first + group_size);
            for ((stream, member), network) in streams.iter_mut().zip(members).zip(&*networks) {
                let executor = &mut executors[network.executor];
                stream.advance(slices.clone(), |batch| {
                    Ok(executor.infer(&network.parameters, &member.weights().moments, batch, None)?.logits)
                })?;
            }
            let label_slice = |z: usize| {
                labeller.label(streams.iter().map(|stream| stream.logits(z)), region.map(|region| region.slice(z)))
            };
            let predictions: Vec<_> = slices.into_par_iter().map(label_slice).collect();
            predictions.into_iter().for_each(&mut receive);
        }
        Ok(())
    }
}
