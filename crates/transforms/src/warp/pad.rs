use std::array::from_fn;

use lungaug_core::params::Length;
use lungaug_core::warp::{Border, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

use super::size::{centred, check_axis_count, shape_of};

augmentation! {
    /// Symmetric padding to a minimum size or to a multiple.
    ///
    /// It never crops.
    #[augmentation(name = "pad", kind = Warp, example = "pad(size=384)")]
    pub struct Pad {
        /// The minimum size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
        #[param(default = "1", min = 0.01, max = 100000.0)]
        size: Vec<Length>,
        /// Each size is then rounded up to a multiple of this, as a network that downsamples needs.
        #[param(default = "1", min = 1.0, max = 4096.0)]
        multiple: usize,
        /// The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
        #[param(default = "none")]
        border: Option<Border>,
    }
}

impl Warp for Pad {
    type Draw = ();

    fn validate(&self) -> Result<()> {
        check_axis_count("size", &self.size)
    }

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        let minimum = shape_of(&self.size, frame)?;
        let active = frame.active();
        // The axis across the slices of a 2D image or a thick stack is rounded up only if `size` names it.
        let multiple = |axis: usize| if active[axis] || self.size.len() == 3 { self.multiple } else { 1 };
        let shape = from_fn(|axis| frame.shape[axis].max(minimum[axis]).next_multiple_of(multiple(axis)));
        let mut mapping = Mapping::block(frame, from_fn(|axis| centred(frame.shape[axis], shape[axis])), shape);
        mapping.border = self.border;
        Ok(mapping)
    }
}
