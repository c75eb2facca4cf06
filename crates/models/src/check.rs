//! The self-check: compares an executor with one on the CPU, on small networks that each add one operation.

use candle_core::Tensor;
use lungaug_core::{Normals, Seed};
use lungaug_network::{Batch, Extent, Graph, GraphBuilder, IN_PLANE, KernelSize, Loss, Weights};
use serde::Serialize;

use crate::optimiser::Optimiser;
use crate::{Architecture, ExecutorKind, Hardware, NetworkKind, OptimiserKind, Precision, Result};

const CHANNELS: usize = 16;
const OUTPUTS: usize = 3;
const IMAGES: Extent = Extent::images(3, 19, 22);
const LOSS: Loss = Loss { cross_entropy: 1.0, dice: 1.0 };
/// Networks with more convolution blocks than this start with [`DEEP_NORM_BIAS`].
const MAX_SHALLOW_BLOCKS: usize = 2;
const DEEP_NORM_BIAS: f32 = 3.0;

/// The result of checking one operation. Errors are relative to the CPU's values, in the L2 norm.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The operation.
    pub operation: &'static str,
    /// The largest error among the loss, batch norm's statistics and the logits.
    pub output_error: Option<f64>,
    /// The largest error among the layers' gradients and the optimiser's update.
    pub gradient_error: Option<f64>,
    /// Why the operation could not be run, if it could not.
    pub failure: Option<String>,
    /// Whether both errors are within the tolerance of the precision.
    pub passed: bool,
}

/// A small network, named after the operation that it adds to those before it.
struct TestNetwork {
    operation: &'static str,
    graph: Graph,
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
        Self { operation, graph: builder.finish(outputs) }
    }

    fn stem() -> Self {
        Self::new("stem, batch norm, head, softmax loss", KernelSize::Three, OUTPUTS, |_, stem| stem)
    }

    fn architectures() -> [Self; 2] {
        [("U-Net", NetworkKind::Unet), ("FusionNet", NetworkKind::FusionNet)].map(|(operation, kind)| {
            let architecture = Architecture::new(kind, CHANNELS / 2, 1, OUTPUTS);
            Self { operation, graph: architecture.graph().expect("its sizes are in range") }
        })
    }

    fn all() -> impl Iterator<Item = Self> {
        use KernelSize::{Four, Three};
        let conv = |builder: &mut GraphBuilder, stem| builder.conv_block("conv", &[stem], CHANNELS);
        let operations = [
            Self::stem(),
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
        ];
        operations.into_iter().chain(Self::architectures())
    }

    fn batch(&self) -> Batch {
        let pixels = IMAGES.pixels();
        let classes = self.graph.classes();
        let mut images = vec![0.0; pixels];
        Normals::new(1).add(&mut images, 1.0);
        // Targets that follow the image give a gradient that stands out from rounding error.
        let mut targets = vec![0.0; classes * pixels];
        for (pixel, value) in images.iter().enumerate() {
            let class = ((value + 1.5) as usize).min(classes - 1);
            targets[class * pixels + pixel] = 1.0;
        }
        Batch { extent: IMAGES, images, targets }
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
        let batch = self.batch();
        let initial = self.parameters();
        let mut optimiser = Optimiser::new(OptimiserKind::AdamW, 0.1, initial.clone(), &[], &hardware.device)?;
        if hardware.device.is_cuda() {
            // A repeated step is captured as a CUDA graph, which must then work on another batch.
            let mut reversed = batch.clone();
            reversed.images.reverse();
            reversed.targets.reverse();
            for _ in 0..2 {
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

    /// Compares `found` with what the `reference` executor computes on the CPU.
    fn compare(&self, found: Result<Computed>, reference: ExecutorKind, precision: Precision) -> Check {
        let operation = self.operation;
        let errors = found.and_then(|found| Ok(found.errors(&self.run(&Hardware::cpu(reference))?)));
        match errors {
            Ok(errors) => {
                let tolerance = RelativeErrors::tolerance(precision);
                Check {
                    operation,
                    output_error: Some(errors.outputs),
                    gradient_error: Some(errors.gradients),
                    failure: None,
                    passed: errors.outputs <= tolerance.outputs && errors.gradients <= tolerance.gradients,
                }
            }
            Err(error) => {
                let failure = Some(error.to_string());
                Check { operation, output_error: None, gradient_error: None, failure, passed: false }
            }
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
    /// Rounding moves a few values across a ReLU's threshold, which changes gradients far more than outputs.
    fn tolerance(precision: Precision) -> Self {
        match precision {
            Precision::Bf16 => Self { outputs: 0.03, gradients: 0.2 },
            Precision::F32 => Self { outputs: 1e-3, gradients: 0.02 },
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

impl Hardware {
    /// Checks every operation against the CPU's tuned executor, which is itself checked against the plain one.
    pub fn check(&self) -> Vec<Check> {
        TestNetwork::all().map(|network| self.check_network(&network)).collect()
    }

    /// Checks one layer and a small network of each family, and gives the cause of the first failure.
    pub(crate) fn quick_check(&self) -> Result<(), String> {
        for network in [TestNetwork::stem()].into_iter().chain(TestNetwork::architectures()) {
            let check = self.check_network(&network);
            if !check.passed {
                return Err(check.failure.unwrap_or_else(|| format!("its {} differs from the CPU's", check.operation)));
            }
        }
        Ok(())
    }

    fn check_network(&self, network: &TestNetwork) -> Check {
        let is_cpu_tuned = self.device.is_cpu() && self.executor == ExecutorKind::Tuned;
        let reference = if is_cpu_tuned { ExecutorKind::Plain } else { ExecutorKind::Tuned };
        network.compare(network.run(self), reference, self.precision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_tensor_fails_even_in_bfloat16() {
        let [unet, _] = TestNetwork::architectures();
        let passes = |found: Computed| unet.compare(Ok(found), ExecutorKind::Tuned, Precision::Bf16).passed;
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
