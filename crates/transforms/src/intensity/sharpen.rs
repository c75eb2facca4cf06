use lungaug_core::params::{Length, LengthRange, Range};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, filter};
use serde::{Deserialize, Serialize};

augmentation! {
    /// Random sharpening by unsharp masking: `image + amount * (image - blurred)`.
    #[augmentation(name = "sharpen", kind = Intensity, example = "sharpen(amount=2)")]
    pub struct Sharpen {
        /// The weight of the fine detail that is added, drawn uniformly.
        #[param(default = "0.2..1", min = 0.0, max = 20.0)]
        amount: Range,
        /// The standard deviation of the Gaussian blur, drawn uniformly.
        #[param(default = "1", min = 0.0, max = 100.0)]
        sigma: LengthRange,
    }
}

#[derive(Serialize, Deserialize)]
pub struct SharpenDraw {
    amount: f64,
    sigma: Length,
}

impl Intensity for Sharpen {
    type Draw = SharpenDraw;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<SharpenDraw> {
        Ok(SharpenDraw { amount: draws.within(self.amount), sigma: self.sigma.length(draws.within(self.sigma.range)) })
    }

    fn apply(&self, draw: &SharpenDraw, sample: &mut Sample) -> Result<()> {
        let mut result = filter::gaussian(sample.image(), sample.frame().voxels(draw.sigma)?);
        for (blurred, value) in result.values_mut().iter_mut().zip(sample.image().values()) {
            *blurred = value + draw.amount as f32 * (value - *blurred);
        }
        sample.set_image(result);
        Ok(())
    }
}
