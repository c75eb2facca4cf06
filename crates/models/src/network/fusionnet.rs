use lungaug_kernels::Kernel;

use super::Graph;

const RESIDUAL_UNITS: usize = 3;

/// A depth of 2 gives the FusionNet of Bae et al., for ROIs of 20x20.
pub fn graph(width: usize, depth: usize, outputs: usize) -> Graph {
    let mut graph = Graph { kernel: Kernel::Four, ..Graph::default() };
    let block = |graph: &mut Graph, name: &str, level: usize, inputs: &[usize]| {
        let channels = width << level;
        let entered = graph.unit(format!("{name}{level}.enter"), inputs, channels);
        let residual = (0..RESIDUAL_UNITS)
            .fold(entered, |last, number| graph.unit(format!("{name}{level}.residual.{number}"), &[last], channels));
        let sum = graph.sum([entered, residual]);
        graph.unit(format!("{name}{level}.leave"), &[sum], channels)
    };
    let mut skips = vec![block(&mut graph, "down", 0, &[])];
    for level in 1..=depth {
        let pooled = graph.pool(skips[level - 1]);
        skips.push(block(&mut graph, "down", level, &[pooled]));
    }
    (0..depth).rev().fold(skips[depth], |below, level| {
        let raised = graph.up(format!("up{level}.deconv"), below, width << level);
        let sum = graph.sum([raised, skips[level]]);
        block(&mut graph, "up", level, &[sum])
    });
    graph.with_head(outputs)
}
