//! Label maps: hard labels, and the soft labels that mixes give.

use std::collections::BTreeMap;

use crate::Voxels;

/// A label map.
#[derive(Clone, Debug, PartialEq)]
pub enum Labels<'a> {
    /// One label a voxel.
    Hard(Voxels<'a, u8>),
    /// A probability for each label at each voxel, as mixup gives.
    Soft(SoftLabels),
}

/// For each label that occurs, its probability at each voxel. A voxel's probabilities sum to one.
#[derive(Clone, Debug, PartialEq)]
pub struct SoftLabels {
    shape: [usize; 3],
    probabilities: BTreeMap<u8, Voxels<'static, f32>>,
}

impl<'a> Labels<'a> {
    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        match self {
            Self::Hard(labels) => labels.shape(),
            Self::Soft(soft) => soft.shape,
        }
    }

    /// One label a voxel: the most probable.
    pub fn hard(&self) -> Voxels<'_, u8> {
        match self {
            Self::Hard(labels) => labels.borrowed(),
            Self::Soft(soft) => soft.most_likely(),
        }
    }

    /// Like [`hard`](Self::hard), without a borrow.
    pub fn into_hard(self) -> Voxels<'a, u8> {
        match self {
            Self::Hard(labels) => labels,
            Self::Soft(soft) => soft.most_likely(),
        }
    }

    /// The labels as probabilities, which are one-hot for hard labels.
    pub fn to_soft(&self) -> SoftLabels {
        match self {
            Self::Soft(soft) => soft.clone(),
            Self::Hard(labels) => {
                let one_hot = |label| (label, labels.map(|value| f32::from(u8::from(value == label))));
                SoftLabels::new(labels.shape(), labels.distinct().into_iter().map(one_hot))
            }
        }
    }

    /// Keeps `weights` of each voxel's own label and takes the rest from `other`. Hard labels stay hard if every
    /// weight is 0 or 1.
    pub(crate) fn blend(&mut self, other: &Labels, weights: &[f32]) {
        // Without an early exit, so that it vectorises.
        let is_soft = weights.iter().fold(false, |soft, &weight| soft | (weight > 0.0) & (weight < 1.0));
        if !is_soft && let (Self::Hard(own), Labels::Hard(theirs)) = (&mut *self, other) {
            own.keep_heavier(theirs, weights);
            return;
        }
        let mut soft = self.to_soft();
        soft.blend(&other.to_soft(), weights);
        *self = Self::Soft(soft);
    }

    pub(crate) fn borrowed(&self) -> Labels<'_> {
        match self {
            Self::Hard(labels) => Labels::Hard(labels.borrowed()),
            Self::Soft(soft) => Labels::Soft(soft.clone()),
        }
    }

    pub(crate) fn into_owned(self) -> Labels<'static> {
        match self {
            Self::Hard(labels) => Labels::Hard(labels.into_owned()),
            Self::Soft(soft) => Labels::Soft(soft),
        }
    }
}

impl SoftLabels {
    pub(crate) fn new(shape: [usize; 3], probabilities: impl IntoIterator<Item = (u8, Voxels<'static, f32>)>) -> Self {
        Self { shape, probabilities: probabilities.into_iter().collect() }
    }

    /// Each label with its probabilities, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = (u8, &Voxels<'static, f32>)> {
        self.probabilities.iter().map(|(label, probabilities)| (*label, probabilities))
    }

    /// The probabilities of `label`, which are added as zeros if it does not occur yet.
    pub(crate) fn probabilities_mut(&mut self, label: u8) -> &mut [f32] {
        self.probabilities.entry(label).or_insert_with(|| Voxels::filled(self.shape, 0.0)).values_mut()
    }

    /// Keeps `weights` of each voxel's own probabilities and takes the rest from `other`.
    pub(crate) fn blend(&mut self, other: &Self, weights: &[f32]) {
        for probabilities in self.probabilities.values_mut() {
            for (probability, weight) in probabilities.values_mut().iter_mut().zip(weights) {
                *probability *= weight;
            }
        }
        for (label, theirs) in other.iter() {
            for ((probability, theirs), weight) in
                self.probabilities_mut(label).iter_mut().zip(theirs.values()).zip(weights)
            {
                *probability += theirs * (1.0 - weight);
            }
        }
    }

    fn most_likely(&self) -> Voxels<'static, u8> {
        let len = self.shape.iter().product();
        let mut labels = vec![0; len];
        let mut largest = vec![-1.0; len];
        for (label, probabilities) in self.iter() {
            for ((best, largest), &probability) in labels.iter_mut().zip(&mut largest).zip(probabilities.values()) {
                // Selects, not a branch, so that the loop vectorises.
                let is_larger = probability > *largest;
                *best = if is_larger { label } else { *best };
                *largest = if is_larger { probability } else { *largest };
            }
        }
        Voxels::new(self.shape, labels)
    }
}

impl Voxels<'_, u8> {
    /// Keeps each voxel whose weight is at least one half, and takes the rest from `other`.
    pub(crate) fn keep_heavier(&mut self, other: &Voxels<u8>, weights: &[f32]) {
        for ((own, &theirs), &weight) in self.values_mut().iter_mut().zip(other.values()).zip(weights) {
            *own = if weight >= 0.5 { *own } else { theirs };
        }
    }

    /// How many voxels hold each label.
    pub fn histogram(&self) -> [usize; 256] {
        let mut counts = [0; 256];
        let (chunks, rest) = self.values().as_chunks::<16>();
        for chunk in chunks {
            // Label maps are mostly runs, and counting a run one by one waits on memory at each step.
            if *chunk == [chunk[0]; 16] {
                counts[usize::from(chunk[0])] += chunk.len();
            } else {
                for &label in chunk {
                    counts[usize::from(label)] += 1;
                }
            }
        }
        for &label in rest {
            counts[usize::from(label)] += 1;
        }
        counts
    }

    /// The labels that occur, in ascending order.
    pub fn distinct(&self) -> Vec<u8> {
        let counts = self.histogram();
        (0..=u8::MAX).filter(|&label| counts[usize::from(label)] > 0).collect()
    }

    /// The position of the voxel with `label` that has `skipped` such voxels before it.
    pub fn find(&self, label: u8, mut skipped: usize) -> Option<[usize; 3]> {
        const BLOCK: usize = 128;
        for (number, block) in self.values().chunks(BLOCK).enumerate() {
            let count = usize::from(block.iter().map(|&value| u8::from(value == label)).sum::<u8>());
            if skipped < count {
                let (index, _) = block.iter().enumerate().filter(|(_, value)| **value == label).nth(skipped)?;
                return Some(self.position(number * BLOCK + index));
            }
            skipped -= count;
        }
        None
    }
}
