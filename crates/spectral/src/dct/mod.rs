//! The `dct` step. `plan` holds the transform along one axis.

mod complex;
mod fft;
mod panel;
mod plan;

use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Normals, Prepared, Result, Sample, augmentation};
use plan::Direction;

use crate::basis::{Basis, Block, CITATION, Corruption};

augmentation! {
    /// Spectral noise on the discrete cosine transform (DCT) coefficients.
    ///
    /// Each coefficient F of the orthonormal DCT-II of `image - floor` becomes F + N(0, rho |F|). The noise spreads
    /// over the whole image, air included.
    #[augmentation(name = "dct", kind = Intensity, citation = CITATION, example = "dct(eta=0.1)")]
    pub struct Dct {
        /// The maximum of rho, which is uniform in (0, eta], or eta k / R for copy k of R.
        #[param(default = "0.01", min = 0.0, max = 10.0, spread = true)]
        eta: f64,
        /// The band of radial frequencies that gets noise: 0 is the mean, and 1 the highest frequency that the grid
        /// holds.
        #[param(default = "0..1", min = 0.0, max = 1.0)]
        frequencies: Range,
    }
}

impl Intensity for Dct {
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

impl Basis for Dct {
    type Spectrum = Vec<f32>;

    fn forward(&self, block: Block, values: &[f32], floor: f32) -> Vec<f32> {
        let mut spectrum = lungaug_core::memory::with_capacity(values.len());
        lungaug_core::vectorised!(_ => spectrum.extend(values.iter().map(|value| value - floor)));
        transform(block, &mut spectrum, Direction::Forward);
        spectrum
    }

    fn noise(
        &self,
        block: Block,
        mut spectrum: Vec<f32>,
        rho: f32,
        normals: &mut Normals,
        emit: &mut dyn FnMut(&[f32]),
    ) {
        normals.multiply(&mut spectrum, rho);
        if self.frequencies != (0.0..1.0).into() {
            self.keep_chosen_frequencies(block, &mut spectrum);
        }
        transform(block, &mut spectrum, Direction::Inverse);
        emit(&spectrum);
    }
}

impl Dct {
    /// Zeroes the noise outside the band of `frequencies`.
    fn keep_chosen_frequencies(&self, block: Block, spectrum: &mut [f32]) {
        // The squared Nyquist frequency of each axis, in physical units.
        let highest = |axis: usize| if block.active[axis] { block.aspect[axis].powi(-2) } else { 0.0 };
        let corner: f64 = (0..3).map(highest).sum();
        let squared_frequencies = |axis: usize| -> Vec<f64> {
            (0..block.shape[axis])
                .map(|k| (k as f64 / block.shape[axis] as f64).powi(2) * highest(axis) / corner)
                .collect()
        };
        let [along_z, along_y, along_x] = [0, 1, 2].map(squared_frequencies);
        let rows = along_z.iter().flat_map(|z| along_y.iter().map(move |y| z + y));
        for (row, square) in spectrum.chunks_mut(block.shape[2]).zip(rows) {
            row[..along_x.partition_point(|x| square + x < self.frequencies.low.powi(2))].fill(0.0);
            row[along_x.partition_point(|x| square + x <= self.frequencies.high.powi(2))..].fill(0.0);
        }
    }
}

/// The separable DCT along each active axis, in place.
fn transform(block: Block, values: &mut [f32], direction: Direction) {
    let [_, height, width] = block.shape;
    let along = |axis: usize, values: &mut [f32], stride| {
        if block.active[axis] {
            plan::cached(block.shape[axis]).transform(values, stride, direction);
        }
    };
    along(0, values, height * width);
    // A slice at a time, so that it is still in the cache for its second axis.
    let slices_per_chunk = (1usize << 16).div_ceil(height * width);
    for slices in values.chunks_mut(slices_per_chunk * height * width) {
        along(1, slices, width);
        along(2, slices, 1);
    }
}
