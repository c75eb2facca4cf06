//! The CUDA backend's streams and buffers, and the steps that its operations share.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::CudaContext;
use candle_core::{Error, Result};
use lungaug_network::{
    ConvInput, Extent, GradientAccumulator, Graph, LayerParameters, Loss, Phase, Precision, WriteMode,
};

use crate::cudnn::{Convolution, Cudnn, Pass};
use crate::kernels::{Address, Dims, FilterShape, GradientTarget, Kernels, LossArguments, Totals, View, WIDE_LANES};
use crate::memory::{BufferId, DeviceMemory};
use crate::upload::Uploader;

/// The most sums that a kernel takes for a channel or a class: the taps of the stem.
const MAX_SUMS_PER_CHANNEL: usize = 27;
/// A filter gradient with this many output channels fills the tensor cores.
const FULL_OUTPUTS: usize = 128;

/// A stream, with the kernels and the cuDNN handle that launch on it.
pub struct Queue {
    pub kernels: Kernels,
    pub cudnn: Cudnn,
}

impl Queue {
    /// Makes later work on this stream wait for all that has been launched on `other`.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        self.kernels.stream.join(&other.kernels.stream).map_err(Error::wrap)
    }
}

#[derive(Default)]
pub struct FeatureMap {
    pub extent: Extent,
    pub view: View,
    buffer: Option<BufferId>,
}

pub struct CudaBackend {
    pub memory: DeviceMemory,
    pub main: Queue,
    /// For work that can overlap with the main stream: packing the filters, and computing their gradient.
    pub side: Queue,
    pub uploader: Uploader,
    /// Whether convolutions that have not been timed yet are to be timed in this pass.
    pub is_tuning: bool,
    /// The fastest fold of each filter gradient that has been timed.
    folds: HashMap<Convolution, usize>,
    pub totals: Totals,
    /// Each channel's moments, then the loss, then each channel's sums for batch norm's gradient.
    pub moments: Address,
    pub moment_count: usize,
    pub outputs: usize,
    /// How many batch norm channels this pass has run, which is the index of the next one's moments.
    pub normalised_channels: usize,
    phase: Phase,
    precision: Precision,
    /// How many feature maps have been given a buffer.
    map_count: usize,
}

impl CudaBackend {
    pub fn new(graph: &Graph, context: &Arc<CudaContext>, precision: Precision) -> Result<Self> {
        let channels = || graph.nodes.iter().map(|node| node.channels);
        let lanes = if channels().all(|count| count.is_multiple_of(WIDE_LANES)) { WIDE_LANES } else { 1 };
        let new_stream = || context.new_stream().map_err(Error::wrap);
        let kernels = Kernels::load(new_stream()?, precision, lanes)?;
        let queue =
            |kernels: Kernels| Cudnn::new(kernels.stream.clone(), precision).map(|cudnn| Queue { kernels, cudnn });
        let side = queue(kernels.on(new_stream()?))?;
        let main = queue(kernels)?;
        let uploader = Uploader::new(new_stream()?);

        let mut memory =
            DeviceMemory::new([&main.kernels.stream, &side.kernels.stream, &uploader.stream].map(Arc::clone));
        let moment_count = graph.moment_count();
        let outputs = graph.outputs;
        let sums = MAX_SUMS_PER_CHANNEL * channels().max().unwrap_or(1) * outputs;
        let finished_blocks = memory.reserve(BufferId::Totals, (1 + sums) * size_of::<f64>())?;
        Ok(Self {
            totals: Totals { finished_blocks, sums: finished_blocks.plus_bytes(size_of::<f64>()) },
            moments: memory.floats(BufferId::Moments, 4 * moment_count + 1)?,
            memory,
            main,
            side,
            uploader,
            is_tuning: false,
            folds: HashMap::new(),
            moment_count,
            outputs,
            normalised_channels: 0,
            phase: Phase::Inference,
            precision,
            map_count: 0,
        })
    }

    pub fn begin_forward(&mut self, phase: Phase) -> Result<()> {
        self.normalised_channels = 0;
        self.phase = phase;
        self.side.wait_for(&self.main)
    }

    fn bytes(&self, values: usize) -> usize {
        values * if self.precision == Precision::Bf16 { 2 } else { 4 }
    }

    pub fn buffer_view(&mut self, id: BufferId, dims: Dims) -> Result<View> {
        Ok(View::plain(self.memory.reserve(id, self.bytes(dims.iter().product()))?, dims))
    }

    /// Points a map at its own buffer, which is about to be written.
    pub fn writable_view(&mut self, map: &mut FeatureMap) -> Result<View> {
        let id = *map.buffer.get_or_insert_with(|| {
            self.map_count += 1;
            BufferId::FeatureMap(self.map_count)
        });
        map.view = self.buffer_view(id, View::dims_of(map.extent))?;
        Ok(map.view)
    }

    /// The view from channel `first` on. It keeps its count of channels, which is the stride of its pixels.
    pub fn channels_from(&self, view: View, first: usize) -> View {
        View { values: view.values.plus_bytes(self.bytes(first)), ..view }
    }

    /// The activated and concatenated inputs of a layer. Training keeps them for the filters' gradient.
    pub fn gather_inputs(&mut self, inputs: &[ConvInput<FeatureMap>], layer: usize, dims: Dims) -> Result<Address> {
        // In inference, all layers share one buffer.
        let owner = if self.phase == Phase::Training { layer } else { 0 };
        let concatenated = self.buffer_view(BufferId::LayerInput(owner), dims)?;
        let mut first = 0;
        for ConvInput { map, upsampling } in inputs {
            let threads = self.main.kernels.for_map(View { channels: map.view.channels, ..concatenated });
            threads.gather(map.view, (*upsampling).into(), self.channels_from(concatenated, first))?;
            first += map.extent.channels;
        }
        Ok(concatenated.values)
    }

    /// A layer's filters as cuDNN reads them. They are kept for the backward pass.
    pub fn pack_filters(&mut self, weights: &LayerParameters<Address>, dims: Dims) -> Result<Address> {
        let filters = self.buffer_view(BufferId::Filters(weights.range.start), dims)?.values;
        self.side.kernels.for_items(dims.iter().product()).pack_filters(
            FilterShape::of(dims),
            address_of(weights),
            filters,
        )?;
        self.main.wait_for(&self.side).map(|()| filters)
    }

    pub fn pass(&mut self, shapes: Convolution, pass: Pass, operands: [Address; 3]) -> Result<()> {
        if self.is_tuning {
            self.main.cudnn.tune(&mut self.memory, shapes, pass, operands)?;
        }
        self.main.cudnn.run(&mut self.memory, shapes, pass, operands)
    }

    /// On the side stream, so both operands must stay as they are until the step ends.
    pub fn filter_gradient(
        &mut self,
        shapes: Convolution,
        [input, out_gradient]: [Address; 2],
        destination: Address,
    ) -> Result<()> {
        if self.is_tuning && !self.folds.contains_key(&shapes) {
            let fold = self.fastest_fold(shapes, [input, out_gradient])?;
            self.folds.insert(shapes, fold);
        }
        let fold = self.folds.get(&shapes).copied().unwrap_or(1);
        let folded_shapes = folded(shapes, fold);
        let result = self.buffer_view(BufferId::FilterGradient, folded_shapes.filters)?.values;
        self.side.wait_for(&self.main)?;
        self.side.cudnn.run(&mut self.memory, folded_shapes, Pass::FilterGradient, [input, out_gradient, result])?;
        let threads = self.side.kernels.for_items(shapes.filters.iter().product());
        threads.unpack_gradient(FilterShape::of(shapes.filters), fold as i32, result, destination)
    }

    /// Folding pixels into channels is more arithmetic, but it can fill tensor cores that a narrow layer leaves idle.
    fn fastest_fold(&mut self, shapes: Convolution, [input, out_gradient]: [Address; 2]) -> Result<usize> {
        let Convolution { input: [.., width, _], filters: [outputs, .., side, _], .. } = shapes;
        let can_fold = side == 3 && self.precision == Precision::Bf16;
        let suits = |&fold: &usize| can_fold && width.is_multiple_of(fold) && outputs * fold <= FULL_OUTPUTS;
        let mut timed = Vec::new();
        for fold in [1].into_iter().chain([2, 4].into_iter().filter(suits)) {
            let shapes = folded(shapes, fold);
            let operands = [input, out_gradient, self.buffer_view(BufferId::FilterGradient, shapes.filters)?.values];
            timed.push((self.side.cudnn.tune(&mut self.memory, shapes, Pass::FilterGradient, operands)?, fold));
        }
        Ok(timed.into_iter().min().map_or(1, |(_, fold)| fold))
    }

    /// Where the sums for the gradient of this map's batch norm go.
    pub fn norm_sums(&self, map: &FeatureMap) -> Address {
        map.view.moments.plus_floats(2 * self.moment_count + 1)
    }

    /// An accumulator as the kernels take it.
    pub fn gradient_target(&mut self, accumulator: GradientAccumulator<FeatureMap>) -> Result<GradientTarget> {
        Ok(GradientTarget {
            map: accumulator.input.view,
            gradient: self.writable_view(accumulator.gradient)?,
            norm_sums: if accumulator.feeds_batch_norm { self.norm_sums(accumulator.input) } else { Address::NULL },
            totals: self.totals,
            accumulates: i32::from(accumulator.mode == WriteMode::Accumulate),
            stores: 1,
        })
    }

    pub fn logits(&mut self, pixels: usize) -> Result<Address> {
        self.memory.floats(BufferId::Logits, self.outputs * pixels)
    }

    pub fn loss_address(&self) -> Address {
        self.moments.plus_floats(2 * self.moment_count)
    }

    /// Writes the loss of the logits, and replaces them by their gradient.
    pub fn loss(&mut self, Loss { cross_entropy, dice }: Loss, targets: Address, pixels: usize) -> Result<()> {
        let classes = self.outputs.max(2);
        let arguments = LossArguments {
            logits: self.logits(pixels)?,
            targets,
            by_pixel: self.memory.floats(BufferId::LossByPixel, 2 * pixels)?,
            by_class: self.memory.floats(BufferId::LossByClass, 4 * classes)?,
            pixels: pixels as i32,
            outputs: self.outputs as i32,
            cross_entropy,
            dice,
        };
        let threads = || self.main.kernels.for_items(pixels);
        threads().loss_by_pixel(arguments)?;
        threads().repeated(classes).loss_by_class(arguments, self.totals)?;
        threads().loss_gradient(arguments, self.loss_address())
    }
}

/// The convolution of maps in which each `fold` pixels of a row are folded into one, with `fold` times the channels.
fn folded(shapes: Convolution, fold: usize) -> Convolution {
    let [images, depth, height, width, inputs] = shapes.input;
    let [outputs, slices, rows, columns, _] = shapes.filters;
    Convolution {
        input: [images, depth, height, width / fold, inputs * fold],
        filters: [outputs * fold, slices, rows, columns, inputs * fold],
        ..shapes
    }
}

pub fn address_of(weights: &LayerParameters<Address>) -> Address {
    weights.all.plus_floats(weights.range.start)
}
