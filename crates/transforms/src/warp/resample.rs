use std::array::from_fn;

use lungaug_core::params::Length;
use lungaug_core::warp::{Interpolation, LabelInterpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

use super::size::{check_axis_count, per_axis};

augmentation! {
    /// Resampling to a target spacing.
    ///
    /// The spacing is met exactly, and the image's centre stays in place. An image that shrinks by more than half is
    /// smoothed first, against aliasing.
    #[augmentation(name = "resample", kind = Warp, moves_slices = true, example = "resample(spacing=4mm)")]
    pub struct Resample {
        /// The target spacing, always in mm: one for every axis, thick or not, or `[y, x]`, or `[z, y, x]`.
        #[param(default = "1mm", min = 0.001, max = 1000.0)]
        spacing: Vec<Length>,
        /// The interpolation of the image.
        #[param(default = "linear")]
        interpolation: Interpolation,
        /// The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
        #[param(default = "nearest", implicit = true)]
        label_interpolation: LabelInterpolation,
    }
}

impl Warp for Resample {
    type Draw = ();

    fn validate(&self) -> Result<()> {
        check_axis_count("spacing", &self.spacing)
    }

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        let spacing = frame.known_spacing()?;
        let is_volume = frame.shape[0] > 1;
        let target = per_axis(&self.spacing, frame, [is_volume, true, true])?;
        let steps = from_fn(|axis| target[axis].map_or(1.0, |target| target.value / spacing[axis]));
        let shape = from_fn(|axis| ((frame.shape[axis] as f64 / steps[axis]).round() as usize).max(1));
        let mapping = Mapping::regrid(frame, shape, steps).sampled(self.interpolation, None);
        Ok(mapping.with_label_interpolation(self.label_interpolation))
    }
}
