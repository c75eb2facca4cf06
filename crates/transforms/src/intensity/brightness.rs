use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Random intensity shift and scaling: `image * factor + shift`.
    ///
    /// Nothing is clipped.
    #[augmentation(name = "brightness", kind = Intensity, example = "brightness(shift=0.15)")]
    pub struct Brightness {
        /// The offset, drawn uniformly, as a fraction of the intensity scale from floor to ceiling. On HU, 0.05 is
        /// about 70.
        #[param(default = "-0.05..0.05", min = -10.0, max = 10.0)]
        shift: Range,
        /// The multiplier, drawn uniformly. On HU, it leaves water at 0.
        #[param(default = "1", min = 0.01, max = 100.0)]
        factor: Range,
    }
}

#[derive(Serialize, Deserialize)]
pub struct BrightnessDraw {
    shift: f64,
    factor: f64,
}

impl Intensity for Brightness {
    type Draw = BrightnessDraw;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<BrightnessDraw> {
        Ok(BrightnessDraw { shift: draws.within(self.shift), factor: draws.within(self.factor) })
    }

    fn apply(&self, draw: &BrightnessDraw, sample: &mut Sample) -> Result<()> {
        let slope = draw.factor as f32;
        let offset = draw.shift as f32 * sample.scale.span();
        map_linearly(sample, slope, offset, UNBOUNDED);
        sample.scale = sample.scale.perturbed(slope, offset);
        Ok(())
    }
}
