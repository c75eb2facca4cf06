//! The inputs and results of a training or inference step, which all executors share.

use crate::{ChannelMoments, Extent};

/// Whether a forward pass is followed by a backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Batch norm uses the batch's statistics, and activations are kept for the backward pass.
    Training,
    /// Batch norm uses its running statistics.
    Inference,
}

/// Normalised images or volumes of one size, with their targets.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The shape of the images, which have one channel.
    pub extent: Extent,
    /// The pixels, by volume, slice, row and column.
    pub images: Vec<f32>,
    /// Target probabilities, by class and then as in `images`. A pixel whose probabilities are all 0 is ignored. Empty
    /// if no loss is needed.
    pub targets: Vec<f32>,
}

/// A weighted sum of cross-entropy and soft Dice loss.
///
/// Several outputs go through a softmax, and Dice is averaged over all classes. A single output goes through a sigmoid,
/// and Dice is that of the foreground. Dice is taken over the whole batch, with 1 added to its numerator and
/// denominator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    /// The weight of the mean cross-entropy.
    pub cross_entropy: f32,
    /// The weight of one minus soft Dice.
    pub dice: f32,
}

/// The result of a forward and backward pass.
#[derive(Clone, Debug)]
pub struct StepOutput<Tensor> {
    /// The loss.
    pub loss: f32,
    /// The gradient of the flat parameters. The executor's next step may overwrite it.
    pub gradient: Tensor,
    /// The batch's statistics for each batch norm channel.
    pub moments: Vec<ChannelMoments>,
}

/// The result of a forward pass.
#[derive(Clone, Debug)]
pub struct Inference {
    /// The logits, by output, volume, slice, row and column.
    pub logits: Vec<f32>,
    /// The loss, if it was asked for.
    pub loss: Option<f32>,
}

/// The coefficients of one optimiser step, in a form that covers both AdamW and Adagrad:
///
/// ```text
/// first_moment  = first_moment_decay * first_moment + gradient_weight * gradient
/// second_moment = second_moment_decay * second_moment + squared_gradient_weight * gradient^2
/// denominator   = denominator_scale * sqrt(second_moment) + denominator_offset
/// parameter     = parameter_decay * parameter - first_moment / denominator
/// ```
// CUDA's `optimiser_step` kernel takes it by value.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct OptimiserStep {
    /// Adam's beta1, and 0 for Adagrad.
    pub first_moment_decay: f32,
    /// 1 - beta1, and 1 for Adagrad.
    pub gradient_weight: f32,
    /// Adam's beta2, and 1 for Adagrad.
    pub second_moment_decay: f32,
    /// 1 - beta2, and 1 for Adagrad.
    pub squared_gradient_weight: f32,
    /// The reciprocal of the learning rate, with Adam's bias corrections.
    pub denominator_scale: f32,
    /// Epsilon over the learning rate, with the bias correction of Adam's first moment.
    pub denominator_offset: f32,
    /// Decoupled weight decay, as the factor 1 - learning rate * weight decay.
    pub parameter_decay: f32,
}
