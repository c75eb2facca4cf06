//! Both networks and their loss from the definitions, in f64 and plain loops. It shares nothing with the executors, not
//! even the graph.

use lungaug_core::ndarray::{Array4, Axis, concatenate};
use lungaug_kernels::Loss;

use crate::batch::Batch;
use crate::{Architecture, NetworkKind};

type Map = Array4<f64>;

pub struct Reference<'a> {
    parameters: &'a [f64],
    /// Each channel's mean and variance, in order.
    pub moments: Vec<[f64; 2]>,
}

impl<'a> Reference<'a> {
    pub fn new(parameters: &'a [f64]) -> Self {
        Self { parameters, moments: Vec::new() }
    }

    fn take(&mut self, count: usize) -> &'a [f64] {
        self.parameters.split_off(..count).unwrap()
    }

    fn unit(&mut self, input: &Map, channels: usize, side: usize) -> Map {
        let (batch, inputs, height, width) = input.dim();
        let len = inputs * side * side;
        let (filters, factors, offsets) = (self.take(channels * len), self.take(channels), self.take(channels));
        let mut out = Map::from_shape_fn((batch, channels, height, width), |(image, channel, y, x)| {
            let taps = filters[channel * len..][..len].iter().enumerate();
            let read = |tap: usize| {
                let [y, x] = [y + tap / side % side, x + tap % side].map(|at| at.wrapping_sub(1));
                input.get((image, tap / (side * side), y, x))
            };
            taps.map(|(tap, weight)| weight * read(tap).unwrap_or(&0.0)).sum()
        });
        for (channel, mut values) in out.axis_iter_mut(Axis(1)).enumerate() {
            let (mean, variance) = (values.mean().unwrap(), values.var(0.0));
            values.mapv_inplace(|value| {
                ((value - mean) / (variance + 1e-5).sqrt() * factors[channel] + offsets[channel]).max(0.0)
            });
            self.moments.push([mean, variance]);
        }
        out
    }

    fn unet(&mut self, input: &Map, channels: usize, below: usize) -> Map {
        let first = self.unit(input, channels, 3);
        let skip = self.unit(&first, channels, 3);
        if below == 0 {
            return skip;
        }
        let (batch, _, height, width) = skip.dim();
        let deep = self.unet(&pool(&skip), 2 * channels, below - 1);
        let upsampled = Map::from_shape_fn((batch, 2 * channels, height, width), |(image, channel, y, x)| {
            deep[(image, channel, y / 2, x / 2)]
        });
        let joined = self.unit(&concatenate![Axis(1), upsampled, skip], channels, 3);
        self.unit(&joined, channels, 3)
    }

    fn fusion_block(&mut self, input: &Map, channels: usize) -> Map {
        let entered = self.unit(input, channels, 4);
        let residual = (0..3).fold(entered.clone(), |last, _| self.unit(&last, channels, 4));
        self.unit(&(entered + residual), channels, 4)
    }

    fn fusionnet(&mut self, input: &Map, channels: usize, below: usize) -> Map {
        let skip = self.fusion_block(input, channels);
        if below == 0 {
            return skip;
        }
        let deep = self.fusionnet(&pool(&skip), 2 * channels, below - 1);
        let (weights, biases) = (self.take(2 * channels * channels * 4), self.take(channels));
        let raised = Map::from_shape_fn(skip.dim(), |(image, channel, y, x)| {
            let weight = |from: usize| weights[(from * channels + channel) * 4 + y % 2 * 2 + x % 2];
            biases[channel]
                + (0..2 * channels).map(|from| deep[(image, from, y / 2, x / 2)] * weight(from)).sum::<f64>()
        });
        self.fusion_block(&(raised + skip), channels)
    }

    /// By output, then by pixel.
    pub fn logits(&mut self, network: Architecture, batch: &Batch) -> Vec<Vec<f64>> {
        let shape = (batch.extent.batch, 1, batch.extent.height, batch.extent.width);
        let images = Map::from_shape_vec(shape, batch.images.iter().map(|&value| value.into()).collect()).unwrap();
        let features = match network.kind {
            NetworkKind::Unet => self.unet(&images, network.width, network.depth),
            NetworkKind::FusionNet => self.fusionnet(&images, network.width, network.depth),
        };
        let (weights, biases) = (self.take(network.outputs * network.width), self.take(network.outputs));
        assert!(self.parameters.is_empty());
        let output = |(weights, bias): (&[f64], &f64)| {
            let pixels = features.lanes(Axis(1)).into_iter();
            pixels.map(|pixel| bias + pixel.iter().zip(weights).map(|(a, b)| a * b).sum::<f64>()).collect()
        };
        weights.chunks(network.width).zip(biases).map(output).collect()
    }
}

fn pool(map: &Map) -> Map {
    let (batch, channels, height, width) = map.dim();
    Map::from_shape_fn((batch, channels, height.div_ceil(2), width.div_ceil(2)), |(image, channel, y, x)| {
        (0..4).filter_map(|i| map.get((image, channel, 2 * y + i / 2, 2 * x + i % 2))).fold(f64::MIN, |a, &b| a.max(b))
    })
}

pub fn loss(logits: &[Vec<f64>], targets: &[f32], loss: Loss) -> f64 {
    let (pixels, classes) = (logits[0].len(), logits.len().max(2));
    let (mut entropy, mut count, mut sums) = (0.0, 0.0, vec![[0.0; 2]; classes]);
    for pixel in 0..pixels {
        let shares: Vec<f64> = (0..classes).map(|class| targets[class * pixels + pixel].into()).collect();
        let odds: Vec<f64> = [1.0]
            .into_iter()
            .skip(usize::from(logits.len() > 1))
            .chain(logits.iter().map(|plane| plane[pixel].exp()))
            .collect();
        if shares.iter().any(|&share| share > 0.0) {
            count += 1.0;
            for class in 0..classes {
                let probability = odds[class] / odds.iter().sum::<f64>();
                entropy -= shares[class] * probability.ln();
                sums[class] =
                    [sums[class][0] + probability * shares[class], sums[class][1] + probability + shares[class]];
            }
        }
    }
    let dice: f64 =
        sums[classes - logits.len()..].iter().map(|[overlap, sizes]| (2.0 * overlap + 1.0) / (sizes + 1.0)).sum();
    f64::from(loss.cross_entropy) * entropy / count + f64::from(loss.dice) * (1.0 - dice / logits.len() as f64)
}
