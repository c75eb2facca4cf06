//! Holds every executor to the f64 reference, and to the others.

use std::ops::Range;

use candle_core::{DType, Device, Tensor};
use candle_nn::{ModuleT, VarBuilder};
use lungaug_core::simd::{levels, with_level};
use lungaug_core::{Normals, Seed};
use lungaug_network::{Batch, ChannelMoments, Graph, Inference, Loss, StepOutput, Weights};
use rayon::prelude::*;

use super::reference::{self, ReferencePass};
use super::{CpuExecutor, Executor, PlainExecutor};
use crate::NetworkKind::{FusionNet, Unet, Unet3d};
use crate::batch::checked_extent;
use crate::{Architecture, DeviceRequest, ExecutorKind, Hardware, Precision, SegmentationNetwork};

const LOSS: Loss = Loss { cross_entropy: 0.7, dice: 1.3 };
const FLAT: [usize; 3] = [1, 3, 3];
const CUBE: [usize; 3] = [3, 3, 3];

/// A network with parameters, and a batch for it.
struct Problem {
    network: Architecture,
    graph: Graph,
    parameters: Vec<f32>,
    batch: Batch,
}

impl Problem {
    /// Its targets are hard, soft or ignored, and batch norm's parameters are moved off the identity.
    fn new(network: Architecture, batch_size: usize, shape: [usize; 3]) -> Self {
        let graph = network.graph().unwrap();
        let mut normals = Normals::new(1);
        let mut parameters = Weights::initial(&graph, Seed::new(3)).parameters;
        for (_, block) in graph.conv_blocks() {
            normals.add(&mut parameters[block.norm.clone()], 0.2);
        }
        let extent = checked_extent(batch_size, shape).unwrap();
        let pixels = extent.pixels();
        let mut images = vec![0.3; pixels];
        normals.add(&mut images, 1.0);
        let mut targets = vec![0.0; graph.classes() * pixels];
        let mut draws = Seed::new(2).draws();
        for pixel in (0..pixels).filter(|pixel| pixel % 7 != 3) {
            for probability in [0.25, 0.75] {
                targets[draws.below(graph.classes()) * pixels + pixel] += probability;
            }
        }
        Self { network, graph, parameters, batch: Batch { extent, images, targets } }
    }

    /// The loss's derivative in one parameter, by a central difference of the reference.
    fn reference_derivative(&self, index: usize) -> f64 {
        const STEP: f64 = 1e-7;
        let loss_at = |offset: f64| {
            let mut parameters = to_f64(&self.parameters);
            parameters[index] += offset;
            let logits = ReferencePass::new(&parameters).logits(&self.network, &self.batch);
            reference::loss(&logits, &self.batch.targets, LOSS)
        };
        (loss_at(STEP) - loss_at(-STEP)) / (2.0 * STEP)
    }

    fn tuned(&self, name: &'static str) -> ExecutorUnderTest {
        ExecutorUnderTest { name, executor: Box::new(CpuExecutor::new(self.graph.clone())), device: Device::Cpu }
    }

    fn plain(&self) -> ExecutorUnderTest {
        ExecutorUnderTest {
            name: "plain",
            executor: Box::new(PlainExecutor::new(self.graph.clone())),
            device: Device::Cpu,
        }
    }

    /// The tuned executor at every SIMD level and on a GPU if there is one, and last the plain one.
    fn executors(&self) -> Vec<ExecutorUnderTest> {
        let mut executors: Vec<_> =
            levels().into_iter().map(|(name, level)| with_level(level, || self.tuned(name))).collect();
        let request = DeviceRequest {
            executor: Some(ExecutorKind::Tuned),
            precision: Some(Precision::F32),
            ..DeviceRequest::default()
        };
        for hardware in Hardware::candidates(request).unwrap() {
            if hardware.device.is_cuda() {
                let executor = hardware.executor(&self.graph).unwrap();
                executors.push(ExecutorUnderTest { name: "gpu", executor, device: hardware.device });
            }
        }
        executors.push(self.plain());
        executors
    }
}

struct ExecutorUnderTest {
    name: &'static str,
    executor: Box<dyn Executor>,
    device: Device,
}

impl ExecutorUnderTest {
    fn parameters(&self, problem: &Problem) -> Tensor {
        Tensor::new(problem.parameters.as_slice(), &self.device).unwrap()
    }

    fn step(&mut self, problem: &Problem) -> StepOutput<Tensor> {
        self.executor.forward_backward(&self.parameters(problem), &problem.batch, LOSS).unwrap()
    }

    fn gradient(&mut self, problem: &Problem) -> Vec<f32> {
        self.step(problem).gradient.to_vec1().unwrap()
    }

    fn infer(&mut self, problem: &Problem, running: &[ChannelMoments]) -> Inference {
        self.executor.infer(&self.parameters(problem), running, &problem.batch, Some(LOSS)).unwrap()
    }
}

/// Sizes and channel counts that are no multiples of a tile or a SIMD vector.
fn odd_problems() -> [Problem; 16] {
    [
        Problem::new(Architecture::new(Unet, 1, 1, 1), 2, [1, 7, 5]),
        Problem::new(Architecture::new(Unet, 3, 2, 3), 3, [1, 13, 18]),
        Problem::new(Architecture::new(Unet, 17, 1, 1), 2, [1, 9, 11]),
        Problem::new(Architecture::new(Unet, 35, 0, 5), 1, [1, 3, 51]),
        Problem::new(Architecture::new(Unet, 24, 1, 2), 1, [1, 5, 8]),
        Problem::new(Architecture::new(FusionNet, 8, 1, 3), 2, [1, 5, 7]),
        Problem::new(Architecture::new(FusionNet, 3, 2, 6), 3, [1, 10, 13]),
        Problem::new(Architecture::new(FusionNet, 17, 1, 1), 2, [1, 5, 7]),
        Problem::new(Architecture::new(Unet3d, 2, 2, 3), 2, [7, 9, 6]),
        Problem::new(Architecture::new(Unet3d, 17, 1, 1), 1, [3, 3, 5]),
        Problem::new(Architecture::new(Unet3d, 9, 1, 2), 1, [4, 6, 4]),
        Problem::new(Architecture::new(Unet3d, 3, 1, 2), 3, [1, 6, 5]),
        Problem::new(Architecture::new(Unet3d, 2, 1, 1), 1, [63, 2, 5]),
        Problem::new(unet3d(3, &[FLAT, CUBE, CUBE], &[[1, 2, 2], [2, 2, 2]]), 2, [2, 10, 7]),
        Problem::new(unet3d(2, &[FLAT, CUBE, FLAT], &[[2, 2, 2], [2, 1, 1]]), 2, [5, 6, 7]),
        Problem::new(unet3d(2, &[CUBE, FLAT, CUBE], &[[1, 2, 1], [2, 1, 2]]), 2, [4, 6, 9]),
    ]
}

/// A 3D U-Net with two outputs.
fn unet3d(width: usize, kernel_sizes: &[[usize; 3]], pool_sizes: &[[usize; 3]]) -> Architecture {
    Architecture {
        kernel_sizes: kernel_sizes.to_vec(),
        pool_sizes: pool_sizes.to_vec(),
        ..Architecture::new(Unet3d, width, pool_sizes.len(), 2)
    }
}

/// Large enough to give every pass several parallel jobs. Uniform air gives max pooling ties to break.
fn large_problems() -> [Problem; 4] {
    [
        Problem::new(Architecture::new(Unet, 19, 2, 4), 3, [1, 70, 91]),
        Problem::new(Architecture::new(FusionNet, 19, 2, 4), 3, [1, 41, 47]),
        Problem::new(Architecture::new(Unet3d, 9, 2, 4), 2, [11, 21, 30]),
        Problem::new(Architecture::new(Unet3d, 5, 1, 1), 1, [48, 16, 24]),
    ]
    .map(|mut problem| {
        problem.batch.images[..20 * 91].fill(-1.5);
        problem
    })
}

fn to_f64(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// `tolerance` is relative to the largest expected magnitude.
fn assert_close(what: &str, found: impl IntoIterator<Item = f32>, expected: &[f64], tolerance: f64) {
    let found: Vec<f32> = found.into_iter().collect();
    let scale = expected.iter().map(|value| value.abs()).fold(1e-6, f64::max);
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((f64::from(found) - expected).abs() <= tolerance * scale, "{what}[{index}] is {found}, not {expected}");
    }
}

#[test]
fn outputs_agree_with_the_f64_reference() {
    for problem in odd_problems() {
        let parameters = to_f64(&problem.parameters);
        let mut reference = ReferencePass::new(&parameters);
        let logits = reference.logits(&problem.network, &problem.batch);
        let loss = reference::loss(&logits, &problem.batch.targets, LOSS);
        for mut executor in problem.executors() {
            let name = executor.name;
            let step = executor.step(&problem);
            let moments = step.moments.iter().flat_map(|moments| [moments.mean, moments.variance]);
            assert_close(&format!("{name} moments"), moments, &reference.moments, 2e-5);
            let inference = executor.infer(&problem, &step.moments);
            assert_close(&format!("{name} loss"), [step.loss, inference.loss.unwrap()], &[loss; 2], 1e-5);
            assert_close(&format!("{name} logits"), inference.logits, &logits.concat(), 5e-5);
        }
    }
}

#[test]
fn gradients_agree_with_finite_differences_of_the_f64_reference() {
    for problem in odd_problems() {
        let mut draws = Seed::new(4).draws();
        let ends_and_random_indices = |group: Range<usize>| -> Vec<usize> {
            let random = (0..14).map(|_| group.start + draws.below(group.len()));
            [group.start, group.end - 1].into_iter().chain(random).collect()
        };
        let probes: Vec<Vec<usize>> = problem.graph.parameter_groups().map(ends_and_random_indices).collect();
        let derivatives =
            |indices: &Vec<usize>| indices.par_iter().map(|&index| problem.reference_derivative(index)).collect();
        let expected: Vec<Vec<f64>> = probes.iter().map(derivatives).collect();
        for mut executor in problem.executors() {
            let gradient = executor.gradient(&problem);
            for (group, (indices, expected)) in probes.iter().zip(&expected).enumerate() {
                let found = indices.iter().map(|&index| gradient[index]);
                assert_close(&format!("{} group {group}", executor.name), found, expected, 5e-4);
            }
        }
    }
}

#[test]
fn every_parameter_gets_the_same_gradient_from_both_executors() {
    for problem in large_problems() {
        let gradients: Vec<_> =
            problem.executors().into_iter().map(|mut executor| (executor.name, executor.gradient(&problem))).collect();
        let plain = to_f64(&gradients.last().unwrap().1);
        for (name, gradient) in &gradients {
            assert!(gradient.iter().all(|value| value.is_normal()), "{name} leaves a parameter without a gradient");
            // A value within rounding of 0 can fall on either side of a ReLU, so whole layers are compared.
            for group in problem.graph.parameter_groups() {
                let squared_error: f64 = group.clone().map(|i| (f64::from(gradient[i]) - plain[i]).powi(2)).sum();
                let squared_norm: f64 = group.clone().map(|i| plain[i].powi(2)).sum();
                let error = (squared_error / squared_norm).sqrt();
                assert!(error < 0.02, "{name} {group:?}: {error}");
            }
        }
    }
}

#[test]
fn threads_and_earlier_batches_change_no_bit() {
    for problem in large_problems() {
        let earlier_shape = if problem.graph.dimensions == 3 { [13, 35, 27] } else { [1, 131, 83] };
        let earlier = Problem::new(problem.network.clone(), 2, earlier_shape);
        let expected = problem.tuned("tuned").gradient(&problem);
        for threads in [1, 2, 7, 64] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut executor = problem.tuned("tuned");
            pool.install(|| executor.gradient(&earlier));
            assert!(pool.install(|| executor.gradient(&problem)) == expected, "{threads} threads");
        }
    }
}

#[test]
fn a_repeated_step_survives_other_sizes_and_inference() {
    for (kind, depth) in [(Unet, 1), (FusionNet, 1), (Unet3d, 3)] {
        let network = Architecture::new(kind, 8, 2, 3);
        let problem = Problem::new(network.clone(), 2, [depth, 12, 16]);
        let larger = Problem::new(network, 3, [depth, 30, 21]);
        for mut under_test in problem.executors() {
            // One tensor throughout, since a GPU replays a step only for parameters at the same address.
            let parameters = under_test.parameters(&problem);
            let executor = &mut under_test.executor;
            let first = executor.forward_backward(&parameters, &problem.batch, LOSS).unwrap();
            let expected = to_f64(&first.gradient.to_vec1().unwrap());
            for step in 0..12 {
                match step {
                    3 => drop(executor.infer(&parameters, &first.moments, &larger.batch, None).unwrap()),
                    6 | 9 => drop(executor.forward_backward(&parameters, &larger.batch, LOSS).unwrap()),
                    _ => (),
                }
                let found = executor.forward_backward(&parameters, &problem.batch, LOSS).unwrap().gradient;
                assert_close(&format!("{} step {step}", under_test.name), found.to_vec1().unwrap(), &expected, 1e-3);
            }
        }
    }
}

#[test]
fn a_batch_norm_over_one_value_has_no_variance() {
    let problem = Problem::new(Architecture::new(Unet, 2, 1, 2), 1, [1, 2, 2]);
    let (_, bottom) = problem.graph.conv_blocks().find(|(node, _)| node.stride == [1, 2, 2]).unwrap();
    let step = problem.plain().step(&problem);
    assert!(step.loss.is_finite());
    assert!(step.moments[bottom.moments.clone()].iter().all(|moments| moments.variance == 0.0));
}

#[test]
fn a_weights_file_loads_into_the_candle_network() {
    for problem in odd_problems() {
        let mut tuned = problem.tuned("tuned");
        let weights = Weights { parameters: problem.parameters.clone(), moments: tuned.step(&problem).moments };
        let expected = to_f64(&tuned.infer(&problem, &weights.moments).logits);

        let file = weights.to_safetensors(&problem.graph).unwrap();
        let vb = VarBuilder::from_buffered_safetensors(file, DType::F32, &Device::Cpu).unwrap();
        let network = SegmentationNetwork::new(&problem.network, vb).unwrap();
        let extent = problem.batch.extent;
        let shape = [&[extent.batch, 1], &extent.shape()[3 - problem.graph.dimensions..]].concat();
        let images = Tensor::from_slice(&problem.batch.images, shape, &Device::Cpu).unwrap();
        let by_output = network.forward_t(&images, false).unwrap().transpose(0, 1).unwrap();
        assert_close("logits", by_output.flatten_all().unwrap().to_vec1().unwrap(), &expected, 1e-4);
    }
}
