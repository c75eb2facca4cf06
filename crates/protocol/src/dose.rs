use lungaug_core::filter::{gaussian_weights, separable};
use lungaug_core::params::{Length, Range};
use lungaug_core::{Appearance, Draws, Error, Extremes, Intensity, Result, Sample, Voxels, augmentation};
use serde::{Deserialize, Serialize};

use crate::field_of_view::{change_scanned, in_plane};

/// The standard deviation of the wider Gaussian, as a multiple of that of the narrower.
const WIDE_SIGMA_RATIO: f64 = 3.0;

augmentation! {
    /// Low-dose simulation: adds noise in HU, with the texture of CT noise.
    ///
    /// Quantum noise falls with the square root of the dose, so the added standard deviation is
    /// `noise * sqrt(1 / share - 1)`. Filtered back-projection leaves noise with no power at frequency zero and little
    /// at the highest, so white noise is band-pass filtered by a difference of Gaussians within each slice. The image
    /// must be in HU, or derive from HU.
    #[augmentation(name = "dose", kind = Intensity, models_scanner = true, example = "dose(share=0.05)")]
    pub struct Dose {
        /// The simulated dose as a fraction of the scan's own, drawn uniformly.
        #[param(default = "0.25..1", min = 0.001, max = 1.0)]
        share: Range,
        /// The standard deviation of the scan's own noise. Real scans had about 9 HU with a soft kernel, and 37 and 55
        /// HU with a sharp one.
        #[param(default = "20", min = 0.0, max = 1000.0, unit = "HU")]
        noise: f64,
        /// The standard deviation of the narrower Gaussian. A real soft kernel had a grain of 0.7 pixels, and a sharp
        /// one of 0.4 to 0.45.
        #[param(default = "0.5", min = 0.2, max = 20.0)]
        grain: Length,
    }
}

#[derive(Serialize, Deserialize)]
pub struct DoseDraw {
    share: f64,
    /// The key of the noise generator.
    noise: u64,
}

impl Intensity for Dose {
    type Draw = DoseDraw;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<DoseDraw> {
        Ok(DoseDraw { share: draws.within(self.share), noise: draws.key() })
    }

    fn apply(&self, draw: &DoseDraw, sample: &mut Sample) -> Result<()> {
        let std_hu = self.noise * (1.0 / draw.share - 1.0).max(0.0).sqrt();
        let std = std_hu as f32 * units_per_hu(sample)?;

        let grain = in_plane(sample.frame(), self.grain)?;
        let narrow = grain.map(gaussian_weights);
        let wide = grain.map(|sigma| gaussian_weights(sigma * WIDE_SIGMA_RATIO));
        // The variance that the difference of Gaussians leaves of white noise with a variance of 1.
        let variance_gain =
            inner_product(&narrow, &narrow) + inner_product(&wide, &wide) - 2.0 * inner_product(&narrow, &wide);
        if variance_gain < 1e-9 {
            return Err(Error::invalid("`grain` is far finer than a pixel; raise it"));
        }
        let mut normals = sample.normals(draw.noise);
        change_scanned(sample, |image| {
            let mut noise = Voxels::filled(image.shape(), 0.0);
            normals.add(noise.values_mut(), std / variance_gain.sqrt());
            let blurred = |[z, y, x]: &[Vec<f32>; 3]| separable(&noise, [z, y, x]);
            let mut result = blurred(&narrow);
            let low_pass = blurred(&wide);
            for ((out, low), value) in result.values_mut().iter_mut().zip(low_pass.values()).zip(image.values()) {
                *out = value + (*out - low);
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
        _ => Err(Error::NeedsHu),
    }
}

/// The inner product of two centred separable kernels, of which the first is no wider.
fn inner_product(narrow: &[Vec<f32>; 3], wide: &[Vec<f32>; 3]) -> f32 {
    let along = |(narrow, wide): (&Vec<f32>, &Vec<f32>)| {
        narrow.iter().zip(&wide[(wide.len() - narrow.len()) / 2..]).map(|(a, b)| a * b).sum::<f32>()
    };
    narrow.iter().zip(wide).map(along).product()
}
