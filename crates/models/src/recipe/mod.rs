mod methods;
mod plan;
mod settings;
mod sizes;

use std::collections::BTreeMap;

use lungaug_core::{LabelScheme, Pipeline};
use lungaug_io::ReadOptions;
use lungaug_kernels::Loss;
pub use plan::Plan;
use serde::{Deserialize, Serialize};
pub use settings::Settings;

use crate::{Error, NetworkKind, Result};

const FORMAT: u32 = 1;

/// Every setting of a training run. A limit of 0 is no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The version of this format.
    pub format: u32,
    /// The built-in recipe of the paper that it follows, or nothing.
    pub paper: String,
    /// Seeds the weights, the order of the data and the augmentation.
    pub seed: u32,
    /// The pipeline. It runs after `zoom`, so its pixels are the network's.
    pub augmentation: String,
    /// What the classes are.
    pub task: Task,
    /// The labels that are disease.
    pub disease: Vec<u8>,
    /// The labels that lie outside the lung.
    pub outside: Vec<u8>,
    /// The labels that enter no loss and no score.
    pub ignore: Vec<u8>,
    /// The labels to learn. With none, all that are not ignored.
    pub classes: Vec<u8>,
    /// How many pure ROIs of each class are drawn from labelled slices. With 0, the slices themselves are used.
    pub rois_per_class: usize,
    /// Their side.
    pub roi_size: usize,
    /// The run folder whose weights training starts from, or nothing.
    pub init: String,
    /// The family of network.
    pub network: NetworkKind,
    /// Its channels at full resolution.
    pub width: usize,
    /// Its number of poolings.
    pub depth: usize,
    /// What slices are resized by.
    pub zoom: f64,
    /// Whether scans are also brought to one pixel size, where all state theirs.
    pub match_spacing: bool,
    /// The side of the square that is cut from each slice. With 0, whole slices are used.
    pub crop: usize,
    /// The images in one step.
    pub batch: usize,
    /// How many fixed augmented copies of each diseased slice join the originals. With 0, every draw is augmented anew.
    pub copies: usize,
    /// The share of images that are picked, and cropped, around a class drawn evenly.
    pub balance: f64,
    /// What is minimised.
    pub loss: LossKind,
    /// How.
    pub optimiser: OptimiserKind,
    /// The optimiser's rate, at its peak.
    pub learning_rate: f64,
    /// The share of each weight that is lost in a step, as a multiple of the rate.
    pub weight_decay: f64,
    /// How the rate changes.
    pub schedule: Schedule,
    /// The share of the run, at its end, over which the weights are averaged.
    pub average: f64,
    /// The most steps.
    pub steps: usize,
    /// The most passes over the data.
    pub epochs: usize,
    /// The most seconds for the whole command.
    pub max_seconds: f64,
    /// How often to validate over the run. With 0, after every epoch.
    pub validations: usize,
    /// How many validations in a row may fail to improve the loss before training stops.
    pub patience: usize,
    /// The least fall in the validation loss that counts as an improvement.
    pub min_improvement: f64,
    /// Which weights the run keeps.
    pub keep: Keep,
    /// Whether predictions are averaged over the four mirror images, unless a command says otherwise.
    pub flips: bool,
    /// The side of the square that fills holes in a binary prediction.
    pub closing: usize,
    /// The gigabytes that the data may take. Slices past it wait on disk. The network's own memory comes on top.
    pub memory_gb: f64,
    /// The time between two checkpoints.
    pub checkpoint_seconds: f64,
    /// The names of labels, by their numbers.
    pub names: BTreeMap<String, String>,
    /// How the data set's files are read.
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

/// What a model's classes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// One for each label.
    Classes,
    /// The disease labels against all the others.
    Binary,
}

/// What training minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    /// One minus soft Dice.
    Dice,
    /// Cross-entropy.
    CrossEntropy,
    /// Their sum.
    #[serde(rename = "dice+cross_entropy")]
    Both,
}

impl From<LossKind> for Loss {
    fn from(kind: LossKind) -> Self {
        let weight = |is_used: bool| f32::from(u8::from(is_used));
        Self { cross_entropy: weight(kind != LossKind::Dice), dice: weight(kind != LossKind::CrossEntropy) }
    }
}

/// How the weights are updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum OptimiserKind {
    Adagrad,
    AdamW,
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// Not at all.
    Constant,
    /// It rises for 3% of the run, then falls along half a cosine.
    Cosine,
}

impl Schedule {
    /// The share of the peak rate when this share of the run is done. It is never 0.
    pub(crate) fn at(self, done: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => (0.1 + done / 0.03).min(1.0) * (0.505 + 0.495 * (std::f64::consts::PI * done).cos()),
        }
    }
}

/// Which weights a run keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// Those with the lowest validation loss.
    Best,
    /// The final ones.
    Last,
}

impl Recipe {
    /// How the data set's files are read, with the names and the disease labels.
    pub fn full_read_options(&self) -> ReadOptions {
        let names = self.names.iter().filter_map(|(label, name)| Some((label.parse().ok()?, name.clone()))).collect();
        let scheme = LabelScheme {
            names,
            disease: self.disease.clone(),
            outside: self.outside.clone(),
            ignored: self.ignore.clone(),
            ..LabelScheme::default()
        };
        ReadOptions { scheme, ..self.read_options.clone() }
    }

    pub(crate) fn pipeline(&self) -> Result<Pipeline> {
        Ok(self.augmentation.parse()?)
    }

    fn check(&self) -> Result<()> {
        let bounds = [
            ("zoom", self.zoom, 0.01, 8.0),
            ("crop", self.crop as f64, 0.0, 4096.0),
            ("batch", self.batch as f64, 1.0, 4096.0),
            ("copies", self.copies as f64, 0.0, 1000.0),
            ("balance", self.balance, 0.0, 1.0),
            ("rois_per_class", self.rois_per_class as f64, 0.0, 100_000.0),
            ("roi_size", self.roi_size as f64, 4.0, 512.0),
            ("average", self.average, 0.0, 1.0),
            ("checkpoint_seconds", self.checkpoint_seconds, 0.0, 1e8),
            ("learning_rate", self.learning_rate, 1e-12, 100.0),
            ("weight_decay", self.weight_decay, 0.0, 10.0),
            ("max_seconds", self.max_seconds, 0.0, 1e8),
            ("min_improvement", self.min_improvement, 0.0, 100.0),
            ("closing", self.closing as f64, 0.0, 99.0),
            ("memory_gb", self.memory_gb, 0.0001, 1e6),
        ];
        let roles = [&self.disease[..], &self.outside, &self.ignore];
        let is_shared = |label: &&u8| roles.iter().filter(|labels| labels.contains(label)).count() > 1;
        let fault = if let Some((name, value, low, high)) =
            bounds.into_iter().find(|&(_, value, low, high)| !(low..=high).contains(&value))
        {
            format!("`{name}` is {value}; set it from {low} to {high}")
        } else if self.steps == 0 && self.epochs == 0 && self.max_seconds == 0.0 {
            "training would never end; set `steps`, `epochs` or `max_seconds`".into()
        } else if let Some(label) = roles.into_iter().flatten().find(is_shared) {
            format!("label {label} is in two of `disease`, `outside` and `ignore`; keep it in one")
        } else if let Some(key) =
            self.names.keys().find(|key| !key.parse::<u8>().is_ok_and(|label| label.to_string() == **key))
        {
            format!("`names` has the key `{key}`; its keys are labels from 0 to 255, as in names.2=infection")
        } else if self.closing > 0 && self.task != Task::Binary {
            "`closing` fills holes in a binary prediction; set `task` to \"binary\", or `closing` to 0".into()
        } else {
            return self.pipeline().map(drop);
        };
        Err(Error::setting(fault))
    }
}
