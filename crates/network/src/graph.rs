//! A network as a list of layers. Each layer owns a range of one flat vector of parameters.

use std::ops::Range;

/// The epsilon that batch norm adds to a variance.
pub const NORM_EPSILON: f32 = 1e-5;
/// The kernel size and stride of transposed convolutions, and the most that one pooling shrinks an axis by.
pub const SCALE_FACTOR: usize = 2;
/// The factors of a 2D network's pooling and upsampling.
pub const IN_PLANE: Factors = [1, SCALE_FACTOR, SCALE_FACTOR];
/// The factors that leave a size as it is.
pub const UNSCALED: Factors = [1; 3];

/// How much pooling shrinks, or upsampling enlarges, each of z, y and x.
pub type Factors = [usize; 3];

/// The shape of a batch of volumes or feature maps. A 2D image is a volume of depth one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The batch size.
    pub batch: usize,
    /// The number of slices.
    pub depth: usize,
    /// The number of rows.
    pub height: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of channels.
    pub channels: usize,
}

impl Extent {
    /// A batch of 2D images with one channel.
    pub const fn images(batch: usize, height: usize, width: usize) -> Self {
        Self::volumes(batch, [1, height, width])
    }

    /// A batch of volumes with one channel.
    pub const fn volumes(batch: usize, [depth, height, width]: [usize; 3]) -> Self {
        Self { batch, depth, height, width, channels: 1 }
    }

    /// The size of one volume along z, y and x.
    #[inline]
    pub fn shape(&self) -> [usize; 3] {
        [self.depth, self.height, self.width]
    }

    /// The number of slices in the whole batch.
    #[inline]
    pub fn slices(&self) -> usize {
        self.batch * self.depth
    }

    /// The number of pixels in all the slices of the batch.
    #[inline]
    pub fn pixels(&self) -> usize {
        self.slices() * self.height * self.width
    }
}

/// The size of a convolution's kernel. Zero padding keeps the image's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelSize {
    /// 3x3 within each slice, padded by 1 on all sides.
    Three,
    /// 4x4 within each slice, padded by 1 above and to the left, and by 2 below and to the right.
    Four,
    /// 3x3x3, padded by 1 on all sides.
    ThreeCubed,
}

impl KernelSize {
    /// The side within a slice, in pixels.
    #[inline]
    pub fn side(self) -> usize {
        if self == Self::Four { 4 } else { 3 }
    }

    /// The number of slices that it spans.
    #[inline]
    pub fn depth(self) -> usize {
        if self == Self::ThreeCubed { 3 } else { 1 }
    }

    /// The number of weights for one pair of input and output channels.
    #[inline]
    pub fn taps(self) -> usize {
        self.depth() * self.side().pow(2)
    }

    /// The padding below and to the right, beyond the 1 that all sides have.
    pub fn extra_padding(self) -> usize {
        self.side() - 3
    }
}

/// Layers in execution order, followed by the head: a 1x1 convolution of the last layer's output into logits.
///
/// Build one with [`Architecture::graph`](crate::Architecture::graph) or a [`GraphBuilder`](crate::GraphBuilder).
#[derive(Clone, Debug)]
pub struct Graph {
    /// The layers. Each reads only earlier ones.
    pub nodes: Vec<Node>,
    /// The number of logits per pixel.
    pub outputs: usize,
    /// 2 for a network of slices, and 3 for one of volumes, whose weights have a z axis as PyTorch's `Conv3d` has.
    pub dimensions: usize,
    /// The head's range of the parameters: its weights, then its biases. It comes last.
    pub head: Range<usize>,
}

/// A layer and its position in a [`Graph`].
#[derive(Clone, Debug)]
pub struct Node {
    /// The operation.
    pub layer: Layer,
    /// The indices of the nodes that it reads.
    pub inputs: Vec<usize>,
    /// The number of output channels.
    pub channels: usize,
    /// How much smaller than the input volume its output is: the product of the poolings so far.
    pub stride: Factors,
}

/// The operation of a [`Node`].
#[derive(Clone, Debug)]
pub enum Layer {
    /// Convolution, batch norm and ReLU.
    ConvBlock(ConvBlock),
    /// Max pooling by 1 or 2 along each axis. Odd sizes are rounded up.
    MaxPool(Factors),
    /// The elementwise sum of two inputs.
    Add,
    /// A 2x2 transposed convolution of stride 2.
    TransposedConv(TransposedConv),
}

/// Convolution without bias, batch norm and ReLU.
///
/// It reads its node's inputs concatenated along the channels, or the image if there are none. An input of a coarser
/// resolution is first upsampled to the nearest neighbour.
#[derive(Clone, Debug)]
pub struct ConvBlock {
    /// The prefix of its tensors' names.
    pub name: String,
    /// The kernel size.
    pub kernel: KernelSize,
    /// The number of input channels, after concatenation.
    pub in_channels: usize,
    /// The convolution's range of the parameters.
    pub filters: Range<usize>,
    /// Batch norm's range of the parameters: a weight for each channel, then a bias for each.
    pub norm: Range<usize>,
    /// Its range of batch norm's running moments.
    pub moments: Range<usize>,
}

/// A 2x2 transposed convolution of stride 2 with a bias, cropped to the size of its level.
#[derive(Clone, Debug)]
pub struct TransposedConv {
    /// The prefix of its tensors' names.
    pub name: String,
    /// The number of input channels.
    pub in_channels: usize,
    /// Its range of the parameters: the weights, then the biases.
    pub parameters: Range<usize>,
}

impl Node {
    /// The shape of its output for a batch of `images`. Pooling rounds up, so any size works.
    pub fn extent(&self, images: Extent) -> Extent {
        let shape = std::array::from_fn(|axis| images.shape()[axis].div_ceil(self.stride[axis]));
        Extent { channels: self.channels, ..Extent::volumes(images.batch, shape) }
    }

    /// The factors that bring the output of `source` to this node's resolution.
    pub fn upsampling_from(&self, source: &Self) -> Factors {
        std::array::from_fn(|axis| source.stride[axis].div_ceil(self.stride[axis]))
    }

    /// Its convolution block, if it is one.
    pub fn conv_block(&self) -> Option<&ConvBlock> {
        if let Layer::ConvBlock(block) = &self.layer { Some(block) } else { None }
    }
}

impl Graph {
    /// The convolution blocks with their nodes, in execution order.
    pub fn conv_blocks(&self) -> impl Iterator<Item = (&Node, &ConvBlock)> {
        self.nodes.iter().filter_map(|node| Some((node, node.conv_block()?)))
    }

    /// The range of the parameters of each convolution, each batch norm and the head. A bias counts with its weights.
    pub fn parameter_groups(&self) -> impl Iterator<Item = Range<usize>> {
        let groups = self.nodes.iter().flat_map(|node| match &node.layer {
            Layer::ConvBlock(block) => vec![block.filters.clone(), block.norm.clone()],
            Layer::TransposedConv(conv) => vec![conv.parameters.clone()],
            Layer::MaxPool(_) | Layer::Add => Vec::new(),
        });
        groups.chain([self.head.clone()])
    }

    /// The number of trainable parameters.
    pub fn parameter_count(&self) -> usize {
        self.head.end
    }

    /// The number of channels of all batch norm layers together.
    pub fn moment_count(&self) -> usize {
        self.conv_blocks().map(|(node, _)| node.channels).sum()
    }

    /// The number of channels that the head reads.
    pub fn head_in_channels(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.channels)
    }

    /// The largest stride along each axis. Pooling rounds no size that is a multiple of it.
    pub fn max_stride(&self) -> Factors {
        std::array::from_fn(|axis| self.nodes.iter().map(|node| node.stride[axis]).max().unwrap_or(1))
    }

    /// The number of classes. A single output stands for two.
    pub fn classes(&self) -> usize {
        self.outputs.max(2)
    }

    /// The indices of the nodes that read node `index`, in execution order.
    pub fn consumers(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        (index + 1..self.nodes.len()).filter(move |&later| self.nodes[later].inputs.contains(&index))
    }
}
