//! A study with its data read and checked, and each of its runs named by all that it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lungaug_core::{Pipeline, counted};
use lungaug_dataset::{Case, DataSet, Folds, Split};
use lungaug_models::{CaseFingerprint, Hardware, Run, Settings};
use lungaug_study::{Cell, Grid, Study};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::with_share_of_threads;
use crate::error::in_file;
use crate::workflow::inspect_dataset::Twins;
use crate::workflow::train::oriented;
use crate::{Error, Listener, Progress, Result};

const LONGEST_NAME: usize = 24;
/// The version that began a study whose design names none.
const FIRST_VERSION: &str = "0.1.0";

pub struct Design {
    /// With every setting spelt out and every path absolute, so that another process can take it up.
    pub study: Study,
    pub grid: Grid,
    pub data: DataSet,
    /// The name of each run's folder.
    pub names: Vec<String>,
    settings: Settings,
    surveys: Vec<CaseFingerprint>,
    /// Whether a size counts ROIs that are drawn, and not patients.
    draws_rois: bool,
}

/// The folder of each run, and a hash of the whole study.
struct RunNames {
    names: Vec<String>,
    study_id: String,
}

impl RunNames {
    /// `shared` is a hash of all that every run depends on. Stored studies find their runs by these names, so what
    /// enters them must stay as it is.
    fn new(study: &Study, grid: &Grid, shared: u64) -> Self {
        let name = |&Cell { arm, size, fold, seed }: &Cell| {
            let arm = &study.arms[arm];
            let words = arm.name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let short = words.collect::<Vec<_>>().join("_");
            let key = hash(&(shared, &arm.name, &arm.augmentation, size, fold, seed));
            let fold = if study.folds > 0 { format!("-fold{fold}") } else { String::new() };
            format!("{short:.LONGEST_NAME$}-size{size}{fold}-seed{seed}-{key:016x}")
        };
        let names: Vec<String> = grid.cells.iter().map(name).collect();
        let study_id = format!("{:016x}", hash(&(&names, study.score, study.pair, &study.contrasts)));
        Self { names, study_id }
    }
}

/// The study's folds, or the data set's own split as the only one.
fn folds<'a>(data: &'a DataSet, study: &Study) -> Result<Folds<'a>> {
    if study.folds == 0 {
        return Ok(Folds::own_split(&data.cases));
    }
    Folds::new(&data.cases, study.folds).ok_or_else(|| {
        let patients = data.cases.iter().map(|case| &case.patient).collect::<BTreeSet<_>>().len();
        Error::usage(format!(
            "the data set has {} for {} folds; use fewer folds",
            counted(patients, "patients"),
            study.folds
        ))
    })
}

fn hash(what: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(what).expect("it is plain data"))
}

fn absolute(path: &Path) -> Result<std::path::PathBuf> {
    Ok(std::path::absolute(path).map_err(|error| in_file(path, error.to_string()))?)
}

impl Design {
    /// `begun` is the design that the study's folder holds, if any.
    pub fn new(study: Study, settings: &Settings, begun: Option<&Study>, listener: Listener) -> Result<Self> {
        let (mut study, mut settings) = (study.completed()?, settings.clone());
        let mut recipe = settings.draft()?;
        if recipe.max_seconds > 0.0 {
            return Err(Error::usage("a limit in seconds would give the arms different steps; use --steps"));
        }
        for arm in &mut study.arms {
            arm.augmentation = arm.augmentation.parse::<Pipeline>()?.to_string();
        }
        let parent = Some(std::mem::take(&mut recipe.init)).filter(|init| !init.is_empty());
        let parent = parent.map(|init| absolute(Path::new(&init))).transpose()?;
        parent.iter().try_for_each(|parent| settings.set("init", parent.to_string_lossy().as_ref()))?;
        (study.recipe, study.settings, study.dataset) =
            ("auto".into(), settings.chosen().clone(), absolute(&study.dataset)?);

        let data = DataSet::open(&study.dataset, &recipe.full_read_options())?;
        if study.folds == 0 {
            [Split::Train, Split::Val, Split::Test].into_iter().try_for_each(|split| data.split(split).map(drop))?;
        }
        let surveys = survey(&data, (recipe.memory_gb * 1e9) as usize, listener)?;
        let draws_rois =
            recipe.rois_per_class > 0 && data.cases.iter().any(|case| case.roi.is_none() && case.class().is_none());
        let grid = match draws_rois {
            true => Grid::new(&study, recipe.rois_per_class, "ROIs a class")?,
            false => Grid::new(&study, folds(&data, &study)?.training_size(), "patients")?,
        };

        // These change no weight.
        (recipe.memory_gb, recipe.checkpoint_seconds) = (0.0, 0.0);
        let mut planned: Vec<&String> = study.settings.keys().collect();
        planned.sort();
        let cases: Vec<_> =
            data.cases.iter().map(|case| (&case.patient, case.split, case.line, case.image.file_name())).collect();
        let parent = parent.map(|parent| Run::open(&parent).map(|run| run.digest())).transpose()?;
        let data_part = (
            CaseFingerprint::digest(&surveys),
            cases,
            &data.scheme().names,
            data.scheme().ignored.iter().filter(|label| !recipe.ignore.contains(label)).collect::<Vec<_>>(),
            study.folds,
        );
        let identify =
            |version: &str| RunNames::new(&study, &grid, hash(&(version, &recipe, &planned, parent, &data_part)));
        // A study that an earlier version began keeps that version's names for its runs.
        let earlier = begun.map(|begun| begun.version.as_deref().unwrap_or(FIRST_VERSION));
        let is_same_study = |version: &&str| begun.is_some_and(|begun| begun.id == Some(identify(version).study_id));
        let version = earlier.filter(is_same_study).unwrap_or(env!("CARGO_PKG_VERSION"));
        let RunNames { names, study_id } = identify(version);
        study.id = Some(study_id);
        study.version = Some(version.to_owned());
        Ok(Self { study, grid, data, names, settings, surveys, draws_rois })
    }

    pub fn describe(&self, index: usize) -> String {
        let Cell { arm, size, fold, seed } = self.grid.cells[index];
        let fold = if self.study.folds > 0 { format!(", fold {fold}") } else { String::new() };
        format!("{} ({}{fold}, seed {seed})", self.study.arms[arm].name, counted(size, self.grid.size_unit))
    }

    pub fn settings(&self, cell: Cell) -> Result<Settings> {
        let mut settings = self.settings.clone();
        settings.set("augmentation", self.study.arms[cell.arm].augmentation.as_str())?;
        settings.set("seed", cell.seed)?;
        if self.draws_rois {
            settings.set("rois_per_class", cell.size as i64)?;
        }
        Ok(settings)
    }

    fn splits(&self, cell: Cell) -> Result<Vec<Option<Split>>> {
        let patients = (!self.draws_rois).then_some(cell.size);
        Ok(folds(&self.data, &self.study)?.splits(cell.fold, patients, cell.seed))
    }

    /// The data set as one run sees it.
    pub fn data(&self, cell: Cell) -> Result<DataSet> {
        Ok(self.data.with_split(&self.splits(cell)?))
    }

    /// The seconds that these runs will take, from a few timed steps at each size. It also finds faults in the settings.
    pub fn estimate(&self, runs: &[usize], workers: &[Hardware]) -> Result<f64> {
        let mut by_size = BTreeMap::<usize, (Cell, usize)>::new();
        runs.iter()
            .map(|&index| self.grid.cells[index])
            .for_each(|cell| by_size.entry(cell.size).or_insert((cell, 0)).1 += 1);
        let seconds = |(cell, count): (Cell, usize)| {
            let splits = self.splits(cell)?;
            let of_split = |split| {
                self.surveys
                    .iter()
                    .zip(&splits)
                    .filter(move |(_, own)| **own == Some(split))
                    .map(|(case, _)| case.clone())
            };
            let cases = [Split::Train, Split::Val, Split::Test].map(|split| of_split(split).collect::<Vec<_>>());
            let mut settings = self.settings(cell)?;
            settings.set("ignore", self.data.scheme().ignored.clone())?;
            let plan = settings.plan(&cases[0], &cases[1])?;
            Ok(count as f64 * plan.expected_seconds(cases.each_ref().map(Vec::as_slice), &workers[0])?)
        };
        let side_by_side = workers.len().min(runs.len());
        let total = || by_size.into_values().map(seconds).sum::<Result<f64>>();
        Ok(with_share_of_threads(rayon::current_num_threads(), side_by_side, total)? / side_by_side as f64)
    }
}

/// Reads every case, the test cases too, so that no fault waits for the end of a run.
fn survey(data: &DataSet, memory: usize, listener: Listener) -> Result<Vec<CaseFingerprint>> {
    let cases: Vec<&Case> = data.cases.iter().collect();
    listener(Progress::Stage("reading", cases.len()));
    let (mut surveys, mut twins) = (vec![None; cases.len()], Twins::default());
    for (number, survey) in
        data.load_each(&cases, memory, |_, scan| CaseFingerprint::of(&oriented(scan).0, cases.len()))
    {
        twins.check(data, cases[number], surveys[number].insert(survey??).image_hash)?;
        listener(Progress::Advanced);
    }
    Ok(surveys.into_iter().flatten().collect())
}
