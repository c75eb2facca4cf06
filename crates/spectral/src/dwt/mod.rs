mod level;
mod row;
mod wavelet;

use level::Level;
use lungaug_core::{Draws, Intensity, Normals, Prepared, Result, Sample, augmentation, choice};
use wavelet::Wavelet;

use crate::basis::{Basis, Block, Corruption};

choice! {
    enum Bands {
        All = "all",
        Approximation = "approximation",
        Details = "details",
    }
}

augmentation! {
    /// Adds noise to each wavelet coefficient, in proportion to its size.
    ///
    /// Each coefficient F of the wavelet transform of `image - floor` becomes F + N(0, rho |F|). rho is uniform in
    /// (0, eta], and for copy k of R it is eta k / R. The noise stays where the tissue is, and air stays quiet.
    /// Edges and alignment are those of PyWavelets' `periodization` mode.
    #[augmentation(name = "dwt", kind = Intensity, citation = crate::CITATION, example = "dwt(eta=0.1)")]
    pub struct Dwt {
        /// The largest rho.
        #[param(default = "0.005", min = 0.0, max = 10.0, spread = true)]
        eta: f64,
        /// The wavelet.
        #[param(default = "haar")]
        wavelet: Wavelet,
        /// How many times the approximation is split.
        #[param(default = "2", min = 1.0, max = 16.0)]
        levels: usize,
        /// The bands to corrupt.
        #[param(default = "all")]
        bands: Bands,
        /// How many of the finest levels of detail to leave alone.
        #[param(default = "0", min = 0.0, max = 16.0)]
        skip: usize,
    }
}

impl Intensity for Dwt {
    type Draw = Corruption;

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
        let (mut levels, mut approximation, mut shape) = (Vec::new(), Vec::new(), block.shape);
        for depth in 0..self.levels {
            let level = Level::analyse(if depth == 0 { values } else { &approximation }, shape, block.active, &filters);
            (approximation, shape) = (level.approximation(), level.band_shape());
            levels.push(level);
            // A constant has no details, and each low-pass filter multiplies it by the square root of 2.
            floor *= std::f32::consts::SQRT_2.powi(block.active.iter().map(|&active| i32::from(active)).sum());
        }
        approximation.iter_mut().for_each(|value| *value -= floor);
        Pyramid { levels, approximation }
    }

    fn noise(&self, _: Block, pyramid: Pyramid, rho: f32, normals: &mut Normals, emit: &mut dyn FnMut(&[f32])) {
        let Pyramid { levels, mut approximation } = pyramid;
        let filters = self.wavelet.filters();
        normals.multiply(&mut approximation, if self.bands == Bands::Details { 0.0 } else { rho });
        for (depth, mut level) in levels.into_iter().enumerate().rev() {
            let is_spared = self.bands == Bands::Approximation || depth < self.skip;
            level.corrupt_details(normals, if is_spared { 0.0 } else { rho });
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
