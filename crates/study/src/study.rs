//! The design of a study, and its TOML file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use toml::Table;

use crate::{Error, FORMAT, Metric, Perturbation, Result};

const MAX_SEEDS: u32 = 1000;
const MAX_FOLDS: usize = 100;

/// The design of a study, as its TOML file has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Study {
    /// The version of this format.
    pub format: u32,
    /// A hash of the design and the data, in the copy that a study's folder keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The version of lungaug that began the study, in the same copy. A copy without it was begun by 0.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The heading of its report.
    pub title: String,
    /// What its report says before the results.
    pub notes: Vec<String>,
    /// The data set.
    pub dataset: PathBuf,
    /// The recipe that all arms share: a built-in one, or a file.
    pub recipe: String,
    /// The number of training seeds, which count from 0.
    pub seeds: u32,
    /// The sizes of the training set. If empty, the whole training set is used.
    pub sizes: Vec<TrainingSize>,
    /// The number of cross-validation folds, by patient. `None`, written as 0, uses the data set's own split.
    #[serde(with = "zero_is_none")]
    pub folds: Option<usize>,
    /// The primary metric. By default F1, and accuracy for a model of ROIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<Metric>,
    /// The unit of the paired tests.
    pub pair: PairingUnit,
    /// The [perturbations](Perturbation) that the test scans are also scored under: pipelines, or the preset.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub under: Vec<String>,
    /// Which validation score chooses the best arm.
    #[serde(skip_serializing_if = "Selection::is_clean")]
    pub select: Selection,
    /// Pairs of reconstructions of one scan, whose predictions are compared with each other. They need no labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reconstructions: Vec<[PathBuf; 2]>,
    /// Settings that override the recipe's.
    pub settings: Table,
    /// The arms. The first is the baseline.
    pub arms: Vec<Arm>,
    /// Further comparisons, planned ahead.
    pub contrasts: Vec<Contrast>,
    /// The file that it was read from, which errors about its settings name.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

/// One augmentation to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// What tables call it. By default, its pipeline.
    #[serde(default)]
    pub name: String,
    /// Its pipeline, or `auto` for the planner's.
    pub augmentation: String,
    /// The score that a paper gives it, to show beside its own at the largest size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<f64>,
    /// The file that it was read from, which errors about its pipeline name.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

/// One arm against another, at the largest size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contrast {
    /// The hypothesis that it tests.
    pub claim: String,
    /// The arm's name.
    pub arm: String,
    /// The reference arm's name. With `None`, the same arm at the smallest size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// The metric, if not the study's primary one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Metric>,
    /// The name of the class to restrict the metric to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The pipeline of one of the study's perturbations, to compare the scores under it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under: Option<String>,
    /// The smallest difference for which the claim is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_least: Option<f64>,
    /// The largest difference for which the claim is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_most: Option<f64>,
}

impl Contrast {
    /// The differences for which the claim is true, if it states any.
    pub fn claimed_range(&self) -> Option<[f64; 2]> {
        let range = [self.at_least.unwrap_or(f64::NEG_INFINITY), self.at_most.unwrap_or(f64::INFINITY)];
        self.at_least.or(self.at_most).map(|_| range)
    }

    /// The [key](Perturbation::key) of its perturbation.
    pub(crate) fn perturbation_key(&self) -> Option<String> {
        self.under.as_ref().map(|text| Perturbation::parse(text).map_or(text.clone(), |parsed| parsed.key()))
    }
}

lungaug_core::choice! {
    /// Which validation score chooses the best arm.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Selection {
        /// That on the scans as they were acquired.
        Clean = "clean",
        /// The lowest among that one and those under the perturbations.
        Worst = "worst",
    }
}

impl Selection {
    fn is_clean(&self) -> bool {
        *self == Self::Clean
    }
}

lungaug_core::choice! {
    /// The unit of a paired test. It is never a pixel, since pixels are not independent.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum PairingUnit {
        /// A seed, with the mean over its folds.
        Seeds = "seeds",
        /// A test patient, with the mean over seeds.
        Patients = "patients",
        /// A test image, with the mean over seeds.
        Cases = "cases",
    }
}

/// The size of a training set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "toml::Value")]
pub enum TrainingSize {
    /// A number of patients, or of ROIs per class where the recipe samples ROIs.
    Count(usize),
    /// A percentage of those.
    Percent(f64),
}

impl FromStr for TrainingSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = match text.trim().strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|&percent| percent > 0.0 && percent <= 100.0).map(Self::Percent)
            }
            None => text.trim().parse().ok().filter(|&count| count > 0).map(Self::Count),
        };
        size.ok_or_else(|| format!("`{text}` is not a size; give a count such as 20, or a percentage such as \"50%\""))
    }
}

impl TryFrom<toml::Value> for TrainingSize {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<TrainingSize> for toml::Value {
    fn from(size: TrainingSize) -> Self {
        match size {
            TrainingSize::Count(count) => Self::Integer(count as i64),
            TrainingSize::Percent(percent) => Self::String(format!("{percent}%")),
        }
    }
}

impl Default for Study {
    fn default() -> Self {
        Self {
            format: FORMAT,
            id: None,
            version: None,
            title: "Which augmentation helps?".into(),
            notes: Vec::new(),
            dataset: PathBuf::new(),
            recipe: "auto".into(),
            seeds: 5,
            sizes: Vec::new(),
            folds: None,
            score: None,
            pair: PairingUnit::Seeds,
            under: Vec::new(),
            select: Selection::Clean,
            reconstructions: Vec::new(),
            settings: Table::new(),
            arms: Vec::new(),
            contrasts: Vec::new(),
            file: None,
        }
    }
}

impl Arm {
    /// The augmentation of an arm whose pipeline is left to the planner.
    pub const PLANNED: &str = "auto";

    /// An arm that is named after its pipeline.
    pub fn new(augmentation: impl Into<String>) -> Self {
        Self { name: String::new(), augmentation: augmentation.into(), published: None, file: None }
    }

    /// Whether its pipeline is left to the planner.
    pub fn is_planned(&self) -> bool {
        self.augmentation == Self::PLANNED
    }
}

impl Study {
    /// The study in a TOML file or, for any other path, one with no arms yet on that data set.
    pub fn open_or_new(path: &Path) -> Result<Self> {
        let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        if is_toml { Self::open(path) } else { Ok(Self { dataset: path.to_owned(), ..Self::default() }) }
    }

    /// Reads a TOML file. The paths in it are relative to it.
    pub fn open(path: &Path) -> Result<Self> {
        let fault = |message: String| Error::File { path: path.to_owned(), message };
        let text = lungaug_io::read_text(path).map_err(|error| fault(error.to_string()))?;
        let table: Table = text.parse().map_err(|error: toml::de::Error| fault(error.to_string()))?;
        if table.get("format").and_then(toml::Value::as_integer).is_some_and(|format| format > FORMAT.into()) {
            return Err(fault("it comes from a newer lungaug; upgrade to read it".into()));
        }
        let mut study: Self = toml::from_str(&text).map_err(|error| fault(error.to_string()))?;
        study.resolve_paths(path);
        study.file = Some(path.to_owned());
        for arm in &mut study.arms {
            arm.file = Some(path.to_owned());
        }
        Ok(study)
    }

    /// Makes the paths in the study, which are relative to its file at `path`, usable from the working directory.
    fn resolve_paths(&mut self, path: &Path) {
        let beside = |name: &str| path.with_file_name(name).to_string_lossy().into_owned();
        if !self.dataset.as_os_str().is_empty() {
            self.dataset = path.with_file_name(&self.dataset);
        }
        for scan in self.reconstructions.iter_mut().flatten() {
            *scan = path.with_file_name(&scan);
        }
        if Path::new(&self.recipe).extension().is_some() {
            self.recipe = beside(&self.recipe);
        }
        if let Some(toml::Value::String(init)) = self.settings.get_mut("init")
            && !init.is_empty()
        {
            *init = beside(init);
        }
    }

    /// The text of its TOML file.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self)
            .map_err(|error| Error::Design(format!("the study cannot be saved ({error}); check its paths")))
    }

    /// Checks the design, and gives each arm a unique name. A lone arm gets `identity` as its baseline.
    pub fn completed(mut self) -> Result<Self> {
        if self.arms.len() == 1 {
            self.arms.insert(0, Arm::new("identity"));
        }
        self.name_arms();
        self.check_contents().map_err(|message| match &self.file {
            Some(path) => Error::File { path: path.clone(), message },
            None => Error::Design(message),
        })?;
        self.check_counts().map_err(Error::Design)?;
        Ok(self)
    }

    /// The perturbations that [`under`](Self::under) stands for.
    pub fn perturbations(&self) -> Result<Vec<Perturbation>> {
        Perturbation::parse_all(&self.under).map_err(|error| Error::Design(error.to_string()))
    }

    fn name_arms(&mut self) {
        let mut taken = Vec::new();
        for arm in &mut self.arms {
            let given = if arm.name.trim().is_empty() { &arm.augmentation } else { &arm.name };
            let name = given.split_whitespace().collect::<Vec<_>>().join(" ");
            let mut candidates = [name.clone()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
            arm.name = candidates.find(|candidate| !taken.contains(candidate)).unwrap_or_default();
            taken.push(arm.name.clone());
        }
    }

    /// Checks what a study's file must hold.
    fn check_contents(&self) -> Result<(), String> {
        if self.arms.is_empty() {
            return Err("a study needs arms; give an augmentation pipeline for each, the baseline first".into());
        }
        if self.dataset.as_os_str().is_empty() {
            return Err("the study names no data set; set `dataset`".into());
        }
        for name in self.contrasts.iter().flat_map(|contrast| contrast.against.iter().chain([&contrast.arm])) {
            if self.arms.iter().all(|arm| arm.name != *name) {
                return Err(format!("a contrast names `{name}`, which is no arm; check its spelling"));
            }
        }
        let perturbations = self.perturbations().map_err(|error| error.to_string())?;
        if self.select == Selection::Worst && perturbations.is_empty() {
            return Err(
                "the best arm is to be chosen by its worst case, but there is no perturbation; give some".into()
            );
        }
        if self.score == Some(Metric::RoiAccuracy) && !perturbations.is_empty() {
            return Err("ROI accuracy is not measured under perturbations; choose another score".into());
        }
        for contrast in &self.contrasts {
            let claim = &contrast.claim;
            if contrast.under.is_some() && contrast.against.is_none() {
                return Err(format!(
                    "the contrast \"{claim}\" compares sizes, and only the largest is perturbed; give it `against`"
                ));
            }
            if contrast.perturbation_key().is_some_and(|key| perturbations.iter().all(|known| known.key() != key)) {
                return Err(format!("the contrast \"{claim}\" is under a pipeline that `under` lacks; add it there"));
            }
            if contrast.claimed_range().is_some_and(|[low, high]| (low..=high).is_empty()) {
                return Err(format!("the contrast \"{claim}\" can never be true; set `at_least` below `at_most`"));
            }
        }
        Ok(())
    }

    fn check_counts(&self) -> Result<(), String> {
        if !(1..=MAX_SEEDS).contains(&self.seeds) {
            return Err(format!("`seeds` is {}; set it from 1 to {MAX_SEEDS}", self.seeds));
        }
        if let Some(folds) = self.folds.filter(|folds| !(3..=MAX_FOLDS).contains(folds)) {
            return Err(format!(
                "`folds` is {folds}, and one fold tests while another validates; set it from 3 to {MAX_FOLDS}"
            ));
        }
        Ok(())
    }
}

/// A serde adapter for an optional count. TOML has no null, so files spell `None` as 0.
pub(crate) mod zero_is_none {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(count: &Option<usize>, serializer: S) -> Result<S::Ok, S::Error> {
        count.unwrap_or(0).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
        let count = usize::deserialize(deserializer)?;
        Ok((count > 0).then_some(count))
    }
}
