//! A trained model, and the folder that stores it.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{HasRemedy, LabelScheme, Laterality, Message, Remedy, Warning};
use lungaug_dataset::SplitRecord;
use lungaug_io::{Fault, ReadOptions, read_text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::network::Weights;
use crate::{Architecture, Checkpoint, Classes, Error, Plan, Preprocessing, Recipe, Result};

const FORMAT: u32 = 1;
const DESCRIPTION: &str = "run.json";
const WEIGHTS: &str = "weights.safetensors";
const RECIPE: &str = "recipe.toml";
const CURVE: &str = "curve.csv";

/// A trained model: all that inference needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    format: u32,
    /// The version of lungaug that trained it.
    pub version: String,
    /// The network.
    pub network: Architecture,
    /// The resampling and intensity normalisation.
    pub preprocessing: Preprocessing,
    /// The classes.
    #[serde(flatten)]
    pub classes: Classes,
    /// The side of the square for the morphological closing of a prediction, or 0 for none.
    pub closing: usize,
    /// Whether predictions use test-time augmentation with flips by default.
    pub flips: bool,
    /// Whether it was trained on lung tissue only, so that its predictions elsewhere are meaningless.
    pub lung_only: bool,
    /// The side of the ROIs that it was trained on. Sliding-window inference uses that patch size.
    pub tile: Option<usize>,
    /// How the training masks were read.
    #[serde(rename = "reading")]
    read_options: ReadOptions,
    names: BTreeMap<u8, String>,
    disease: Vec<u8>,
    /// The labels that belong to one side of the patient, and the axis of its slices that runs from left to right.
    #[serde(default, skip_serializing_if = "Laterality::is_default")]
    pub laterality: Laterality,
    /// Which cases of its data set were in which split. Runs of the first release do not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitRecord>,
    /// The outcome of the training.
    pub summary: Summary,
    /// The [fingerprints](crate::image_hash) of the training images, in ascending order.
    pub trained_on: Vec<u64>,
    #[serde(skip)]
    pub(crate) weights: Option<Weights>,
}

/// The outcome of a training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The number of steps taken.
    pub steps: usize,
    /// Whether the validation loss stopped improving before the limit.
    pub stopped_early: bool,
    /// The validation of the weights that were kept.
    pub kept: CurvePoint,
    /// The label that those weights predict for nearly every validation pixel, if they have collapsed to one class.
    pub collapsed_to: Option<u8>,
    /// The [description](crate::Hardware::description) of the device, executor and precision. A training that resumed
    /// on others has each in turn. Runs of the first release do not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_with: Option<String>,
}

impl Summary {
    const THEN: &str = "; then ";
    const UNKNOWN: &str = "unknown";

    /// The known descriptions in a [`trained_with`](Self::trained_with).
    pub fn hardware_in(trained_with: &str) -> impl Iterator<Item = &str> {
        trained_with.split(Self::THEN).filter(|&description| description != Self::UNKNOWN)
    }

    /// Records the hardware that the training starts on or, if it `is_resumed`, goes on with.
    pub(crate) fn record_hardware(&mut self, description: String, is_resumed: bool) {
        let earlier = self.trained_with.take().or(is_resumed.then(|| Self::UNKNOWN.into()));
        self.trained_with = Some(match earlier {
            Some(earlier) if earlier.rsplit(Self::THEN).next() == Some(&description) => earlier,
            Some(earlier) => [earlier, description].join(Self::THEN),
            None => description,
        });
    }
}

/// One validation, at the network's resolution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// The number of steps so far.
    pub step: usize,
    /// The number of epochs so far.
    pub epoch: f32,
    /// The wall-clock time so far, which includes reading the data.
    pub seconds: f32,
    /// The mean training loss since the last validation.
    pub train_loss: f32,
    /// The validation loss.
    pub val_loss: f32,
    /// The mean F1 (Dice) of the [foreground](lungaug_metrics::foreground_labels) classes on the validation slices.
    pub val_f1: Option<f32>,
}

impl Run {
    /// The names of a run folder's files.
    pub const FILES: [&str; 4] = [DESCRIPTION, WEIGHTS, RECIPE, CURVE];

    pub(crate) fn new(plan: &Plan, summary: Summary, weights: Weights) -> Self {
        let Plan { recipe, classes, preprocessing, network, lung_only, tile, trained_on, .. } = plan.clone();
        let LabelScheme { names, disease, .. } = recipe.full_read_options().scheme;
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            network,
            preprocessing,
            classes,
            closing: recipe.closing.unwrap_or(0),
            flips: recipe.flips,
            lung_only,
            tile,
            read_options: recipe.read_options,
            names,
            disease,
            laterality: plan.laterality.clone(),
            split: plan.split.clone(),
            summary,
            trained_on,
            weights: Some(weights),
        }
    }

    /// How masks are read to be scored against this model. Stated units and geometry are left out: other files may differ.
    pub fn mask_read_options(&self) -> ReadOptions {
        let scheme = LabelScheme {
            names: self.names.clone(),
            disease: self.disease.clone(),
            ignored: self.classes.ignored.clone(),
            ..LabelScheme::default()
        };
        ReadOptions { scheme, ..self.read_options.for_other_files() }
    }

    /// The same model without resampling, for slices that are at its target spacing already.
    pub fn at_own_resolution(&self) -> Self {
        Self { preprocessing: Preprocessing { pixel_mm: None, zoom: 1.0, ..self.preprocessing }, ..self.clone() }
    }

    /// A warning if the model predicted one class for nearly every validation pixel.
    pub fn collapse_warning(&self) -> Option<Warning> {
        self.summary.collapsed_to.map(collapse_warning)
    }

    /// A hash of its weights.
    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.weights().to_flat()))
    }

    pub(crate) fn weights(&self) -> &Weights {
        self.weights.as_ref().expect("a run is made with its weights")
    }

    /// The contents of [`FILES`](Self::FILES), in order.
    pub fn files(&self, recipe: &Recipe, curve: &[CurvePoint]) -> Result<[Vec<u8>; 4]> {
        let mut table = csv::Writer::from_writer(Vec::new());
        for point in curve {
            table.serialize(point).expect("a point is a row of numbers");
        }
        Ok([
            serde_json::to_vec_pretty(self).expect("a run is plain data"),
            self.weights().to_safetensors(&self.network.graph()?)?,
            toml::to_string(recipe).expect("a recipe is plain data").into_bytes(),
            table.into_inner().expect("memory takes every write"),
        ])
    }

    /// Opens a run folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let [description, weights] = [DESCRIPTION, WEIGHTS].map(|name| folder.join(name));
        if folder.is_file() {
            return Err(Error::file(folder, "it is a file; give the folder that a training wrote"));
        }
        let json = read_text(&description).map_err(|fault| unreadable(folder, &description, fault))?;
        let mut run: Self = parse_versioned(&description, &json, FORMAT, |error| damaged(&description, error))?;
        let graph = run.network.graph().map_err(|error| damaged(&description, error))?;
        if run.classes.classes.len() != graph.outputs.max(2) || run.tile == Some(0) {
            return Err(damaged(&description, "its classes or tiles do not match its network"));
        }
        let bytes = std::fs::read(&weights).map_err(|error| unreadable(folder, &weights, error.into()))?;
        run.weights = Some(Weights::from_safetensors(&graph, &bytes).map_err(|cause| damaged(&weights, cause))?);
        Ok(run)
    }

    /// A finished run, or else the checkpoint of an unfinished one.
    pub(crate) fn open_latest(folder: &Path) -> Result<Self> {
        let checkpoint = folder.join(Checkpoint::FILE);
        if checkpoint.exists() && !folder.join(DESCRIPTION).exists() {
            return Checkpoint::open(&checkpoint).map(Checkpoint::into_run);
        }
        Self::open(folder)
    }
}

/// The warning for a model that predicts this label for nearly every pixel.
pub fn collapse_warning(label: u8) -> Warning {
    let message = format!(
        "the model has collapsed to one class: it gives nearly every pixel label {label}; train for longer, lower \
         `learning_rate`, or check the labels"
    );
    Warning::new("collapsed", message)
}

/// The error for a file of the run in `folder` that cannot be read.
fn unreadable(folder: &Path, path: &Path, fault: Fault) -> Error {
    let message = match fault {
        Fault::Missing if folder.join(Checkpoint::FILE).exists() => {
            Message::with_remedy("file not found; the training has not finished, so resume it", Remedy::Resume)
        }
        Fault::Missing => "file not found; give the folder that a training wrote".into(),
        _ => fault.to_message(),
    };
    Error::file(path, message)
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is damaged ({cause}); copy the run again"))
}

/// Reads JSON whose `format` is no newer than `newest`.
pub(crate) fn parse_versioned<T: DeserializeOwned>(
    path: &Path,
    json: &str,
    newest: u32,
    damaged: impl Fn(serde_json::Error) -> Error,
) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    if serde_json::from_str(json).is_ok_and(|Versioned { format }| format > newest) {
        return Err(Error::file(path, "it comes from a newer lungaug; upgrade to open it"));
    }
    serde_json::from_str(json).map_err(damaged)
}
