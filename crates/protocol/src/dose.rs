use lungaug_core::filter::{gaussian_weights, separable};
use lungaug_core::params::{Length, Range};
use lungaug_core::{Appearance, Draws, Error, Extremes, Intensity, Normals, Result, Sample, Voxels, augmentation};
use serde::{Deserialize, Serialize};

use crate::field_of_view::{change_scanned, in_plane};

/// The width of the blur that is subtracted, as a multiple of the grain.
const SURROUND: f64 = 3.0;

augmentation! {
    /// Adds the noise of a lower dose, in HU and with CT's texture.
    ///
    /// Quantum noise falls with the root of the dose, so the added standard deviation is `noise * sqrt(1 / share - 1)`.
    /// Filtered back-projection leaves noise with no power at frequency zero and little at the highest, so white noise
    /// is passed through a difference of Gaussians within each slice. The image must be in HU, or derive from HU.
    #[augmentation(name = "dose", kind = Intensity, example = "dose(share=0.05)")]
    pub struct Dose {
        /// The share of the scan's own dose to imitate.
        #[param(default = "0.25..1", min = 0.001, max = 1.0)]
        share: Range,
        /// The standard deviation of the scan's own noise.
        #[param(default = "15", min = 0.0, max = 1000.0, unit = "HU")]
        noise: f64,
        /// The standard deviation of the narrower Gaussian. A soft kernel has a coarser grain.
        #[param(default = "0.6", min = 0.2, max = 20.0)]
        grain: Length,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Exposure {
    share: f64,
    noise: u64,
}

impl Intensity for Dose {
    type Draw = Exposure;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Exposure> {
        Ok(Exposure { share: draws.within(self.share), noise: draws.key() })
    }

    fn apply(&self, exposure: &Exposure, sample: &mut Sample) -> Result<()> {
        let std = (self.noise * (1.0 / exposure.share - 1.0).max(0.0).sqrt()) as f32 * units_per_hu(sample)?;
        let grain = in_plane(sample.frame(), self.grain)?;
        let [centre, surround] = [1.0, SURROUND].map(|times| grain.map(|sigma| gaussian_weights(sigma * times)));
        let power = overlap(&centre, &centre) + overlap(&surround, &surround) - 2.0 * overlap(&centre, &surround);
        if power < 1e-9 {
            return Err(Error::invalid("`grain` is far finer than a pixel; raise it"));
        }
        change_scanned(sample, |image| {
            let mut noise = Voxels::filled(image.shape(), 0.0);
            Normals::new(exposure.noise).add(noise.values_mut(), std / power.sqrt());
            let [mut result, wide] = [centre, surround].map(|[z, y, x]| separable(&noise, [&z, &y, &x]));
            for ((narrow, wide), value) in result.values_mut().iter_mut().zip(wide.values()).zip(image.values()) {
                *narrow = value + (*narrow - wide);
            }
            result
        });
        Ok(())
    }
}

/// The image's units in one HU. A small patch that fits soft tissue is taken for HU, though its values cannot prove it.
fn units_per_hu(sample: &Sample) -> Result<f32> {
    if let Some(units) = sample.scale.units_per_hu() {
        return Ok(units);
    }
    // The scale's range is that of the whole image, so a crop of an 8-bit scan does not pass.
    let extremes = Extremes { min: sample.scale.floor, max: sample.scale.ceiling };
    match Appearance::of(sample.image().values(), sample.image().shape(), extremes) {
        Appearance::SoftTissue => Ok(1.0),
        _ => Err(Error::invalid("its noise is in HU, and this image is not; give HU, or use gaussian_noise")),
    }
}

/// The inner product of two centred separable kernels, of which the first is no wider.
fn overlap(narrow: &[Vec<f32>; 3], wide: &[Vec<f32>; 3]) -> f32 {
    let along = |(narrow, wide): (&Vec<f32>, &Vec<f32>)| {
        narrow.iter().zip(&wide[(wide.len() - narrow.len()) / 2..]).map(|(a, b)| a * b).sum::<f32>()
    };
    narrow.iter().zip(wide).map(along).product()
}
