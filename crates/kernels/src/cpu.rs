use std::ops::Range;

use lungaug_core::simd::{self, Level};

use crate::features::Features;
use crate::head::Logits;
use crate::winograd::Winograd;
use crate::{Backend, ChannelMoments, Extent, Input, Loss, Write, norm, pool, stem};

/// The [`Backend`] on this processor, on rayon's current thread pool.
pub struct Cpu {
    level: Level,
    winograd: Winograd,
    logits: Logits,
}

impl Default for Cpu {
    /// Uses the instruction set that is current on the calling thread.
    fn default() -> Self {
        Self { level: simd::level(), winograd: Winograd::default(), logits: Logits::default() }
    }
}

impl Backend for Cpu {
    type Map = Features;

    fn shape(&self, map: &mut Features, extent: Extent) {
        map.reshape(extent);
    }

    fn stem(&mut self, images: &[f32], weights: &[f32], out: &mut Features) {
        stem::forward(self.level, images, weights, out);
    }

    fn stem_gradient(&mut self, images: &[f32], out_gradient: &Features, weight_gradient: &mut [f32]) {
        stem::backward(self.level, images, out_gradient, weight_gradient);
    }

    fn convolve(&mut self, inputs: &[Input<Features>], weights: &[f32], out: &mut Features) {
        self.winograd.forward(self.level, inputs, weights, out);
    }

    fn weight_gradient(&mut self, inputs: &[Input<Features>], out_gradient: &Features, weight_gradient: &mut [f32]) {
        self.winograd.weight_gradient(self.level, inputs, out_gradient, weight_gradient);
    }

    fn input_gradient(
        &mut self,
        out_gradient: &Features,
        weights: &[f32],
        channels: Range<usize>,
        upsampled: bool,
        in_gradient: (&mut Features, Write),
    ) {
        self.winograd.input_gradient(self.level, out_gradient, weights, channels, upsampled, in_gradient);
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

    fn pool_gradient(&mut self, input: &Features, out_gradient: &Features, in_gradient: (&mut Features, Write)) {
        pool::backward(self.level, input, out_gradient, in_gradient);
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

    fn head_gradient(
        &mut self,
        input: &Features,
        weights: &[f32],
        in_gradient: &mut Features,
        weight_gradient: &mut [f32],
    ) {
        self.logits.backward(self.level, input, weights, in_gradient, weight_gradient);
    }
}
