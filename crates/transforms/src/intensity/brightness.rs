use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Shifts and multiplies all intensities: `image * factor + shift`. Nothing is clipped.
    #[augmentation(name = "brightness", kind = Intensity, example = "brightness(shift=0.15)")]
    pub struct Brightness {
        /// What is added, as a share of the scale from floor to ceiling. On HU, 0.05 is about 70.
        #[param(default = "-0.05..0.05", min = -10.0, max = 10.0)]
        shift: Range,
        /// What the values are multiplied by. On HU, water stays where it is.
        #[param(default = "1", min = 0.01, max = 100.0)]
        factor: Range,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    shift: f64,
    factor: f64,
}

impl Intensity for Brightness {
    type Draw = Change;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Change> {
        Ok(Change { shift: draws.within(self.shift), factor: draws.within(self.factor) })
    }

    fn apply(&self, change: &Change, sample: &mut Sample) -> Result<()> {
        let (slope, offset) = (change.factor as f32, change.shift as f32 * sample.scale.span());
        map_linearly(sample, slope, offset, UNBOUNDED);
        sample.scale = sample.scale.perturbed(slope, offset);
        Ok(())
    }
}
