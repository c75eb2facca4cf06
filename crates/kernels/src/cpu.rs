use std::ops::Range;

use lungaug_core::simd::{self, Level, Line};

use crate::features::Features;
use crate::head::Logits;
use crate::winograd::Winograd;
use crate::{Backend, ChannelMoments, Extent, Filters, Input, Kernel, Loss, Sink, deconvolve, norm, pool, stem, sum};

/// The [`Backend`] on this processor, on rayon's current thread pool.
pub struct Cpu {
    level: Level,
    winograd: Winograd,
    deconvolution: Vec<Line>,
    logits: Logits,
}

impl Default for Cpu {
    /// Uses the instruction set that is current on the calling thread.
    fn default() -> Self {
        Self {
            level: simd::level(),
            winograd: Winograd::default(),
            deconvolution: Vec::new(),
            logits: Logits::default(),
        }
    }
}

impl Backend for Cpu {
    type Map = Features;

    fn shape(&self, map: &mut Features, extent: Extent) {
        map.reshape(extent);
    }

    fn stem(&mut self, images: &[f32], filters: Filters, out: &mut Features) {
        match filters.kernel {
            Kernel::Three => stem::forward::<3>(self.level, images, filters.weights, out),
            Kernel::Four => stem::forward::<4>(self.level, images, filters.weights, out),
        }
    }

    fn stem_gradient(&mut self, images: &[f32], out_gradient: &Features, kernel: Kernel, gradient: &mut [f32]) {
        match kernel {
            Kernel::Three => stem::backward::<3>(self.level, images, out_gradient, gradient),
            Kernel::Four => stem::backward::<4>(self.level, images, out_gradient, gradient),
        }
    }

    fn convolve(&mut self, inputs: &[Input<Features>], filters: Filters, out: &mut Features) {
        self.winograd.forward(self.level, inputs, filters, out);
    }

    fn weight_gradient(
        &mut self,
        inputs: &[Input<Features>],
        out_gradient: &Features,
        kernel: Kernel,
        gradient: &mut [f32],
    ) {
        self.winograd.weight_gradient(self.level, inputs, out_gradient, kernel, gradient);
    }

    fn input_gradient(
        &mut self,
        out_gradient: &Features,
        filters: Filters,
        channels: Range<usize>,
        upsampled: bool,
        sink: Sink<Features>,
    ) {
        self.winograd.input_gradient(self.level, out_gradient, filters, channels, upsampled, sink);
    }

    fn moments(&mut self, map: &Features, moments: &mut [ChannelMoments]) {
        norm::moments(self.level, map, moments);
    }

    fn activate(&mut self, map: &mut Features, moments: &[ChannelMoments], norm: &[f32]) {
        norm::activate(map, moments, norm);
    }

    fn activation_gradient(&mut self, map: &Features, gradient: &mut Features, norm_gradient: &mut [f32]) {
        norm::backward(self.level, map, gradient, norm_gradient);
    }

    fn pool(&mut self, input: &Features, out: &mut Features) {
        pool::forward(self.level, input, out);
    }

    fn pool_gradient(&mut self, out_gradient: &Features, sink: Sink<Features>) {
        pool::backward(self.level, out_gradient, sink);
    }

    fn sum(&mut self, terms: [&Features; 2], out: &mut Features) {
        sum::forward(self.level, terms, out);
    }

    fn sum_gradient(&mut self, out_gradient: &Features, sink: Sink<Features>) {
        sum::backward(self.level, out_gradient, sink);
    }

    fn deconvolve(&mut self, input: &Features, weights: &[f32], out: &mut Features) {
        deconvolve::forward(self.level, input, weights, &mut self.deconvolution, out);
    }

    fn deconvolution_gradient(
        &mut self,
        out_gradient: &Features,
        weights: &[f32],
        sink: Sink<Features>,
        gradient: &mut [f32],
    ) {
        deconvolve::backward(self.level, out_gradient, weights, &mut self.deconvolution, sink, gradient);
    }

    fn head(&mut self, input: &Features, weights: &[f32]) {
        self.logits.forward(self.level, input, weights);
    }

    fn logits(&self) -> Vec<f32> {
        self.logits.planes()
    }

    fn loss(&mut self, loss: Loss, targets: &[f32]) -> f32 {
        crate::loss::value_and_gradient(self.level, loss, &mut self.logits, targets)
    }

    fn head_gradient(&mut self, weights: &[f32], sink: Sink<Features>, gradient: &mut [f32]) {
        self.logits.backward(self.level, sink.map, weights, sink.gradient, gradient);
    }
}
