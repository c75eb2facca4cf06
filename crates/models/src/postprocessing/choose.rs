//! Chooses a run's post-processing at the end of its training.
//!
//! The labelled lesions set each threshold of size or distance, with a margin, so that none of them is removed. The
//! predictions for the validation scans then decide only whether a rule is worth having. Nothing is tuned on those few.

use std::array::from_fn;
use std::collections::BTreeSet;

use lungaug_core::{Sample, Voxels};
use lungaug_dataset::{Case, DataSet, Split};
use lungaug_io::Scan;
use lungaug_metrics::foreground_labels;

use super::components::{Measures, components};
use super::distance::DistanceMap;
use super::{ComponentFilter, Criterion, Postprocessing, RawLabels, volume_spacing};
use crate::{Classes, Hardware, Plan, PredictOptions, Predictor, Result, Run};

/// With fewer validation patients than this, margins are twice as wide and a rule must gain more.
const ENOUGH_VALIDATION_PATIENTS: usize = 3;
/// It takes this many patients to show that a finding is never far from its largest component.
const ENOUGH_PATIENTS_FOR_LARGEST: usize = 10;
/// The least gain in mean Dice that is worth a rule, with enough validation patients and with fewer.
const MIN_GAIN: f64 = 0.002;
const MIN_GAIN_WITH_FEW: f64 = 0.005;
/// A threshold is this factor beyond the most extreme lesion, and a distance this many millimetres more.
const MARGIN_FACTOR: f64 = 2.0;
const MARGIN_MM: f64 = 10.0;
/// Components under this mean probability are removed, if that loses at most the next fraction of any scan's finding.
const MIN_PROBABILITY: f64 = 0.8;
const MAX_LOST_FRACTION: f64 = 0.02;
/// The voxels that may be predicted, and those that may be read, for each voxel that was trained on. Either then takes
/// under a tenth of the training's time. A limit in seconds would make the choice depend on the machine.
const PREDICTED_PER_TRAINED: f64 = 0.2;
const READ_PER_TRAINED: f64 = 4.0;
/// A shorter training is allowed the work of one with this many voxels.
const MIN_TRAINED_VOXELS: f64 = (1 << 25) as f64;

/// What one scan shows of one class.
struct Evidence {
    /// Its labelled lesions.
    lesions: Vec<Measures>,
    true_voxels: usize,
    /// The predicted components, of a validation scan.
    predictions: Vec<PredictedComponent>,
}

struct PredictedComponent {
    measures: Measures,
    /// Its voxels that are labelled with its class, and those that are labelled with another.
    true_voxels: usize,
    false_voxels: usize,
}

impl Evidence {
    /// The Dice of the components that are not removed.
    fn dice(&self, is_removed: impl Fn(&PredictedComponent) -> bool) -> f64 {
        let kept = || self.predictions.iter().filter(|component| !is_removed(component));
        let shared: usize = kept().map(|component| component.true_voxels).sum();
        let total = self.true_voxels + shared + kept().map(|component| component.false_voxels).sum::<usize>();
        if total == 0 { 1.0 } else { 2.0 * shared as f64 / total as f64 }
    }
}

/// All that decides one class's rules.
struct ClassEvidence {
    label: u8,
    /// The validation scans that were predicted.
    validation: Vec<Evidence>,
    /// The lesions of all other training and validation scans.
    other_lesions: Vec<Measures>,
}

/// How much the evidence can be trusted.
#[derive(Clone, Copy)]
struct Support {
    validation_patients: usize,
    all_patients: usize,
    /// Whether every validation scan shows both lungs. Distances within crops say nothing about whole scans.
    shows_chests: bool,
}

impl Support {
    fn is_weak(self) -> bool {
        self.validation_patients < ENOUGH_VALIDATION_PATIENTS
    }

    fn min_gain(self) -> f64 {
        if self.is_weak() { MIN_GAIN_WITH_FEW } else { MIN_GAIN }
    }

    fn allows(self, criterion: Criterion) -> bool {
        match criterion {
            Criterion::MinMl | Criterion::MinProbability => true,
            Criterion::MaxMmFromLungs => self.shows_chests,
            Criterion::MaxMmFromLargest => {
                self.shows_chests && !self.is_weak() && self.all_patients >= ENOUGH_PATIENTS_FOR_LARGEST
            }
        }
    }

    /// A round threshold that leaves a margin beyond the most extreme lesion.
    fn threshold(self, criterion: Criterion, extreme: f64) -> f64 {
        let caution = if self.is_weak() { 2.0 } else { 1.0 };
        match criterion {
            Criterion::MinMl => (1000.0 * extreme / (caution * MARGIN_FACTOR)).floor() / 1000.0,
            _ => (extreme * MARGIN_FACTOR + caution * MARGIN_MM).ceil(),
        }
    }
}

impl ClassEvidence {
    fn mean_dice(&self, is_removed: impl Fn(&PredictedComponent) -> bool) -> f64 {
        self.validation.iter().map(|scan| scan.dice(&is_removed)).sum::<f64>() / self.validation.len() as f64
    }

    /// Whether removing every false component would be worth a rule.
    fn could_gain(&self, support: Support) -> bool {
        self.mean_dice(|component| component.true_voxels == 0) >= self.mean_dice(|_| false) + support.min_gain()
    }

    /// The rule of a criterion, unless it would remove what is true.
    fn harmless_filter(&self, criterion: Criterion, support: Support) -> Option<ComponentFilter> {
        let (threshold, max_lost_fraction) = if criterion == Criterion::MinProbability {
            (MIN_PROBABILITY, MAX_LOST_FRACTION)
        } else {
            let lesions = self.validation.iter().flat_map(|scan| &scan.lesions).chain(&self.other_lesions);
            let values = lesions.filter_map(|lesion| criterion.value(lesion));
            let extreme = values.reduce(|first, second| criterion.more_lenient(first, second))?;
            (support.threshold(criterion, extreme), 0.0)
        };
        let filter = ComponentFilter { label: self.label, criterion, threshold };
        let is_harmless = |scan: &Evidence| {
            let removed = scan.predictions.iter().filter(|component| filter.removes(&component.measures));
            let lost: usize = removed.map(|component| component.true_voxels).sum();
            lost as f64 <= max_lost_fraction * scan.true_voxels as f64
        };
        (support.allows(criterion) && self.validation.iter().all(is_harmless)).then_some(filter)
    }

    /// The harmless rules that each add to the Dice.
    fn filters(&self, support: Support) -> Vec<ComponentFilter> {
        let dice_with = |filters: &[ComponentFilter]| {
            self.mean_dice(|component| filters.iter().any(|filter| filter.removes(&component.measures)))
        };
        let mut chosen = Vec::new();
        let criteria =
            [Criterion::MinProbability, Criterion::MaxMmFromLungs, Criterion::MinMl, Criterion::MaxMmFromLargest];
        for filter in criteria.into_iter().filter_map(|criterion| self.harmless_filter(criterion, support)) {
            let extended = [&chosen[..], &[filter]].concat();
            if dice_with(&extended) >= dice_with(&chosen) + support.min_gain() {
                chosen = extended;
            }
        }
        chosen
    }
}

/// A labelled volume in the run's axis order.
struct LabelledVolume {
    sample: Sample<'static>,
    spacing: [f64; 3],
    /// The index of each voxel's class, or [`Classes::NONE`].
    truth: Voxels<'static, u8>,
    to_lungs: Option<DistanceMap>,
}

impl LabelledVolume {
    /// `None` unless post-processing applies to the scan.
    fn new(scan: Scan, run: &Run, with_lungs: bool) -> Option<Self> {
        let mut sample = scan.sample;
        let [to_network, _] = run.reorientation(&scan.space.geometry, sample.frame().shape);
        to_network.resample(&mut sample);
        let spacing = volume_spacing(&sample)?;
        let indices = run.classes.indices();
        let truth = sample.labels()?.hard().map(|label| indices[usize::from(label)]);
        let to_lungs = with_lungs.then(|| DistanceMap::to_lungs(&sample, spacing)).flatten();
        Some(Self { sample, spacing, truth, to_lungs })
    }

    fn lesions(&self, class: u8) -> Vec<Measures> {
        let lesions = components(&self.truth, class, self.spacing, self.to_lungs.as_ref(), None);
        lesions.into_iter().map(|lesion| lesion.measures).collect()
    }

    fn evidence(&self, predicted: &Voxels<u8>, confidence: Option<&Voxels<u8>>, label: u8, class: u8) -> Evidence {
        let predictions = components(predicted, label, self.spacing, self.to_lungs.as_ref(), confidence)
            .into_iter()
            .map(|component| {
                let truth = || component.runs.iter().flat_map(|run| &self.truth.values()[run.clone()]);
                let true_voxels = truth().filter(|&&index| index == class).count();
                let labelled_voxels = truth().filter(|&&index| index != Classes::NONE).count();
                PredictedComponent {
                    measures: component.measures,
                    true_voxels,
                    false_voxels: labelled_voxels - true_voxels,
                }
            });
        let true_voxels = self.truth.values().iter().filter(|&&index| index == class).count();
        Evidence { lesions: self.lesions(class), true_voxels, predictions: predictions.collect() }
    }
}

/// Gathers the evidence from a data set, within a limit on the work.
struct Chooser<'a> {
    run: &'a Run,
    plan: &'a Plan,
    data: &'a DataSet,
    classes: Vec<ClassEvidence>,
    support: Support,
    /// What reading the remaining scans would cost, and what it may.
    mean_voxels: f64,
    trained_voxels: f64,
}

impl<'a> Chooser<'a> {
    fn choose(run: &'a Run, plan: &'a Plan, data: &'a DataSet, hardware: &Hardware) -> Result<Postprocessing> {
        let originals = |split| data.cases.iter().filter(move |case| case.split == split && case.copy.is_none());
        let cases: Vec<&Case> = originals(Split::Val).chain(originals(Split::Train)).collect();
        let class = |label| ClassEvidence { label, validation: Vec::new(), other_lesions: Vec::new() };
        let mut chooser = Self {
            run,
            plan,
            data,
            classes: foreground_labels(&run.classes.classes, run.lung_only).into_iter().map(class).collect(),
            support: Support { validation_patients: 0, all_patients: count_patients(&cases), shows_chests: true },
            mean_voxels: 0.0,
            trained_voxels: MIN_TRAINED_VOXELS,
        };
        let predicted = chooser.predict(&cases[..originals(Split::Val).count()], hardware)?;
        chooser.support.validation_patients = count_patients(&cases[..predicted]);
        chooser.classes.retain(|class| predicted > 0 && class.could_gain(chooser.support));

        let others = &cases[predicted..];
        let is_affordable = chooser.mean_voxels * others.len() as f64 <= READ_PER_TRAINED * chooser.trained_voxels;
        if chooser.classes.is_empty() || !is_affordable || !chooser.measure_lesions(others)? {
            return Ok(Postprocessing::default());
        }
        Ok(Postprocessing {
            filters: chooser.classes.iter().flat_map(|class| class.filters(chooser.support)).collect(),
        })
    }

    /// Predicts the first of the validation cases, as many as the limit allows, and returns their number.
    fn predict(&mut self, cases: &[&Case], hardware: &Hardware) -> Result<usize> {
        let mut predictor = Predictor::new(self.run, hardware)?;
        predictor.set_options(PredictOptions { flips: Some(false), ..PredictOptions::default() })?;
        let indices = self.run.classes.indices();
        let mut predicted_voxels = 0.0;
        for (done, case) in cases.iter().enumerate() {
            let Some(volume) = LabelledVolume::new(self.data.load(case)?, self.run, self.support.shows_chests) else {
                return Ok(0);
            };
            let network_shape = self.run.preprocessing.resize(volume.sample.frame()).frame.shape;
            let patch_size = self.plan.patch_size().unwrap_or([1, network_shape[1], network_shape[2]]);
            let step_voxels = self.plan.recipe.batch as f64 * voxels(patch_size);
            self.trained_voxels = self.trained_voxels.max(self.run.summary.steps as f64 * step_voxels);
            // 3D windows overlap by half, and a volume that is smaller than one is padded to it.
            let covered = |patch: [usize; 3]| {
                from_fn(|axis| (2 * network_shape[axis]).saturating_sub(patch[axis]).max(patch[axis]))
            };
            predicted_voxels += voxels(self.run.patch_size.map_or(network_shape, covered));
            if predicted_voxels > PREDICTED_PER_TRAINED * self.trained_voxels {
                return Ok(done);
            }
            let mut found = RawLabels::for_shape(volume.sample.frame().shape, true);
            predictor.each_slice(&volume.sample, None, true, |slice| found.add(&slice))?;
            let (predicted, confidence) = found.into_maps();
            for class in &mut self.classes {
                let index = indices[usize::from(class.label)];
                class.validation.push(volume.evidence(&predicted, confidence.as_ref(), class.label, index));
            }
            self.support.shows_chests &= volume.to_lungs.is_some();
            self.mean_voxels += (voxels(predicted.shape()) - self.mean_voxels) / (done + 1) as f64;
        }
        Ok(cases.len())
    }

    /// Adds the labelled lesions of these cases. Returns whether all could be measured.
    fn measure_lesions(&mut self, cases: &[&Case]) -> Result<bool> {
        let Self { run, plan, data, classes, support, .. } = self;
        let indices = run.classes.indices();
        let class_indices: Vec<u8> = classes.iter().map(|class| indices[usize::from(class.label)]).collect();
        let lesions_by_class = |_, scan| {
            let volume = LabelledVolume::new(scan, run, support.shows_chests)?;
            Some(class_indices.iter().map(|&class| volume.lesions(class)).collect::<Vec<_>>())
        };
        let memory = (plan.recipe.memory_gb * 1e9 / 4.0) as usize;
        for (_, lesions) in data.load_each(cases, memory, lesions_by_class) {
            let Some(lesions) = lesions? else { return Ok(false) };
            for (class, lesions) in classes.iter_mut().zip(lesions) {
                class.other_lesions.extend(lesions);
            }
        }
        Ok(true)
    }
}

fn voxels(shape: [usize; 3]) -> f64 {
    shape.iter().product::<usize>() as f64
}

fn count_patients(cases: &[&Case]) -> usize {
    cases.iter().map(|case| &case.patient).collect::<BTreeSet<_>>().len()
}

impl Run {
    /// Chooses its [post-processing](Self::postprocessing) on the data set and with the plan that it was trained with.
    ///
    /// It gets none unless the recipe says `postprocess`, and none if it has seen only lung or ROIs.
    pub fn choose_postprocessing(&mut self, data: &DataSet, plan: &Plan, hardware: &Hardware) -> Result<()> {
        if plan.recipe.postprocess && !self.lung_only && self.tile.is_none() && self.summary.collapsed_to.is_none() {
            self.postprocessing = Chooser::choose(self, plan, data, hardware)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRONG: Support = Support { validation_patients: 4, all_patients: 20, shows_chests: true };
    const WEAK: Support = Support { validation_patients: 1, all_patients: 5, shows_chests: true };

    fn measures(ml: f64, mm_from_lungs: f64, mm_from_largest: f64) -> Measures {
        Measures { ml: Some(ml), mm_from_lungs: Some(mm_from_lungs), mm_from_largest, probability: Some(0.95) }
    }

    /// The rules for a validation scan whose 40 mL lesion was found, with one more component of 100 voxels.
    fn chosen(
        extra: Measures,
        true_voxels: usize,
        training_lesion: Measures,
        support: Support,
    ) -> Vec<(Criterion, f64)> {
        let lesion = measures(40.0, 0.0, 0.0);
        let predictions = vec![
            PredictedComponent { measures: lesion, true_voxels: 900, false_voxels: 100 },
            PredictedComponent { measures: extra, true_voxels, false_voxels: 100 - true_voxels },
        ];
        let validation = vec![Evidence { lesions: vec![lesion], true_voxels: 1000, predictions }];
        let evidence = ClassEvidence { label: 1, validation, other_lesions: vec![training_lesion] };
        evidence.filters(support).into_iter().map(|filter| (filter.criterion, filter.threshold)).collect()
    }

    #[test]
    fn a_rule_is_chosen_where_it_helps_and_keeps_a_margin_to_every_lesion() {
        let lesion = measures(20.0, 5.0, 10.0);
        assert_eq!(chosen(measures(30.0, 60.0, 0.0), 0, lesion, STRONG), [(Criterion::MaxMmFromLungs, 20.0)]);
        assert_eq!(chosen(measures(4.0, 0.0, 0.0), 0, lesion, STRONG), [(Criterion::MinMl, 10.0)]);
        assert_eq!(chosen(measures(30.0, 0.0, 90.0), 0, lesion, STRONG), [(Criterion::MaxMmFromLargest, 30.0)]);
        assert_eq!(chosen(measures(4.0, 60.0, 90.0), 0, lesion, STRONG).len(), 1, "the others add nothing");
        assert_eq!(chosen(measures(30.0, 0.0, 0.0), 0, lesion, STRONG), []);
    }

    #[test]
    fn no_rule_removes_what_is_true() {
        let small_and_far = measures(4.0, 60.0, 90.0);
        assert_eq!(chosen(small_and_far, 0, small_and_far, STRONG), []);
        assert_eq!(chosen(small_and_far, 1, measures(20.0, 5.0, 10.0), STRONG), []);
    }

    #[test]
    fn uncertain_components_are_removed_unless_much_of_a_finding_is_among_them() {
        let lesion = measures(20.0, 5.0, 10.0);
        let uncertain = Measures { probability: Some(0.6), ..lesion };
        assert_eq!(chosen(uncertain, 10, lesion, WEAK), [(Criterion::MinProbability, 0.8)]);
        assert_eq!(chosen(uncertain, 30, lesion, WEAK), []);
    }

    #[test]
    fn one_validation_patient_or_cropped_scans_support_less() {
        let lesion = measures(20.0, 5.0, 10.0);
        assert_eq!(chosen(measures(30.0, 60.0, 0.0), 0, lesion, WEAK), [(Criterion::MaxMmFromLungs, 30.0)]);
        assert_eq!(chosen(measures(7.0, 0.0, 90.0), 0, lesion, WEAK), []);
        assert_eq!(chosen(measures(30.0, 60.0, 90.0), 0, lesion, Support { shows_chests: false, ..STRONG }), []);
    }
}
