//! From an image to its labels: a few slices at a time, in batches of tiles.

mod options;
mod tiling;

use std::borrow::Cow;
use std::ops::Range;

use candle_core::Tensor;
use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Sample, Voxels, morphology};
pub use options::PredictOptions;
use rayon::prelude::*;
use tiling::{Axis, Tile};

use crate::batch::{Batch, checked_extent, most_likely, probabilities};
use crate::executor::Executor;
use crate::preprocessing::Conversion;
use crate::{Error, Hardware, Result, Run};

/// For each thread: the pixels of the slices that are prepared together, and those of a batch of tiles.
const GROUP_PIXELS: usize = 1 << 18;
const BATCH_PIXELS: usize = 1 << 14;
/// The most logits of one slice: 2 GB.
const MOST_LOGITS: usize = 1 << 29;

/// Labels new images with a run.
pub struct Predictor<'r> {
    run: Cow<'r, Run>,
    options: PredictOptions,
    parameters: Tensor,
    executor: Box<dyn Executor>,
}

/// What a model makes of one slice, on the slice's own grid.
pub struct Predicted {
    /// Each pixel's label.
    pub labels: Vec<u8>,
    /// For each class, each pixel's probability. Empty unless asked for.
    pub probabilities: Vec<Vec<f32>>,
}

impl<'r> Predictor<'r> {
    /// Puts the run's weights on the device.
    pub fn new(run: &'r Run, hardware: &Hardware) -> Result<Self> {
        Self::of(Cow::Borrowed(run), hardware)
    }

    /// Like [`new`](Self::new), and it keeps the run.
    pub fn owning(run: Run, hardware: &Hardware) -> Result<Self> {
        Self::of(Cow::Owned(run), hardware)
    }

    fn of(run: Cow<'r, Run>, hardware: &Hardware) -> Result<Self> {
        let parameters = Tensor::new(run.weights().parameters.as_slice(), &hardware.device)?;
        let executor = hardware.executor(&run.network.graph()?)?;
        Ok(Self { run, options: PredictOptions::default(), parameters, executor })
    }

    /// Changes how the network is passed over images.
    pub fn set_options(&mut self, options: PredictOptions) -> Result<()> {
        options.check().map(|()| self.options = options)
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The labels of an image whose slices lie along z, on its own grid. `progress` hears of each finished slice.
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
        mut receive: impl FnMut(Predicted),
    ) -> Result<()> {
        let (preprocessing, [depth, height, width]) = (self.run.preprocessing, sample.frame().shape);
        let conversion = preprocessing.domain.conversion(sample, self.options.trained_as)?;
        let frame = Frame { shape: [1, height, width], ..sample.frame() };
        let resize = preprocessing.resize(frame);
        let [_, rows, columns] = resize.frame.shape;
        if rows.saturating_mul(columns).max(height * width).saturating_mul(self.run.network.outputs) > MOST_LOGITS {
            let size = format!("a slice of {height}x{width} is {rows}x{columns} at the model's resolution");
            return Err(Error::data(format!("{size}, which is too large; check its spacing, or crop it")));
        }
        let back = Mapping::resize(resize.frame, frame.shape).sampled(Interpolation::Linear, Some(Border::Edge));
        let axes = [rows, columns].map(|len| self.axis(len));
        let group = (GROUP_PIXELS * rayon::current_num_threads()).div_ceil((height * width).max(rows * columns));

        for slices in (0..depth).step_by(group).map(|first| first..depth.min(first + group)) {
            let images = self.network_inputs(sample, slices.clone(), conversion, &resize);
            let wanted = |z| region.map(|region| reach(&region.slice(z), &resize));
            let wanted: Vec<_> = slices.clone().into_par_iter().map(wanted).collect();
            let logits = self.logits(&images, &self.tiles(&axes, &wanted), resize.frame)?;
            let run = &*self.run;
            let finish = |z: usize| {
                let planes =
                    logits.iter().map(|planes| &planes[(z - slices.start) * rows * columns..][..rows * columns]);
                let planes = planes.map(|plane| back.image(&Voxels::new(resize.frame.shape, plane), 0.0).into_vec());
                let region = region.map(|region| region.slice(z));
                decide(run, &planes.collect::<Vec<_>>(), frame, region.as_ref(), with_probabilities)
            };
            slices.clone().into_par_iter().map(finish).collect::<Vec<_>>().into_iter().for_each(&mut receive);
        }
        Ok(())
    }

    fn axis(&self, len: usize) -> Axis {
        match self.options.tile.or(self.run.tile) {
            Some(side) => Axis::fixed(len, side, self.options.overlap.unwrap_or(0.5)),
            None => Axis::fitted(len, self.options.overlap.unwrap_or(0.25), 1 << self.run.network.depth),
        }
    }

    fn network_inputs(
        &self,
        sample: &Sample,
        slices: Range<usize>,
        conversion: Option<Conversion>,
        resize: &Mapping,
    ) -> Vec<Vec<f32>> {
        let preprocessing = self.run.preprocessing;
        let prepare = |z: usize| {
            let slice = sample.image().slice(z);
            let slice = conversion.map(|conversion| slice.map(|hu| conversion.of(hu))).unwrap_or(slice);
            let mut values = resize.image(&slice, 0.0).into_vec();
            values.iter_mut().for_each(|value| *value = preprocessing.normalise(*value));
            values
        };
        slices.into_par_iter().map(prepare).collect()
    }

    fn flips(&self) -> &'static [[bool; 2]] {
        let count = if self.options.flips.unwrap_or(self.run.flips) { 4 } else { 1 };
        &[[false, false], [false, true], [true, false], [true, true]][..count]
    }

    fn tiles<'a>(&self, axes: &'a [Axis; 2], wanted: &[Option<Voxels<bool>>]) -> Vec<Tile<'a>> {
        let (mut tiles, sides) = (Vec::new(), axes.each_ref().map(|axis| axis.side));
        for (slice, wanted) in wanted.iter().enumerate() {
            for places in axes[0].tiles.iter().flat_map(|down| axes[1].tiles.iter().map(move |across| [down, across])) {
                let tile = Tile { slice, places, sides, flipped: [false; 2] };
                let touches = |wanted: &Voxels<bool>| {
                    tile.rows(wanted.shape()[2]).any(|row| wanted.values()[row].contains(&true))
                };
                if wanted.as_ref().is_none_or(touches) {
                    tiles.extend(self.flips().iter().map(|&flipped| Tile { flipped, ..tile }));
                }
            }
        }
        tiles
    }

    /// For each output, the blended logits of all the slices.
    fn logits(&mut self, images: &[Vec<f32>], tiles: &[Tile], frame: Frame) -> Result<Vec<Vec<f32>>> {
        let ([_, rows, columns], share) = (frame.shape, (self.flips().len() as f32).recip());
        let mut sums = vec![vec![0.0; images.len() * rows * columns]; self.run.network.outputs];
        let Some(&Tile { sides: [height, width], .. }) = tiles.first() else { return Ok(sums) };
        let batches = (tiles.len() * height * width).div_ceil(BATCH_PIXELS * rayon::current_num_threads());
        for tiles in tiles.chunks(tiles.len().div_ceil(batches)) {
            let extent = checked_extent(tiles.len(), height, width)?;
            let mut batch = Batch { extent, images: vec![0.0; extent.pixels()], targets: Vec::new() };
            for (tile, into) in tiles.iter().zip(batch.images.chunks_mut(height * width)) {
                tile.cut(&images[tile.slice], columns, into);
            }
            let mut logits = self.executor.infer(&self.parameters, &self.run.weights().moments, &batch, None)?.logits;
            sums.par_iter_mut().zip(logits.par_chunks_mut(extent.pixels())).for_each(|(sums, logits)| {
                for (tile, logits) in tiles.iter().zip(logits.chunks_mut(height * width)) {
                    tile.add(logits, share, &mut sums[tile.slice * rows * columns..], columns);
                }
            });
        }
        Ok(sums)
    }
}

/// The network's pixels whose logits can reach a pixel of the region, with some to spare.
fn reach(region: &Voxels<u8>, resize: &Mapping) -> Voxels<'static, bool> {
    let shrink = (1..3).map(|axis| region.shape()[axis].div_ceil(resize.frame.shape[axis])).max().unwrap_or(1);
    let grown = morphology::dilate(&region.map(|label| label != 0), shrink).map(u8::from);
    morphology::dilate(&resize.labels(&grown, Border::Edge, 0).map(|label| label != 0), 1)
}

fn decide(
    run: &Run,
    logits: &[Vec<f32>],
    frame: Frame,
    region: Option<&Voxels<u8>>,
    with_probabilities: bool,
) -> Predicted {
    let mut labels = most_likely(logits);
    if run.closing > 1 {
        let found = Voxels::new(frame.shape, labels).map(|class| class > 0);
        labels = morphology::close(&found, run.closing).map(u8::from).into_vec();
    }
    labels.iter_mut().for_each(|class| *class = run.classes.classes[usize::from(*class)].label);
    let mut probabilities = if with_probabilities { probabilities(logits) } else { Vec::new() };
    if let Some(region) = region {
        clear_outside(&mut labels, region, run.classes.outside_label());
        probabilities.iter_mut().for_each(|plane| clear_outside(plane, region, 0.0));
    }
    Predicted { labels, probabilities }
}

fn clear_outside<T: Copy>(values: &mut [T], region: &Voxels<u8>, fill: T) {
    values
        .iter_mut()
        .zip(region.values())
        .for_each(|(value, &inside)| *value = if inside == 0 { fill } else { *value });
}
