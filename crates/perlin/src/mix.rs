use lungaug_core::params::{Length, Unit};
use lungaug_core::{Draws, Error, Mix, Result, Sample, augmentation, filter};
use serde::{Deserialize, Serialize};

use crate::simplex::{Octaves, PERIOD, simplex_noise};

/// A blurred step rises from 10% to 90% over this many standard deviations.
const RISE_IN_SIGMAS: f64 = 2.563;

augmentation! {
    /// Mixes two images and their labels through a mask of simplex noise.
    ///
    /// Where the noise is positive a voxel is the sample's, and elsewhere the partner's. Two ROIs of one class each
    /// so give an image with a label for every pixel. The paper flips both first: `flip + perlin_mix`. The noise is
    /// 3D in a volume, and the same on every slice of a thick stack.
    #[augmentation(
        name = "perlin_mix",
        kind = Mix,
        citation = "Bae et al. (2018), A Perlin noise-based augmentation strategy for deep learning with small data \
                    samples of HRCT images",
        example = "perlin_mix(size=60)",
    )]
    pub struct PerlinMix {
        /// The size of the mask's features: the length of one unit of noise.
        #[param(default = "20", min = 0.1, max = 10000.0)]
        size: Length,
        /// Pairs of a label and its own size. The largest size among the labels of both images is used.
        #[param(default = "[]", min = 0.0, max = 10000.0)]
        class_sizes: Vec<[Length; 2]>,
        /// Layers of noise. Each has half the size of the one before.
        #[param(default = "1", min = 1.0, max = 8.0)]
        octaves: usize,
        /// The strength of each layer, as a share of the one before.
        #[param(default = "0.5", min = 0.0, max = 1.0)]
        persistence: f64,
        /// The width over which one image fades into the other, from 10% to 90%. Above 0 the labels become soft.
        #[param(default = "0", min = 0.0, max = 200.0)]
        edge: Length,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Mask {
    size: Length,
    offset: [f64; 3],
}

impl Mix for PerlinMix {
    type Draw = Mask;

    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<Mask> {
        Ok(Mask { size: self.size_for([sample, partner])?, offset: [(); 3].map(|()| draws.unit() * PERIOD) })
    }

    fn apply(&self, mask: &Mask, sample: &mut Sample, partner: &Sample) -> Result<()> {
        let frame = sample.frame();
        let octaves = Octaves { count: self.octaves, persistence: self.persistence as f32 };
        let mut weights = simplex_noise(frame.shape, frame.voxels(mask.size)?, mask.offset, octaves);
        weights.values_mut().iter_mut().for_each(|value| *value = f32::from(u8::from(*value > 0.0)));
        if self.edge.value > 0.0 {
            weights = filter::gaussian(&weights, frame.voxels(self.edge)?.map(|width| width / RISE_IN_SIGMAS));
            // Far from an edge the weights must be 0 and 1 exactly, whatever the blur's rounding.
            weights
                .values_mut()
                .iter_mut()
                .for_each(|weight| *weight = ((*weight - 0.5) * 1.0001 + 0.5).clamp(0.0, 1.0));
        }
        sample.blend(partner, weights.values());
        Ok(())
    }
}

impl PerlinMix {
    fn size_for(&self, pair: [&Sample; 2]) -> Result<Length> {
        if self.class_sizes.is_empty() {
            return Ok(self.size);
        }
        let is_label = |label: &Length| label.unit == Unit::Pixels && label.value.fract() == 0.0 && label.value < 256.0;
        if !self
            .class_sizes
            .iter()
            .all(|[label, size]| is_label(label) && size.unit == self.size.unit && size.value > 0.0)
        {
            return Err(Error::invalid(
                "`class_sizes` takes pairs of a label and a size in the unit of `size`, as in [[6, 40]]",
            ));
        }
        let labels = pair.map(Sample::labels);
        if labels.contains(&None) {
            return Err(Error::invalid(
                "`class_sizes` reads the labels; give a mask for the image and for its partner",
            ));
        }
        let size_of = |label| {
            self.class_sizes.iter().find(|pair| pair[0].value == f64::from(label)).map_or(self.size, |pair| pair[1])
        };
        let sizes = labels.into_iter().flatten().flat_map(|labels| labels.hard().distinct()).map(size_of);
        Ok(sizes.max_by(|a, b| a.value.total_cmp(&b.value)).unwrap_or(self.size))
    }
}
