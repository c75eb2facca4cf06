use std::array::from_fn;

use lungaug_core::params::Range;
use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};

augmentation! {
    /// Shrinks the image by picking voxels and enlarges it again linearly, as a coarser scan would look.
    #[augmentation(name = "low_resolution", kind = Intensity, example = "low_resolution(scale=0.25)")]
    pub struct LowResolution {
        /// The share of the resolution that is left.
        #[param(default = "0.5..1", min = 0.01, max = 1.0)]
        scale: Range,
    }
}

impl Intensity for LowResolution {
    /// The scale.
    type Draw = f64;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f64> {
        Ok(draws.within(self.scale))
    }

    fn apply(&self, scale: &f64, sample: &mut Sample) -> Result<()> {
        let frame = sample.frame();
        let (active, aspect) = (frame.active(), frame.aspect());
        // An axis that is already coarser than the target loses nothing.
        let kept = |axis: usize| if active[axis] { (scale * aspect[axis]).min(1.0) } else { 1.0 };
        let shape = from_fn(|axis| ((frame.shape[axis] as f64 * kept(axis)).round() as usize).max(1));
        let shrink = Mapping::resize(frame, shape).sampled(Interpolation::Nearest, Some(Border::Edge));
        let enlarge = Mapping::resize(shrink.frame, frame.shape).sampled(Interpolation::Linear, Some(Border::Edge));
        sample.set_image(enlarge.image(&shrink.image(sample.image(), 0.0), 0.0));
        Ok(())
    }
}
