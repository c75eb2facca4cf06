//! The connected components of one label, and what post-processing measures of each.

use std::ops::Range;

use lungaug_core::Voxels;
use lungaug_core::components::{Connectivity, component_numbers, runs_of};
use rayon::prelude::*;

use super::distance::DistanceMap;

/// Voxels of one label that share at least a corner.
#[derive(Default)]
pub struct Component {
    /// Its stretches along x, as indices into the label map.
    pub runs: Vec<Range<usize>>,
    pub measures: Measures,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Measures {
    /// Unknown where the scan's first or last slice may cut it off.
    pub ml: Option<f64>,
    /// Unknown where the lungs are.
    pub mm_from_lungs: Option<f64>,
    pub mm_from_largest: f64,
    /// The mean over its voxels. Unknown for labels that no model gave.
    pub probability: Option<f64>,
}

/// The measured components of `label`. `confidence` is each voxel's probability in percent.
pub fn components(
    labels: &Voxels<u8>,
    label: u8,
    spacing: [f64; 3],
    to_lungs: Option<&DistanceMap>,
    confidence: Option<&Voxels<u8>>,
) -> Vec<Component> {
    let mut components = unmeasured_components(labels, label);
    let to_largest = components.iter().max_by_key(|component| component.voxels()).filter(|_| components.len() > 1);
    let to_largest = to_largest.map(|largest| DistanceMap::new(labels.shape(), spacing, largest.runs.iter().cloned()));
    let voxel_ml = spacing.iter().product::<f64>() / 1000.0;
    let end_slices = [0, labels.shape()[0] - 1];
    for component in &mut components {
        let is_cut_off = component.runs.iter().any(|run| end_slices.contains(&labels.position(run.start)[0]));
        component.measures = Measures {
            ml: (!is_cut_off).then(|| component.voxels() as f64 * voxel_ml),
            mm_from_lungs: to_lungs.map(|distances| distances.nearest(&component.runs)),
            mm_from_largest: to_largest.as_ref().map_or(0.0, |distances| distances.nearest(&component.runs)),
            probability: confidence.map(|percent| component.mean_of(percent) / 100.0),
        };
    }
    components
}

fn unmeasured_components(labels: &Voxels<u8>, label: u8) -> Vec<Component> {
    let [depth, height, width] = labels.shape();
    let slices: Vec<_> = (0..depth).into_par_iter().map(|z| runs_of(labels.slice(z).values(), width, label)).collect();
    let runs = slices.iter().enumerate().flat_map(|(z, runs)| runs.iter().map(move |run| (z, run)));
    let mut components = Vec::new();
    for ((z, run), number) in runs.zip(component_numbers(&slices, Connectivity::Corners)) {
        if number == components.len() {
            components.push(Component::default());
        }
        let row_start = (z * height + run.row()) * width;
        components[number].runs.push(row_start + run.columns().start..row_start + run.columns().end);
    }
    components
}

impl Component {
    fn voxels(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    fn mean_of(&self, map: &Voxels<u8>) -> f64 {
        let values = self.runs.iter().flat_map(|run| &map.values()[run.clone()]);
        values.map(|&value| u64::from(value)).sum::<u64>() as f64 / self.voxels() as f64
    }

    /// Gives it the label that most often lies to its left and right, or else 0.
    pub fn erase(&self, labels: &mut Voxels<u8>) {
        let width = labels.shape()[2];
        let mut neighbours = [0usize; 256];
        for run in &self.runs {
            let before = (!run.start.is_multiple_of(width)).then(|| run.start - 1);
            let after = (!run.end.is_multiple_of(width)).then_some(run.end);
            for index in before.into_iter().chain(after) {
                neighbours[usize::from(labels.values()[index])] += 1;
            }
        }
        // The last of several maxima is taken, which is the lowest label.
        let commonest = (0..=u8::MAX).rev().max_by_key(|&label| neighbours[usize::from(label)]).unwrap_or(0);
        for run in &self.runs {
            labels.values_mut()[run.clone()].fill(commonest);
        }
    }
}
