//! The volume of each finding in the whole scan, inside the lung mask or not.

use lungaug_core::{Class, Sample, Voxels};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{LEFT, Labelling, RIGHT, Stack, sides};

/// One finding's extent in the whole scan. A volume is `None` where the scan cannot give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Whether it lies outside the lung, and so enters none of the lung's figures.
    pub extrapulmonary: bool,
    /// Its volume.
    pub ml: Option<f64>,
    /// The part of that on the patient's right.
    pub right_ml: Option<f64>,
    /// The part on the left.
    pub left_ml: Option<f64>,
}

/// The findings of a labelling that has not been confined to the `lungs` yet.
pub(crate) fn findings(sample: &Sample, stack: &Stack, lungs: &Voxels<u8>, labelling: &Labelling) -> Vec<Finding> {
    let classes = labelling.findings();
    let voxel_ml = stack.voxel_ml_by_slice().filter(|_| !classes.is_empty());
    let volumes = voxel_ml.map(|voxel_ml| {
        let sides = sides_of_findings(sample, stack, lungs, &labelling.mask_of(classes.iter().copied()));
        ml_by_side_and_label(labelling.map(), &sides, &voxel_ml)
    });
    let finding = |class: &Class| {
        let on_side = |side: u8| volumes.as_ref().map(|ml| ml[usize::from(side)][usize::from(class.label)]);
        Finding {
            label: class.label,
            name: class.name.clone(),
            extrapulmonary: class.is_extrapulmonary(),
            ml: on_side(RIGHT).zip(on_side(LEFT)).map(|(right, left)| right + left),
            right_ml: on_side(RIGHT).filter(|_| stack.has_sides()),
            left_ml: on_side(LEFT).filter(|_| stack.has_sides()),
        }
    };
    classes.into_iter().map(finding).collect()
}

/// The `lungs`, with a side for each voxel of `findings` outside them too.
fn sides_of_findings<'a>(
    sample: &Sample,
    stack: &Stack,
    lungs: &'a Voxels<u8>,
    findings: &Voxels<u8>,
) -> Voxels<'a, u8> {
    let pairs = || lungs.values().iter().zip(findings.values());
    if pairs().all(|(&side, &finding)| side != 0 || finding == 0) {
        return lungs.borrowed();
    }
    let both: Vec<u8> = pairs().map(|(&side, &finding)| side.min(1) | finding).collect();
    let mut all_sides = sides(sample.image(), &Voxels::new(lungs.shape(), both), stack.geometry());
    for (side, &lung) in all_sides.values_mut().iter_mut().zip(lungs.values()) {
        *side = if lung != 0 { lung } else { *side };
    }
    all_sides
}

/// Indexed by the value of `sides`, and then by label.
fn ml_by_side_and_label(labels: &Voxels<u8>, sides: &Voxels<u8>, voxel_ml: &[f64]) -> [[f64; 256]; 3] {
    let count_slice = |z: usize| {
        let mut counts = [[0u32; 256]; 3];
        for (&label, &side) in labels.slice(z).values().iter().zip(sides.slice(z).values()) {
            if side != 0 {
                counts[usize::from(side)][usize::from(label)] += 1;
            }
        }
        counts
    };
    let by_slice: Vec<_> = (0..voxel_ml.len()).into_par_iter().map(count_slice).collect();
    let mut volumes = [[0.0; 256]; 3];
    for (counts, ml) in by_slice.iter().zip(voxel_ml) {
        for (volume, &count) in volumes.as_flattened_mut().iter_mut().zip(counts.as_flattened()) {
            *volume += ml * f64::from(count);
        }
    }
    volumes
}
