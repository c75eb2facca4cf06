//! U-Net. A depth of 2 gives the shallow U-Net of Kayal et al.

use crate::{Graph, GraphBuilder, KernelSize};

pub fn graph(width: usize, depth: usize, outputs: usize) -> Graph {
    let mut builder = GraphBuilder::new(KernelSize::Three);
    let mut features = double_conv(&mut builder, "down0", &[], width);
    let mut skips = Vec::new();
    for level in 1..=depth {
        skips.push(features);
        let pooled = builder.max_pool(features);
        features = double_conv(&mut builder, &format!("down{level}"), &[pooled], width << level);
    }
    for (level, skip) in skips.into_iter().enumerate().rev() {
        // The block upsamples `features`, which come from the level below.
        features = double_conv(&mut builder, &format!("up{level}"), &[features, skip], width << level);
    }
    builder.finish(outputs)
}

fn double_conv(builder: &mut GraphBuilder, name: &str, inputs: &[usize], channels: usize) -> usize {
    let first = builder.conv_block(format!("{name}.0"), inputs, channels);
    builder.conv_block(format!("{name}.1"), &[first], channels)
}
