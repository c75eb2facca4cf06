//! Both networks and their loss, written from the definitions in f64 and plain loops, for tests. It shares nothing
//! with the executors, not even the graph.

use lungaug_core::ndarray::{Array4, Axis, concatenate};
use lungaug_network::{Architecture, Batch, Loss, NetworkKind};

/// Of shape (batch, channels, height, width).
type FeatureMaps = Array4<f64>;

/// One forward pass in training mode. Each layer takes its parameters off the front of those that are left.
pub struct ReferencePass<'a> {
    remaining_parameters: &'a [f64],
    /// The mean and then the variance of each batch norm channel, in execution order.
    pub moments: Vec<f64>,
}

impl<'a> ReferencePass<'a> {
    pub fn new(parameters: &'a [f64]) -> Self {
        Self { remaining_parameters: parameters, moments: Vec::new() }
    }

    fn take(&mut self, count: usize) -> &'a [f64] {
        self.remaining_parameters.split_off(..count).unwrap()
    }

    fn conv(&mut self, input: &FeatureMaps, channels: usize, side: usize) -> FeatureMaps {
        let (batch, in_channels, height, width) = input.dim();
        let filter_len = in_channels * side * side;
        let filters = self.take(channels * filter_len);
        FeatureMaps::from_shape_fn((batch, channels, height, width), |(image, channel, y, x)| {
            let mut sum = 0.0;
            for (tap, weight) in filters[channel * filter_len..][..filter_len].iter().enumerate() {
                // The padding above and to the left wraps around to an index that is out of range.
                let row = (y + tap / side % side).wrapping_sub(1);
                let column = (x + tap % side).wrapping_sub(1);
                sum += weight * input.get((image, tap / (side * side), row, column)).unwrap_or(&0.0);
            }
            sum
        })
    }

    fn conv_block(&mut self, input: &FeatureMaps, channels: usize, side: usize) -> FeatureMaps {
        let mut out = self.conv(input, channels, side);
        let weights = self.take(channels);
        let biases = self.take(channels);
        for (channel, mut values) in out.axis_iter_mut(Axis(1)).enumerate() {
            let mean = values.mean().unwrap();
            let variance = values.var(0.0);
            let std = (variance + 1e-5).sqrt();
            values.mapv_inplace(|value| ((value - mean) / std * weights[channel] + biases[channel]).max(0.0));
            self.moments.extend([mean, variance]);
        }
        out
    }

    fn unet(&mut self, input: &FeatureMaps, channels: usize, depth: usize) -> FeatureMaps {
        let first = self.conv_block(input, channels, 3);
        let skip = self.conv_block(&first, channels, 3);
        if depth == 0 {
            return skip;
        }
        let (batch, _, height, width) = skip.dim();
        let coarse = self.unet(&max_pool(&skip), 2 * channels, depth - 1);
        let upsampled = FeatureMaps::from_shape_fn((batch, 2 * channels, height, width), |(image, channel, y, x)| {
            coarse[(image, channel, y / 2, x / 2)]
        });
        let merged = self.conv_block(&concatenate![Axis(1), upsampled, skip], channels, 3);
        self.conv_block(&merged, channels, 3)
    }

    fn fusionnet_stage(&mut self, input: &FeatureMaps, channels: usize) -> FeatureMaps {
        let shortcut = self.conv_block(input, channels, 4);
        let residual = (0..3).fold(shortcut.clone(), |last, _| self.conv_block(&last, channels, 4));
        self.conv_block(&(shortcut + residual), channels, 4)
    }

    fn fusionnet(&mut self, input: &FeatureMaps, channels: usize, depth: usize) -> FeatureMaps {
        let skip = self.fusionnet_stage(input, channels);
        if depth == 0 {
            return skip;
        }
        let coarse = self.fusionnet(&max_pool(&skip), 2 * channels, depth - 1);
        let weights = self.take(2 * channels * channels * 4);
        let biases = self.take(channels);
        let upsampled = FeatureMaps::from_shape_fn(skip.dim(), |(image, channel, y, x)| {
            let tap = y % 2 * 2 + x % 2;
            let term =
                |from: usize| coarse[(image, from, y / 2, x / 2)] * weights[(from * channels + channel) * 4 + tap];
            biases[channel] + (0..2 * channels).map(term).sum::<f64>()
        });
        self.fusionnet_stage(&(upsampled + skip), channels)
    }

    /// One plane of pixels for each output.
    pub fn logits(&mut self, network: &Architecture, batch: &Batch) -> Vec<Vec<f64>> {
        let shape = (batch.extent.batch, 1, batch.extent.height, batch.extent.width);
        let images =
            FeatureMaps::from_shape_vec(shape, batch.images.iter().map(|&value| value.into()).collect()).unwrap();
        let features = match network.kind {
            NetworkKind::Unet | NetworkKind::Unet3d => self.unet(&images, network.width, network.depth),
            NetworkKind::FusionNet => self.fusionnet(&images, network.width, network.depth),
        };
        let weights = self.take(network.outputs * network.width);
        let biases = self.take(network.outputs);
        assert!(self.remaining_parameters.is_empty());
        let plane = |(weights, bias): (&[f64], &f64)| {
            let pixels = features.lanes(Axis(1)).into_iter();
            pixels.map(|pixel| bias + pixel.iter().zip(weights).map(|(a, b)| a * b).sum::<f64>()).collect()
        };
        weights.chunks(network.width).zip(biases).map(plane).collect()
    }
}

fn max_pool(input: &FeatureMaps) -> FeatureMaps {
    let (batch, channels, height, width) = input.dim();
    FeatureMaps::from_shape_fn((batch, channels, height.div_ceil(2), width.div_ceil(2)), |(image, channel, y, x)| {
        let window = (0..4).filter_map(|tap| input.get((image, channel, 2 * y + tap / 2, 2 * x + tap % 2)));
        window.copied().fold(f64::MIN, f64::max)
    })
}

pub fn loss(logits: &[Vec<f64>], targets: &[f32], weights: Loss) -> f64 {
    let outputs = logits.len();
    let classes = outputs.max(2);
    let pixels = logits[0].len();
    let mut labelled_pixels = 0.0;
    let mut cross_entropy = 0.0;
    let mut intersections = vec![0.0; classes];
    let mut sizes = vec![0.0; classes];
    for pixel in 0..pixels {
        let target = |class: usize| f64::from(targets[class * pixels + pixel]);
        if (0..classes).all(|class| target(class) == 0.0) {
            continue;
        }
        labelled_pixels += 1.0;
        let mut exponentials: Vec<f64> = logits.iter().map(|plane| plane[pixel].exp()).collect();
        if outputs == 1 {
            // The background's logit is 0.
            exponentials.insert(0, 1.0);
        }
        for class in 0..classes {
            let probability = exponentials[class] / exponentials.iter().sum::<f64>();
            cross_entropy -= target(class) * probability.ln();
            intersections[class] += probability * target(class);
            sizes[class] += probability + target(class);
        }
    }
    let dice = |class: usize| (2.0 * intersections[class] + 1.0) / (sizes[class] + 1.0);
    let mean_dice = (classes - outputs..classes).map(dice).sum::<f64>() / outputs as f64;
    f64::from(weights.cross_entropy) * cross_entropy / labelled_pixels + f64::from(weights.dice) * (1.0 - mean_dice)
}
