//! Algorithm 1, for any basis.
//!
//! The transforms are linear, so the noise alone is transformed back and then added to the image. That keeps the
//! transforms' rounding out of the result, and makes eta = 0 the identity to the bit.

use lungaug_core::{Draws, Frame, Normals, Prepared, Sample, Voxels};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Corruption {
    rho: f64,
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
    pub active: [bool; 3],
    pub aspect: [f64; 3],
}

impl Block {
    fn of(frame: Frame) -> Self {
        let (active, [depth, height, width]) = (frame.active(), frame.shape);
        Self { shape: [if active[0] { depth } else { 1 }, height, width], active, aspect: frame.aspect() }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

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

    fn corrupt(&self, corruption: &Corruption, sample: &mut Sample) {
        let (block, floor) = (Block::of(sample.frame()), sample.scale.floor);
        self.add_noise(corruption, sample, |_, values| self.forward(block, values, floor));
    }

    fn shared(&self, sample: &Sample) -> Prepared<'_, Corruption> {
        let block = Block::of(sample.frame());
        let blocks = sample.image().values().chunks(block.len());
        let spectra: Vec<_> = blocks.map(|values| self.forward(block, values, sample.scale.floor)).collect();
        Box::new(move |corruption, sample| {
            self.add_noise(corruption, sample, |index, _| spectra[index].clone());
            Ok(())
        })
    }

    fn add_noise(
        &self,
        corruption: &Corruption,
        sample: &mut Sample,
        spectrum: impl Fn(usize, &[f32]) -> Self::Spectrum,
    ) {
        let (block, image) = (Block::of(sample.frame()), sample.image().values());
        let mut normals = Normals::new(corruption.noise);
        let mut out = lungaug_core::memory::with_capacity(image.len());
        for (index, values) in image.chunks(block.len()).enumerate() {
            self.noise(block, spectrum(index, values), corruption.rho as f32, &mut normals, &mut |noise| {
                let start = out.len();
                lungaug_core::vectorised!(_ => out.extend(noise.iter().zip(&image[start..]).map(|(noise, value)| value + noise)));
            });
        }
        sample.set_image(Voxels::new(sample.frame().shape, out));
    }
}
