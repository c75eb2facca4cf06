use super::Graph;

/// A depth of 2 gives the shallow U-Net of Kayal et al.
pub fn graph(width: usize, depth: usize, outputs: usize) -> Graph {
    let mut graph = Graph::default();
    let block = |graph: &mut Graph, name: &str, level: usize, inputs: &[usize]| {
        let first = graph.unit(format!("{name}{level}.0"), inputs, width << level);
        graph.unit(format!("{name}{level}.1"), &[first], width << level)
    };
    let mut skips = vec![block(&mut graph, "down", 0, &[])];
    for level in 1..=depth {
        let pooled = graph.pool(skips[level - 1]);
        skips.push(block(&mut graph, "down", level, &[pooled]));
    }
    (0..depth).rev().fold(skips[depth], |below, level| block(&mut graph, "up", level, &[below, skips[level]]));
    graph.with_head(outputs)
}
