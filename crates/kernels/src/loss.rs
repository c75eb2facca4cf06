//! Cross-entropy and soft Dice loss: one pass for the sums over the batch, and one for the gradient.

use std::f32::consts::{LN_2, LOG2_E};

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, SimdBase, SimdFloat, Vector, exp2, load_partial, log2, splat};
use lungaug_network::{Loss, WriteMode};
use rayon::prelude::*;

use crate::features::store;
use crate::head::{JOB_GROUPS, Logits};
use crate::jobs::parallel_sum;

/// Probabilities are clamped at two to this power, so that gradients never become subnormal, which is slow on many
/// processors.
const MIN_EXPONENT: f32 = -40.0;

/// The softmax and the targets of 16 pixels, with one line per class.
struct PixelGroup<'a> {
    probabilities: Vec<Line>,
    targets: Vec<Line>,
    /// The whole batch's targets, with one plane of `pixels` per class.
    target_planes: &'a [f32],
    pixels: usize,
}

/// What each pixel of a group adds to the mean cross-entropy.
struct PixelTerms<S: Simd> {
    /// The sum of its targets: 1, or 0 if it is ignored.
    weight: Vector<S>,
    cross_entropy: Vector<S>,
}

impl<'a> PixelGroup<'a> {
    fn new(target_planes: &'a [f32], pixels: usize) -> Self {
        let lines = vec![Line::default(); target_planes.len() / pixels];
        Self { probabilities: lines.clone(), targets: lines, target_planes, pixels }
    }

    /// Loads group `index` of the batch, and computes the softmax of its `logits`.
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, index: usize, logits: &[Line]) -> PixelTerms<S> {
        // A single logit is the foreground's, and the background's is then 0.
        let first_output_class = self.probabilities.len() - logits.len();
        self.probabilities[0] = Line::default();
        self.probabilities[first_output_class..].copy_from_slice(logits);
        let mut largest = self.probabilities[0].get(simd);
        for logit in &self.probabilities {
            largest = largest.max(logit.get(simd));
        }
        let mut sum_exp = splat(simd, 0.0);
        let mut weight = splat(simd, 0.0);
        let mut target_logit = splat(simd, 0.0);
        let planes = self.target_planes.chunks(self.pixels);
        for ((value, target), plane) in self.probabilities.iter_mut().zip(&mut self.targets).zip(planes) {
            let logit = value.get(simd) - largest;
            target.set(load_partial(simd, &plane[index * LANES..], 0.0));
            value.set(exp2((logit * LOG2_E).max(MIN_EXPONENT)));
            sum_exp += value.get(simd);
            weight += target.get(simd);
            target_logit = target.get(simd).mul_add(logit, target_logit);
        }
        let normaliser = sum_exp.recip();
        for value in &mut self.probabilities {
            value.set(value.get(simd) * normaliser);
        }
        PixelTerms { weight, cross_entropy: weight * log2(sum_exp) * LN_2 - target_logit }
    }
}

/// Sums over the whole batch.
struct BatchSums {
    labelled_pixels: f64,
    cross_entropy: f64,
    by_class: Vec<DiceSums>,
}

struct DiceSums {
    /// The sum of probability times target.
    intersection: f64,
    /// The sum of the probabilities plus that of the targets.
    sizes: f64,
}

/// The Dice loss's derivative in one class's probability is `target * per_target + pixel weight * per_weight`.
#[derive(Clone, Copy, Default)]
struct DiceDerivative {
    per_target: f32,
    per_weight: f32,
}

impl DiceDerivative {
    #[inline(always)]
    fn at<S: Simd>(self, target: Vector<S>, weight: Vector<S>) -> Vector<S> {
        target.mul_add(self.per_target, weight * self.per_weight)
    }
}

/// Returns the loss, and replaces the logits by their gradient.
pub fn value_and_gradient(level: Level, loss: Loss, logits: &mut Logits, targets: &[f32]) -> f32 {
    let outputs = logits.outputs;
    let classes = outputs.max(2);
    assert_eq!(targets.len(), classes * logits.pixels, "each class needs a plane of targets");
    let sums = batch_sums(level, logits, targets, classes);

    let cross_entropy_scale = f64::from(loss.cross_entropy) / sums.labelled_pixels.max(1.0);
    let class_weight = f64::from(loss.dice) / outputs as f64;
    let mut value = cross_entropy_scale * sums.cross_entropy + f64::from(loss.dice);
    let mut dice_derivatives = vec![DiceDerivative::default(); classes];
    // A binary task leaves the background out of Dice.
    for (derivative, dice) in dice_derivatives.iter_mut().zip(&sums.by_class).skip(classes - outputs) {
        let numerator = 2.0 * dice.intersection + 1.0;
        let denominator = dice.sizes + 1.0;
        value -= class_weight * numerator / denominator;
        *derivative = DiceDerivative {
            per_target: (-2.0 * class_weight / denominator) as f32,
            per_weight: (class_weight * numerator / (denominator * denominator)) as f32,
        };
    }
    write_gradient(level, logits, targets, cross_entropy_scale as f32, &dice_derivatives);
    value as f32
}

fn batch_sums(level: Level, logits: &mut Logits, targets: &[f32], classes: usize) -> BatchSums {
    let Logits { outputs, pixels, .. } = *logits;
    let jobs = logits.lines_mut().par_chunks(JOB_GROUPS * outputs).enumerate();
    // Two sums for the cross-entropy, then two for each class's Dice.
    let totals = parallel_sum(jobs, 2 + 2 * classes, |(job, logits), totals| {
        let mut group = PixelGroup::new(targets, pixels);
        let (overall, by_class) = totals.split_at_mut(2);
        let by_class = by_class.as_chunks_mut().0;
        dispatch!(level, simd => for (index, logits) in (job * JOB_GROUPS..).zip(logits.chunks_exact(outputs)) {
            let PixelTerms { weight, cross_entropy } = group.load(simd, index, logits);
            store(WriteMode::Accumulate, weight, &mut overall[0]);
            store(WriteMode::Accumulate, cross_entropy, &mut overall[1]);
            let lines = group.probabilities.iter().zip(&group.targets);
            for ([intersection, sizes], (probability, target)) in by_class.iter_mut().zip(lines) {
                let probability = probability.get(simd);
                let target = target.get(simd);
                store(WriteMode::Accumulate, probability * target, intersection);
                store(WriteMode::Accumulate, probability.mul_add(weight, target), sizes);
            }
        });
    });
    let totals: Vec<f64> = totals.iter().map(|lanes| lanes.iter().sum()).collect();
    let by_class = totals[2..].as_chunks().0.iter().map(|&[intersection, sizes]| DiceSums { intersection, sizes });
    BatchSums { labelled_pixels: totals[0], cross_entropy: totals[1], by_class: by_class.collect() }
}

fn write_gradient(
    level: Level,
    logits: &mut Logits,
    targets: &[f32],
    cross_entropy_scale: f32,
    dice: &[DiceDerivative],
) {
    let Logits { outputs, pixels, .. } = *logits;
    let first_output_class = dice.len() - outputs;
    logits.lines_mut().par_chunks_mut(JOB_GROUPS * outputs).enumerate().for_each(|(job, logits)| {
        let mut group = PixelGroup::new(targets, pixels);
        dispatch!(level, simd => for (index, logits) in (job * JOB_GROUPS..).zip(logits.chunks_exact_mut(outputs)) {
            let weight = group.load(simd, index, logits).weight;
            // The softmax's Jacobian subtracts the mean derivative, weighted by the probabilities.
            let mut mean_derivative = splat(simd, 0.0);
            for ((probability, target), dice) in group.probabilities.iter().zip(&group.targets).zip(dice) {
                mean_derivative = dice.at(target.get(simd), weight).mul_add(probability.get(simd), mean_derivative);
            }
            for (logit, class) in logits.iter_mut().zip(first_output_class..) {
                let probability = group.probabilities[class].get(simd);
                let target = group.targets[class].get(simd);
                let from_cross_entropy = probability.mul_sub(weight, target) * cross_entropy_scale;
                logit.set(probability.mul_add(dice[class].at(target, weight) - mean_derivative, from_cross_entropy));
            }
        });
    });
}
