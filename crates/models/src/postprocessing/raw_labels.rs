//! Gathers the slices of a prediction into the maps that post-processing reads.

use lungaug_core::{Voxels, memory};

use crate::SlicePrediction;

pub(crate) struct RawLabels {
    shape: [usize; 3],
    labels: Vec<u8>,
    /// The probability of each voxel's most likely class, in percent.
    confidence: Option<Vec<u8>>,
}

impl RawLabels {
    /// With confidence, each slice must come with its probabilities.
    pub fn for_shape(shape: [usize; 3], with_confidence: bool) -> Self {
        let empty_map = || memory::with_capacity(shape.iter().product());
        Self { shape, labels: empty_map(), confidence: with_confidence.then(empty_map) }
    }

    pub fn add(&mut self, slice: &SlicePrediction) {
        let start = self.labels.len();
        self.labels.extend_from_slice(&slice.labels);
        let Some(confidence) = &mut self.confidence else { return };
        confidence.resize(self.labels.len(), 0);
        for plane in &slice.probabilities {
            for (highest, probability) in confidence[start..].iter_mut().zip(plane) {
                *highest = (*highest).max((100.0 * probability + 0.5) as u8);
            }
        }
    }

    /// The labels and the confidence.
    pub fn into_maps(self) -> (Voxels<'static, u8>, Option<Voxels<'static, u8>>) {
        (Voxels::new(self.shape, self.labels), self.confidence.map(|confidence| Voxels::new(self.shape, confidence)))
    }
}
