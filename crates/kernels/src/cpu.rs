use std::convert::Infallible;
use std::ops::Range;

use lungaug_core::simd::{self, Level, Line};

use crate::features::Features;
use crate::head::Logits;
use crate::winograd::{Filters, Winograd};
use crate::{
    Backend, ChannelMoments, Done, Extent, Input, Kernel, Loss, Sink, Weights, deconvolve, norm, pool, stem, sum,
};

/// The [`Backend`] on this processor, on rayon's current thread pool.
pub struct Cpu {
    level: Level,
    winograd: Winograd,
    deconvolution: Vec<Line>,
    measured: Vec<ChannelMoments>,
    logits: Logits,
}

impl Default for Cpu {
    /// Uses the instruction set that is current on the calling thread.
    fn default() -> Self {
        let (winograd, deconvolution, measured, logits) = Default::default();
        Self { level: simd::level(), winograd, deconvolution, measured, logits }
    }
}

impl Cpu {
    /// What [`Backend::head`] gave: for each output, every pixel of the batch.
    pub fn logits(&self) -> Vec<f32> {
        self.logits.planes()
    }

    /// The loss of the logits, which it replaces by their gradient. `targets` holds, for each class, its share of every
    /// pixel. A pixel with no share of any class is ignored.
    pub fn loss(&mut self, loss: Loss, targets: &[f32]) -> f32 {
        crate::loss::value_and_gradient(self.level, loss, &mut self.logits, targets)
    }

    /// The moments that [`Backend::activate`] has measured since this was last called, in order.
    pub fn take_moments(&mut self) -> Vec<ChannelMoments> {
        self.measured.split_off(0)
    }
}

impl<'a> Weights<'a, [f32]> {
    fn values(&self) -> &'a [f32] {
        &self.flat[self.place.clone()]
    }
}

impl Backend for Cpu {
    type Map = Features;
    type Flat = [f32];
    type Error = Infallible;

    fn shape(&self, map: &mut Features, extent: Extent) {
        map.reshape(extent);
    }

    fn stem(&mut self, images: &[f32], kernel: Kernel, weights: Weights<[f32]>, out: &mut Features) -> Done<Self> {
        match kernel {
            Kernel::Three => stem::forward::<3>(self.level, images, weights.values(), out),
            Kernel::Four => stem::forward::<4>(self.level, images, weights.values(), out),
        }
        Ok(())
    }

    fn stem_gradient(
        &mut self,
        images: &[f32],
        out_gradient: &Features,
        kernel: Kernel,
        (gradient, place): (&mut [f32], Range<usize>),
    ) -> Done<Self> {
        match kernel {
            Kernel::Three => stem::backward::<3>(self.level, images, out_gradient, &mut gradient[place]),
            Kernel::Four => stem::backward::<4>(self.level, images, out_gradient, &mut gradient[place]),
        }
        Ok(())
    }

    fn convolve(
        &mut self,
        inputs: &[Input<Features>],
        kernel: Kernel,
        weights: Weights<[f32]>,
        out: &mut Features,
    ) -> Done<Self> {
        self.winograd.forward(self.level, inputs, Filters { kernel, weights: weights.values() }, out);
        Ok(())
    }

    fn weight_gradient(
        &mut self,
        inputs: &[Input<Features>],
        out_gradient: &Features,
        kernel: Kernel,
        (gradient, place): (&mut [f32], Range<usize>),
    ) -> Done<Self> {
        self.winograd.weight_gradient(self.level, inputs, out_gradient, kernel, &mut gradient[place]);
        Ok(())
    }

    fn input_gradient(
        &mut self,
        out_gradient: &Features,
        kernel: Kernel,
        weights: Weights<[f32]>,
        first: usize,
        upsampled: bool,
        sink: Sink<Features>,
    ) -> Done<Self> {
        let (filters, channels) =
            (Filters { kernel, weights: weights.values() }, first..first + sink.map.extent.channels);
        self.winograd.input_gradient(self.level, out_gradient, filters, channels, upsampled, sink);
        Ok(())
    }

    fn activate(&mut self, map: &mut Features, fixed: Option<&[ChannelMoments]>, norm: Weights<[f32]>) -> Done<Self> {
        let earlier = self.measured.len();
        if fixed.is_none() {
            self.measured.resize(earlier + map.extent.channels, ChannelMoments::default());
            norm::moments(self.level, map, &mut self.measured[earlier..]);
        }
        norm::activate(map, fixed.unwrap_or(&self.measured[earlier..]), norm.values());
        Ok(())
    }

    fn activation_gradient(
        &mut self,
        map: &Features,
        map_gradient: &mut Features,
        norm: Weights<[f32]>,
        gradient: &mut [f32],
    ) -> Done<Self> {
        norm::backward(self.level, map, map_gradient, &mut gradient[norm.place]);
        Ok(())
    }

    fn pool(&mut self, input: &Features, out: &mut Features) -> Done<Self> {
        pool::forward(self.level, input, out);
        Ok(())
    }

    fn pool_gradient(&mut self, out_gradient: &Features, sink: Sink<Features>) -> Done<Self> {
        pool::backward(self.level, out_gradient, sink);
        Ok(())
    }

    fn sum(&mut self, terms: [&Features; 2], out: &mut Features) -> Done<Self> {
        sum::forward(self.level, terms, out);
        Ok(())
    }

    fn sum_gradient(&mut self, out_gradient: &Features, sink: Sink<Features>) -> Done<Self> {
        sum::backward(self.level, out_gradient, sink);
        Ok(())
    }

    fn deconvolve(&mut self, input: &Features, weights: Weights<[f32]>, out: &mut Features) -> Done<Self> {
        deconvolve::forward(self.level, input, weights.values(), &mut self.deconvolution, out);
        Ok(())
    }

    fn deconvolution_gradient(
        &mut self,
        out_gradient: &Features,
        weights: Weights<[f32]>,
        sink: Sink<Features>,
        gradient: &mut [f32],
    ) -> Done<Self> {
        let (values, gradient) = (weights.values(), &mut gradient[weights.place]);
        deconvolve::backward(self.level, out_gradient, values, &mut self.deconvolution, sink, gradient);
        Ok(())
    }

    fn head(&mut self, input: &Features, weights: Weights<[f32]>) -> Done<Self> {
        self.logits.forward(self.level, input, weights.values());
        Ok(())
    }

    fn head_gradient(&mut self, weights: Weights<[f32]>, sink: Sink<Features>, gradient: &mut [f32]) -> Done<Self> {
        self.logits.backward(self.level, sink.map, weights.values(), sink.gradient, &mut gradient[weights.place]);
        Ok(())
    }
}
