//! A whole network as one candle-nn module.

use candle_core::{Error, Result, Tensor};
use candle_nn::{BatchNorm, Conv2d, ConvTranspose2d, ConvTranspose2dConfig, ModuleT, VarBuilder};
use lungaug_network::{Architecture, Extent, Factors, Graph, Layer, Node, SCALE_FACTOR};

use super::layers::{ConvNormRelu, head, max_pool, upsample, volumes};

/// Batch norm's momentum, as in PyTorch.
const DEFAULT_MOMENTUM: f64 = 0.1;

/// A U-Net, 3D U-Net or FusionNet made of candle-nn layers. It runs on any candle device.
///
/// It maps normalised images of shape (batch, 1, height, width), of any size, to logits of shape (batch, outputs,
/// height, width). A 3D U-Net maps (batch, 1, depth, height, width) to (batch, outputs, depth, height, width).
///
/// Its tensors have the names of a run's `weights.safetensors`:
///
/// ```no_run
/// use std::path::Path;
///
/// use candle_core::{DType, Device};
/// use candle_nn::VarBuilder;
/// use lungaug_models::{Run, SegmentationNetwork};
///
/// let run = Run::open(Path::new("run"))?;
/// let file = std::fs::read("run/weights.safetensors")?;
/// let vb = VarBuilder::from_buffered_safetensors(file, DType::F32, &Device::Cpu)?;
/// let network = SegmentationNetwork::new(&run.network, vb)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct SegmentationNetwork {
    /// Says which outputs each layer reads, which is how skip connections are made.
    graph: Graph,
    /// One for each node of the graph.
    layers: Vec<LayerModule>,
    head: Conv2d,
}

#[derive(Clone, Debug)]
enum LayerModule {
    ConvBlock(ConvNormRelu),
    MaxPool(Factors),
    Add,
    TransposedConv(ConvTranspose2d),
}

impl LayerModule {
    fn new(graph: &Graph, node: &Node, momentum: f64, vb: &VarBuilder) -> Result<Self> {
        Ok(match &node.layer {
            Layer::ConvBlock(block) => {
                Self::ConvBlock(ConvNormRelu::new(graph, block, node.channels, momentum, vb.pp(&block.name))?)
            }
            Layer::MaxPool(factors) => Self::MaxPool(*factors),
            Layer::Add => Self::Add,
            Layer::TransposedConv(conv) => {
                let config = ConvTranspose2dConfig { stride: SCALE_FACTOR, ..ConvTranspose2dConfig::default() };
                let vb = vb.pp(&conv.name);
                Self::TransposedConv(candle_nn::conv_transpose2d(
                    conv.in_channels,
                    node.channels,
                    SCALE_FACTOR,
                    config,
                    vb,
                )?)
            }
        })
    }
}

impl SegmentationNetwork {
    /// Builds the network from the tensors of `vb`.
    pub fn new(architecture: &Architecture, vb: VarBuilder) -> Result<Self> {
        Self::from_graph(architecture.graph().map_err(Error::wrap)?, DEFAULT_MOMENTUM, vb)
    }

    /// `momentum` is the weight of a training batch in batch norm's running statistics.
    pub(crate) fn from_graph(graph: Graph, momentum: f64, vb: VarBuilder) -> Result<Self> {
        let layers =
            graph.nodes.iter().map(|node| LayerModule::new(&graph, node, momentum, &vb)).collect::<Result<_>>()?;
        let head = head(&graph, vb.pp("head"))?;
        Ok(Self { graph, layers, head })
    }

    /// The batch norm layers with their nodes, in execution order.
    pub(crate) fn batch_norms(&self) -> impl Iterator<Item = (&Node, &BatchNorm)> {
        self.graph.nodes.iter().zip(&self.layers).filter_map(|(node, layer)| match layer {
            LayerModule::ConvBlock(block) => Some((node, &block.norm)),
            _ => None,
        })
    }

    /// A convolution block's inputs, brought to its `size` and concatenated along the channels.
    fn concatenated_inputs(&self, node: &Node, outputs: &[Tensor], size: Extent) -> Result<Tensor> {
        let upsampled =
            |&input: &usize| upsample(&outputs[input], node.upsampling_from(&self.graph.nodes[input]), size);
        Tensor::cat(&node.inputs.iter().map(upsampled).collect::<Result<Vec<_>>>()?, 1)
    }

    /// The logits of each of the `slices` of a batch of `extent`.
    fn slice_logits(&self, slices: &Tensor, extent: Extent, train: bool) -> Result<Tensor> {
        let mut outputs: Vec<Tensor> = Vec::new();
        for (node, layer) in self.graph.nodes.iter().zip(&self.layers) {
            let size = node.extent(extent);
            let input = |number: usize| &outputs[node.inputs[number]];
            let output = match layer {
                LayerModule::ConvBlock(block) if node.inputs.is_empty() => {
                    block.forward_t(slices, size.depth, train)?
                }
                LayerModule::ConvBlock(block) => {
                    block.forward_t(&self.concatenated_inputs(node, &outputs, size)?, size.depth, train)?
                }
                LayerModule::MaxPool(factors) => max_pool(input(0), input(0).dim(0)? / size.batch, *factors)?,
                LayerModule::Add => (input(0) + input(1))?,
                LayerModule::TransposedConv(conv) => {
                    input(0).apply(conv)?.narrow(2, 0, size.height)?.narrow(3, 0, size.width)?
                }
            };
            outputs.push(output);
        }
        outputs[outputs.len() - 1].contiguous()?.apply(&self.head)
    }
}

impl ModuleT for SegmentationNetwork {
    fn forward_t(&self, images: &Tensor, train: bool) -> Result<Tensor> {
        if self.graph.dimensions == 2 {
            let (batch, _, height, width) = images.dims4()?;
            return self.slice_logits(images, Extent::images(batch, height, width), train);
        }
        let (batch, _, depth, height, width) = images.dims5()?;
        let slices = images.transpose(1, 2)?.flatten_to(1)?;
        let logits = self.slice_logits(&slices, Extent::volumes(batch, [depth, height, width]), train)?;
        volumes(&logits, depth)?.transpose(1, 2)?.contiguous()
    }
}
