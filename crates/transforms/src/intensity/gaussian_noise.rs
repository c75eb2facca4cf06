use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Normals, Result, Sample, augmentation};
use serde::{Deserialize, Serialize};

augmentation! {
    /// Adds white Gaussian noise. Nothing is clipped.
    #[augmentation(name = "gaussian_noise", kind = Intensity)]
    pub struct GaussianNoise {
        /// The noise's standard deviation, as a share of the image's.
        #[param(default = "0.1", min = 0.0, max = 100.0)]
        std: Range,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Noise {
    std: f64,
    noise: u64,
}

impl Intensity for GaussianNoise {
    type Draw = Noise;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Noise> {
        Ok(Noise { std: draws.within(self.std), noise: draws.key() })
    }

    fn apply(&self, draw: &Noise, sample: &mut Sample) -> Result<()> {
        let (mut normals, std) = (Normals::new(draw.noise), draw.std as f32 * sample.moments().std);
        sample.update_image(|_, block| normals.add(block, std));
        Ok(())
    }
}
