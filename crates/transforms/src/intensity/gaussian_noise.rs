use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

augmentation! {
    /// Additive white Gaussian noise.
    ///
    /// Nothing is clipped.
    #[augmentation(name = "gaussian_noise", kind = Intensity)]
    pub struct GaussianNoise {
        /// The noise's standard deviation as a fraction of the image's, drawn uniformly.
        #[param(default = "0.1", min = 0.0, max = 100.0)]
        std: Range,
    }
}

#[derive(Serialize, Deserialize)]
pub struct NoiseDraw {
    std: f64,
    /// The key of the noise generator.
    noise: u64,
}

impl Intensity for GaussianNoise {
    type Draw = NoiseDraw;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<NoiseDraw> {
        Ok(NoiseDraw { std: draws.within(self.std), noise: draws.key() })
    }

    fn apply(&self, draw: &NoiseDraw, sample: &mut Sample) -> Result<()> {
        let mut normals = sample.normals(draw.noise);
        let std = draw.std as f32 * sample.moments().std;
        sample.update_image(|_, block| normals.add(block, std));
        Ok(())
    }
}
