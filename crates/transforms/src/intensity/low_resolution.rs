use std::array::from_fn;

use lungaug_core::params::Range;
use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};

augmentation! {
    /// Simulated low resolution: nearest-neighbour downsampling, then linear upsampling to the original size.
    #[augmentation(name = "low_resolution", kind = Intensity, example = "low_resolution(scale=0.25)")]
    pub struct LowResolution {
        /// The downsampling factor, drawn uniformly. 0.5 halves the resolution.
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
        let active = frame.active();
        let aspect = frame.aspect();
        // An axis that is already coarser than the target loses nothing.
        let factor = |axis: usize| if active[axis] { (scale * aspect[axis]).min(1.0) } else { 1.0 };
        let shape = from_fn(|axis| ((frame.shape[axis] as f64 * factor(axis)).round() as usize).max(1));
        let downsample = Mapping::resize(frame, shape).sampled(Interpolation::Nearest, Some(Border::Edge));
        let upsample =
            Mapping::resize(downsample.frame, frame.shape).sampled(Interpolation::Linear, Some(Border::Edge));
        let downsampled = downsample.image(sample.image(), 0.0);
        sample.set_image(upsample.image(&downsampled, 0.0));
        Ok(())
    }
}
