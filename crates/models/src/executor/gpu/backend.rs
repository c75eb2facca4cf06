use std::ops::Range;

use candle_core::{DType, Device, Error, Result, Tensor, Var};
use lungaug_kernels::{Backend, ChannelMoments, Extent, Input, Kernel, Loss, NORM_EPSILON, Sink, Weights, Write};

use super::layout::{dims, dims_of, doubled, even, filters, flat, halved, resized};
use super::{Convolution, Library, Pass};
use crate::executor::plain::loss_of;
use crate::network::UP_SIDE;

pub struct Gpu<L> {
    library: L,
    device: Device,
    precision: DType,
    /// The last images, and the last logits with the size of what they were made from.
    images: Map,
    logits: Map,
    /// The means of each norm that was measured, and one over the standard deviations.
    measured: [Vec<Tensor>; 2],
}

/// Its memory comes from the device's pool.
#[derive(Default)]
pub struct Map {
    extent: Extent,
    values: Option<Tensor>,
    /// The values before batch norm, and what that saved for its gradient.
    before_norm: Option<[Tensor; 3]>,
}

impl Map {
    fn values(&self) -> &Tensor {
        self.values.as_ref().expect("a map is written before it is read")
    }

    fn size(&self) -> [usize; 2] {
        [self.extent.height, self.extent.width]
    }

    fn set(&mut self, values: Result<Tensor>) -> Result<()> {
        values.map(|values| self.values = Some(values))
    }
}

fn enter(Sink { map, gradient, write, .. }: Sink<Map>, arriving: &Tensor) -> Result<()> {
    let arriving = resized(arriving, map.size())?;
    gradient.set(if write == Write::Add { gradient.values() + arriving } else { Ok(arriving) })
}

/// The weights, and the `last` of them apart.
fn split(Weights { flat, place }: &Weights<Tensor>, last: usize) -> Result<[Tensor; 2]> {
    Ok([flat.narrow(0, place.start, place.len() - last)?, flat.narrow(0, place.end - last, last)?])
}

fn put(gradient: &Tensor, place: Range<usize>, parts: [&Tensor; 2]) -> Result<()> {
    gradient.slice_set(parts[0], 0, place.start)?;
    gradient.slice_set(parts[1], 0, place.end - parts[1].elem_count())
}

/// cuDNN pads all sides alike, so an input gets by hand what 4x4 filters need more below and to the right.
fn padded(out: Extent, inputs: usize, kernel: Kernel) -> Convolution {
    let (side, more) = (kernel.side(), kernel.side() - 3);
    let input = [out.batch, out.height + more, out.width + more, inputs];
    Convolution { input, filters: [out.channels, side, side, inputs], padding: 1, stride: 1 }
}

/// A deconvolution is the input gradient of this convolution.
fn strided(small: Extent, large_channels: usize) -> Convolution {
    let input = [small.batch, UP_SIDE * small.height, UP_SIDE * small.width, large_channels];
    Convolution { input, filters: [small.channels, UP_SIDE, UP_SIDE, large_channels], padding: 0, stride: UP_SIDE }
}

fn pointwise(input: Extent, weights: &Weights<Tensor>) -> Convolution {
    let outputs = weights.place.len() / (input.channels + 1);
    Convolution { input: dims_of(input), filters: [outputs, 1, 1, input.channels], padding: 0, stride: 1 }
}

/// The joined inputs of a convolution, with its shapes.
fn joined(inputs: &[Input<Map>], out: Extent, kernel: Kernel) -> Result<(Tensor, Convolution)> {
    let read = |Input { map, upsampled }: &Input<Map>| match upsampled {
        true => resized(&doubled(map.values())?, [out.height, out.width]),
        false => Ok(map.values().clone()),
    };
    let joined = Tensor::cat(&inputs.iter().map(read).collect::<Result<Vec<_>>>()?, 3)?;
    let shapes = padded(out, joined.dim(3)?, kernel);
    Ok((resized(&joined, [shapes.input[1], shapes.input[2]])?, shapes))
}

impl<L: Library> Gpu<L> {
    pub fn new(library: L, device: Device, precision: DType) -> Self {
        Self {
            library,
            device,
            precision,
            images: Map::default(),
            logits: Map::default(),
            measured: Default::default(),
        }
    }

    fn pass(&mut self, shapes: Convolution, pass: Pass, operands: [&Tensor; 2]) -> Result<Tensor> {
        let [first, second] = operands.map(|operand| operand.to_dtype(self.precision)?.contiguous());
        self.library.convolve(shapes, pass, [&first?, &second?])
    }

    /// Lends the last images as a convolution's one input.
    fn on_images(&mut self, work: impl FnOnce(&mut Self, &[Input<Map>]) -> Result<()>) -> Result<()> {
        let images = Map { values: self.images.values.clone(), ..Map::default() };
        work(self, &[Input { map: &images, upsampled: false }])
    }
}

impl<L: Library> Backend for Gpu<L> {
    type Map = Map;
    type Flat = Tensor;
    type Error = Error;

    fn shape(&self, map: &mut Map, extent: Extent) {
        *map = Map { extent, ..Map::default() };
    }

    fn stem(&mut self, images: &[f32], kernel: Kernel, weights: Weights<Tensor>, out: &mut Map) -> Result<()> {
        self.images.set(Tensor::from_slice(images, &dims_of(Extent { channels: 1, ..out.extent }), &self.device))?;
        self.on_images(|this, images| this.convolve(images, kernel, weights, out))
    }

    fn stem_gradient(
        &mut self,
        _: &[f32],
        out_gradient: &Map,
        kernel: Kernel,
        gradient: (&mut Tensor, Range<usize>),
    ) -> Result<()> {
        self.on_images(|this, images| this.weight_gradient(images, out_gradient, kernel, gradient))
    }

    fn convolve(
        &mut self,
        inputs: &[Input<Map>],
        kernel: Kernel,
        weights: Weights<Tensor>,
        out: &mut Map,
    ) -> Result<()> {
        let ((input, shapes), [weights, _]) = (joined(inputs, out.extent, kernel)?, split(&weights, 0)?);
        out.set(self.pass(shapes, Pass::Output, [&input, &filters(&weights, out.extent.channels, kernel.side())?]))
    }

    fn weight_gradient(
        &mut self,
        inputs: &[Input<Map>],
        out_gradient: &Map,
        kernel: Kernel,
        (gradient, place): (&mut Tensor, Range<usize>),
    ) -> Result<()> {
        let (input, shapes) = joined(inputs, out_gradient.extent, kernel)?;
        gradient.slice_set(
            &flat(&self.pass(shapes, Pass::FilterGradient, [&input, out_gradient.values()])?)?,
            0,
            place.start,
        )
    }

    fn input_gradient(
        &mut self,
        out_gradient: &Map,
        kernel: Kernel,
        weights: Weights<Tensor>,
        first: usize,
        upsampled: bool,
        sink: Sink<Map>,
    ) -> Result<()> {
        let (out, channels, [weights, _]) = (out_gradient.extent, sink.map.extent.channels, split(&weights, 0)?);
        let own = filters(&weights, out.channels, kernel.side())?.narrow(3, first, channels)?;
        let arriving = self.pass(padded(out, channels, kernel), Pass::InputGradient, [&own, out_gradient.values()])?;
        enter(sink, &if upsampled { halved(&arriving)? } else { arriving })
    }

    fn activate(&mut self, map: &mut Map, fixed: Option<&[ChannelMoments]>, norm: Weights<Tensor>) -> Result<()> {
        let (norm, before) = (split(&norm, map.extent.channels)?, map.values().clone());
        let Some(moments) = fixed else {
            let [after, means, per_std] = self.library.norm(&before, norm.each_ref())?;
            self.measured.iter_mut().zip([&means, &per_std]).for_each(|(all, own)| all.push(own.clone()));
            map.before_norm = Some([before, means, per_std]);
            return map.set(after.relu());
        };
        let upload = |get: fn(&ChannelMoments) -> f32| Tensor::from_iter(moments.iter().map(get), &self.device);
        let (means, variances) = (upload(|moments| moments.mean)?, upload(|moments| moments.variance)?);
        map.set(self.library.fixed_norm(&before, norm.each_ref(), [&means, &variances])?.relu())
    }

    fn take_moments(&mut self) -> Result<Vec<ChannelMoments>> {
        let [means, per_std] = std::mem::take(&mut self.measured).map(|parts| Tensor::cat(&parts, 0)?.to_vec1::<f32>());
        let moments =
            |(mean, per_std): (f32, f32)| ChannelMoments { mean, variance: (per_std.powi(-2) - NORM_EPSILON).max(0.0) };
        Ok(means?.into_iter().zip(per_std?).map(moments).collect())
    }

    fn activation_gradient(
        &mut self,
        map: &Map,
        map_gradient: &mut Map,
        norm: Weights<Tensor>,
        gradient: &mut Tensor,
    ) -> Result<()> {
        let [before, means, per_std] = map.before_norm.as_ref().expect("the forward pass measured its moments");
        let (passed, [factors, _]) =
            ((map_gradient.values() * map.values().sign()?)?, split(&norm, map.extent.channels)?);
        let [of_map, of_factors, of_offsets] =
            self.library.norm_gradient(before, &passed, &factors, [means, per_std])?;
        map_gradient.values = Some(of_map);
        put(gradient, norm.place, [&of_factors, &of_offsets])
    }

    /// An activated map has no value below the zeros that pad it.
    fn pool(&mut self, input: &Map, out: &mut Map) -> Result<()> {
        out.set(self.library.pool(&even(input.values())?))
    }

    fn pool_gradient(&mut self, out_gradient: &Map, sink: Sink<Map>) -> Result<()> {
        let input = even(sink.map.values())?;
        let out = self.library.pool(&input)?;
        enter(sink, &self.library.pool_gradient(&input, &out, out_gradient.values())?)
    }

    fn sum(&mut self, [first, second]: [&Map; 2], out: &mut Map) -> Result<()> {
        out.set(first.values() + second.values())
    }

    fn sum_gradient(&mut self, out_gradient: &Map, sink: Sink<Map>) -> Result<()> {
        enter(sink, out_gradient.values())
    }

    fn deconvolve(&mut self, input: &Map, weights: Weights<Tensor>, out: &mut Map) -> Result<()> {
        let ([weights, biases], shapes) =
            (split(&weights, out.extent.channels)?, strided(input.extent, out.extent.channels));
        let large = self.pass(
            shapes,
            Pass::InputGradient,
            [&filters(&weights, input.extent.channels, UP_SIDE)?, input.values()],
        )?;
        out.set(resized(&large, out.size())?.broadcast_add(&biases.to_dtype(self.precision)?))
    }

    fn deconvolution_gradient(
        &mut self,
        out_gradient: &Map,
        weights: Weights<Tensor>,
        sink: Sink<Map>,
        gradient: &mut Tensor,
    ) -> Result<()> {
        let (small, channels, large) = (sink.map.extent, out_gradient.extent.channels, even(out_gradient.values())?);
        let ([own, _], shapes) = (split(&weights, channels)?, strided(small, channels));
        let of_filters = flat(&self.pass(shapes, Pass::FilterGradient, [&large, sink.map.values()])?)?;
        put(gradient, weights.place, [&of_filters, &large.to_dtype(DType::F32)?.reshape(((), channels))?.sum(0)?])?;
        enter(sink, &self.pass(shapes, Pass::Output, [&large, &filters(&own, small.channels, UP_SIDE)?])?)
    }

    fn head(&mut self, input: &Map, weights: Weights<Tensor>) -> Result<()> {
        let shapes = pointwise(input.extent, &weights);
        let (outputs, [own, biases]) = (shapes.filters[0], split(&weights, shapes.filters[0])?);
        let by_pixel = self.pass(shapes, Pass::Output, [input.values(), &filters(&own, outputs, 1)?])?;
        self.logits.extent = input.extent;
        self.logits
            .set(by_pixel.reshape(((), outputs))?.to_dtype(DType::F32)?.broadcast_add(&biases)?.t()?.contiguous())
    }

    fn logits(&self) -> Result<Vec<f32>> {
        self.logits.values().flatten_all()?.to_vec1()
    }

    fn loss(&mut self, loss: Loss, targets: &[f32]) -> Result<f32> {
        let logits = Var::from_tensor(self.logits.values())?;
        let value = loss_of(&logits, targets, self.logits.extent.width, loss)?;
        self.logits.values = value.backward()?.remove(&logits).map(|gradient| gradient.detach());
        value.to_scalar()
    }

    fn head_gradient(&mut self, weights: Weights<Tensor>, sink: Sink<Map>, gradient: &mut Tensor) -> Result<()> {
        let (shapes, by_output) = (pointwise(sink.map.extent, &weights), self.logits.values().clone());
        let (by_pixel, [own, _]) = (by_output.t()?.reshape(&shapes.output())?, split(&weights, shapes.filters[0])?);
        let of_filters = flat(&self.pass(shapes, Pass::FilterGradient, [sink.map.values(), &by_pixel])?)?;
        put(gradient, weights.place, [&of_filters, &by_output.sum(1)?])?;
        enter(sink, &self.pass(shapes, Pass::InputGradient, [&filters(&own, dims(&by_pixel)?[3], 1)?, &by_pixel])?)
    }
}
