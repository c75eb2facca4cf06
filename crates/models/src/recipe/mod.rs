//! The settings of a training. [`Settings`] collects what the user chose, a [`Recipe`] is the typed whole, and a
//! [`Plan`] adds what follows from the data.

mod auto;
mod check;
mod methods;
mod plan;
mod settings;
mod table;
mod zero_is_none;

use std::collections::BTreeMap;
use std::path::PathBuf;

use auto::Compute;
use lungaug_core::{LabelScheme, Pipeline};
use lungaug_io::ReadOptions;
use lungaug_network::Loss;
// Links `dwt`, which the built-in recipe `kayal` names.
use lungaug_spectral as _;
pub use plan::Plan;
use serde::{Deserialize, Serialize};
pub use settings::{Origin, Settings};

use crate::{NetworkKind, Result};

/// The newest format. A recipe that needs none of its keys is written as format 1.
const FORMAT: u32 = 2;
const AXIS_NAMES: [char; 3] = ['z', 'y', 'x'];

/// Every setting of a training run. In a file, `None` is written as 0 or "".
// A study names its runs by a hash of this struct's JSON, so the keys, their order and their spelling are fixed.
// The keys of format 2 are left out where they have their default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The version of this format.
    pub format: u32,
    /// The built-in recipe whose paper this one follows.
    #[serde(with = "zero_is_none")]
    pub paper: Option<String>,
    /// The seed of the initial weights, the data order and the augmentation.
    pub seed: u32,
    /// The text of the augmentation [pipeline](Self::pipeline). It runs after resampling, in the network's pixels,
    /// except for the steps that model the scanner.
    pub augmentation: String,
    /// Multi-class or binary segmentation.
    pub task: Task,
    /// The labels that are disease.
    pub disease: Vec<u8>,
    /// The labels that lie outside the lung.
    pub outside: Vec<u8>,
    /// The labels that enter no loss and no score.
    pub ignore: Vec<u8>,
    /// The labels to learn. If empty, all that are not ignored.
    pub classes: Vec<u8>,
    /// The number of single-class ROIs to sample for each class. With `None`, the slices themselves are trained on.
    #[serde(with = "zero_is_none")]
    pub rois_per_class: Option<usize>,
    /// The side of those ROIs, in pixels.
    pub roi_size: usize,
    /// The run folder to fine-tune from.
    #[serde(with = "zero_is_none")]
    pub init: Option<PathBuf>,
    /// The network family.
    pub network: NetworkKind,
    /// The number of channels at full resolution.
    pub width: usize,
    /// The number of poolings.
    pub depth: usize,
    /// The factor that slices are resampled by. The target spacing is their pixel size divided by it.
    pub zoom: f64,
    /// Whether all scans are resampled to one target spacing, if every scan states its own.
    pub match_spacing: bool,
    /// The patch size: the side of the square that is cropped within slices. With `None`, whole slices are used.
    #[serde(with = "zero_is_none")]
    pub crop: Option<usize>,
    /// The batch size.
    pub batch: usize,
    /// Offline augmentation: the number of fixed copies that join each slice with disease. With `None`, every sample
    /// is augmented on the fly.
    #[serde(with = "zero_is_none")]
    pub copies: Option<usize>,
    /// Foreground oversampling: the probability that a patch is centred on a class, which is drawn uniformly.
    pub balance: f64,
    /// The loss function.
    pub loss: LossKind,
    /// The optimiser.
    pub optimiser: OptimiserKind,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// The decoupled weight decay.
    pub weight_decay: f64,
    /// The learning rate schedule.
    pub schedule: Schedule,
    /// Stochastic weight averaging: the final fraction of the run over which the weights are averaged.
    #[serde(with = "zero_is_none")]
    pub average: Option<f64>,
    /// The maximum number of steps.
    #[serde(with = "zero_is_none")]
    pub steps: Option<usize>,
    /// The maximum number of epochs.
    #[serde(with = "zero_is_none")]
    pub epochs: Option<usize>,
    /// The time limit, which includes reading the data.
    #[serde(with = "zero_is_none")]
    pub max_seconds: Option<f64>,
    /// The number of validations over the run. With `None`, one after every epoch.
    #[serde(with = "zero_is_none")]
    pub validations: Option<usize>,
    /// Early stopping: the number of validations in a row without improvement that ends the run.
    #[serde(with = "zero_is_none")]
    pub patience: Option<usize>,
    /// The smallest decrease of the validation loss that counts as an improvement.
    pub min_improvement: f64,
    /// Which weights the run keeps.
    pub keep: Keep,
    /// Whether predictions use test-time augmentation with flips by default.
    pub flips: bool,
    /// The side of the square for a morphological closing, which fills holes in a binary prediction.
    #[serde(with = "zero_is_none")]
    pub closing: Option<usize>,
    /// The memory budget for the data, in gigabytes. Samples beyond it are kept on disk. The network's memory is extra.
    pub memory_gb: f64,
    /// The time between two checkpoints.
    pub checkpoint_seconds: f64,
    /// 2 for a network of slices, or 3 for one of volumes. With `None`, `network` decides.
    #[serde(default, with = "zero_is_none", skip_serializing_if = "Option::is_none")]
    pub dimensions: Option<usize>,
    /// In 3D, the target spacing along z in millimetres. With `None`, the slices stay as they are.
    #[serde(default, with = "zero_is_none", skip_serializing_if = "Option::is_none")]
    pub slice_mm: Option<f64>,
    /// In 3D, the number of slices in a patch.
    #[serde(default, with = "zero_is_none", skip_serializing_if = "Option::is_none")]
    pub crop_depth: Option<usize>,
    /// In 3D, each level's kernel size along z, y and x.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_sizes: Vec<[usize; 3]>,
    /// In 3D, the factors of each pooling along z, y and x.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pool_sizes: Vec<[usize; 3]>,
    /// The two values that intensities are clipped to. If empty, the range of the training data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub window: Vec<f64>,
    /// The axes of test-time flips and of the planned augmentation's, such as `zx`. With `None`, y and x.
    #[serde(default, with = "zero_is_none", skip_serializing_if = "Option::is_none")]
    pub flip_axes: Option<String>,
    /// Whether post-processing is chosen on the validation data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub postprocess: bool,
    /// The labels of findings outside the lung, such as an effusion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extrapulmonary: Vec<u8>,
    /// The names of labels, by their numbers.
    pub names: BTreeMap<String, String>,
    /// How the data set's files are read.
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

/// How labels become a model's classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Multi-class segmentation, with a class for each label.
    Classes,
    /// Binary segmentation of the disease labels against all others.
    Binary,
}

/// The loss function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    /// Soft Dice loss.
    Dice,
    /// Cross-entropy.
    CrossEntropy,
    /// The sum of both.
    #[serde(rename = "dice+cross_entropy")]
    Both,
}

impl From<LossKind> for Loss {
    fn from(kind: LossKind) -> Self {
        match kind {
            LossKind::Dice => Self { cross_entropy: 0.0, dice: 1.0 },
            LossKind::CrossEntropy => Self { cross_entropy: 1.0, dice: 0.0 },
            LossKind::Both => Self { cross_entropy: 1.0, dice: 1.0 },
        }
    }
}

/// The optimiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimiserKind {
    /// Adagrad.
    Adagrad,
    /// Adam with decoupled weight decay.
    AdamW,
}

/// The learning rate schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// A constant learning rate.
    Constant,
    /// A linear warm-up over about 3% of the run, then cosine annealing to 1% of the peak.
    Cosine,
}

impl Schedule {
    /// The factor on the peak learning rate once the fraction `done` of the run is over. It is never 0.
    pub(crate) fn factor(self, done: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => {
                let warm_up = (0.1 + done / 0.03).min(1.0);
                let annealing = 0.505 + 0.495 * (std::f64::consts::PI * done).cos();
                warm_up * annealing
            }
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
    /// The options for reading the data set's files, including the names and roles of the labels.
    pub fn full_read_options(&self) -> ReadOptions {
        let names = self.names.iter().filter_map(|(label, name)| Some((label.parse().ok()?, name.clone()))).collect();
        let scheme = LabelScheme {
            names,
            disease: self.disease.clone(),
            extrapulmonary: self.extrapulmonary.clone(),
            outside: self.outside.clone(),
            ignored: self.ignore.clone(),
            ..LabelScheme::default()
        };
        ReadOptions { scheme, ..self.read_options.clone() }
    }

    /// The oldest format that has all the keys that it is written with.
    fn oldest_format(&self) -> u32 {
        let written = toml::Table::try_from(self).unwrap_or_default();
        if written.keys().any(|key| settings::is_of_format_2(key)) { 2 } else { 1 }
    }

    /// Whether [`flip_axes`](Self::flip_axes) holds z, y and x.
    fn flipped_axes(&self) -> [bool; 3] {
        AXIS_NAMES.map(|name| self.flip_axes.as_deref().unwrap_or("yx").contains(name))
    }

    /// The augmentation pipeline.
    pub fn pipeline(&self) -> Result<Pipeline> {
        Ok(self.augmentation.parse()?)
    }
}
