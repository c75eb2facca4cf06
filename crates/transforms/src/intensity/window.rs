use lungaug_core::params::Range;
use lungaug_core::{Draws, Error, Intensity, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

use super::linear::map_linearly;

augmentation! {
    /// Clips to a window and maps it onto a range. The default is a lung window.
    ///
    /// Level and width are in HU, also after `normalise`. On an image that is not in HU they are in its own units.
    #[augmentation(name = "window", kind = Intensity, example = "window(level=40, width=400)")]
    pub struct Window {
        /// The window's centre.
        #[param(default = "-600", min = -1e6, max = 1e6, unit = "HU")]
        level: Range,
        /// The window's width.
        #[param(default = "1500", min = 0.001, max = 1e6, unit = "HU")]
        width: Range,
        /// What the window's ends become. With none, the values are clipped and keep their units.
        #[param(default = "0..1", min = -1e6, max = 1e6)]
        to: Option<Range>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Setting {
    level: f64,
    width: f64,
}

impl Intensity for Window {
    type Draw = Setting;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Setting> {
        Ok(Setting { level: draws.within(self.level), width: draws.within(self.width) })
    }

    fn apply(&self, &Setting { level, width }: &Setting, sample: &mut Sample) -> Result<()> {
        let [water, thousand] = sample.scale.calibration.unwrap_or([0.0, 1000.0]).map(f64::from);
        let [low, high] = [level - width / 2.0, level + width / 2.0].map(|hu| water + hu * (thousand - water) / 1000.0);
        let to = self.to.unwrap_or(Range { low, high });
        if to.high <= to.low || high <= low {
            return Err(Error::invalid("`to` needs two different ends, as in `to=0..1`"));
        }
        let slope = (to.high - to.low) / (high - low);
        let (slope, offset, bounds) = (slope as f32, (to.low - low * slope) as f32, [to.low as f32, to.high as f32]);
        map_linearly(sample, slope, offset, bounds);
        sample.scale = sample.scale.rescaled(slope, offset).clipped(bounds[0], bounds[1]);
        Ok(())
    }
}
