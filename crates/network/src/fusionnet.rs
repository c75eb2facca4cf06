//! FusionNet. A depth of 2 gives the network of Bae et al., for ROIs of 20x20.

use crate::{Graph, GraphBuilder, IN_PLANE, KernelSize};

const RESIDUAL_CONVS: usize = 3;

pub fn graph(width: usize, depth: usize, outputs: usize) -> Graph {
    let mut builder = GraphBuilder::new(KernelSize::Four);
    let mut features = stage(&mut builder, "down0", &[], width);
    let mut skips = Vec::new();
    for level in 1..=depth {
        skips.push(features);
        let pooled = builder.max_pool(features, IN_PLANE);
        features = stage(&mut builder, &format!("down{level}"), &[pooled], width << level);
    }
    for (level, skip) in skips.into_iter().enumerate().rev() {
        let upsampled = builder.transposed_conv(format!("up{level}.deconv"), features, width << level);
        let merged = builder.add(upsampled, skip);
        features = stage(&mut builder, &format!("up{level}"), &[merged], width << level);
    }
    builder.finish(outputs)
}

/// A convolution, a residual block and another convolution.
fn stage(builder: &mut GraphBuilder, name: &str, inputs: &[usize], channels: usize) -> usize {
    let shortcut = builder.conv_block(format!("{name}.enter"), inputs, channels);
    let mut residual = shortcut;
    for index in 0..RESIDUAL_CONVS {
        residual = builder.conv_block(format!("{name}.residual.{index}"), &[residual], channels);
    }
    let sum = builder.add(shortcut, residual);
    builder.conv_block(format!("{name}.leave"), &[sum], channels)
}
