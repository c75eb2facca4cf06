//! The graph in candle's own operations, for any device.

use candle_core::{D, Result, Tensor, Var};
use lungaug_kernels::{ChannelMoments, Extent, Loss, NORM_EPSILON, Update};
use std::ops::Range;

use super::{Executor, Inference, Lesson};
use crate::batch::Batch;
use crate::network::{Graph, Op, UP_SIDE};

pub struct Plain(pub Graph);

impl Executor for Plain {
    fn learn(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<Lesson> {
        let parameters = Var::from_tensor(parameters)?;
        let (logits, measured) = self.logits(&parameters, None, batch)?;
        let [means, variances] = measured.map(|parts| Tensor::cat(&parts, 0)?.to_vec1::<f32>());
        let moments = means?.into_iter().zip(variances?).map(|(mean, variance)| ChannelMoments { mean, variance });
        let loss = loss_of(&logits, &batch.targets, batch.extent.width, loss)?;
        // A gradient holds on to its graph, and so would everything computed from it.
        let gradient = loss.backward()?.remove(&parameters).expect("the loss depends on the parameters").detach();
        Ok(Lesson { loss: loss.to_scalar()?, gradient, moments: moments.collect() })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let (logits, _) = self.logits(parameters, Some(moments), batch)?;
        let loss =
            loss.map(|loss| loss_of(&logits, &batch.targets, batch.extent.width, loss)?.to_scalar()).transpose()?;
        Ok(Inference { logits: logits.flatten_all()?.to_vec1()?, loss })
    }

    fn update(&self, update: Update, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        let blend = |row: usize, [old, new]: [f32; 2], term: &Tensor| {
            state.get(row)? * f64::from(old) + (term * f64::from(new))?
        };
        let (mean, squares) = (blend(1, update.mean, gradient)?, blend(2, update.squares, &gradient.sqr()?)?);
        let change = (&mean / squares.sqrt()?.affine(update.divisor[0].into(), update.divisor[1].into())?)?;
        *state = Tensor::stack(&[blend(0, [update.kept, -1.0], &change)?, mean, squares], 0)?;
        Ok(())
    }
}

impl Plain {
    /// The logits by output and pixel, and each unit's means and variances.
    fn logits(
        &self,
        parameters: &Tensor,
        fixed: Option<&[ChannelMoments]>,
        batch: &Batch,
    ) -> Result<(Tensor, [Vec<Tensor>; 2])> {
        let (graph, device, extent) = (&self.0, parameters.device(), batch.extent);
        let part = |place: &Range<usize>| parameters.narrow(0, place.start, place.len());
        let images = Tensor::from_slice(&batch.images, (extent.batch, 1, extent.height, extent.width), device)?;
        let (mut maps, mut measured) = (Vec::<Tensor>::new(), [Vec::new(), Vec::new()]);
        for node in &graph.nodes {
            let input = |number: usize| &maps[node.inputs[number]];
            let Op::Unit(unit) = &node.op else {
                maps.push(match &node.op {
                    Op::Up { weights, .. } => deconvolve(input(0), &part(weights)?, node.extent(extent))?,
                    Op::Sum => (input(0) + input(1))?,
                    _ => pool(input(0))?,
                });
                continue;
            };
            let read = |&input: &usize| match graph.nodes[input].level > node.level {
                true => upsample(&maps[input], node.extent(extent)),
                false => Ok(maps[input].clone()),
            };
            let inputs = node.inputs.iter().map(read).collect::<Result<Vec<_>>>()?;
            let joined = if inputs.is_empty() { images.clone() } else { Tensor::cat(&inputs, 1)? };
            let side = graph.kernel.side();
            let filters = part(&unit.filters)?.reshape((node.channels, (), side, side))?;
            // candle pads all sides alike.
            let padded = joined.pad_with_zeros(2, 0, side - 3)?.pad_with_zeros(3, 0, side - 3)?;
            let convolved = padded.contiguous()?.conv2d(&filters, 1, 1, 1, 1)?;

            let by_channel = (1, node.channels, 1, 1);
            let moment = |get: fn(&ChannelMoments) -> f32, of_batch: &dyn Fn() -> Result<Tensor>| match fixed {
                Some(moments) => {
                    Tensor::from_iter(moments[unit.moments.clone()].iter().map(get), device)?.reshape(by_channel)
                }
                None => of_batch(),
            };
            let mean = moment(|moments| moments.mean, &|| channel_mean(&convolved))?;
            let centred = convolved.broadcast_sub(&mean)?;
            let variance = moment(|moments| moments.variance, &|| channel_mean(&centred.sqr()?))?;
            let norm = part(&unit.norm)?.reshape((2, node.channels, 1, 1))?;
            let slope = (norm.narrow(0, 0, 1)? / (&variance + f64::from(NORM_EPSILON))?.sqrt()?)?;
            maps.push(centred.broadcast_mul(&slope)?.broadcast_add(&norm.narrow(0, 1, 1)?)?.relu()?);
            measured[0].push(mean.detach().flatten_all()?);
            measured[1].push(variance.detach().flatten_all()?);
        }

        let biases = graph.head.end - graph.outputs;
        let weights = part(&(graph.head.start..biases))?.reshape((graph.outputs, ()))?;
        let features = maps[maps.len() - 1].transpose(0, 1)?.reshape((graph.features(), extent.pixels()))?;
        Ok((weights.matmul(&features)?.broadcast_add(&part(&(biases..graph.head.end))?.unsqueeze(1)?)?, measured))
    }
}

/// One axis at a time, which keeps each of candle's running sums short.
fn channel_mean(map: &Tensor) -> Result<Tensor> {
    map.mean_keepdim(3)?.mean_keepdim(2)?.mean_keepdim(0)
}

/// candle's `max_pool2d` passes back a quarter of the gradient, and its `max` passes all of it to each of equal values.
fn pool(map: &Tensor) -> Result<Tensor> {
    let (batch, channels, height, width) = map.dims4()?;
    let even = map.pad_with_same(2, 0, height % 2)?.pad_with_same(3, 0, width % 2)?;
    let (rows, columns) = (height.div_ceil(2), width.div_ceil(2));
    let cells = even
        .reshape((batch * channels * rows, 2, columns, 2))?
        .transpose(1, 2)?
        .reshape((batch, channels, rows, columns, 4))?;
    cells.gather(&cells.argmax_keepdim(D::Minus1)?, D::Minus1)?.squeeze(D::Minus1)
}

/// candle's `upsample_nearest2d` overwrites the gradient that other readers gave.
fn upsample(map: &Tensor, to: Extent) -> Result<Tensor> {
    let (batch, channels, height, width) = map.dims4()?;
    let rows = batch * channels * height;
    let doubled = map.reshape((rows, 1, width, 1))?.broadcast_as((rows, 2, width, 2))?;
    doubled.reshape((batch, channels, 2 * height, 2 * width))?.narrow(2, 0, to.height)?.narrow(3, 0, to.width)
}

/// The taps do not overlap, so it is a matrix product.
fn deconvolve(map: &Tensor, weights: &Tensor, to: Extent) -> Result<Tensor> {
    let (batch, channels, height, width) = map.dims4()?;
    let biases = weights.dim(0)? - to.channels;
    let pixels = map.permute((0, 2, 3, 1))?.reshape(((), channels))?;
    let taps = pixels.matmul(&weights.narrow(0, 0, biases)?.reshape((channels, ()))?)?;
    let spread = taps.reshape((batch, height, width, to.channels, UP_SIDE, UP_SIDE))?.permute((0, 3, 1, 4, 2, 5))?;
    let large = spread.reshape((batch, to.channels, UP_SIDE * height, UP_SIDE * width))?;
    let biases = weights.narrow(0, biases, to.channels)?.reshape((1, to.channels, 1, 1))?;
    large.narrow(2, 0, to.height)?.narrow(3, 0, to.width)?.broadcast_add(&biases)
}

/// The loss of logits by output and pixel. Sums go along rows of `width` first, which keeps each short.
fn loss_of(logits: &Tensor, targets: &[f32], width: usize, loss: Loss) -> Result<Tensor> {
    let outputs = logits.dim(0)?;
    let logits = if outputs == 1 { Tensor::cat(&[&logits.zeros_like()?, logits], 0)? } else { logits.clone() };
    let targets = Tensor::from_slice(targets, logits.shape(), logits.device())?;
    let shifted = logits.broadcast_sub(&logits.detach().max_keepdim(0)?)?;
    let log_probabilities = shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(0)?.log()?)?;
    let probabilities = log_probabilities.exp()?.broadcast_mul(&targets.sum_keepdim(0)?)?;

    let by_class = |values: Tensor| values.reshape((outputs.max(2), (), width))?.sum(2)?.sum(1);
    let sizes = by_class(targets.clone())?;
    let entropy = (by_class((&targets * log_probabilities)?)?.sum_all()?.neg()? / sizes.sum_all()?.maximum(1.0f32)?)?;
    let overlaps = by_class((&probabilities * &targets)?)?;
    let dice = (overlaps.affine(2.0, 1.0)? / ((by_class(probabilities)? + sizes)? + 1.0)?)?;
    let dice = dice.narrow(0, usize::from(outputs == 1), outputs)?.mean_all()?;
    entropy * f64::from(loss.cross_entropy) + dice.affine(-f64::from(loss.dice), loss.dice.into())?
}
