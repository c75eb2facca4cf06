//! Volumes in millilitres, and the Bland-Altman analysis of their agreement.

use serde::Serialize;

use crate::statistics::{mean, sample_variance};
use crate::{Estimate, t_estimate};

/// The 95% limits of agreement lie this many standard deviations from the bias.
const LIMIT_DEVIATIONS: f64 = 1.96;

/// The size of a grid's voxels. It may vary along one axis, across unevenly spaced slices.
#[derive(Clone, Debug, PartialEq)]
pub struct VoxelVolumes {
    /// The axis across slices: 0 for z, 1 for y and 2 for x.
    pub axis: usize,
    /// The millilitres of one voxel, in each slice.
    pub ml: Vec<f64>,
    /// Whether the slices are so far apart, or so unevenly, that a volume is an estimate.
    pub is_estimate: bool,
}

/// One class's volume in the reference and in the prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Volumes {
    /// The millilitres in the reference.
    pub ml: f64,
    /// The millilitres in the prediction.
    pub predicted_ml: f64,
}

impl Volumes {
    /// The mean of the two.
    pub fn mean(self) -> f64 {
        self.ml.midpoint(self.predicted_ml)
    }

    /// The prediction minus the reference.
    pub fn difference(self) -> f64 {
        self.predicted_ml - self.ml
    }

    /// That difference as a percentage of the mean.
    pub fn difference_percent(self) -> f64 {
        100.0 * self.difference() / self.mean()
    }

    /// Whether either map has the class.
    pub fn is_present(self) -> bool {
        self.mean() > 0.0
    }
}

impl std::iter::Sum for Volumes {
    fn sum<I: Iterator<Item = Self>>(volumes: I) -> Self {
        volumes.fold(Self::default(), |total, more| Self {
            ml: total.ml + more.ml,
            predicted_ml: total.predicted_ml + more.predicted_ml,
        })
    }
}

/// How well predicted volumes agree with the reference's, after Bland and Altman.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct VolumeAgreement {
    /// The mean reference volume.
    pub mean_ml: f64,
    /// The mean predicted volume.
    pub mean_predicted_ml: f64,
    /// The mean of predicted minus reference volume, with its 95% t interval.
    pub bias_ml: Estimate,
    /// The 95% limits of agreement: the bias, minus and plus 1.96 standard deviations. A single patient has none.
    pub limits_ml: Option<[f64; 2]>,
}

impl VolumeAgreement {
    /// The agreement over the patients who have the class in either map, if any do. The others agree exactly, and would
    /// narrow the limits.
    pub fn of(patients: impl IntoIterator<Item = Volumes>) -> Option<Self> {
        let patients: Vec<Volumes> = patients.into_iter().filter(|volumes| volumes.is_present()).collect();
        let differences: Vec<f64> = patients.iter().map(|volumes| volumes.difference()).collect();
        let bias = t_estimate(&differences)?;
        let margin = sample_variance(&differences, bias.mean).map(|variance| LIMIT_DEVIATIONS * variance.sqrt());
        Some(Self {
            mean_ml: mean(patients.iter().map(|volumes| volumes.ml))?,
            mean_predicted_ml: mean(patients.iter().map(|volumes| volumes.predicted_ml))?,
            bias_ml: bias,
            limits_ml: margin.map(|margin| [bias.mean - margin, bias.mean + margin]),
        })
    }
}

impl VoxelVolumes {
    /// The millilitres of each label in a map of this `shape`.
    pub(crate) fn by_label(&self, labels: &[u8], [_, height, width]: [usize; 3]) -> [f64; 256] {
        let mut by_label = [0.0; 256];
        for (index, row) in labels.chunks(width.max(1)).enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|a, b| a == b) {
                by_label[usize::from(run[0])] += match self.axis {
                    0 => self.ml[index / height] * run.len() as f64,
                    1 => self.ml[index % height] * run.len() as f64,
                    _ => self.ml[x..x + run.len()].iter().sum(),
                };
                x += run.len();
            }
        }
        by_label
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::{Seed, Voxels};

    use super::*;

    #[test]
    fn the_limits_lie_1_96_deviations_from_the_bias_of_the_patients_with_the_class() {
        let volumes = |[ml, predicted_ml]: [f64; 2]| Volumes { ml, predicted_ml };
        // The differences 1, 4 and 7 have a standard deviation of 3.
        let agreement = VolumeAgreement::of([[10.0, 11.0], [0.0, 0.0], [0.0, 4.0], [20.0, 27.0]].map(volumes)).unwrap();
        assert_eq!((agreement.mean_ml, agreement.mean_predicted_ml), (10.0, 14.0));
        assert_eq!((agreement.bias_ml.mean, agreement.bias_ml.count), (4.0, 3));
        assert_eq!(agreement.limits_ml, Some([4.0 - 1.96 * 3.0, 4.0 + 1.96 * 3.0]));
        assert_eq!(VolumeAgreement::of([volumes([1.0, 2.0])]).unwrap().limits_ml, None);
        assert_eq!(VolumeAgreement::of([volumes([0.0, 0.0])]), None);
    }

    #[test]
    fn each_voxel_counts_with_the_size_of_its_slice() {
        let shape = [3, 4, 5];
        let mut draws = Seed::new(0).draws();
        let map = Voxels::from_fn(shape, |_| draws.below(2) as u8);
        for axis in 0..3 {
            let ml: Vec<f64> = (1..=shape[axis]).map(|slice| slice as f64).collect();
            let ones = (0..60).map(|index| map.position(index)).filter(|&voxel| map.at(voxel) == 1);
            let expected: f64 = ones.map(|voxel| ml[voxel[axis]]).sum();
            assert_eq!(VoxelVolumes { axis, ml, is_estimate: false }.by_label(map.values(), shape)[1], expected);
        }
    }
}
