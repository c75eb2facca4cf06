//! The networks and batches that the self-check runs, and how their results are compared.

use std::sync::Arc;

use candle_core::Tensor;
use lungaug_core::{Normals, Seed};
use lungaug_network::{Batch, Extent, Graph, GraphBuilder, IN_PLANE, KernelSize, Loss, Weights};

use super::Check;
use crate::optimiser::Optimiser;
use crate::{Architecture, ExecutorKind, Hardware, NetworkKind, OptimiserKind, Precision, Result};

const CHANNELS: usize = 16;
const OUTPUTS: usize = 3;
const IMAGES: Extent = Extent::images(3, 19, 22);
const VOLUMES: Extent = Extent::volumes(2, [7, 9, 12]);
const LOSS: Loss = Loss { cross_entropy: 1.0, dice: 1.0 };
/// Networks with more convolution blocks than this start with [`DEEP_NORM_BIAS`].
const MAX_SHALLOW_BLOCKS: usize = 2;
const DEEP_NORM_BIAS: f32 = 3.0;

/// A network, named after the operation that it adds to those before it, and the shape of its batch.
pub struct TestNetwork {
    pub operation: &'static str,
    pub graph: Graph,
    pub images: Extent,
}

impl TestNetwork {
    /// One convolution block, then whatever `extend` appends to it, then the head.
    fn new(
        operation: &'static str,
        kernel: KernelSize,
        outputs: usize,
        extend: fn(&mut GraphBuilder, usize) -> usize,
    ) -> Self {
        let mut builder = GraphBuilder::new(kernel);
        let stem = builder.conv_block("stem", &[], CHANNELS);
        extend(&mut builder, stem);
        Self::small(operation, builder.finish(outputs))
    }

    fn small(operation: &'static str, graph: Graph) -> Self {
        let images = if graph.dimensions == 3 { VOLUMES } else { IMAGES };
        Self { operation, graph, images }
    }

    pub fn architectures() -> [Self; 3] {
        let families =
            [("U-Net", NetworkKind::Unet), ("3D U-Net", NetworkKind::Unet3d), ("FusionNet", NetworkKind::FusionNet)];
        families.map(|(operation, kind)| {
            let graph = Architecture::new(kind, CHANNELS / 2, 1, OUTPUTS).graph();
            Self::small(operation, graph.expect("its sizes are in range"))
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use KernelSize::{Four, Three, ThreeCubed};
        let conv = |builder: &mut GraphBuilder, stem| builder.conv_block("conv", &[stem], CHANNELS);
        let operations = [
            Self::new("stem, batch norm, head, softmax loss", Three, OUTPUTS, |_, stem| stem),
            Self::new("sigmoid loss", Three, 1, |_, stem| stem),
            Self::new("3x3 convolution", Three, OUTPUTS, conv),
            Self::new("odd numbers of channels", Three, OUTPUTS, |builder, stem| {
                builder.conv_block("conv", &[stem], CHANNELS + 3)
            }),
            Self::new("4x4 convolution", Four, OUTPUTS, conv),
            Self::new("sum", Three, OUTPUTS, |builder, stem| {
                let residual = builder.conv_block("conv", &[stem], CHANNELS);
                builder.add(stem, residual)
            }),
            Self::new("pooling, upsampling, concatenation", Three, OUTPUTS, |builder, stem| {
                let pooled = builder.max_pool(stem, IN_PLANE);
                builder.conv_block("conv", &[pooled, stem], CHANNELS)
            }),
            Self::new("transposed convolution", Three, OUTPUTS, |builder, stem| {
                let pooled = builder.max_pool(stem, IN_PLANE);
                builder.transposed_conv("up", pooled, CHANNELS)
            }),
            Self::new("3x3x3 convolution", ThreeCubed, OUTPUTS, conv),
            Self::new("3D pooling and upsampling", ThreeCubed, OUTPUTS, |builder, stem| {
                let pooled = builder.max_pool(stem, [2; 3]);
                builder.conv_block("conv", &[pooled, stem], CHANNELS)
            }),
        ];
        operations.into_iter().chain(Self::architectures())
    }

    fn batch(&self) -> Batch {
        let pixels = self.images.pixels();
        let classes = self.graph.classes();
        let mut images = vec![0.0; pixels];
        Normals::new(1).add(&mut images, 1.0);
        // Targets that follow the image give a gradient that stands out from rounding error.
        let mut targets = vec![0.0; classes * pixels];
        for (pixel, value) in images.iter().enumerate() {
            let class = ((value + 1.5) as usize).min(classes - 1);
            targets[class * pixels + pixel] = 1.0;
        }
        Batch { extent: self.images, images, targets }
    }

    fn parameters(&self) -> Vec<f32> {
        let mut parameters = Weights::initial(&self.graph, Seed::new(2)).parameters;
        // In a deep network, values that rounding moves across a ReLU's threshold would mask a real fault. A large
        // bias leaves few values near it.
        if self.graph.conv_blocks().count() > MAX_SHALLOW_BLOCKS {
            for (node, block) in self.graph.conv_blocks() {
                parameters[block.norm.clone()][node.channels..].fill(DEEP_NORM_BIAS);
            }
        }
        parameters
    }

    /// Runs a training step, inference and two optimiser steps.
    fn run(&self, hardware: &Hardware) -> Result<Computed> {
        let mut executor = hardware.executor(&self.graph)?;
        let batch = Arc::new(self.batch());
        let initial = self.parameters();
        let mut optimiser = Optimiser::new(OptimiserKind::AdamW, 0.1, initial.clone(), &[], &hardware.device)?;
        if hardware.device.is_cuda() && hardware.executor == ExecutorKind::Tuned {
            // A repeated step is timed and then captured as a CUDA graph, which must work on a prefetched batch.
            let mut reversed = Batch::clone(&batch);
            reversed.images.reverse();
            reversed.targets.reverse();
            for _ in 0..3 {
                executor.prefetch(batch.clone());
                executor.forward_backward(&optimiser.parameters()?, &reversed, LOSS)?;
            }
        }
        let step = executor.forward_backward(&optimiser.parameters()?, &batch, LOSS)?;
        let logits = executor.infer(&optimiser.parameters()?, &step.moments, &batch, None)?.logits;
        let moments = step.moments.iter().flat_map(|moments| [moments.mean, moments.variance]).collect();
        let gradient: Vec<f32> = step.gradient.to_vec1()?;
        let mut gradients: Vec<_> = self.graph.parameter_groups().map(|range| gradient[range].to_vec()).collect();

        // Made-up gradients keep the backward pass's error out of the optimiser's.
        let initial = Tensor::new(initial.as_slice(), &hardware.device)?;
        for number in 1..=2 {
            optimiser.step(executor.as_ref(), number, &initial.affine(number as f64, 0.1)?, 0.01)?;
        }
        gradients.push((optimiser.parameters()? - initial)?.to_vec1()?);
        Ok(Computed { outputs: vec![vec![step.loss], moments, logits], gradients })
    }

    /// Compares what `hardware` computes with what the `reference` does.
    pub fn check(&self, hardware: &Hardware, reference: &Hardware) -> Check {
        let found = match self.run(hardware) {
            Ok(found) => found,
            Err(error) => return Check::failed(self.operation, error),
        };
        let tolerance = RelativeErrors::tolerance(hardware, reference);
        match self.run(reference) {
            Ok(expected) => self.compare(&found, &expected, tolerance),
            // The plain executor reaches a GPU's limits long before the tuned one, whose results must then be finite.
            Err(_) if reference.device.is_cuda() => {
                Check { output_error: None, gradient_error: None, ..self.compare(&found, &found, tolerance) }
            }
            Err(error) => Check::failed(self.operation, format!("its reference failed: {error}")),
        }
    }

    fn compare(&self, found: &Computed, expected: &Computed, tolerance: RelativeErrors) -> Check {
        let errors = found.errors(expected);
        Check {
            operation: self.operation.into(),
            output_error: Some(errors.outputs),
            gradient_error: Some(errors.gradients),
            failure: None,
            passed: errors.outputs <= tolerance.outputs && errors.gradients <= tolerance.gradients,
        }
    }
}

/// What an executor computed, as tensors that are compared one by one.
#[derive(Clone)]
struct Computed {
    outputs: Vec<Vec<f32>>,
    gradients: Vec<Vec<f32>>,
}

impl Computed {
    fn errors(&self, expected: &Self) -> RelativeErrors {
        let largest = |found: &[Vec<f32>], expected: &[Vec<f32>]| {
            found.iter().zip(expected).map(|(found, expected)| relative_error(found, expected)).fold(0.0, f64::max)
        };
        RelativeErrors {
            outputs: largest(&self.outputs, &expected.outputs),
            gradients: largest(&self.gradients, &expected.gradients),
        }
    }
}

struct RelativeErrors {
    outputs: f64,
    gradients: f64,
}

impl RelativeErrors {
    // Rounding moves a few values across a ReLU's threshold, which changes gradients far more than outputs.
    const BF16: Self = Self { outputs: 0.03, gradients: 0.2 };
    const TF32: Self = Self { outputs: 0.01, gradients: 0.1 };
    const F32: Self = Self { outputs: 1e-3, gradients: 0.02 };

    fn tolerance(hardware: &Hardware, reference: &Hardware) -> Self {
        // candle leaves cuDNN at its default, which may round float32 to TF32.
        let may_use_tf32 = |side: &Hardware| side.device.is_cuda() && side.executor == ExecutorKind::Plain;
        match hardware.precision {
            Precision::Bf16 => Self::BF16,
            Precision::F32 if may_use_tf32(hardware) || may_use_tf32(reference) => Self::TF32,
            Precision::F32 => Self::F32,
        }
    }
}

/// Infinite for NaN or a wrong length.
fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    let squared_error: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let squared_norm: f64 = expected.iter().map(|&value| f64::from(value).powi(2)).sum();
    let error = (squared_error / squared_norm).sqrt();
    if error.is_nan() || found.len() != expected.len() { f64::INFINITY } else { error }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_tensor_fails_even_in_bfloat16() {
        let [unet, ..] = TestNetwork::architectures();
        let expected = unet.run(&Hardware::cpu(ExecutorKind::Tuned)).unwrap();
        let passes = |found: Computed| unet.compare(&found, &expected, RelativeErrors::BF16).passed;
        let correct = unet.run(&Hardware::cpu(ExecutorKind::Plain)).unwrap();
        assert!(passes(correct.clone()));
        for factor in [0.25, f32::NAN] {
            let mut corrupted = correct.clone();
            for value in &mut corrupted.gradients[3] {
                *value *= factor;
            }
            assert!(!passes(corrupted));
        }
    }
}
