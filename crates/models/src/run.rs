use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{LabelScheme, Laterality};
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
    /// How images reach it.
    pub preprocessing: Preprocessing,
    /// What it tells apart.
    #[serde(flatten)]
    pub classes: Classes,
    /// The side of the square that fills holes in its prediction, or 0.
    pub closing: usize,
    /// Whether its predictions are averaged over the four mirror images by default.
    pub flips: bool,
    /// Whether it has seen nothing but lung, so that what it says of anything else means nothing.
    pub lung_only: bool,
    /// The side of the ROIs that it was trained on. It is shown tiles of that size.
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
    /// How training went.
    pub summary: Summary,
    /// The [fingerprints](crate::image_hash) of the training images, in ascending order.
    pub trained_on: Vec<u64>,
    #[serde(skip)]
    pub(crate) weights: Option<Weights>,
}

/// How training went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The steps that were taken.
    pub steps: usize,
    /// Whether the validation loss stopped improving before the limit.
    pub stopped_early: bool,
    /// The validation of the weights that were kept.
    pub kept: CurvePoint,
    /// The label that they give nearly every validation pixel, if they have collapsed to one class.
    pub collapsed_to: Option<u8>,
}

/// One validation, at the network's resolution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// The steps before it.
    pub step: usize,
    /// The passes over the data before it.
    pub epoch: f32,
    /// The time since the command began.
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
            closing: recipe.closing,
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

    /// How masks are read to be scored against this model. How images become HU is left out: other files may differ.
    pub fn mask_read_options(&self) -> ReadOptions {
        let scheme = LabelScheme {
            names: self.names.clone(),
            disease: self.disease.clone(),
            ignored: self.classes.ignored.clone(),
            ..LabelScheme::default()
        };
        ReadOptions { to_hu: None, scheme, ..self.read_options.clone() }
    }

    /// The same model, for slices that have been brought to its resolution already.
    pub fn at_own_resolution(&self) -> Self {
        Self { preprocessing: Preprocessing { pixel_mm: None, zoom: 1.0, ..self.preprocessing }, ..self.clone() }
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
        curve.iter().try_for_each(|point| table.serialize(point)).expect("a point is a row of numbers");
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
            return Err(Error::file(folder, "it is a file; give the folder that `lungaug train` wrote"));
        }
        let remedy = match folder.join(Checkpoint::FILE).exists() {
            true => "its training has not finished: go on with `lungaug train --resume`",
            false => "give a folder that `lungaug train` wrote",
        };
        let unreadable = |path: &Path, fault| match fault {
            Fault::Missing => Error::file(path, format!("file not found; {remedy}")),
            _ => Error::file(path, fault.to_string()),
        };
        let json = read_text(&description).map_err(|fault| unreadable(&description, fault))?;
        let mut run: Self = versioned(&description, &json, FORMAT, |error| damaged(&description, error))?;
        let graph = run.network.graph().map_err(|error| damaged(&description, error))?;
        if run.classes.classes.len() != graph.outputs.max(2) || run.tile == Some(0) {
            return Err(damaged(&description, "its classes or tiles do not match its network"));
        }
        let bytes = std::fs::read(&weights).map_err(|error| unreadable(&weights, error.into()))?;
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

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is damaged ({cause}); copy the run again"))
}

/// Reads JSON whose `format` is no newer than `newest`.
pub(crate) fn versioned<T: DeserializeOwned>(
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
