//! U-Net, in 2D or 3D. A depth of 2 gives the shallow U-Net of Kayal et al.

use crate::{Factors, Graph, GraphBuilder, KernelSize};

/// `kernels` has the kernel size of each level, and `poolings` the factors between each level and the next.
pub fn graph(
    mut builder: GraphBuilder,
    width: usize,
    kernels: &[KernelSize],
    poolings: &[Factors],
    outputs: usize,
) -> Graph {
    builder.set_kernel(kernels[0]);
    let mut features = double_conv(&mut builder, "down0", &[], width);
    let mut skips = Vec::new();
    for (level, &factors) in (1..).zip(poolings) {
        skips.push(features);
        let pooled = builder.max_pool(features, factors);
        builder.set_kernel(kernels[level]);
        features = double_conv(&mut builder, &format!("down{level}"), &[pooled], width << level);
    }
    for (level, skip) in skips.into_iter().enumerate().rev() {
        builder.set_kernel(kernels[level]);
        // The block upsamples `features`, which come from the level below.
        features = double_conv(&mut builder, &format!("up{level}"), &[features, skip], width << level);
    }
    builder.finish(outputs)
}

fn double_conv(builder: &mut GraphBuilder, name: &str, inputs: &[usize], channels: usize) -> usize {
    let first = builder.conv_block(format!("{name}.0"), inputs, channels);
    builder.conv_block(format!("{name}.1"), &[first], channels)
}
