//! The networks and their loss, written from the definitions in f64 and plain loops, for tests. It shares nothing
//! with the executors, not even the graph.

use lungaug_core::ndarray::{Array5, ArrayView5, Axis, concatenate, indices, s};
use lungaug_network::{Architecture, Batch, Loss, NetworkKind};

/// Of shape (batch, channels, depth, height, width).
type FeatureMaps = Array5<f64>;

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

    fn conv(&mut self, input: &FeatureMaps, channels: usize, kernel: [usize; 3]) -> FeatureMaps {
        let (batch, in_channels, depth, height, width) = input.dim();
        let shape = (channels, in_channels, kernel[0], kernel[1], kernel[2]);
        let taps: usize = kernel.iter().product();
        let filters = ArrayView5::from_shape(shape, self.take(channels * in_channels * taps)).unwrap();
        let mut out = FeatureMaps::zeros((batch, channels, depth, height, width));
        // With channels last, the sum over them is the innermost loop.
        let filters = filters.permuted_axes([2, 3, 4, 0, 1]).as_standard_layout().into_owned();
        let input = input.view().permuted_axes([0, 2, 3, 4, 1]).as_standard_layout().into_owned();
        for (volume, z, y, x) in indices((batch, depth, height, width)) {
            for (dz, dy, dx) in indices((kernel[0], kernel[1], kernel[2])) {
                // The padding before each axis wraps around to an index that is out of range.
                let slice = (z + dz).wrapping_sub(kernel[0] / 2);
                let row = (y + dy).wrapping_sub(1);
                let column = (x + dx).wrapping_sub(1);
                if slice < depth && row < height && column < width {
                    let values = input.slice(s![volume, slice, row, column, ..]);
                    for (channel, weights) in filters.slice(s![dz, dy, dx, .., ..]).outer_iter().enumerate() {
                        out[(volume, channel, z, y, x)] += weights.dot(&values);
                    }
                }
            }
        }
        out
    }

    fn conv_block(&mut self, input: &FeatureMaps, channels: usize, kernel: [usize; 3]) -> FeatureMaps {
        let mut out = self.conv(input, channels, kernel);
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

    /// `kernels` and `poolings` are those of this level and the coarser ones.
    fn unet(
        &mut self,
        input: &FeatureMaps,
        channels: usize,
        kernels: &[[usize; 3]],
        poolings: &[[usize; 3]],
    ) -> FeatureMaps {
        let first = self.conv_block(input, channels, kernels[0]);
        let skip = self.conv_block(&first, channels, kernels[0]);
        let Some(&factors) = poolings.first() else { return skip };
        let (batch, _, depth, height, width) = skip.dim();
        let coarse = self.unet(&max_pool(&skip, factors), 2 * channels, &kernels[1..], &poolings[1..]);
        let shape = (batch, 2 * channels, depth, height, width);
        let upsampled = FeatureMaps::from_shape_fn(shape, |(volume, channel, z, y, x)| {
            coarse[(volume, channel, z / factors[0], y / factors[1], x / factors[2])]
        });
        let merged = self.conv_block(&concatenate![Axis(1), upsampled, skip], channels, kernels[0]);
        self.conv_block(&merged, channels, kernels[0])
    }

    fn fusionnet_stage(&mut self, input: &FeatureMaps, channels: usize) -> FeatureMaps {
        let shortcut = self.conv_block(input, channels, [1, 4, 4]);
        let residual = (0..3).fold(shortcut.clone(), |last, _| self.conv_block(&last, channels, [1, 4, 4]));
        self.conv_block(&(shortcut + residual), channels, [1, 4, 4])
    }

    fn fusionnet(&mut self, input: &FeatureMaps, channels: usize, depth: usize) -> FeatureMaps {
        let skip = self.fusionnet_stage(input, channels);
        if depth == 0 {
            return skip;
        }
        let coarse = self.fusionnet(&max_pool(&skip, [1, 2, 2]), 2 * channels, depth - 1);
        let weights = self.take(2 * channels * channels * 4);
        let biases = self.take(channels);
        let upsampled = FeatureMaps::from_shape_fn(skip.dim(), |(image, channel, z, y, x)| {
            let tap = y % 2 * 2 + x % 2;
            let term =
                |from: usize| coarse[(image, from, z, y / 2, x / 2)] * weights[(from * channels + channel) * 4 + tap];
            biases[channel] + (0..2 * channels).map(term).sum::<f64>()
        });
        self.fusionnet_stage(&(upsampled + skip), channels)
    }

    /// One plane of pixels for each output.
    pub fn logits(&mut self, network: &Architecture, batch: &Batch) -> Vec<Vec<f64>> {
        let shape = (batch.extent.batch, 1, batch.extent.depth, batch.extent.height, batch.extent.width);
        let images =
            FeatureMaps::from_shape_vec(shape, batch.images.iter().map(|&value| value.into()).collect()).unwrap();
        let features = match network.kind {
            NetworkKind::Unet => {
                self.unet(&images, network.width, &vec![[1, 3, 3]; network.depth + 1], &vec![[1, 2, 2]; network.depth])
            }
            NetworkKind::Unet3d => self.unet(&images, network.width, &network.kernel_sizes, &network.pool_sizes),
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

fn max_pool(input: &FeatureMaps, [fz, fy, fx]: [usize; 3]) -> FeatureMaps {
    let (batch, channels, depth, height, width) = input.dim();
    let shape = (batch, channels, depth.div_ceil(fz), height.div_ceil(fy), width.div_ceil(fx));
    let mut out = FeatureMaps::from_elem(shape, f64::MIN);
    for ((volume, channel, z, y, x), &value) in input.indexed_iter() {
        let largest = &mut out[(volume, channel, z / fz, y / fy, x / fx)];
        *largest = largest.max(value);
    }
    out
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
