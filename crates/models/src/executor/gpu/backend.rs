//! The operations of the walk, as launches. A map holds what its convolution gave, and is activated by whoever reads it.

use std::ops::Range;
use std::slice;

use candle_core::{Error, Result};
use lungaug_kernels::{Backend, ChannelMoments, Extent, Input, Kernel, Sink, Weights, Write};

use super::cudnn::{Convolution, Pass};
use super::kernels::{self, Address, View};
use super::memory::Purpose;
use super::state::{Gpu, Map, part, start};
use crate::network::UP_SIDE;

/// cuDNN pads all sides alike, so the input itself has what 4x4 filters need more below and to the right.
fn padded(out: Extent, kernel: Kernel, filters: &Range<usize>) -> Convolution {
    let (side, inputs) = (kernel.side(), filters.len() / (out.channels * kernel.taps()));
    let input = [out.batch, out.height + side - 3, out.width + side - 3, inputs];
    Convolution { input, filters: [out.channels, side, side, inputs], padding: 1, stride: 1 }
}

/// A deconvolution is the input gradient of this convolution.
fn strided(small: Extent, large_channels: usize) -> Convolution {
    let input = [small.batch, UP_SIDE * small.height, UP_SIDE * small.width, large_channels];
    Convolution { input, filters: [small.channels, UP_SIDE, UP_SIDE, large_channels], padding: 0, stride: UP_SIDE }
}

impl Backend for Gpu {
    type Map = Map;
    type Flat = Address;
    type Error = Error;

    fn shape(&self, map: &mut Map, extent: Extent) {
        map.extent = extent;
    }

    fn stem(&mut self, images: &Address, kernel: Kernel, weights: Weights<Address>, out: &mut Map) -> Result<()> {
        let out = self.written(out)?;
        match kernel {
            Kernel::Three => self.main.kernels.over(out).stem_3(*images, start(&weights), out),
            Kernel::Four => self.main.kernels.over(out).stem_4(*images, start(&weights), out),
        }
    }

    fn stem_gradient(
        &mut self,
        images: &Address,
        out_gradient: &Map,
        kernel: Kernel,
        (gradient, place): (&mut Address, Range<usize>),
    ) -> Result<()> {
        let (threads, to) = (self.main.kernels.over(out_gradient.view), part(gradient, &place));
        match kernel {
            Kernel::Three => threads.stem_gradient_3(*images, out_gradient.view, to, self.totals),
            Kernel::Four => threads.stem_gradient_4(*images, out_gradient.view, to, self.totals),
        }
    }

    fn convolve(
        &mut self,
        inputs: &[Input<Map>],
        kernel: Kernel,
        weights: Weights<Address>,
        out: &mut Map,
    ) -> Result<()> {
        let shapes = padded(out.extent, kernel, &weights.place);
        let input = self.gathered(inputs, weights.place.start, shapes.input)?;
        let operands = [input, self.packed(&weights, shapes.filters)?, self.written(out)?.values];
        self.pass(shapes, Pass::Output, operands)
    }

    fn weight_gradient(
        &mut self,
        _: &[Input<Map>],
        out_gradient: &Map,
        kernel: Kernel,
        (gradient, place): (&mut Address, Range<usize>),
    ) -> Result<()> {
        let shapes = padded(out_gradient.extent, kernel, &place);
        let input = self.room(Purpose::Input(place.start), shapes.input)?.values;
        self.filter_gradient(shapes, [input, out_gradient.view.values], part(gradient, &place))
    }

    /// The call for the first input computes the gradient of all.
    fn input_gradient(
        &mut self,
        out_gradient: &Map,
        kernel: Kernel,
        weights: Weights<Address>,
        first: usize,
        upsampled: bool,
        sink: Sink<Map>,
    ) -> Result<()> {
        let shapes = padded(out_gradient.extent, kernel, &weights.place);
        let is_direct = sink.write == Write::Replace && shapes.input == sink.map.view.dims();
        let sink = kernels::Sink { stores: i32::from(!is_direct), ..self.sink(sink)? };
        let joined = if is_direct { sink.gradient } else { self.room(Purpose::Passing, shapes.input)? };
        if first == 0 {
            let filters = self.room(Purpose::Filters(weights.place.start), shapes.filters)?.values;
            self.pass(shapes, Pass::InputGradient, [filters, out_gradient.view.values, joined.values])?;
        }
        let (threads, arriving) = (self.main.kernels.over(sink.map), self.later_channels(joined, first));
        match upsampled {
            _ if is_direct && sink.norm_sums == Address::default() => Ok(()),
            true => threads.enter_halved(arriving, sink),
            false => threads.enter(arriving, sink),
        }
    }

    /// Fixed moments are on the GPU before the pass starts.
    fn activate(&mut self, map: &mut Map, fixed: Option<&[ChannelMoments]>, norm: Weights<Address>) -> Result<()> {
        map.view = View { moments: self.moments.plus_floats(2 * self.activated), weights: start(&norm), ..map.view };
        self.activated += map.extent.channels;
        match fixed {
            Some(_) => Ok(()),
            None => self.main.kernels.over(map.view).measure(map.view, map.view.moments, self.totals),
        }
    }

    fn activation_gradient(
        &mut self,
        map: &Map,
        map_gradient: &mut Map,
        norm: Weights<Address>,
        gradient: &mut Address,
    ) -> Result<()> {
        // Not in place: the walk hands the map's own buffer on while the side stream still reads this.
        let out = self.room(Purpose::Slopes(norm.place.start), map.view.dims())?;
        let (arriving, to) = (std::mem::replace(&mut map_gradient.view, out), part(gradient, &norm.place));
        self.main.kernels.over(out).norm_gradient(map.view, arriving, self.norm_sums(map), out, to)
    }

    fn pool(&mut self, input: &Map, out: &mut Map) -> Result<()> {
        let out = self.written(out)?;
        self.main.kernels.over(out).pool(input.view, out)
    }

    fn pool_gradient(&mut self, out_gradient: &Map, sink: Sink<Map>) -> Result<()> {
        let sink = self.sink(sink)?;
        self.main.kernels.over(sink.map).pool_gradient(out_gradient.view, sink)
    }

    fn sum(&mut self, [first, second]: [&Map; 2], out: &mut Map) -> Result<()> {
        let out = self.written(out)?;
        self.main.kernels.over(out).sum(first.view, second.view, out)
    }

    fn sum_gradient(&mut self, out_gradient: &Map, sink: Sink<Map>) -> Result<()> {
        let sink = self.sink(sink)?;
        self.main.kernels.over(sink.map).enter(out_gradient.view, sink)
    }

    fn deconvolve(&mut self, input: &Map, weights: Weights<Address>, out: &mut Map) -> Result<()> {
        let (shapes, input) = (strided(input.extent, out.extent.channels), Input { map: input, upsampled: false });
        let small = self.gathered(slice::from_ref(&input), weights.place.start, shapes.output())?;
        let (filters, large) = (self.packed(&weights, shapes.filters)?, self.room(Purpose::Passing, shapes.input)?);
        self.pass(shapes, Pass::InputGradient, [filters, small, large.values])?;
        let (biases, out) = (weights.flat.plus_floats(weights.place.end - out.extent.channels), self.written(out)?);
        self.main.kernels.over(out).gather(View { weights: biases, ..large }, 0, out)
    }

    fn deconvolution_gradient(
        &mut self,
        out_gradient: &Map,
        Weights { place, .. }: Weights<Address>,
        sink: Sink<Map>,
        gradient: &mut Address,
    ) -> Result<()> {
        let (channels, layer) = (out_gradient.extent.channels, place.start);
        let (shapes, sink) = (strided(sink.map.extent, channels), self.sink(sink)?);
        let large = self.room(Purpose::Slopes(layer), shapes.input)?;
        self.main.kernels.over(large).gather(out_gradient.view, 0, large)?;
        let small = self.room(Purpose::Input(layer), shapes.output())?.values;
        self.filter_gradient(shapes, [large.values, small], part(gradient, &place))?;
        self.main.kernels.over(large).bias_gradient(large, gradient.plus_floats(place.end - channels), self.totals)?;

        let filters = self.room(Purpose::Filters(layer), shapes.filters)?.values;
        let arriving = self.room(Purpose::Passing, shapes.output())?;
        self.pass(shapes, Pass::Output, [large.values, filters, arriving.values])?;
        self.main.kernels.over(sink.map).enter(arriving, sink)
    }

    fn head(&mut self, input: &Map, weights: Weights<Address>) -> Result<()> {
        let logits = self.logits(input.extent.pixels())?;
        self.main.kernels.each_of(input.extent.pixels()).head(input.view, start(&weights), self.outputs as i32, logits)
    }

    fn head_gradient(&mut self, weights: Weights<Address>, sink: Sink<Map>, gradient: &mut Address) -> Result<()> {
        let (arriving, sink) = (self.logits(sink.map.extent.pixels())?, self.sink(sink)?);
        let (threads, to) = (|| self.main.kernels.over(sink.map), part(gradient, &weights.place));
        threads().times(self.outputs).head_weight_gradient(sink.map, arriving, to, self.totals)?;
        threads().head_input_gradient(arriving, start(&weights), self.outputs as i32, sink)
    }
}
