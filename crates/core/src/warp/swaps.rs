//! Exchanges pairs of labels during a warp.

use crate::Voxels;

/// Pairs of labels that a warp exchanges, in order, such as the left and right lung under a flip.
#[derive(Clone, Debug, Default)]
pub struct Swaps(pub Vec<[u8; 2]>);

impl Swaps {
    /// The label that `label` becomes.
    pub(crate) fn label(&self, label: u8) -> u8 {
        self.0.iter().fold(label, exchange)
    }

    /// The label that the swaps change into `label`.
    pub(super) fn undo(&self, label: u8) -> u8 {
        self.0.iter().rev().fold(label, exchange)
    }

    /// The swaps that undo these.
    pub(super) fn reversed(&self) -> Self {
        Self(self.0.iter().rev().copied().collect())
    }

    pub(super) fn mask(&self, mut mask: Voxels<'static, u8>) -> Voxels<'static, u8> {
        for pair in &self.0 {
            for label in mask.values_mut() {
                *label = exchange(*label, pair);
            }
        }
        mask
    }
}

fn exchange(label: u8, &[a, b]: &[u8; 2]) -> u8 {
    if label == a || label == b { label ^ a ^ b } else { label }
}
