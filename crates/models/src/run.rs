use std::collections::BTreeMap;
use std::path::Path;

use lungaug_io::Reading;
use serde::{Deserialize, Serialize};

use crate::network::Weights;
use crate::{Architecture, Classes, Error, Plan, Preprocessing, Recipe, Result};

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
    /// Whether it has seen nothing but lung, so that what it says of anything else means nothing.
    #[serde(default)]
    pub lung_only: bool,
    /// How the training masks were read.
    reading: Reading,
    names: BTreeMap<u8, String>,
    disease: Vec<u8>,
    /// How training went.
    pub summary: Summary,
    /// The [fingerprints](crate::fingerprint) of the training images, in ascending order.
    pub trained_on: Vec<u64>,
    #[serde(skip)]
    pub(crate) weights: Option<Weights>,
}

/// How training went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The validation F1: that of disease in a binary task, and else the mean over classes.
    pub val_f1: Option<f32>,
}

impl Run {
    /// The names of a run folder's files.
    pub const FILES: [&str; 4] = [DESCRIPTION, WEIGHTS, RECIPE, CURVE];

    pub(crate) fn new(plan: &Plan, summary: Summary, weights: Weights) -> Self {
        let Plan { recipe, classes, preprocessing, network, lung_only, trained_on } = plan.clone();
        let (version, Reading { names, disease, .. }) = (env!("CARGO_PKG_VERSION").into(), recipe.full_reading());
        Self {
            format: FORMAT,
            version,
            network,
            preprocessing,
            classes,
            closing: recipe.closing,
            lung_only,
            reading: recipe.reading,
            names,
            disease,
            summary,
            trained_on,
            weights: Some(weights),
        }
    }

    /// How masks are read to be scored against this model. How images become HU is left out: other files may differ.
    pub fn mask_reading(&self) -> Reading {
        Reading { to_hu: None, names: self.names.clone(), disease: self.disease.clone(), ..self.reading.clone() }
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
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let read = |name: &str| {
            let unreadable =
                |error| Error::file(folder.join(name), format!("{error}; give a folder that `lungaug train` wrote"));
            std::fs::read(folder.join(name)).map_err(unreadable)
        };
        let damaged = |name: &str, cause: String| {
            Error::file(folder.join(name), format!("it is damaged ({cause}); copy the run again"))
        };
        let description = read(DESCRIPTION)?;
        if serde_json::from_slice(&description).is_ok_and(|Versioned { format }| format > FORMAT) {
            return Err(Error::file(folder, "the run comes from a newer lungaug; upgrade to open it"));
        }
        let mut run: Self =
            serde_json::from_slice(&description).map_err(|error| damaged(DESCRIPTION, error.to_string()))?;
        let graph = run.network.graph().map_err(|error| damaged(DESCRIPTION, error.to_string()))?;
        if run.classes.classes.len() != graph.outputs.max(2) {
            return Err(damaged(DESCRIPTION, "its classes do not match its network".into()));
        }
        run.weights =
            Some(Weights::from_safetensors(&graph, &read(WEIGHTS)?).map_err(|cause| damaged(WEIGHTS, cause))?);
        Ok(run)
    }
}
