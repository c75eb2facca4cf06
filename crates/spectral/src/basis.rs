//! Algorithm 1 of Kayal et al., for any basis: transform, add noise in proportion to each coefficient, transform back.
//!
//! The transforms are linear, so the noise alone is transformed back and then added to the image. That keeps the
//! transforms' rounding out of the result, and makes eta = 0 the identity to the bit.

use lungaug_core::{Draws, Frame, Normals, Prepared, Sample, Voxels, vectorised};
use serde::{Deserialize, Serialize};

pub const CITATION: &str = "Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to \
                            quantify lung pathology from CT-images";

/// The random parameters of one application of a spectral step.
#[derive(Serialize, Deserialize)]
pub struct Corruption {
    /// The noise's standard deviation, as a fraction of each coefficient's magnitude.
    rho: f64,
    /// The key of the noise generator.
    noise: u64,
}

impl Corruption {
    pub fn draw(eta: f64, draws: &mut Draws) -> Self {
        Self { rho: draws.spread_up_to(eta), noise: draws.key() }
    }
}

/// The part of an image that is transformed as one: a volume, or a slice of a thick stack.
#[derive(Clone, Copy)]
pub struct Block {
    pub shape: [usize; 3],
    /// The axes that are transformed.
    pub active: [bool; 3],
    /// The voxel's extent along each axis, in pixels.
    pub aspect: [f64; 3],
}

impl Block {
    fn of(frame: Frame) -> Self {
        let active = frame.active();
        let [depth, height, width] = frame.shape;
        Self { shape: [if active[0] { depth } else { 1 }, height, width], active, aspect: frame.aspect() }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A linear transform whose coefficients get the noise.
pub trait Basis: Sync {
    type Spectrum: Clone + Send + Sync;

    /// The coefficients of `values - floor`.
    fn forward(&self, block: Block, values: &[f32], floor: f32) -> Self::Spectrum;

    /// Draws N(0, (rho |F|)²) for each coefficient F, transforms that back and hands it to `emit` in order.
    fn noise(
        &self,
        block: Block,
        spectrum: Self::Spectrum,
        rho: f32,
        normals: &mut Normals,
        emit: &mut dyn FnMut(&[f32]),
    );

    /// Adds the noise to the image.
    fn corrupt(&self, corruption: &Corruption, sample: &mut Sample) {
        let block = Block::of(sample.frame());
        let floor = sample.scale.floor;
        self.add_noise(corruption, sample, |_, values| self.forward(block, values, floor));
    }

    /// Like [`corrupt`](Self::corrupt) for copies of `sample`, which share one forward transform.
    fn shared(&self, sample: &Sample) -> Prepared<'_, Corruption> {
        let block = Block::of(sample.frame());
        let blocks = sample.image().values().chunks(block.len());
        let spectra: Vec<_> = blocks.map(|values| self.forward(block, values, sample.scale.floor)).collect();
        Box::new(move |corruption, sample| {
            self.add_noise(corruption, sample, |index, _| spectra[index].clone());
            Ok(())
        })
    }

    /// `spectrum` gives the coefficients of a block, from its index and its values.
    fn add_noise(
        &self,
        corruption: &Corruption,
        sample: &mut Sample,
        spectrum: impl Fn(usize, &[f32]) -> Self::Spectrum,
    ) {
        let block = Block::of(sample.frame());
        let image = sample.image().values();
        let mut normals = sample.normals(corruption.noise);
        let mut out = lungaug_core::memory::with_capacity(image.len());
        for (index, values) in image.chunks(block.len()).enumerate() {
            self.noise(block, spectrum(index, values), corruption.rho as f32, &mut normals, &mut |noise| {
                let originals = &image[out.len()..];
                vectorised!(_ => out.extend(noise.iter().zip(originals).map(|(noise, value)| value + noise)));
            });
        }
        sample.set_image(Voxels::new(sample.frame().shape, out));
    }
}
