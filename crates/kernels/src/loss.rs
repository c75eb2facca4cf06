//! Cross-entropy and soft Dice: one pass for the sums over the batch, and one for the gradient.

use std::f32::consts::{LN_2, LOG2_E};

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, SimdBase, SimdFloat, Vector, exp2, load_partial, log2, splat};
use rayon::prelude::*;

use crate::Loss;
use crate::head::{JOB_GROUPS, Logits};
use crate::jobs::summed;

/// Probabilities stop at two to this power, so that gradients never become subnormal, which is slow on many processors.
const LOWEST_EXPONENT: f32 = -40.0;

/// Sixteen pixels' probabilities and targets, by class.
struct Group<'a> {
    probabilities: Vec<Line>,
    shares: Vec<Line>,
    targets: &'a [f32],
    pixels: usize,
}

impl<'a> Group<'a> {
    fn new(targets: &'a [f32], pixels: usize) -> Self {
        let lines = vec![Line::default(); targets.len() / pixels];
        Self { probabilities: lines.clone(), shares: lines, targets, pixels }
    }

    /// Loads the group with this number. Gives how much each pixel counts, and its cross-entropy.
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, number: usize, logits: &[Line]) -> [Vector<S>; 2] {
        // A single logit is the second of two, and the first is 0.
        let implied = self.probabilities.len() - logits.len();
        self.probabilities[0] = Line::default();
        self.probabilities[implied..].copy_from_slice(logits);
        let mut largest = self.probabilities[0].get(simd);
        for logit in &self.probabilities {
            largest = largest.max(logit.get(simd));
        }
        let [mut total, mut counted, mut chosen] = [splat(simd, 0.0); 3];
        for ((value, share), plane) in
            self.probabilities.iter_mut().zip(&mut self.shares).zip(self.targets.chunks(self.pixels))
        {
            let logit = value.get(simd) - largest;
            share.set(load_partial(simd, &plane[number * LANES..], 0.0));
            value.set(exp2((logit * LOG2_E).max(LOWEST_EXPONENT)));
            total += value.get(simd);
            counted += share.get(simd);
            chosen = share.get(simd).mul_add(logit, chosen);
        }
        let per_total = total.recip();
        for value in &mut self.probabilities {
            value.set(value.get(simd) * per_total);
        }
        [counted, counted * log2(total) * LN_2 - chosen]
    }
}

pub fn value_and_gradient(level: Level, loss: Loss, logits: &mut Logits, targets: &[f32]) -> f32 {
    let (outputs, pixels) = (logits.outputs, logits.pixels);
    let classes = outputs.max(2);
    assert_eq!(targets.len(), classes * pixels, "each class needs a plane of targets");

    // The count and the cross-entropy, then for each class its overlap and its two sizes together.
    let jobs = logits.lines_mut().par_chunks(JOB_GROUPS * outputs).enumerate();
    let totals = summed(jobs, 2 + 2 * classes, |(job, logits), totals| {
        let (mut group, totals) = (Group::new(targets, pixels), totals.as_chunks_mut::<2>().0);
        dispatch!(level, simd => for (number, logits) in (job * JOB_GROUPS..).zip(logits.chunks_exact(outputs)) {
            let [counted, entropy] = group.load(simd, number, logits);
            add(&mut totals[0], [counted, entropy]);
            for ((totals, probability), share) in totals[1..].iter_mut().zip(&group.probabilities).zip(&group.shares) {
                let (probability, share) = (probability.get(simd), share.get(simd));
                add(totals, [probability * share, probability.mul_add(counted, share)]);
            }
        });
    });
    let totals: Vec<f64> = totals.iter().map(|lanes| lanes.iter().sum()).collect();

    let per_pixel = f64::from(loss.cross_entropy) / totals[0].max(1.0);
    let mut value = per_pixel * totals[1] + f64::from(loss.dice);
    // The slope of the loss in a class's probability is `share * slopes[0] + counted * slopes[1]`.
    let mut slopes = vec![[0.0; 2]; classes];
    for class in classes - outputs..classes {
        let (above, below) = (2.0 * totals[2 + 2 * class] + 1.0, totals[3 + 2 * class] + 1.0);
        let weight = f64::from(loss.dice) / outputs as f64;
        value -= weight * above / below;
        slopes[class] = [(-2.0 * weight / below) as f32, (weight * above / (below * below)) as f32];
    }

    logits.lines_mut().par_chunks_mut(JOB_GROUPS * outputs).enumerate().for_each(|(job, logits)| {
        let mut group = Group::new(targets, pixels);
        dispatch!(level, simd => for (number, logits) in (job * JOB_GROUPS..).zip(logits.chunks_exact_mut(outputs)) {
            let [counted, _] = group.load(simd, number, logits);
            let mut mean_slope = splat(simd, 0.0);
            for ((probability, share), slopes) in group.probabilities.iter().zip(&group.shares).zip(&slopes) {
                mean_slope = share.get(simd).mul_add(slopes[0], counted * slopes[1]).mul_add(probability.get(simd), mean_slope);
            }
            for (logit, class) in logits.iter_mut().zip(classes - outputs..) {
                let (probability, share) = (group.probabilities[class].get(simd), group.shares[class].get(simd));
                let slope = share.mul_add(slopes[class][0], counted * slopes[class][1]);
                logit.set(probability.mul_add(slope - mean_slope, probability.mul_sub(counted, share) * per_pixel as f32));
            }
        });
    });
    value as f32
}

#[inline(always)]
fn add<S: Simd>(totals: &mut [Line; 2], terms: [Vector<S>; 2]) {
    for (total, term) in totals.iter_mut().zip(terms) {
        total.set(total.get(term.simd) + term);
    }
}
