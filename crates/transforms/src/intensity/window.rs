use lungaug_core::params::Range;
use lungaug_core::{Draws, Error, Intensity, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

use super::linear::map_linearly;

augmentation! {
    /// Intensity windowing: clips to a window, by default a lung window, and maps it onto a range.
    ///
    /// Level and width are in HU, also after `normalise`. On an image that is not in HU they are in its own units.
    #[augmentation(name = "window", kind = Intensity, example = "window(level=40, width=400)")]
    pub struct Window {
        /// The window's centre, drawn uniformly.
        #[param(default = "-600", min = -1e6, max = 1e6, unit = "HU")]
        level: Range,
        /// The window's width, drawn uniformly.
        #[param(default = "1500", min = 0.001, max = 1e6, unit = "HU")]
        width: Range,
        /// The output range. With none, the values are clipped and keep their units.
        #[param(default = "0..1", min = -1e6, max = 1e6)]
        to: Option<Range>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct WindowDraw {
    level: f64,
    width: f64,
}

impl Intensity for Window {
    type Draw = WindowDraw;

    fn validate(&self) -> Result<()> {
        if self.to.is_some_and(|to| to.high <= to.low) {
            return Err(Error::invalid("`to` needs two different ends, as in `to=0..1`"));
        }
        Ok(())
    }

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<WindowDraw> {
        Ok(WindowDraw { level: draws.within(self.level), width: draws.within(self.width) })
    }

    fn apply(&self, &WindowDraw { level, width }: &WindowDraw, sample: &mut Sample) -> Result<()> {
        let [water, thousand] = sample.scale.calibration.unwrap_or([0.0, 1000.0]).map(f64::from);
        let [low, high] = [level - width / 2.0, level + width / 2.0].map(|hu| water + hu * (thousand - water) / 1000.0);
        let to = self.to.unwrap_or(Range { low, high });
        if high <= low {
            return Err(Error::invalid("the window is empty in this image's units; raise `width`"));
        }
        let exact_slope = (to.high - to.low) / (high - low);
        let slope = exact_slope as f32;
        let offset = (to.low - low * exact_slope) as f32;
        let bounds = [to.low as f32, to.high as f32];
        map_linearly(sample, slope, offset, bounds);
        sample.scale = sample.scale.rescaled(slope, offset).clipped(bounds[0], bounds[1]);
        Ok(())
    }
}
