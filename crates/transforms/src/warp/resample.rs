use std::array::from_fn;

use lungaug_core::params::Length;
use lungaug_core::warp::{Interpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

use super::size::per_axis;

augmentation! {
    /// Resamples the image to a given spacing, exactly, about its centre.
    ///
    /// An image that shrinks by more than half is smoothed first.
    #[augmentation(name = "resample", kind = Warp, example = "resample(spacing=4mm)")]
    pub struct Resample {
        /// Always in mm: one spacing for every axis, thick or not, or `[y, x]`, or `[z, y, x]`.
        #[param(default = "1mm", min = 0.001, max = 1000.0)]
        spacing: Vec<Length>,
        /// How the image is read between voxels. Labels take the nearest.
        #[param(default = "linear")]
        interpolation: Interpolation,
    }
}

impl Warp for Resample {
    type Draw = ();

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        let (spacing, wanted) =
            (frame.known_spacing()?, per_axis(&self.spacing, frame, [frame.shape[0] > 1, true, true])?);
        let steps = from_fn(|axis| wanted[axis].map_or(1.0, |wanted| wanted.value / spacing[axis]));
        let shape = from_fn(|axis| ((frame.shape[axis] as f64 / steps[axis]).round() as usize).max(1));
        Ok(Mapping::regrid(frame, shape, steps).sampled(self.interpolation, None))
    }
}
