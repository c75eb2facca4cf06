use lungaug_core::params::Length;
use lungaug_core::warp::{Interpolation, LabelInterpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

use super::size::{check_axis_count, shape_of};

augmentation! {
    /// Resizing to a given number of voxels.
    ///
    /// The field of view is kept, and the spacing changes. An image that shrinks by more than half is smoothed first,
    /// against aliasing.
    #[augmentation(name = "resize", kind = Warp, example = "resize(size=[64, 96])")]
    pub struct Resize {
        /// The new size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
        #[param(default = "128", min = 1.0, max = 100000.0)]
        size: Vec<Length>,
        /// The interpolation of the image.
        #[param(default = "linear")]
        interpolation: Interpolation,
        /// The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
        #[param(default = "nearest", implicit = true)]
        label_interpolation: LabelInterpolation,
    }
}

impl Warp for Resize {
    type Draw = ();

    fn validate(&self) -> Result<()> {
        check_axis_count("size", &self.size)
    }

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        let mapping = Mapping::resize(frame, shape_of(&self.size, frame)?).sampled(self.interpolation, None);
        Ok(mapping.with_label_interpolation(self.label_interpolation))
    }
}
