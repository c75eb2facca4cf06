//! Post-processing: removes the connected components of a prediction that are too small, too far away or too
//! uncertain to be real.
//!
//! `components.rs` measures them, and `choose.rs` decides at the end of a training which rules a run has.

mod choose;
mod components;
mod distance;
mod raw_labels;

use std::fmt;

use components::{Component, Measures, components};
use distance::DistanceMap;
use lungaug_core::{Sample, Voxels};
pub(crate) use raw_labels::RawLabels;
use serde::{Deserialize, Serialize};

/// The rules by which a run removes connected components. They apply to volumes whose spacing is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Postprocessing {
    /// The rules. A component is removed if any of them says so.
    pub filters: Vec<ComponentFilter>,
}

/// One rule for the components of one class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentFilter {
    /// The class's label.
    pub label: u8,
    /// What is measured.
    pub criterion: Criterion,
    /// The value beyond which a component is removed.
    pub threshold: f64,
}

/// What a [`ComponentFilter`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    /// The volume in millilitres. A component that reaches the first or last slice may be larger, so it stays.
    MinMl,
    /// The distance in millimetres to the lungs, where two are found from HU.
    MaxMmFromLungs,
    /// The distance in millimetres to the class's largest component.
    MaxMmFromLargest,
    /// The mean probability that the model gives its voxels.
    MinProbability,
}

impl Criterion {
    /// A component's value, unless the criterion cannot judge it.
    fn value(self, measures: &Measures) -> Option<f64> {
        match self {
            Self::MinMl => measures.ml,
            Self::MaxMmFromLungs => measures.mm_from_lungs,
            Self::MaxMmFromLargest => Some(measures.mm_from_largest),
            Self::MinProbability => measures.probability,
        }
    }

    /// Of two thresholds, the one that removes less.
    fn more_lenient(self, first: f64, second: f64) -> f64 {
        if matches!(self, Self::MinMl | Self::MinProbability) { first.min(second) } else { first.max(second) }
    }
}

impl ComponentFilter {
    fn removes(&self, measures: &Measures) -> bool {
        let is_beyond = |value: f64| self.criterion.more_lenient(value, self.threshold) != self.threshold;
        self.criterion.value(measures).is_some_and(is_beyond)
    }
}

impl Postprocessing {
    /// Whether it removes nothing.
    pub fn is_empty(&self) -> bool {
        self.filters.is_empty()
    }

    /// Whether a rule reads the probabilities.
    pub(crate) fn needs_confidence(&self) -> bool {
        self.filters.iter().any(|filter| filter.criterion == Criterion::MinProbability)
    }

    /// An ensemble's rules: those that at least half of its members chose, at the most lenient of their thresholds.
    ///
    /// A rule also needs two members, since it takes two folds to have seen the lesions of every patient.
    pub(crate) fn shared_by(members: &[&Self]) -> Self {
        let quorum = members.len().div_ceil(2).max(2).min(members.len());
        let all = || members.iter().flat_map(|member| &member.filters);
        let mut filters: Vec<ComponentFilter> = Vec::new();
        for &ComponentFilter { label, criterion, threshold } in all() {
            let is_same_rule = |other: &&ComponentFilter| other.label == label && other.criterion == criterion;
            if all().filter(is_same_rule).count() >= quorum && !filters.iter().any(|known| is_same_rule(&known)) {
                let thresholds = all().filter(is_same_rule).map(|filter| filter.threshold);
                let threshold = thresholds.fold(threshold, |first, second| criterion.more_lenient(first, second));
                filters.push(ComponentFilter { label, criterion, threshold });
            }
        }
        Self { filters }
    }

    /// Removes components from the `labels` of a sample. Each takes the label that most often lies beside it.
    ///
    /// `confidence` is the probability of each voxel's label in percent. Without it, no component is too uncertain.
    pub fn apply(&self, labels: &mut Voxels<u8>, confidence: Option<&Voxels<u8>>, sample: &Sample) {
        let Some(spacing) = volume_spacing(sample) else { return };
        let needs_lungs = self.filters.iter().any(|filter| filter.criterion == Criterion::MaxMmFromLungs);
        let to_lungs = needs_lungs.then(|| DistanceMap::to_lungs(sample, spacing)).flatten();
        let mut filtered_labels: Vec<u8> = self.filters.iter().map(|filter| filter.label).collect();
        filtered_labels.sort_unstable();
        filtered_labels.dedup();
        for label in filtered_labels {
            let is_removed = |component: &Component| {
                self.filters.iter().any(|filter| filter.label == label && filter.removes(&component.measures))
            };
            for component in
                components(labels, label, spacing, to_lungs.as_ref(), confidence).into_iter().filter(is_removed)
            {
                component.erase(labels);
            }
        }
    }
}

/// The spacing of a sample that post-processing applies to.
fn volume_spacing(sample: &Sample) -> Option<[f64; 3]> {
    sample.frame().spacing.filter(|_| sample.frame().shape[0] > 1 && !sample.is_roi())
}

impl fmt::Display for ComponentFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, criterion, threshold } = self;
        match criterion {
            Criterion::MinMl => write!(f, "label {label} under {threshold} mL"),
            Criterion::MaxMmFromLungs => write!(f, "label {label} over {threshold} mm from the lungs"),
            Criterion::MaxMmFromLargest => write!(f, "label {label} over {threshold} mm from its largest component"),
            Criterion::MinProbability => write!(f, "label {label} with a mean probability under {threshold}"),
        }
    }
}

impl fmt::Display for Postprocessing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        let rules: Vec<String> = self.filters.iter().map(ComponentFilter::to_string).collect();
        write!(f, "removes components of {}", rules.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use lungaug_phantom::{Grid, patient};

    use super::*;

    fn rules(filters: &[(u8, Criterion, f64)]) -> Postprocessing {
        let filter = |&(label, criterion, threshold)| ComponentFilter { label, criterion, threshold };
        Postprocessing { filters: filters.iter().map(filter).collect() }
    }

    /// Which of some voxels keep label 2, when each is a component in a phantom whose lungs have label 1.
    fn kept(rules: &Postprocessing, voxels: &[[usize; 3]], hu_offset: f32) -> Vec<u8> {
        let phantom = patient(0, 0, Grid::covering(24, 72));
        let mut labels =
            Voxels::from_fn(
                phantom.lungs.shape(),
                |at| {
                    if voxels.contains(&at) { 2 } else { phantom.lungs.at(at).min(1) }
                },
            );
        let image = phantom.image.map(|hu| hu + hu_offset);
        let confidence = Voxels::from_fn(labels.shape(), |[_, _, x]| if x == 21 { 55 } else { 90 });
        rules.apply(
            &mut labels,
            Some(&confidence),
            &Sample::new(image).unwrap().with_spacing(phantom.geometry.spacing).unwrap(),
        );
        voxels.iter().map(|&at| labels.at(at)).collect()
    }

    #[test]
    fn each_criterion_removes_its_own_components() {
        // A voxel is 0.25 mL. Two touch by a corner in the right lung, one is in the left, and two are in the air.
        let voxels = [[12, 38, 20], [13, 39, 21], [12, 40, 52], [12, 1, 1], [0, 1, 1]];
        assert_eq!(kept(&rules(&[(2, Criterion::MinMl, 0.3)]), &voxels, 0.0), [2, 2, 1, 0, 2]);
        assert_eq!(kept(&rules(&[(2, Criterion::MinMl, 0.25)]), &voxels, 0.0), [2; 5]);
        assert_eq!(kept(&rules(&[(2, Criterion::MaxMmFromLargest, 160.0)]), &voxels, 0.0), [2, 2, 2, 0, 0]);
        assert_eq!(kept(&rules(&[(2, Criterion::MaxMmFromLargest, 150.0)]), &voxels, 0.0), [2, 2, 1, 0, 0]);
        assert_eq!(kept(&rules(&[(2, Criterion::MinProbability, 0.8)]), &voxels, 0.0), [1, 1, 2, 2, 2]);
        assert_eq!(kept(&rules(&[(2, Criterion::MinProbability, 0.7)]), &voxels, 0.0), [2; 5]);

        let far_from_lungs = rules(&[(2, Criterion::MaxMmFromLungs, 20.0)]);
        assert_eq!(kept(&far_from_lungs, &voxels, 0.0), [2, 2, 2, 0, 0]);
        assert_eq!(kept(&far_from_lungs, &voxels, 5000.0), [2; 5], "no lungs are found without HU");
    }

    #[test]
    fn an_ensemble_has_the_rules_of_half_its_members_at_their_most_lenient() {
        let (size, lungs) = (Criterion::MinMl, Criterion::MaxMmFromLungs);
        let members = [
            rules(&[(1, size, 0.5), (1, lungs, 20.0)]),
            rules(&[(1, lungs, 30.0), (2, size, 9.0)]),
            rules(&[(1, size, 0.2)]),
            rules(&[]),
        ];
        assert_eq!(Postprocessing::shared_by(&members.each_ref()), rules(&[(1, size, 0.2), (1, lungs, 30.0)]));
        assert_eq!(Postprocessing::shared_by(&[&members[0], &members[3]]), rules(&[]));
    }
}
