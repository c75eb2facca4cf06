use candle_core::{Device, Tensor};
use lungaug_core::simd::{levels, with_level};
use lungaug_core::{Normals, Seed};
use lungaug_kernels::Loss;
use rayon::prelude::*;

use super::reference::{self, Reference};
use super::{Executor, Lesson, new};
use crate::NetworkKind::{FusionNet, Unet};
use crate::batch::{Batch, checked_extent};
use crate::network::{Graph, Weights};
use crate::{Architecture, DeviceRequest, ExecutorKind, Hardware, NetworkKind, Precision};

const LOSS: Loss = Loss { cross_entropy: 0.7, dice: 1.3 };

struct Case {
    network: Architecture,
    graph: Graph,
    parameters: Vec<f32>,
    batch: Batch,
}

impl Case {
    /// Targets are hard, soft or ignored. Batch norm's parameters are moved off their neutral start.
    fn new(kind: NetworkKind, [width, depth, outputs]: [usize; 3], [images, rows, columns]: [usize; 3]) -> Self {
        let network = Architecture { kind, width, depth, outputs };
        let (graph, extent) = (network.graph().unwrap(), checked_extent(images, rows, columns).unwrap());
        let (mut normals, mut draws) = (Normals::new(1), Seed::new(2).draws());
        let mut parameters = Weights::initial(&graph, Seed::new(3)).parameters;
        graph.units().for_each(|(_, unit)| normals.add(&mut parameters[unit.norm.clone()], 0.2));
        let (pixels, classes) = (extent.pixels(), outputs.max(2));
        let mut batch = Batch { extent, images: vec![0.3; pixels], targets: vec![0.0; classes * pixels] };
        normals.add(&mut batch.images, 1.0);
        for pixel in (0..pixels).filter(|pixel| pixel % 7 != 3) {
            [0.25, 0.75].into_iter().for_each(|share| batch.targets[draws.below(classes) * pixels + pixel] += share);
        }
        Self { network, graph, parameters, batch }
    }

    fn reference_loss(&self, nudged: usize, by: f64) -> f64 {
        let mut parameters: Vec<f64> = self.parameters.iter().map(|&value| value.into()).collect();
        parameters[nudged] += by;
        reference::loss(&Reference::new(&parameters).logits(self.network, &self.batch), &self.batch.targets, LOSS)
    }

    fn parameters_on(&self, device: &Device) -> Tensor {
        Tensor::new(self.parameters.as_slice(), device).unwrap()
    }

    fn gradient(&self, executor: &mut dyn Executor, device: &Device) -> Vec<f32> {
        executor.learn(&self.parameters_on(device), &self.batch, LOSS).unwrap().gradient.to_vec1().unwrap()
    }

    /// The tuned executor at every SIMD level and on a GPU if one answers, and last the plain one.
    fn executors(&self) -> Vec<(&'static str, Box<dyn Executor>, Device)> {
        let tuned = levels()
            .into_iter()
            .map(|(name, level)| (name, with_level(level, || new(ExecutorKind::Tuned, &self.graph)), Device::Cpu));
        let request = DeviceRequest {
            executor: Some(ExecutorKind::Tuned),
            precision: Some(Precision::F32),
            ..DeviceRequest::default()
        };
        let gpus = Hardware::candidates(request).unwrap().into_iter().filter(|way| way.device.is_cuda());
        let on_gpu = gpus.map(|way| ("gpu", way.executor(&self.graph).unwrap(), way.device));
        tuned.chain(on_gpu).chain([("plain", new(ExecutorKind::Plain, &self.graph), Device::Cpu)]).collect()
    }
}

fn odd_cases() -> [Case; 8] {
    [
        Case::new(Unet, [1, 1, 1], [2, 7, 5]),
        Case::new(Unet, [3, 2, 3], [3, 13, 18]),
        Case::new(Unet, [17, 1, 1], [2, 9, 11]),
        Case::new(Unet, [35, 0, 5], [1, 3, 51]),
        Case::new(Unet, [24, 1, 2], [1, 5, 8]),
        Case::new(FusionNet, [8, 1, 3], [2, 5, 7]),
        Case::new(FusionNet, [3, 2, 6], [3, 10, 13]),
        Case::new(FusionNet, [17, 1, 1], [2, 5, 7]),
    ]
}

fn assert_close(what: &str, found: impl IntoIterator<Item = f32>, expected: &[f64], tolerance: f64) {
    let (found, scale) =
        (found.into_iter().collect::<Vec<_>>(), expected.iter().fold(1e-6, |most: f64, value| most.max(value.abs())));
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((f64::from(found) - expected).abs() <= tolerance * scale, "{what}[{index}] is {found}, not {expected}");
    }
}

#[test]
fn outputs_agree_with_the_f64_reference() {
    for case in odd_cases() {
        let precise: Vec<f64> = case.parameters.iter().map(|&value| value.into()).collect();
        let mut reference = Reference::new(&precise);
        let logits = reference.logits(case.network, &case.batch);
        let loss = reference::loss(&logits, &case.batch.targets, LOSS);
        for (name, mut executor, device) in case.executors() {
            let parameters = case.parameters_on(&device);
            let Lesson { loss: value, moments, .. } = executor.learn(&parameters, &case.batch, LOSS).unwrap();
            assert_close(
                &format!("{name} moments"),
                moments.iter().flat_map(|m| [m.mean, m.variance]),
                reference.moments.as_flattened(),
                2e-5,
            );
            let inference = executor.infer(&parameters, &moments, &case.batch, Some(LOSS)).unwrap();
            assert_close(&format!("{name} loss"), [value, inference.loss.unwrap()], &[loss; 2], 1e-5);
            assert_close(&format!("{name} logits"), inference.logits, &logits.concat(), 5e-5);
        }
    }
}

#[test]
fn gradients_agree_with_differences_of_the_f64_reference() {
    for case in odd_cases() {
        let mut draws = Seed::new(4).draws();
        let mut probes = |tensor: std::ops::Range<usize>| -> Vec<usize> {
            [tensor.start, tensor.end - 1]
                .into_iter()
                .chain((0..14).map(|_| tensor.start + draws.below(tensor.len())))
                .collect()
        };
        let probed: Vec<Vec<usize>> = case.graph.tensors().map(&mut probes).collect();
        let slope = |&index: &usize| (case.reference_loss(index, 1e-7) - case.reference_loss(index, -1e-7)) / 2e-7;
        let expected: Vec<Vec<f64>> = probed.iter().map(|indices| indices.par_iter().map(slope).collect()).collect();
        for (name, mut executor, device) in case.executors() {
            let gradient = case.gradient(executor.as_mut(), &device);
            for (tensor, (indices, expected)) in probed.iter().zip(&expected).enumerate() {
                assert_close(
                    &format!("{name} tensor {tensor}"),
                    indices.iter().map(|&index| gradient[index]),
                    expected,
                    5e-4,
                );
            }
        }
    }
}

/// Flat air gives pooling equal values to choose from, and the size gives every pass several jobs.
fn large_cases() -> [Case; 2] {
    [Case::new(Unet, [19, 2, 4], [3, 70, 91]), Case::new(FusionNet, [19, 2, 4], [3, 41, 47])].map(|mut case| {
        case.batch.images[..20 * 91].fill(-1.5);
        case
    })
}

#[test]
fn every_parameter_gets_the_same_gradient_from_both_executors() {
    for case in large_cases() {
        let gradients: Vec<_> = case
            .executors()
            .into_iter()
            .map(|(name, mut executor, device)| (name, case.gradient(executor.as_mut(), &device)))
            .collect();
        let plain: Vec<f64> = gradients.last().unwrap().1.iter().map(|&value| value.into()).collect();
        for (name, gradient) in &gradients {
            assert!(gradient.iter().all(|value| value.is_normal()), "{name} leaves a parameter without a gradient");
            // A value within rounding of 0 can fall on either side of a ReLU, so whole tensors are compared.
            for tensor in case.graph.tensors() {
                let pairs = gradient[tensor.clone()].iter().zip(&plain[tensor.clone()]);
                let (error, size) =
                    pairs.fold((0.0, 0.0), |(error, size), (&a, b)| (error + (f64::from(a) - b).powi(2), size + b * b));
                assert!((error / size).sqrt() < 0.02, "{name} {tensor:?}: {}", (error / size).sqrt());
            }
        }
    }
}

#[test]
fn threads_and_earlier_batches_change_no_bit() {
    for case in large_cases() {
        let other = Case::new(case.network.kind, [19, 2, 4], [2, 131, 83]);
        let expected = case.gradient(new(ExecutorKind::Tuned, &case.graph).as_mut(), &Device::Cpu);
        for threads in [1, 2, 7, 64] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut executor = new(ExecutorKind::Tuned, &case.graph);
            pool.install(|| other.gradient(executor.as_mut(), &Device::Cpu));
            assert!(pool.install(|| case.gradient(executor.as_mut(), &Device::Cpu)) == expected, "{threads} threads");
        }
    }
}

#[test]
fn a_repeated_step_survives_other_sizes_and_inference() {
    for kind in [Unet, FusionNet] {
        let [case, larger] = [[2, 12, 16], [3, 30, 21]].map(|extent| Case::new(kind, [8, 2, 3], extent));
        for (name, mut executor, device) in case.executors() {
            let parameters = case.parameters_on(&device);
            let first = executor.learn(&parameters, &case.batch, LOSS).unwrap();
            let expected: Vec<f64> = first.gradient.to_vec1::<f32>().unwrap().into_iter().map(f64::from).collect();
            for step in 0..12 {
                match step {
                    3 => drop(executor.infer(&parameters, &first.moments, &larger.batch, None).unwrap()),
                    6 | 9 => drop(executor.learn(&parameters, &larger.batch, LOSS).unwrap()),
                    _ => (),
                }
                let found = executor.learn(&parameters, &case.batch, LOSS).unwrap().gradient.to_vec1().unwrap();
                assert_close(&format!("{name} step {step}"), found, &expected, 1e-3);
            }
        }
    }
}
