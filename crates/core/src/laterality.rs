//! Left and right: which labels a flip must swap, and along which axis.

use serde::{Deserialize, Serialize};

use crate::warp::Swaps;
use crate::{Error, Result};

/// The labels of a mask that belong to one side of the patient.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SidedLabels {
    /// Pairs that are each other's mirror image, such as the left and the right lung.
    pub pairs: Vec<[u8; 2]>,
    /// Labels of one side that have no mirror image, such as the middle lobe.
    pub unpaired: Vec<u8>,
}

impl SidedLabels {
    /// Whether no label has a side.
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty() && self.unpaired.is_empty()
    }

    /// What a left-right flip swaps: the pairs that the step states, and those of these pairs that it leaves alone.
    pub(crate) fn swaps(&self, stated: &[[u8; 2]]) -> Result<Swaps> {
        if stated.is_empty() && !self.unpaired.is_empty() {
            return Err(Error::invalid(format!(
                "the labels {:?} belong to one side of the patient and have no mirror image, so a left-right flip would \
                 mislabel them; flip along other `axes`, or state the pairs with `swap` (swap=[0, 0] for none)",
                self.unpaired
            )));
        }
        if stated == [[0, 0]] {
            return Ok(Swaps::default());
        }
        let is_left_alone = |pair: &&[u8; 2]| !stated.as_flattened().iter().any(|label| pair.contains(label));
        Ok(Swaps(stated.iter().chain(self.pairs.iter().filter(is_left_alone)).copied().collect()))
    }
}

/// How left and right lie in a sample.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Laterality {
    /// The array axis that runs between the patient's left and right: 0 for z, 1 for y, and by default 2 for x.
    pub axis: usize,
    /// The sided labels of the label map.
    pub labels: SidedLabels,
    /// The sided values of the lung mask.
    pub lungs: SidedLabels,
}

impl Default for Laterality {
    fn default() -> Self {
        Self { axis: 2, labels: SidedLabels::default(), lungs: SidedLabels::default() }
    }
}

impl Laterality {
    /// Whether left and right lie along x and no label has a side.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
