use lungaug_core::params::Range;
use lungaug_core::simd::{Select, SimdBase, SimdFloat, exp2, log2, map_in_place};
use lungaug_core::{Draws, Intensity, Moments, Result, Sample, augmentation, vectorised};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Random gamma correction.
    ///
    /// With t running from 0 at the intensity scale's floor to 1 at its ceiling, t becomes t to the power gamma. Values
    /// outside the scale, such as metal and padding, are unchanged.
    #[augmentation(name = "gamma", kind = Intensity, example = "gamma(gamma=0.6)")]
    pub struct Gamma {
        /// The exponent, drawn uniformly, or evenly spaced over several copies. Below 1 brightens, and above 1 darkens.
        #[param(default = "0.8..1.2", min = 0.01, max = 100.0, spread = true)]
        gamma: Range,
        /// Whether the curve is applied to the inverted image, so that t runs from the ceiling down.
        #[param(default = "false")]
        invert: bool,
        /// Whether to restore the image's mean and standard deviation afterwards.
        #[param(default = "false")]
        keep_moments: bool,
    }
}

impl Intensity for Gamma {
    /// Gamma.
    type Draw = f64;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f64> {
        Ok(draws.spread(self.gamma))
    }

    fn apply(&self, &gamma: &f64, sample: &mut Sample) -> Result<()> {
        if gamma == 1.0 || sample.scale.ceiling <= sample.scale.floor {
            return Ok(());
        }
        let moments_before = self.keep_moments.then(|| sample.moments());
        apply_power_curve(sample, gamma as f32, self.invert);
        if let Some(moments) = moments_before {
            restore_moments(sample, moments);
        }
        Ok(())
    }
}

fn apply_power_curve(sample: &mut Sample, gamma: f32, invert: bool) {
    let floor = sample.scale.floor;
    let ceiling = sample.scale.ceiling;
    let start = if invert { ceiling } else { floor };
    let span = if invert { floor - ceiling } else { ceiling - floor };
    let inverse_span = span.recip();
    sample.update_image(|_, block| {
        vectorised!(simd => map_in_place(simd, block, #[inline(always)] |value| {
            let corrected = exp2(log2((value - start) * inverse_span) * gamma).mul_add(span, start);
            let is_within_scale = value.simd_gt(floor) & value.simd_lt(ceiling);
            is_within_scale.select(corrected, value)
        }));
    });
}

/// Maps the image linearly onto this mean and standard deviation, unless it is constant.
fn restore_moments(sample: &mut Sample, target: Moments) {
    let current = sample.moments();
    if current.std > 0.0 {
        let slope = target.std / current.std;
        let offset = target.mean - slope * current.mean;
        map_linearly(sample, slope, offset, UNBOUNDED);
        sample.scale = sample.scale.perturbed(slope, offset);
    }
}
