//! The `dwt` step. `level` holds one level of the transform.

mod level;
mod periodisation;
mod row;
mod wavelet;

use level::Level;
use lungaug_core::{Draws, Error, Intensity, Normals, Prepared, Result, Sample, augmentation, choice};
pub use wavelet::Wavelet;

use crate::basis::{Basis, Block, CITATION, Corruption};

choice! {
    /// The sub-bands that [`Dwt`] adds noise to.
    pub enum Bands {
        /// The approximation and the details.
        All = "all",
        /// The low-pass band of the coarsest level.
        Approximation = "approximation",
        /// The high-pass bands.
        Details = "details",
    }
}

augmentation! {
    /// Spectral noise on the discrete wavelet transform (DWT) coefficients.
    ///
    /// Each coefficient F of the wavelet transform of `image - floor` becomes F + N(0, rho |F|). The noise is local to
    /// the tissue, and air gets almost none. Edges and alignment are those of PyWavelets' `periodization` mode.
    #[augmentation(name = "dwt", kind = Intensity, citation = CITATION, example = "dwt(eta=0.1)")]
    pub struct Dwt {
        /// The maximum of rho, which is uniform in (0, eta], or eta k / R for copy k of R.
        #[param(default = "0.005", min = 0.0, max = 10.0, spread = true)]
        eta: f64,
        /// The wavelet, by its name in PyWavelets.
        #[param(default = "haar")]
        wavelet: Wavelet,
        /// The number of decomposition levels.
        #[param(default = "2", min = 1.0, max = 16.0)]
        levels: usize,
        /// The sub-bands that get noise.
        #[param(default = "all")]
        bands: Bands,
        /// The number of finest detail levels that get no noise.
        #[param(default = "0", min = 0.0, max = 16.0)]
        skip: usize,
    }
}

impl Intensity for Dwt {
    type Draw = Corruption;

    fn validate(&self) -> Result<()> {
        if self.bands == Bands::Details && self.skip >= self.levels {
            return Err(Error::invalid(format!(
                "`skip={}` leaves no details among `levels={}` to add noise to; lower `skip` or raise `levels`",
                self.skip, self.levels
            )));
        }
        Ok(())
    }

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Corruption> {
        Ok(Corruption::draw(self.eta, draws))
    }

    fn apply(&self, corruption: &Corruption, sample: &mut Sample) -> Result<()> {
        self.corrupt(corruption, sample);
        Ok(())
    }

    fn prepare(&self, sample: &Sample) -> Option<Prepared<'_, Corruption>> {
        Some(self.shared(sample))
    }
}

/// A multi-level wavelet decomposition.
#[derive(Clone)]
pub struct Pyramid {
    /// The finest first.
    levels: Vec<Level>,
    approximation: Vec<f32>,
}

impl Basis for Dwt {
    type Spectrum = Pyramid;

    fn forward(&self, block: Block, values: &[f32], mut floor: f32) -> Pyramid {
        let filters = self.wavelet.filters();
        let mut levels = Vec::new();
        let mut approximation = Vec::new();
        let mut shape = block.shape;
        for depth in 0..self.levels {
            let level = Level::analyse(if depth == 0 { values } else { &approximation }, shape, block.active, &filters);
            approximation = level.approximation();
            shape = level.band_shape();
            levels.push(level);
            // A constant has no details, and each low-pass filter multiplies it by the square root of 2.
            floor *= std::f32::consts::SQRT_2.powi(block.active.iter().map(|&active| i32::from(active)).sum());
        }
        for value in &mut approximation {
            *value -= floor;
        }
        Pyramid { levels, approximation }
    }

    fn noise(&self, _: Block, pyramid: Pyramid, rho: f32, normals: &mut Normals, emit: &mut dyn FnMut(&[f32])) {
        let Pyramid { levels, mut approximation } = pyramid;
        let filters = self.wavelet.filters();
        normals.multiply(&mut approximation, if self.bands == Bands::Details { 0.0 } else { rho });
        for (depth, mut level) in levels.into_iter().enumerate().rev() {
            let is_skipped = self.bands == Bands::Approximation || depth < self.skip;
            level.corrupt_details(normals, if is_skipped { 0.0 } else { rho });
            level.set_approximation(&std::mem::take(&mut approximation));
            if depth == 0 {
                level.synthesise(&filters, emit);
            } else {
                approximation = lungaug_core::memory::with_capacity(level.source_len());
                level.synthesise(&filters, &mut |row| approximation.extend_from_slice(row));
            }
        }
    }
}
