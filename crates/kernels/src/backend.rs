use std::ops::Range;

/// What batch norm adds to a variance.
pub const NORM_EPSILON: f32 = 1e-5;

/// The size of a batch of feature maps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Extent {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Extent {
    /// The pixels in the whole batch.
    pub fn pixels(&self) -> usize {
        self.batch * self.height * self.width
    }
}

/// The side of a convolution's filters. The zero padding is 1 above and to the left, and the rest below and to the right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kernel {
    #[default]
    Three = 3,
    Four = 4,
}

impl Kernel {
    /// The side in pixels.
    pub fn side(self) -> usize {
        self as usize
    }

    /// The weights in one filter.
    pub fn taps(self) -> usize {
        self.side().pow(2)
    }
}

/// One operation's part of a network's flat parameters.
pub struct Weights<'a, F: ?Sized> {
    /// All the parameters.
    pub flat: &'a F,
    /// Its place among them, and so among their gradients.
    pub place: Range<usize>,
}

/// One of the maps whose channels are joined into a convolution's input.
pub struct Input<'a, M> {
    /// The map.
    pub map: &'a M,
    /// Whether it has half the size, rounded up, and each pixel is to be read as 2x2. Only for 3x3 filters.
    pub upsampled: bool,
}

/// How a gradient enters its map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// It is the first to arrive.
    Replace,
    /// Another reader of the same map came before.
    Add,
}

/// Where the gradient of an operation's input goes.
pub struct Sink<'a, M> {
    /// The input, as the forward pass left it.
    pub map: &'a M,
    /// Its gradient.
    pub gradient: &'a mut M,
    /// How to enter it.
    pub write: Write,
    /// Whether [`Backend::activation_gradient`] is the next to touch it, so that a backend may begin on that.
    pub completes_activation: bool,
}

/// The mean and the population variance of one channel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct ChannelMoments {
    pub mean: f32,
    pub variance: f32,
}

/// The weights of the two terms of the loss.
///
/// Several outputs go through a softmax, and soft Dice is averaged over all classes. One output goes through a sigmoid
/// and stands for the second of two classes, on which alone Dice is taken. Dice pools the batch, and adds 1 to its
/// numerator and denominator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    /// The weight of the mean cross-entropy.
    pub cross_entropy: f32,
    /// The weight of one minus soft Dice.
    pub dice: f32,
}

/// The result of a backend's operation.
pub type Done<B, T = ()> = Result<T, <B as Backend>::Error>;

/// The operations that a network is walked through.
///
/// Weights are laid out as in PyTorch, and convolutions have no bias. Every output map has been given its size by
/// [`shape`](Self::shape). An operation writes its weights' gradient to their place in `gradient`.
pub trait Backend {
    /// A batch of feature maps, or of their gradients.
    type Map: Default;
    /// Float32 values on the device: the images, all the parameters, or their gradients.
    type Flat: ?Sized;
    /// Why an operation failed.
    type Error;

    /// Gives a map its size, and may keep its memory. Its contents are unspecified.
    fn shape(&self, map: &mut Self::Map, extent: Extent);

    /// Convolves images of one channel.
    fn stem(
        &mut self,
        images: &Self::Flat,
        kernel: Kernel,
        weights: Weights<Self::Flat>,
        out: &mut Self::Map,
    ) -> Done<Self>;

    /// The gradient of the last [`stem`](Self::stem)'s weights.
    fn stem_gradient(
        &mut self,
        images: &Self::Flat,
        out_gradient: &Self::Map,
        kernel: Kernel,
        gradient: (&mut Self::Flat, Range<usize>),
    ) -> Done<Self>;

    /// Convolves the joined inputs.
    fn convolve(
        &mut self,
        inputs: &[Input<Self::Map>],
        kernel: Kernel,
        weights: Weights<Self::Flat>,
        out: &mut Self::Map,
    ) -> Done<Self>;

    /// The gradient of [`convolve`](Self::convolve)'s weights.
    fn weight_gradient(
        &mut self,
        inputs: &[Input<Self::Map>],
        out_gradient: &Self::Map,
        kernel: Kernel,
        gradient: (&mut Self::Flat, Range<usize>),
    ) -> Done<Self>;

    /// The gradient of the one input whose channels start at `first`, and which may have been `upsampled`.
    fn input_gradient(
        &mut self,
        out_gradient: &Self::Map,
        kernel: Kernel,
        weights: Weights<Self::Flat>,
        first: usize,
        upsampled: bool,
        sink: Sink<Self::Map>,
    ) -> Done<Self>;

    /// Applies batch norm and ReLU, with the `fixed` moments or else the map's own. `norm` holds a factor for each
    /// channel, then an offset for each.
    fn activate(
        &mut self,
        map: &mut Self::Map,
        fixed: Option<&[ChannelMoments]>,
        norm: Weights<Self::Flat>,
    ) -> Done<Self>;

    /// Takes `map_gradient` back through [`activate`](Self::activate) on the map's own moments, in place.
    fn activation_gradient(
        &mut self,
        map: &Self::Map,
        map_gradient: &mut Self::Map,
        norm: Weights<Self::Flat>,
        gradient: &mut Self::Flat,
    ) -> Done<Self>;

    /// The maximum of each 2x2 pixels of an activated map. An odd size is rounded up.
    fn pool(&mut self, input: &Self::Map, out: &mut Self::Map) -> Done<Self>;

    /// The gradient of [`pool`](Self::pool)'s input. Of equal maxima, one takes it.
    fn pool_gradient(&mut self, out_gradient: &Self::Map, sink: Sink<Self::Map>) -> Done<Self>;

    /// Adds two maps of one size.
    fn sum(&mut self, terms: [&Self::Map; 2], out: &mut Self::Map) -> Done<Self>;

    /// The gradient of one term of [`sum`](Self::sum).
    fn sum_gradient(&mut self, out_gradient: &Self::Map, sink: Sink<Self::Map>) -> Done<Self>;

    /// A 2x2 transposed convolution of stride 2, cropped to the size of `out`. `weights` ends with a bias for each output.
    fn deconvolve(&mut self, input: &Self::Map, weights: Weights<Self::Flat>, out: &mut Self::Map) -> Done<Self>;

    /// The gradients of [`deconvolve`](Self::deconvolve)'s input and weights.
    fn deconvolution_gradient(
        &mut self,
        out_gradient: &Self::Map,
        weights: Weights<Self::Flat>,
        sink: Sink<Self::Map>,
        gradient: &mut Self::Flat,
    ) -> Done<Self>;

    /// A 1x1 convolution into logits, which the backend keeps. `weights` ends with a bias for each output.
    fn head(&mut self, input: &Self::Map, weights: Weights<Self::Flat>) -> Done<Self>;

    /// Takes the loss's gradient, which has replaced the logits, back through the head.
    fn head_gradient(
        &mut self,
        weights: Weights<Self::Flat>,
        sink: Sink<Self::Map>,
        gradient: &mut Self::Flat,
    ) -> Done<Self>;
}
