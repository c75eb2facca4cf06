use lungaug_core::params::Length;
use lungaug_core::warp::{Interpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

use super::size::shape_of;

augmentation! {
    /// Resamples the whole image onto a given number of voxels.
    ///
    /// The outer edges stay where they are, and the spacing follows. An image that shrinks by more than half is
    /// smoothed first.
    #[augmentation(name = "resize", kind = Warp, example = "resize(size=[64, 96])")]
    pub struct Resize {
        /// One size for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
        #[param(default = "128", min = 1.0, max = 100000.0)]
        size: Vec<Length>,
        /// How the image is read between voxels. Labels take the nearest.
        #[param(default = "linear")]
        interpolation: Interpolation,
    }
}

impl Warp for Resize {
    type Draw = ();

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        Ok(Mapping::resize(frame, shape_of(&self.size, frame)?).sampled(self.interpolation, None))
    }
}
