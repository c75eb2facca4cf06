//! A study whose data has been read and checked, and whose runs are named by a hash of all that they depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Message, Pipeline, Remedy, counted};
use lungaug_dataset::{DataSet, Folds, Split};
use lungaug_models::{Domain, Hardware, Origin, Recipe, Settings};
use lungaug_study::{Arm, Perturbation, RunGrid, RunScores, RunSpec, Selection, Study};

use super::reconstructions::Reconstructions;
use super::run_names::RunNames;
use super::with_thread_pool;
use crate::error::in_file;
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::evaluate::perturb;
use crate::workflow::fingerprints::Fingerprints;
use crate::{Error, LabelledCase, Listener, Result};

pub struct Design {
    /// The study with every setting spelt out and every path absolute, so that another process can work on it.
    pub study: Study,
    pub grid: RunGrid,
    pub data: DataSet,
    /// The name of each run's folder.
    pub names: Vec<String>,
    reconstructions: Option<Reconstructions>,
    perturbations: Vec<Perturbation>,
    settings: Settings,
    fingerprints: Fingerprints,
    /// Whether a training set size counts sampled ROIs per class, and not patients.
    draws_rois: bool,
}

impl Design {
    /// `saved` is the design that the study's folder holds, if any.
    pub fn new(study: Study, settings: &Settings, saved: Option<&Study>, listener: Listener) -> Result<Self> {
        let mut study = study.completed()?;
        let mut settings = settings.clone();
        let recipe = settings.draft()?;
        if recipe.max_seconds.is_some() {
            let text = "a time limit would give the arms different numbers of steps; limit the steps instead";
            return Err(Error::usage(Message::with_remedy(text, Remedy::LimitSteps)));
        }
        make_self_contained(&mut study, &mut settings, &recipe)?;

        let data = DataSet::open(&study.dataset, &recipe.full_read_options())?;
        if study.folds.is_none() {
            for split in Split::ALL {
                data.split(split)?;
            }
        }
        let folds = folds(&data, &study)?;
        let fingerprints = Fingerprints::read(&data, &recipe, listener)?;
        for fold in 0..study.folds.unwrap_or(1) {
            fingerprints.check_leaks(&data, &folds.splits(fold, None, 0))?;
        }

        let has_labelled_slices = data.cases.iter().any(|case| case.roi.is_none() && case.class().is_none());
        let rois_per_class = recipe.rois_per_class.filter(|_| has_labelled_slices);
        let grid = match rois_per_class {
            Some(count) => RunGrid::new(&study, count, "ROIs a class")?,
            None => RunGrid::new(&study, folds.training_size(), "patients")?,
        };

        let perturbations = study.perturbations()?;
        try_perturbations(&data, &perturbations)?;
        let open_pairs = || Reconstructions::open(&study.reconstructions, Domain::of(&fingerprints.0));
        let reconstructions = (!study.reconstructions.is_empty()).then(open_pairs).transpose()?;

        let pairs_digest = reconstructions.as_ref().map(|pairs| pairs.digest.as_str());
        let RunNames { names, study_id, version } =
            RunNames::new(&study, &grid, &recipe, &data, &fingerprints.0, pairs_digest, saved)?;
        study.id = Some(study_id);
        study.version = Some(version);
        let draws_rois = rois_per_class.is_some();
        Ok(Self { study, grid, data, names, reconstructions, perturbations, settings, fingerprints, draws_rois })
    }

    /// The perturbations that a run is scored under on one split. Only the largest size is compared under any.
    fn perturbations(&self, spec: RunSpec, split: Split) -> &[Perturbation] {
        let is_used = split == Split::Test || self.study.select == Selection::Worst;
        if is_used && self.is_largest(spec) { &self.perturbations } else { &[] }
    }

    /// The pairs of reconstructions that a run has yet to label, given its scores so far.
    pub fn pending_pairs(&self, spec: RunSpec, scores: &RunScores) -> Option<&Reconstructions> {
        let measured = scores.agreement.as_ref().map(|agreement| &agreement.scans);
        self.reconstructions.as_ref().filter(|pairs| self.is_largest(spec) && measured != Some(&pairs.digest))
    }

    /// The perturbations that a run has yet to be scored under on one split, given its scores so far.
    pub fn pending_perturbations(&self, spec: RunSpec, split: Split, scores: &RunScores) -> Vec<Perturbation> {
        let measured = if split == Split::Test { &scores.test.under } else { &scores.validation.under };
        let all = self.perturbations(spec, split).iter();
        all.filter(|perturbation| !measured.contains_key(&perturbation.key())).cloned().collect()
    }

    /// Whether a run's scores hold all that this design asks for. An earlier design may have asked for less.
    pub fn is_complete(&self, spec: RunSpec, scores: &RunScores) -> bool {
        let is_scored = |split| self.pending_perturbations(spec, split, scores).is_empty();
        is_scored(Split::Val) && is_scored(Split::Test) && self.pending_pairs(spec, scores).is_none()
    }

    fn is_largest(&self, spec: RunSpec) -> bool {
        self.grid.sizes.last() == Some(&spec.size)
    }

    /// The run with this index, in words.
    pub fn describe(&self, index: usize) -> String {
        let RunSpec { arm, size, fold, seed } = self.grid.runs[index];
        let fold = if self.study.folds.is_some() { format!(", fold {fold}") } else { String::new() };
        format!("{} ({}{fold}, seed {seed})", self.study.arms[arm].name, counted(size, self.grid.size_unit))
    }

    /// The settings of one run.
    pub fn settings(&self, spec: RunSpec) -> Result<Settings> {
        let mut settings = self.settings.clone();
        settings.set("augmentation", self.study.arms[spec.arm].augmentation.as_str())?;
        if settings.origin("flips") == Origin::Planner {
            // The planner would add test-time augmentation to the arm `auto` alone.
            settings.set("flips", false)?;
        }
        settings.set("seed", spec.seed)?;
        if self.draws_rois {
            settings.set("rois_per_class", spec.size as i64)?;
        }
        Ok(settings)
    }

    /// The split of each case in one run, or `None` for a case that the run leaves out.
    fn splits(&self, spec: RunSpec) -> Result<Vec<Option<Split>>> {
        let patients = (!self.draws_rois).then_some(spec.size);
        Ok(folds(&self.data, &self.study)?.splits(spec.fold, patients, spec.seed))
    }

    /// The data set as one run sees it.
    pub fn data(&self, spec: RunSpec) -> Result<DataSet> {
        Ok(self.data.with_split(&self.splits(spec)?))
    }

    /// The seconds that these runs will take, from a few timed steps at each size. It also finds errors in the settings.
    pub fn estimate(&self, runs: &[usize], workers: &[Hardware]) -> Result<f64> {
        let mut by_size = BTreeMap::<usize, Vec<RunSpec>>::new();
        for &index in runs {
            let spec = self.grid.runs[index];
            by_size.entry(spec.size).or_default().push(spec);
        }
        let parallel_runs = workers.len().min(runs.len());
        let total = with_thread_pool(rayon::current_num_threads() / parallel_runs, || {
            let mut total = 0.0;
            for specs in by_size.values() {
                total += specs.len() as f64 * self.estimate_one(specs[0], &workers[0])?;
            }
            Ok(total)
        })?;
        Ok(total / parallel_runs as f64)
    }

    fn estimate_one(&self, spec: RunSpec, hardware: &Hardware) -> Result<f64> {
        let splits = self.splits(spec)?;
        let plan = self.fingerprints.plan(&self.data, &splits, &self.settings(spec)?)?;
        let [training, validation, test] = self.fingerprints.by_split(&splits);
        // The estimate takes the test cases for all that is scored beyond the validation cases.
        let mut scored = test.clone();
        for (split, cases) in [(Split::Val, &validation), (Split::Test, &test)] {
            scored.extend(self.perturbations(spec, split).iter().flat_map(|_| cases.iter().cloned()));
        }
        Ok(plan.expected_seconds([&training, &validation, &scored], hardware)?)
    }
}

/// Perturbs the first case, so that a pipeline that does not suit the data fails before any run is trained.
fn try_perturbations(data: &DataSet, perturbations: &[Perturbation]) -> Result<()> {
    if perturbations.is_empty() {
        return Ok(());
    }
    let first = [&data.cases[0]];
    for (_, case) in data.load_each(&first, DEFAULT_MEMORY, |_, scan| LabelledCase::new(data, first[0], scan)) {
        let case = case?;
        for perturbation in perturbations {
            perturb(&case, perturbation).map_err(|error| data.locate_error(first[0], error))?;
        }
    }
    Ok(())
}

/// Spells out the pipelines and the settings in the study, and makes its paths absolute.
fn make_self_contained(study: &mut Study, settings: &mut Settings, recipe: &Recipe) -> Result<()> {
    for arm in &mut study.arms {
        let is_planned = Settings::is_auto(&arm.augmentation);
        arm.augmentation = if is_planned { Arm::PLANNED.into() } else { pipeline_of(arm)?.to_string() };
    }
    if let Some(parent) = &recipe.init {
        settings.set("init", absolute(parent)?.to_string_lossy().as_ref())?;
    }
    study.recipe = "auto".into();
    study.settings = settings.chosen().clone();
    study.dataset = absolute(&study.dataset)?;
    for scan in study.reconstructions.iter_mut().flatten() {
        *scan = absolute(scan)?;
    }
    Ok(())
}

fn pipeline_of(arm: &Arm) -> Result<Pipeline> {
    arm.augmentation.parse().map_err(|error: lungaug_core::Error| match &arm.file {
        Some(file) => in_file(file, error.to_message()).into(),
        None => error.into(),
    })
}

fn absolute(path: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(path).map_err(|error| in_file(path, error.to_string()))?)
}

/// The study's folds, or the data set's own split as the only one.
fn folds<'a>(data: &'a DataSet, study: &Study) -> Result<Folds<'a>> {
    let Some(count) = study.folds else {
        return Ok(Folds::own_split(&data.cases));
    };
    Folds::new(&data.cases, count).ok_or_else(|| {
        let patients: BTreeSet<_> = data.cases.iter().map(|case| &case.patient).collect();
        let patients = counted(patients.len(), "patients");
        Error::usage(format!("the data set has {patients} for {count} folds; use fewer folds"))
    })
}
