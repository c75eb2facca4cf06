use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use toml::Table;

use crate::{Error, FORMAT, Measure, Result};

const MOST_SEEDS: u32 = 1000;
const MOST_FOLDS: usize = 100;

/// The design of a study, as its TOML file has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Study {
    /// The version of this format.
    pub format: u32,
    /// A hash of the design and the data, in the copy that a study's folder keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The version of lungaug that began it, in that copy too. Format 1 may lack it, and was then begun by 0.1.0.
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
    /// How many seeds, which count from 0.
    pub seeds: u32,
    /// The sizes of the training set. With none, all of it.
    pub sizes: Vec<Size>,
    /// The folds by patient. With 0, the data set's own split is used.
    pub folds: usize,
    /// What arms are judged by. By default F1, and accuracy for a model of ROIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<Measure>,
    /// What is paired.
    pub pair: Unit,
    /// Settings that override the recipe's.
    pub settings: Table,
    /// The arms. The first is the baseline.
    pub arms: Vec<Arm>,
    /// Further comparisons, planned ahead.
    pub contrasts: Vec<Contrast>,
}

/// One augmentation to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// What tables call it. By default, its pipeline.
    #[serde(default)]
    pub name: String,
    /// Its pipeline.
    pub augmentation: String,
    /// The score that a paper gives it, to show beside its own at the largest size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<f64>,
}

/// One arm against another, at the largest size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contrast {
    /// What it puts to the test.
    pub claim: String,
    /// The arm's name.
    pub arm: String,
    /// The other arm's. With none, the same arm at the smallest size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// What is compared, if not the study's score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Measure>,
    /// The name of the one class that it is taken on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
}

lungaug_core::choice! {
    /// What one pair of a paired test is. It is never a pixel, since pixels are not independent.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Unit {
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
pub enum Size {
    /// So many patients, or ROIs of each class where the recipe draws them.
    Count(usize),
    /// So many percent of them.
    Percent(f64),
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = match text.trim().strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|&share| share > 0.0 && share <= 100.0).map(Self::Percent)
            }
            None => text.trim().parse().ok().filter(|&count| count > 0).map(Self::Count),
        };
        size.ok_or_else(|| format!("`{text}` is not a size; give a count such as 20, or a share such as \"50%\""))
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Size> for toml::Value {
    fn from(size: Size) -> Self {
        match size {
            Size::Count(count) => Self::Integer(count as i64),
            Size::Percent(percent) => Self::String(format!("{percent}%")),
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
            folds: 0,
            score: None,
            pair: Unit::Seeds,
            settings: Table::new(),
            arms: Vec::new(),
            contrasts: Vec::new(),
        }
    }
}

impl Arm {
    /// An arm that is called by its pipeline.
    pub fn new(augmentation: impl Into<String>) -> Self {
        Self { name: String::new(), augmentation: augmentation.into(), published: None }
    }
}

impl Study {
    /// Reads a TOML file. The paths in it are relative to it.
    pub fn open(path: &Path) -> Result<Self> {
        let fault = |message: String| Error::File { path: path.to_owned(), message };
        let text = lungaug_io::read_text(path).map_err(|error| fault(error.to_string()))?;
        let table: Table = text.parse().map_err(|error: toml::de::Error| fault(error.to_string()))?;
        if table.get("format").and_then(toml::Value::as_integer).is_some_and(|format| format > FORMAT.into()) {
            return Err(fault("it comes from a newer lungaug; upgrade to read it".into()));
        }
        let mut study: Self = toml::from_str(&text).map_err(|error| fault(error.to_string()))?;
        let beside = |name: &str| path.with_file_name(name).to_string_lossy().into_owned();
        if !study.dataset.as_os_str().is_empty() {
            study.dataset = path.with_file_name(&study.dataset);
        }
        if Path::new(&study.recipe).extension().is_some() {
            study.recipe = beside(&study.recipe);
        }
        if let Some(toml::Value::String(init)) = study.settings.get_mut("init").filter(|init| init.as_str() != Some(""))
        {
            *init = beside(init);
        }
        Ok(study)
    }

    /// The text of its TOML file.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self)
            .map_err(|error| Error::Design(format!("the study cannot be saved ({error}); check its paths")))
    }

    /// Checks the design, and names each arm apart from the others. A lone arm gets `identity` as its baseline.
    pub fn completed(mut self) -> Result<Self> {
        if self.arms.len() == 1 {
            self.arms.insert(0, Arm::new("identity"));
        }
        for index in 0..self.arms.len() {
            let (earlier, [arm, ..]) = self.arms.split_at_mut(index) else { break };
            let given = if arm.name.trim().is_empty() { &arm.augmentation } else { &arm.name };
            let name = given.split_whitespace().collect::<Vec<_>>().join(" ");
            let mut candidates = [name.clone()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
            arm.name = candidates.find(|name| earlier.iter().all(|other| other.name != *name)).unwrap_or_default();
        }
        let unknown = (self.contrasts.iter().flat_map(|contrast| contrast.against.iter().chain([&contrast.arm])))
            .find(|&name| self.arms.iter().all(|arm| arm.name != *name));
        let fault = if self.arms.is_empty() {
            "a study needs arms; give each with -a, the baseline first".into()
        } else if self.dataset.as_os_str().is_empty() {
            "the study names no data set; set `dataset`, or give --data".into()
        } else if !(1..=MOST_SEEDS).contains(&self.seeds) {
            format!("`seeds` is {}; set it from 1 to {MOST_SEEDS}", self.seeds)
        } else if self.folds > 0 && !(3..=MOST_FOLDS).contains(&self.folds) {
            format!(
                "`folds` is {}, and one fold tests while another validates; set it from 3 to {MOST_FOLDS}",
                self.folds
            )
        } else if let Some(name) = unknown {
            format!("a contrast names `{name}`, which is no arm; check its spelling")
        } else {
            return Ok(self);
        };
        Err(Error::Design(fault))
    }
}
