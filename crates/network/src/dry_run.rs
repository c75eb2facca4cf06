//! Finds out which feature maps a pass allocates, by running it on a backend that computes nothing.

use std::cell::RefCell;
use std::convert::Infallible;

use crate::{
    Backend, ChannelMoments, ConvInput, Extent, Factors, GradientAccumulator, Graph, GraphRunner, KernelSize,
    LayerParameters, Phase,
};

/// The shape of each feature map that a [`GraphRunner`] allocates for one step on a batch of `images`.
pub fn allocated_feature_maps(graph: &Graph, images: Extent, phase: Phase) -> Vec<Extent> {
    let mut runner = GraphRunner::new(graph.clone(), DryRun::default());
    match phase {
        Phase::Training => {
            let Ok(()) = runner.forward(&(), None, &(), images);
            let Ok(()) = runner.backward(&(), &(), images, &mut ());
        }
        Phase::Inference => {
            let running = vec![ChannelMoments::default(); graph.moment_count()];
            let Ok(()) = runner.forward(&(), Some(&running), &(), images);
        }
    }
    runner.backend.allocated.into_inner()
}

#[derive(Default)]
struct DryRun {
    allocated: RefCell<Vec<Extent>>,
}

#[derive(Default)]
struct Placeholder {
    is_allocated: bool,
}

/// Implements operations that do nothing, from their names and the types of their arguments.
macro_rules! no_ops {
    ($($name:ident($($argument:ty),*);)*) => {$(
        fn $name(&mut self, $(_: $argument),*) -> Result<(), Infallible> {
            Ok(())
        }
    )*};
}

impl Backend for DryRun {
    type FeatureMap = Placeholder;
    type Buffer = ();
    type Error = Infallible;

    fn resize(&self, map: &mut Placeholder, extent: Extent) {
        if !map.is_allocated {
            map.is_allocated = true;
            self.allocated.borrow_mut().push(extent);
        }
    }

    no_ops! {
        stem(&(), KernelSize, LayerParameters<()>, &mut Placeholder);
        stem_weight_gradient(&(), &Placeholder, KernelSize, LayerParameters<()>, &mut ());
        conv(&[ConvInput<Placeholder>], KernelSize, LayerParameters<()>, &mut Placeholder);
        conv_weight_gradient(&[ConvInput<Placeholder>], &Placeholder, KernelSize, LayerParameters<()>, &mut ());
        conv_input_gradient(&Placeholder, KernelSize, LayerParameters<()>, usize, Factors, GradientAccumulator<Placeholder>);
        batch_norm_relu(&mut Placeholder, Option<&[ChannelMoments]>, LayerParameters<()>);
        batch_norm_relu_backward(&Placeholder, &mut Placeholder, LayerParameters<()>, &mut ());
        max_pool(&Placeholder, Factors, &mut Placeholder);
        max_pool_backward(&Placeholder, Factors, GradientAccumulator<Placeholder>);
        add([&Placeholder; 2], &mut Placeholder);
        add_backward(&Placeholder, GradientAccumulator<Placeholder>);
        transposed_conv(&Placeholder, LayerParameters<()>, &mut Placeholder);
        transposed_conv_backward(&Placeholder, LayerParameters<()>, GradientAccumulator<Placeholder>, &mut ());
        head(&Placeholder, LayerParameters<()>);
        head_backward(LayerParameters<()>, GradientAccumulator<Placeholder>, &mut ());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::GraphBuilder;

    #[test]
    fn a_chain_keeps_every_activation_for_training_and_two_for_inference() {
        let mut builder = GraphBuilder::new(KernelSize::Three);
        let mut last = builder.conv_block("0", &[], 4);
        for index in 1..5 {
            last = builder.conv_block(index.to_string(), &[last], 4);
        }
        let graph = builder.finish(2);
        let images = Extent::images(2, 5, 7);
        let activation = Extent { channels: 4, ..images };
        // Five activations and the gradient of the last. The other gradients reuse their buffers.
        assert_eq!(allocated_feature_maps(&graph, images, Phase::Training), [activation; 6]);
        assert_eq!(allocated_feature_maps(&graph, images, Phase::Inference), [activation; 2]);
    }
}
