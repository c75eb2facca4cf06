//! A trained model, and the folder that stores it.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::warp::Mapping;
use lungaug_core::{Geometry, HasRemedy, LabelScheme, Laterality, Message, Remedy, Role, Shape, Warning};
use lungaug_dataset::SplitRecord;
use lungaug_io::{Fault, ReadOptions, read_text};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::network::Weights;
use crate::preprocessing::reorientation;
use crate::{Architecture, Checkpoint, Classes, Ensemble, Error, Plan, Postprocessing, Preprocessing, Recipe, Result};

/// Format 2 adds 3D networks, flip axes, post-processing, ensembles and findings outside the lung. A run that uses
/// none of them keeps format 1.
const NEWEST_FORMAT: u32 = 2;
const DESCRIPTION: &str = "run.json";
const WEIGHTS: &str = "weights.safetensors";
const RECIPE: &str = "recipe.toml";
const CURVE: &str = "curve.csv";

/// A trained model, or an ensemble of them: all that inference needs.
///
/// An ensemble has the classes and the training images of all its [`members`](Self::members), and the post-processing
/// that they share. Each member has its own network, preprocessing and summary, and the fields hold the first one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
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
    /// Which of z, y and x test-time augmentation flips.
    #[serde(default = "in_plane_axes", skip_serializing_if = "are_in_plane_axes")]
    pub flip_axes: [bool; 3],
    /// Whether it was trained on lung tissue only, so that its predictions elsewhere are meaningless.
    pub lung_only: bool,
    /// The side of the ROIs that it was trained on. Sliding-window inference uses that patch size.
    pub tile: Option<usize>,
    /// The size along z, y and x of the patches that a 3D network was trained on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch_size: Option<[usize; 3]>,
    /// Which connected components are removed from a prediction.
    #[serde(default, skip_serializing_if = "Postprocessing::is_empty")]
    pub postprocessing: Postprocessing,
    /// How the training masks were read.
    #[serde(rename = "reading")]
    pub(crate) read_options: ReadOptions,
    pub(crate) names: BTreeMap<u8, String>,
    pub(crate) disease: Vec<u8>,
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
    /// Empty unless it is an ensemble.
    #[serde(skip)]
    pub(crate) members: Vec<Run>,
}

/// The flip axes of format 1.
fn in_plane_axes() -> [bool; 3] {
    [false, true, true]
}

fn are_in_plane_axes(axes: &[bool; 3]) -> bool {
    *axes == in_plane_axes()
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
    /// The name of the file that describes a run or an [`Ensemble`].
    pub const DESCRIPTION: &str = DESCRIPTION;
    /// The names of a run folder's files.
    pub const FILES: [&str; 4] = [DESCRIPTION, WEIGHTS, RECIPE, CURVE];

    pub(crate) fn new(plan: &Plan, summary: Summary, weights: Weights) -> Self {
        let Plan { recipe, classes, preprocessing, network, lung_only, tile, trained_on, .. } = plan.clone();
        let LabelScheme { names, disease, .. } = recipe.full_read_options().scheme;
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            patch_size: plan.patch_size().filter(|_| network.kind.dimensions() == 3),
            network,
            preprocessing,
            classes,
            closing: recipe.closing.unwrap_or(0),
            flips: recipe.flips,
            flip_axes: plan.flip_axes(),
            lung_only,
            tile,
            postprocessing: Postprocessing::default(),
            read_options: recipe.read_options,
            names,
            disease,
            laterality: plan.laterality.clone(),
            split: plan.split.clone(),
            summary,
            trained_on,
            weights: Some(weights),
            members: Vec::new(),
        }
    }

    /// Whether it is an ensemble.
    pub fn is_ensemble(&self) -> bool {
        !self.members.is_empty()
    }

    /// The runs of an ensemble. A single run is its own only member.
    pub fn members(&self) -> &[Self] {
        if self.is_ensemble() { &self.members } else { std::slice::from_ref(self) }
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

    /// The maps from a scan's stored axis order to the one that the model takes, and back.
    pub fn reorientation(&self, geometry: &Geometry, shape: [usize; 3]) -> [Mapping; 2] {
        reorientation(geometry, shape, self.dimensions())
    }

    /// 3 if any member is a network of volumes, and else 2.
    pub(crate) fn dimensions(&self) -> usize {
        self.members().iter().map(|member| member.network.kind.dimensions()).fold(2, usize::max)
    }

    /// The same model without resampling or post-processing, for parts of scans that are at its target spacing already.
    pub fn at_own_resolution(&self) -> Self {
        Self {
            preprocessing: Preprocessing { pixel_mm: None, slice_mm: None, zoom: 1.0, ..self.preprocessing },
            postprocessing: Postprocessing::default(),
            members: self.members.iter().map(Self::at_own_resolution).collect(),
            ..self.clone()
        }
    }

    /// A warning if the model, or any member, predicted one class for nearly every validation pixel.
    pub fn collapse_warning(&self) -> Option<Warning> {
        self.members().iter().find_map(|member| member.summary.collapsed_to).map(collapse_warning)
    }

    /// A hash of its weights.
    pub fn digest(&self) -> u64 {
        let weights: Vec<f32> = self.members().iter().flat_map(|member| member.weights().to_flat()).collect();
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&weights))
    }

    pub(crate) fn weights(&self) -> &Weights {
        self.weights.as_ref().expect("a single run is made with its weights")
    }

    /// The contents of [`FILES`](Self::FILES), in order. An ensemble has none of its own.
    pub fn files(&self, recipe: &Recipe, curve: &[CurvePoint]) -> Result<[Vec<u8>; 4]> {
        #[derive(Serialize)]
        struct Stored<'a> {
            format: u32,
            #[serde(flatten)]
            run: &'a Run,
        }
        if self.is_ensemble() {
            return Err(Error::setting("an ensemble has no weights of its own; store each of its members"));
        }
        let mut table = csv::Writer::from_writer(Vec::new());
        for point in curve {
            table.serialize(point).expect("a point is a row of numbers");
        }
        Ok([
            serde_json::to_vec_pretty(&Stored { format: self.format(), run: self }).expect("a run is plain data"),
            self.weights().to_safetensors(&self.network.graph()?)?,
            toml::to_string(recipe).expect("a recipe is plain data").into_bytes(),
            table.into_inner().expect("memory takes every write"),
        ])
    }

    /// The oldest format whose readers predict with it correctly.
    fn format(&self) -> u32 {
        let fits_format_1 = self.patch_size.is_none()
            && are_in_plane_axes(&self.flip_axes)
            && self.postprocessing.is_empty()
            && self.classes.classes.iter().all(|class| class.role != Some(Role::Extrapulmonary));
        if fits_format_1 { 1 } else { NEWEST_FORMAT }
    }

    /// Opens the folder of a run or of an ensemble.
    pub fn open(folder: &Path) -> Result<Self> {
        match Description::read(folder)? {
            Description::Single(run) => run.with_weights_from(folder),
            Description::Ensemble(ensemble) => ensemble.open(folder),
        }
    }

    /// Opens a run folder, and refuses an ensemble.
    pub(crate) fn open_single(folder: &Path) -> Result<Self> {
        match Description::read(folder)? {
            Description::Single(run) => run.with_weights_from(folder),
            Description::Ensemble(_) => {
                Err(Error::file(folder, "it is an ensemble; give the folder of one of its members, which lie in it"))
            }
        }
    }

    fn with_weights_from(self, folder: &Path) -> Result<Self> {
        let [description, weights] = [DESCRIPTION, WEIGHTS].map(|name| folder.join(name));
        let graph = self.network.graph().map_err(|error| damaged(&description, error))?;
        let has_patch = self.patch_size.is_some_and(|size| Shape(size).checked_len().is_ok());
        let patch_fits =
            if graph.dimensions == 3 { has_patch } else { self.patch_size.is_none() && !self.flip_axes[0] };
        if self.classes.classes.len() != graph.outputs.max(2) || self.tile == Some(0) || !patch_fits {
            return Err(damaged(&description, "its classes or tiles do not match its network"));
        }
        let bytes = std::fs::read(&weights).map_err(|error| unreadable(folder, &weights, error.into()))?;
        let weights = Weights::from_safetensors(&graph, &bytes).map_err(|cause| damaged(&weights, cause))?;
        Ok(Self { weights: Some(weights), ..self })
    }

    /// A finished run, or else the checkpoint of an unfinished one.
    pub(crate) fn open_latest(folder: &Path) -> Result<Self> {
        let checkpoint = folder.join(Checkpoint::FILE);
        if checkpoint.exists() && !folder.join(DESCRIPTION).exists() {
            return Checkpoint::open(&checkpoint).map(Checkpoint::into_run);
        }
        Self::open_single(folder)
    }
}

/// What a folder's [`DESCRIPTION`] describes.
enum Description {
    Single(Box<Run>),
    Ensemble(Ensemble),
}

impl Description {
    fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Keys {
            members: Option<IgnoredAny>,
        }
        if folder.is_file() {
            return Err(Error::file(folder, "it is a file; give the folder that a training wrote"));
        }
        let path = folder.join(DESCRIPTION);
        let json = read_text(&path).map_err(|fault| unreadable(folder, &path, fault))?;
        let damaged = |error| damaged(&path, error);
        if serde_json::from_str(&json).is_ok_and(|keys: Keys| keys.members.is_some()) {
            parse_versioned(&path, &json, NEWEST_FORMAT, damaged).map(Self::Ensemble)
        } else {
            parse_versioned(&path, &json, NEWEST_FORMAT, damaged).map(Self::Single)
        }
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
        Fault::Missing if [Checkpoint::FILE, Ensemble::DESIGN].iter().any(|name| folder.join(name).exists()) => {
            Message::with_remedy("file not found; the training has not finished, so resume it", Remedy::Resume)
        }
        Fault::Missing => "file not found; give the folder that a training wrote".into(),
        _ => fault.to_message(),
    };
    Error::file(path, message)
}

pub(crate) fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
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
