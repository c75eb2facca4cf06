//! Cross-entropy and soft Dice loss in candle's operations.
//!
//! candle-nn's own losses do not serve. `cross_entropy` takes class indices, so it has neither soft targets nor ignored
//! pixels. `binary_cross_entropy_with_logit` gives NaN once the sigmoid saturates, and there is no Dice loss.

use candle_core::{Result, Tensor};
use candle_nn::ops::log_softmax;
use lungaug_network::Loss;

const CLASS_DIM: usize = 1;

/// The weighted sum of cross-entropy and soft Dice loss that [`Loss`] describes, as a scalar tensor.
///
/// `logits` have the shape (batch, outputs, height, width), or (batch, outputs, depth, height, width). `targets` are
/// probabilities of that shape with a plane for each class, where a single output has two classes. A pixel whose
/// probabilities are all 0 is ignored.
pub fn segmentation_loss(logits: &Tensor, targets: &Tensor, weights: Loss) -> Result<Tensor> {
    let outputs = logits.dim(CLASS_DIM)?;
    let is_binary = outputs == 1;
    // The sigmoid of a logit is its softmax beside a logit of 0.
    let logits = if is_binary { Tensor::cat(&[&logits.zeros_like()?, logits], CLASS_DIM)? } else { logits.clone() };
    let log_probabilities = log_softmax(&logits, CLASS_DIM)?;
    let target_sizes = sum_per_class(targets)?;

    let labelled_pixels = target_sizes.sum_all()?.maximum(1.0f32)?;
    let log_likelihood = sum_per_class(&(targets * &log_probabilities)?)?.sum_all()?;
    let cross_entropy = (log_likelihood.neg()? / labelled_pixels)?;

    let is_labelled = targets.sum_keepdim(CLASS_DIM)?;
    let probabilities = log_probabilities.exp()?.broadcast_mul(&is_labelled)?;
    let intersections = sum_per_class(&(&probabilities * targets)?)?;
    let sizes = (sum_per_class(&probabilities)? + target_sizes)?;
    let dice_per_class = (intersections.affine(2.0, 1.0)? / (sizes + 1.0)?)?;
    let first_scored_class = usize::from(is_binary);
    let dice_loss = (1.0 - dice_per_class.narrow(0, first_scored_class, outputs)?.mean_all()?)?;

    cross_entropy * f64::from(weights.cross_entropy) + (dice_loss * f64::from(weights.dice))?
}

/// Sums one axis at a time, because a single long float32 sum loses precision.
fn sum_per_class(values: &Tensor) -> Result<Tensor> {
    (CLASS_DIM + 1..values.rank()).rev().try_fold(values.clone(), |sums, dim| sums.sum(dim))?.sum(0)
}
