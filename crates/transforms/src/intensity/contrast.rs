use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Random contrast adjustment about the mean: `mean + factor * (image - mean)`.
    #[augmentation(name = "contrast", kind = Intensity, example = "contrast(factor=0.6)")]
    pub struct Contrast {
        /// The factor, drawn uniformly. Above 1 raises the contrast, and below 1 lowers it.
        #[param(default = "0.75..1.25", min = 0.01, max = 100.0)]
        factor: Range,
        /// Whether to clip the result to the image's former minimum and maximum, as nnU-Net does.
        #[param(default = "false")]
        keep_range: bool,
    }
}

impl Intensity for Contrast {
    /// The factor.
    type Draw = f64;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f64> {
        Ok(draws.within(self.factor))
    }

    fn apply(&self, &factor: &f64, sample: &mut Sample) -> Result<()> {
        let slope = factor as f32;
        let offset = sample.moments().mean * (1.0 - factor) as f32;
        let [low, high] = if self.keep_range {
            let extremes = sample.image().extremes()?;
            [extremes.min, extremes.max]
        } else {
            UNBOUNDED
        };
        map_linearly(sample, slope, offset, [low, high]);
        sample.scale = sample.scale.perturbed(slope, offset).clipped(low, high);
        Ok(())
    }
}
