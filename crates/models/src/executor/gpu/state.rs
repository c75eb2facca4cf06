//! What the GPU's backend holds, and the steps that its operations share.

use std::ops::Range;
use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::CudaContext;
use candle_core::{Error, Result};
use lungaug_kernels::{Extent, Input, Loss, Weights, Write};

use super::cudnn::{Convolution, Cudnn, Pass};
use super::kernels::{Address, Filters, Kernels, Scoring, Sink, Totals, View, WIDE_LANES};
use super::memory::{Memory, Purpose};
use crate::Precision;
use crate::network::Graph;

/// The most sums that a kernel takes for a channel or a class: the taps of the stem.
const MOST_TERMS: usize = 16;
/// cuDNN's filter gradient fills the matrix units only from this many output channels.
const FULL_OUTPUTS: usize = 64;

/// A stream, with all that works on it.
pub struct Queue {
    pub kernels: Kernels,
    pub cudnn: Cudnn,
}

impl Queue {
    /// What comes next waits for all that `other` has been given.
    pub fn follow(&self, other: &Self) -> Result<()> {
        self.kernels.stream.join(&other.kernels.stream).map_err(Error::wrap)
    }
}

#[derive(Default)]
pub struct Map {
    pub extent: Extent,
    pub view: View,
    buffer: Option<Purpose>,
}

pub struct Gpu {
    pub memory: Memory,
    pub main: Queue,
    /// For what the next layer does not wait for: packing the filters, and their gradient.
    pub side: Queue,
    pub totals: Totals,
    /// Each channel's moments, then the loss, then each channel's sums for batch norm's gradient.
    pub moments: Address,
    pub moment_count: usize,
    pub outputs: usize,
    /// The channels that this pass has activated.
    pub activated: usize,
    /// Whether this pass will be followed by the way back.
    is_training: bool,
    precision: Precision,
    maps: usize,
}

impl Gpu {
    pub fn new(graph: &Graph, context: &Arc<CudaContext>, precision: Precision) -> Result<Self> {
        let channels = || graph.nodes.iter().map(|node| node.channels);
        let lanes = if channels().all(|count| count.is_multiple_of(WIDE_LANES)) { WIDE_LANES } else { 1 };
        let streams = [context.new_stream().map_err(Error::wrap)?, context.new_stream().map_err(Error::wrap)?];
        let kernels = Kernels::load(streams[0].clone(), precision, lanes)?;
        let [main, side] = streams.clone().map(|stream| {
            Cudnn::new(stream.clone(), precision).map(|cudnn| Queue { kernels: kernels.on(stream), cudnn })
        });

        let (mut memory, moment_count, outputs) = (Memory::new(streams), graph.moment_count(), graph.outputs);
        let sums = MOST_TERMS * channels().max().unwrap_or(1) * outputs;
        let finished_blocks = memory.reserve(Purpose::Totals, (1 + sums) * size_of::<f64>())?;
        Ok(Self {
            totals: Totals { finished_blocks, sums: finished_blocks.plus_bytes(size_of::<f64>()) },
            moments: memory.floats(Purpose::Moments, 4 * moment_count + 1)?,
            memory,
            main: main?,
            side: side?,
            moment_count,
            outputs,
            activated: 0,
            is_training: false,
            precision,
            maps: 0,
        })
    }

    pub fn begin_forward(&mut self, is_training: bool) -> Result<()> {
        (self.activated, self.is_training) = (0, is_training);
        self.side.follow(&self.main)
    }

    fn bytes(&self, values: usize) -> usize {
        values * if self.precision == Precision::Bf16 { 2 } else { 4 }
    }

    pub fn room(&mut self, purpose: Purpose, dims: [usize; 4]) -> Result<View> {
        Ok(View::plain(self.memory.reserve(purpose, self.bytes(dims.iter().product()))?, dims))
    }

    /// Points a map at its own buffer, which is about to be written.
    pub fn written(&mut self, map: &mut Map) -> Result<View> {
        let purpose = *map.buffer.get_or_insert_with(|| {
            self.maps += 1;
            Purpose::Map(self.maps)
        });
        map.view = self.room(purpose, View::dims_of(map.extent))?;
        Ok(map.view)
    }

    /// The view from channel `first` on. It keeps its count of channels, which is the stride of its pixels.
    pub fn later_channels(&self, view: View, first: usize) -> View {
        View { values: view.values.plus_bytes(self.bytes(first)), ..view }
    }

    /// The activated and joined inputs of a layer. Training keeps them for the filters' gradient.
    pub fn gathered(&mut self, inputs: &[Input<Map>], layer: usize, dims: [usize; 4]) -> Result<Address> {
        let (joined, mut first) = (self.room(Purpose::Input(if self.is_training { layer } else { 0 }), dims)?, 0);
        for Input { map, upsampled } in inputs {
            let threads = self.main.kernels.over(View { channels: map.view.channels, ..joined });
            threads.gather(map.view, i32::from(*upsampled), self.later_channels(joined, first))?;
            first += map.extent.channels;
        }
        Ok(joined.values)
    }

    /// A layer's filters as cuDNN reads them. They stay for the way back.
    pub fn packed(&mut self, weights: &Weights<Address>, dims: [usize; 4]) -> Result<Address> {
        let filters = self.room(Purpose::Filters(weights.place.start), dims)?.values;
        self.side.kernels.each_of(dims.iter().product()).pack_filters(Filters::of(dims), start(weights), filters)?;
        self.main.follow(&self.side).map(|()| filters)
    }

    pub fn pass(&mut self, shapes: Convolution, pass: Pass, operands: [Address; 3]) -> Result<()> {
        self.main.cudnn.run(&mut self.memory, shapes, pass, operands)
    }

    /// On the side stream, so both operands must stay as they are until the step ends.
    pub fn filter_gradient(&mut self, shapes: Convolution, [input, slopes]: [Address; 2], to: Address) -> Result<()> {
        let Convolution { input: [images, height, width, inputs], filters: [outputs, side, ..], .. } = shapes;
        // Taking a run of pixels for one multiplies the channels. That is more arithmetic, and yet faster.
        let suits = |run: &usize| width.is_multiple_of(*run) && outputs * run <= FULL_OUTPUTS;
        let run =
            [8, 4, 2].into_iter().find(suits).filter(|_| side == 3 && self.precision == Precision::Bf16).unwrap_or(1);
        let (input_dims, filters) =
            ([images, height, width / run, inputs * run], [outputs * run, side, side, inputs * run]);
        let wide = self.room(Purpose::FilterGradient, filters)?.values;
        self.side.follow(&self.main)?;
        let wide_shapes = Convolution { input: input_dims, filters, ..shapes };
        self.side.cudnn.run(&mut self.memory, wide_shapes, Pass::FilterGradient, [input, slopes, wide])?;
        let threads = self.side.kernels.each_of(shapes.filters.iter().product());
        threads.unpack_gradient(Filters::of(shapes.filters), run as i32, wide, to)
    }

    pub fn norm_sums(&self, map: &Map) -> Address {
        map.view.moments.plus_floats(2 * self.moment_count + 1)
    }

    pub fn sink(&mut self, sink: lungaug_kernels::Sink<Map>) -> Result<Sink> {
        Ok(Sink {
            map: sink.map.view,
            gradient: self.written(sink.gradient)?,
            norm_sums: if sink.completes_activation { self.norm_sums(sink.map) } else { Address::default() },
            totals: self.totals,
            adds: i32::from(sink.write == Write::Add),
            stores: 1,
        })
    }

    pub fn logits(&mut self, pixels: usize) -> Result<Address> {
        self.memory.floats(Purpose::Logits, self.outputs * pixels)
    }

    pub fn targets(&mut self, pixels: usize) -> Result<Address> {
        self.memory.floats(Purpose::Targets, self.outputs.max(2) * pixels)
    }

    pub fn loss_address(&self) -> Address {
        self.moments.plus_floats(2 * self.moment_count)
    }

    /// Writes the loss of the logits, and replaces them by their gradient.
    pub fn score(&mut self, Loss { cross_entropy, dice }: Loss, pixels: usize) -> Result<()> {
        let classes = self.outputs.max(2);
        let scoring = Scoring {
            logits: self.logits(pixels)?,
            targets: self.targets(pixels)?,
            by_pixel: self.memory.floats(Purpose::LossByPixel, 2 * pixels)?,
            by_class: self.memory.floats(Purpose::LossByClass, 4 * classes)?,
            pixels: pixels as i32,
            outputs: self.outputs as i32,
            cross_entropy,
            dice,
        };
        let threads = || self.main.kernels.each_of(pixels);
        threads().loss_by_pixel(scoring)?;
        threads().times(classes).loss_by_class(scoring, self.totals)?;
        threads().loss_gradient(scoring, self.loss_address())
    }
}

pub fn start(weights: &Weights<Address>) -> Address {
    part(weights.flat, &weights.place)
}

pub fn part(flat: &Address, place: &Range<usize>) -> Address {
    flat.plus_floats(place.start)
}
