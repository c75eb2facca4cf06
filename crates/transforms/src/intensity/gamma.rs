use lungaug_core::params::Range;
use lungaug_core::simd::{Select, SimdBase, SimdFloat, exp2, log2, map_in_place};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, vectorised};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Bends intensities along a power curve.
    ///
    /// With t running from 0 at the scale's floor to 1 at its ceiling, t becomes t to the power gamma. Values outside
    /// the scale, such as metal and padding, pass through. Over several copies, gamma is spread evenly.
    #[augmentation(name = "gamma", kind = Intensity, example = "gamma(gamma=0.6)")]
    pub struct Gamma {
        /// Below 1 brightens, and above 1 darkens.
        #[param(default = "0.8..1.2", min = 0.01, max = 100.0, spread = true)]
        gamma: Range,
        /// Whether t runs from the ceiling down instead.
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
        let (floor, ceiling) = (sample.scale.floor, sample.scale.ceiling);
        if gamma == 1.0 || ceiling <= floor {
            return Ok(());
        }
        let before = self.keep_moments.then(|| sample.moments());
        let (start, span) = if self.invert { (ceiling, floor - ceiling) } else { (floor, ceiling - floor) };
        let (gamma, per_span) = (gamma as f32, span.recip());
        sample.update_image(|_, block| {
            vectorised!(simd => map_in_place(simd, block, #[inline(always)] |value| {
                let bent = exp2(log2((value - start) * per_span) * gamma).mul_add(span, start);
                (value.simd_gt(floor) & value.simd_lt(ceiling)).select(bent, value)
            }));
        });
        if let Some((before, after)) =
            before.map(|before| (before, sample.moments())).filter(|(_, after)| after.std > 0.0)
        {
            let slope = before.std / after.std;
            let offset = before.mean - slope * after.mean;
            map_linearly(sample, slope, offset, UNBOUNDED);
            sample.scale = sample.scale.perturbed(slope, offset);
        }
        Ok(())
    }
}
