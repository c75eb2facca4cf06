//! Checks an executor's operations against another's, on small networks that each add one operation.

use candle_core::Tensor;
use lungaug_core::{Normals, Seed};
use lungaug_kernels::{Extent, Kernel, Loss};
use serde::Serialize;

use crate::batch::Batch;
use crate::executor::Executor;
use crate::network::{Graph, Weights};
use crate::optimiser::Optimiser;
use crate::{Architecture, ExecutorKind, Hardware, NetworkKind, OptimiserKind, Precision, Result};

const CHANNELS: usize = 16;
const EXTENT: Extent = Extent { batch: 3, height: 19, width: 22, channels: 1 };
const LOSS: Loss = Loss { cross_entropy: 1.0, dice: 1.0 };
const MOST_SHALLOW_UNITS: usize = 2;
const DEEP_OFFSET: f32 = 3.0;

/// How far one operation is from the CPU's, as the root of the squared error over that of the squared values.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The operation.
    pub operation: &'static str,
    /// The largest error among the loss, batch norm's moments and the logits.
    pub output_error: Option<f64>,
    /// The largest among the gradients of the network's tensors, and the optimiser's change.
    pub gradient_error: Option<f64>,
    /// Why it could not be run.
    pub failure: Option<String>,
    /// Whether both errors are within what rounding explains.
    pub passed: bool,
}

/// Each is named after what it adds to those before it.
fn operations() -> Vec<(&'static str, Graph)> {
    let graph = |kernel, outputs, add: fn(&mut Graph, usize) -> usize| {
        let mut graph = Graph { kernel, ..Graph::default() };
        let stem = graph.unit(String::new(), &[], CHANNELS);
        add(&mut graph, stem);
        graph.with_head(outputs)
    };
    fn unit(graph: &mut Graph, inputs: &[usize]) -> usize {
        graph.unit(String::new(), inputs, CHANNELS)
    }
    let alone = [
        ("stem, batch norm, head, softmax loss", graph(Kernel::Three, 3, |_, stem| stem)),
        ("sigmoid loss", graph(Kernel::Three, 1, |_, stem| stem)),
        ("3x3 convolution", graph(Kernel::Three, 3, |graph, stem| unit(graph, &[stem]))),
        (
            "odd numbers of channels",
            graph(Kernel::Three, 3, |graph, stem| graph.unit(String::new(), &[stem], CHANNELS + 3)),
        ),
        ("4x4 convolution", graph(Kernel::Four, 3, |graph, stem| unit(graph, &[stem]))),
        (
            "sum",
            graph(Kernel::Three, 3, |graph, stem| {
                let other = unit(graph, &[stem]);
                graph.sum([stem, other])
            }),
        ),
        (
            "pooling, upsampling, joining",
            graph(Kernel::Three, 3, |graph, stem| {
                let pooled = graph.pool(stem);
                unit(graph, &[pooled, stem])
            }),
        ),
        (
            "deconvolution",
            graph(Kernel::Three, 3, |graph, stem| {
                let pooled = graph.pool(stem);
                graph.up(String::new(), pooled, CHANNELS)
            }),
        ),
    ];
    alone.into_iter().chain(networks()).collect()
}

fn networks() -> [(&'static str, Graph); 2] {
    [("U-Net", NetworkKind::Unet), ("FusionNet", NetworkKind::FusionNet)].map(|(name, kind)| {
        (name, Architecture { kind, width: CHANNELS / 2, depth: 1, outputs: 3 }.graph().expect("it is small"))
    })
}

/// The outputs, then the gradients, each in parts.
type Observed = [Vec<Vec<f32>>; 2];

fn observe(graph: &Graph, mut executor: Box<dyn Executor>, device: &candle_core::Device) -> Result<Observed> {
    let (pixels, classes) = (EXTENT.pixels(), graph.outputs.max(2));
    let mut batch = Batch { extent: EXTENT, images: vec![0.0; pixels], targets: vec![0.0; classes * pixels] };
    Normals::new(1).add(&mut batch.images, 1.0);
    // Targets that follow the image give a gradient that stands out from rounding.
    for (pixel, value) in batch.images.iter().enumerate() {
        batch.targets[((value + 1.5) as usize).min(classes - 1) * pixels + pixel] = 1.0;
    }
    let mut weights = Weights::initial(graph, Seed::new(2));
    // Through many layers, the values that rounding moves across a ReLU would swamp a fault, so few are left near one.
    for (node, unit) in graph.units().filter(|_| graph.units().count() > MOST_SHALLOW_UNITS) {
        weights.parameters[unit.norm.clone()][node.channels..].fill(DEEP_OFFSET);
    }
    let mut optimiser = Optimiser::new(OptimiserKind::AdamW, 0.1, weights.parameters.clone(), &[], device)?;
    // A GPU records a step that comes again, and must replay it on the new batch.
    let other = Batch {
        images: batch.images.iter().rev().copied().collect(),
        targets: batch.targets.iter().rev().copied().collect(),
        extent: EXTENT,
    };
    for _ in 0..if device.is_cuda() { 2 } else { 0 } {
        executor.learn(&optimiser.parameters()?, &other, LOSS)?;
    }
    let lesson = executor.learn(&optimiser.parameters()?, &batch, LOSS)?;
    let logits = executor.infer(&optimiser.parameters()?, &lesson.moments, &batch, None)?.logits;
    let moments = lesson.moments.iter().flat_map(|moments| [moments.mean, moments.variance]).collect();

    let gradient: Vec<f32> = lesson.gradient.to_vec1()?;
    let mut gradients: Vec<_> = graph.tensors().map(|place| gradient[place].to_vec()).collect();
    let before = Tensor::new(weights.parameters.as_slice(), device)?;
    (1..=2).try_for_each(|step| optimiser.step(executor.as_ref(), step, &before.affine(step as f64, 0.1)?, 0.01))?;
    gradients.push((optimiser.parameters()? - before)?.to_vec1()?);
    Ok([vec![vec![lesson.loss], moments, logits], gradients])
}

fn error(found: &[Vec<f32>], expected: &[Vec<f32>]) -> f64 {
    let of_part = |(found, expected): (&Vec<f32>, &Vec<f32>)| {
        let squared: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        let error = (squared / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt();
        if error.is_nan() || found.len() != expected.len() { f64::INFINITY } else { error }
    };
    found.iter().zip(expected).map(of_part).fold(0.0, f64::max)
}

/// Compares what `observe` gives with an executor on the CPU.
fn check(
    operation: &'static str,
    graph: &Graph,
    found: Result<Observed>,
    against: ExecutorKind,
    precision: Precision,
) -> Check {
    // Rounding moves a few values across a ReLU, which a gradient feels far more than an output does.
    let most = if precision == Precision::Bf16 { [0.03, 0.2] } else { [1e-3, 0.02] };
    let errors = found.and_then(|found| {
        let cpu = Hardware::cpu(against);
        let expected = observe(graph, cpu.executor(graph)?, &cpu.device)?;
        Ok([0, 1].map(|kind| error(&found[kind], &expected[kind])))
    });
    let (failure, errors) = (errors.as_ref().err().map(ToString::to_string), errors.ok());
    let passed = errors.is_some_and(|errors| errors[0] <= most[0] && errors[1] <= most[1]);
    Check {
        operation,
        output_error: errors.map(|errors| errors[0]),
        gradient_error: errors.map(|errors| errors[1]),
        failure,
        passed,
    }
}

impl Hardware {
    /// Checks every operation against the CPU's tuned executor, and that one against the plain one.
    pub fn check(&self) -> Vec<Check> {
        operations().into_iter().map(|(name, graph)| self.check_one(name, &graph)).collect()
    }

    /// Why one layer or a small network of either kind comes out wrong, if one does.
    pub(crate) fn quick_check(&self) -> Option<String> {
        let failed = operations()
            .into_iter()
            .take(1)
            .chain(networks())
            .map(|(name, graph)| self.check_one(name, &graph))
            .find(|check| !check.passed)?;
        Some(failed.failure.unwrap_or_else(|| format!("its {} differs from the CPU's", failed.operation)))
    }

    fn check_one(&self, name: &'static str, graph: &Graph) -> Check {
        let is_reference = self.device.is_cpu() && self.executor == ExecutorKind::Tuned;
        let found = self.executor(graph).and_then(|executor| observe(graph, executor, &self.device));
        check(name, graph, found, if is_reference { ExecutorKind::Plain } else { ExecutorKind::Tuned }, self.precision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_tensor_fails_even_in_bfloat16() {
        let [(name, graph), _] = networks();
        for spoil in [|value: f32| value / 4.0, |_| f32::NAN] {
            let plain = Hardware::cpu(ExecutorKind::Plain);
            let mut found = observe(&graph, plain.executor(&graph).unwrap(), &plain.device).unwrap();
            assert!(check(name, &graph, Ok(found.clone()), ExecutorKind::Tuned, Precision::Bf16).passed);
            found[1][3].iter_mut().for_each(|value| *value = spoil(*value));
            assert!(!check(name, &graph, Ok(found), ExecutorKind::Tuned, Precision::Bf16).passed);
        }
    }
}
