use lungaug_core::params::{Length, Unit};
use lungaug_core::{Draws, Error, Mix, Result, Sample, augmentation, filter};
use serde::{Deserialize, Serialize};

use crate::simplex::{Octaves, PERIOD, simplex_noise};

/// A blurred step rises from 10% to 90% over this many standard deviations.
const RISE_IN_SIGMAS: f64 = 2.563;

augmentation! {
    /// Mixing of two images and their labels through a Perlin-noise mask.
    ///
    /// The mask is simplex noise at a uniformly drawn offset. Where the noise is positive a voxel is the sample's, and
    /// elsewhere the partner's, so two ROIs of one class each give an image with a label for every pixel. The paper
    /// flips both ROIs at random first. The noise is 3D in a volume, and the same on every slice of a thick stack.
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
        /// The number of layers of noise. Each has half the feature size of the one before.
        #[param(default = "1", min = 1.0, max = 8.0)]
        octaves: usize,
        /// Each octave's amplitude as a fraction of the one before.
        #[param(default = "0.5", min = 0.0, max = 1.0)]
        persistence: f64,
        /// The width over which one image fades into the other, from 10% to 90%. Above 0 the labels become soft.
        #[param(default = "0", min = 0.0, max = 200.0)]
        edge: Length,
    }
}

#[derive(Serialize, Deserialize)]
pub struct MaskDraw {
    size: Length,
    /// Where the first voxel lies in the noise, in units of noise.
    offset: [f64; 3],
}

impl Mix for PerlinMix {
    type Draw = MaskDraw;

    fn validate(&self) -> Result<()> {
        for [label, size] in &self.class_sizes {
            let is_label = label.unit == Unit::Pixels && label.value.fract() == 0.0 && label.value < 256.0;
            if !is_label || size.unit != self.size.unit || size.value <= 0.0 {
                return Err(Error::invalid(
                    "`class_sizes` takes pairs of a label and a size in the unit of `size`, as in [[6, 40]]",
                ));
            }
        }
        Ok(())
    }

    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<MaskDraw> {
        Ok(MaskDraw { size: self.size_for([sample, partner])?, offset: [(); 3].map(|()| draws.unit() * PERIOD) })
    }

    fn apply(&self, mask: &MaskDraw, sample: &mut Sample, partner: &Sample) -> Result<()> {
        let frame = sample.frame();
        let octaves = Octaves { count: self.octaves, persistence: self.persistence as f32 };
        let mut weights = simplex_noise(frame.shape, frame.voxels(mask.size)?, mask.offset, octaves);
        for value in weights.values_mut() {
            *value = f32::from(u8::from(*value > 0.0));
        }
        if self.edge.value > 0.0 {
            weights = filter::gaussian(&weights, frame.voxels(self.edge)?.map(|width| width / RISE_IN_SIGMAS));
            // Far from an edge the weights must be 0 and 1 exactly, whatever the blur's rounding.
            for weight in weights.values_mut() {
                *weight = ((*weight - 0.5) * 1.0001 + 0.5).clamp(0.0, 1.0);
            }
        }
        sample.blend(partner, weights.values());
        Ok(())
    }
}

impl PerlinMix {
    /// The largest feature size among the labels of the two samples.
    fn size_for(&self, pair: [&Sample; 2]) -> Result<Length> {
        if self.class_sizes.is_empty() {
            return Ok(self.size);
        }
        let labels = pair.map(Sample::labels);
        if labels.contains(&None) {
            return Err(Error::invalid(
                "`class_sizes` reads the labels; give a mask for the image and for its partner",
            ));
        }
        let size_of = |label| {
            let entry = self.class_sizes.iter().find(|[class, _]| class.value == f64::from(label));
            entry.map_or(self.size, |&[_, size]| size)
        };
        let sizes = labels.into_iter().flatten().flat_map(|labels| labels.hard().distinct()).map(size_of);
        Ok(sizes.max_by(|a, b| a.value.total_cmp(&b.value)).unwrap_or(self.size))
    }
}
