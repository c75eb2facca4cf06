use std::collections::BTreeMap;

use crate::Voxels;

/// What each voxel of an image is.
#[derive(Clone, Debug, PartialEq)]
pub enum Labels<'a> {
    /// One label a voxel.
    Hard(Voxels<'a, u8>),
    /// Shares of several labels a voxel, as soft mixes give.
    Soft(SoftLabels),
}

/// For each label that occurs, its share of each voxel. A voxel's shares sum to one.
#[derive(Clone, Debug, PartialEq)]
pub struct SoftLabels {
    shape: [usize; 3],
    shares: BTreeMap<u8, Voxels<'static, f32>>,
}

impl<'a> Labels<'a> {
    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        match self {
            Self::Hard(labels) => labels.shape(),
            Self::Soft(soft) => soft.shape,
        }
    }

    /// One label a voxel: the one with the largest share.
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

    /// The labels as shares.
    pub fn to_soft(&self) -> SoftLabels {
        match self {
            Self::Soft(soft) => soft.clone(),
            Self::Hard(labels) => {
                let share = |label| (label, labels.map(|value| f32::from(u8::from(value == label))));
                SoftLabels::new(labels.shape(), labels.distinct().into_iter().map(share))
            }
        }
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
    pub(crate) fn new(shape: [usize; 3], shares: impl IntoIterator<Item = (u8, Voxels<'static, f32>)>) -> Self {
        Self { shape, shares: shares.into_iter().collect() }
    }

    /// Each label with its shares, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = (u8, &Voxels<'static, f32>)> {
        self.shares.iter().map(|(label, shares)| (*label, shares))
    }

    /// The shares of `label`, which are added as zeros if it does not occur yet.
    pub(crate) fn shares_mut(&mut self, label: u8) -> &mut [f32] {
        self.shares.entry(label).or_insert_with(|| Voxels::filled(self.shape, 0.0)).values_mut()
    }

    /// Keeps `weights` of each voxel's own shares and takes the rest from `other`.
    pub(crate) fn blend(&mut self, other: &Self, weights: &[f32]) {
        for shares in self.shares.values_mut() {
            shares.values_mut().iter_mut().zip(weights).for_each(|(share, weight)| *share *= weight);
        }
        for (label, theirs) in other.iter() {
            for ((share, theirs), weight) in self.shares_mut(label).iter_mut().zip(theirs.values()).zip(weights) {
                *share += theirs * (1.0 - weight);
            }
        }
    }

    fn most_likely(&self) -> Voxels<'static, u8> {
        let len = self.shape.iter().product();
        let (mut labels, mut largest) = (vec![0; len], vec![-1.0; len]);
        for (label, shares) in self.iter() {
            for ((best, largest), &share) in labels.iter_mut().zip(&mut largest).zip(shares.values()) {
                (*best, *largest) = if share > *largest { (label, share) } else { (*best, *largest) };
            }
        }
        Voxels::new(self.shape, labels)
    }
}

impl Voxels<'_, u8> {
    /// How many voxels hold each label.
    pub fn histogram(&self) -> [usize; 256] {
        let mut counts = [0; 256];
        let (words, rest) = self.values().as_chunks::<16>();
        for word in words {
            // Label maps are mostly runs, and counting a run one by one waits on memory at each step.
            if *word == [word[0]; 16] {
                counts[usize::from(word[0])] += word.len();
            } else {
                word.iter().for_each(|&label| counts[usize::from(label)] += 1);
            }
        }
        rest.iter().for_each(|&label| counts[usize::from(label)] += 1);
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
