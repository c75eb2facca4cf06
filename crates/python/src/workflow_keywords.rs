//! The keywords of `train`, `evaluate` and `compare`, and the library's options that they become.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug::EvaluateOptions;
use lungaug::dataset::Split;
use lungaug::io::ReadOptions;
use lungaug::metrics::Bootstrap;
use lungaug::models::{DeviceRequest, Settings};
use lungaug::study::{Arm, Perturbation, Study};
use pyo3::prelude::*;

use crate::errors::{data_set_exception, value_error};
use crate::files::ReadKeywords;
use crate::keywords::choice;
use crate::scans::PredictKeywords;

/// What all three take.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct CommonKeywords<'py> {
    /// Both the [`ReadKeywords`] and the [`DataKeywords`].
    pub data: Bound<'py, PyAny>,
    pub machine: MachineKeywords,
    pub threads: Option<usize>,
    pub replace: bool,
    pub on_progress: Bound<'py, PyAny>,
}

/// How a data set's files are read, beyond what `lungaug.read` can be told.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct DataKeywords {
    assume_even: bool,
    map: Vec<(i32, u8)>,
    names: BTreeMap<u8, String>,
    unlabelled: Option<String>,
    cells: Option<u16>,
}

/// A function that overrides a recipe's or a run's read options with the keywords that were given.
pub fn read_adjustment(data: &Bound<PyAny>) -> PyResult<impl FnOnce(&mut ReadOptions) + Send + use<>> {
    let images = data.extract::<ReadKeywords>()?.into_options()?;
    let DataKeywords { assume_even, map, names, unlabelled, cells } = data.extract()?;
    let unlabelled = unlabelled.map(|word| choice("unlabelled", &word)).transpose()?;
    Ok(move |options: &mut ReadOptions| {
        options.series = images.series;
        options.to_hu = images.to_hu.or(options.to_hu);
        options.spacing = images.spacing.or(options.spacing);
        options.orientation = images.orientation.or(options.orientation);
        options.mask_order = images.mask_order.or(options.mask_order);
        options.priority.splice(..0, images.priority);
        options.assume_even |= assume_even;
        options.map.splice(..0, map);
        options.scheme.names.extend(names);
        options.unlabelled = unlabelled.or(options.unlabelled);
        options.cells = cells.map_or(options.cells, usize::from);
    })
}

/// Overrides `settings` with those in a JSON object, then with how the files are read.
pub fn override_settings(settings: &mut Settings, overrides: &str, data: &Bound<PyAny>) -> PyResult<()> {
    let overrides: toml::Table = serde_json::from_str(overrides)
        .map_err(|_| value_error("a setting holds None or too large a number; leave it out, or give another value"))?;
    for (key, value) in overrides {
        settings.set(&key, value).map_err(data_set_exception)?;
    }
    settings.edit_read_options(read_adjustment(data)?).map_err(data_set_exception)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct MachineKeywords {
    device: String,
    executor: Option<String>,
    precision: Option<String>,
}

impl MachineKeywords {
    pub fn into_request(self) -> PyResult<DeviceRequest> {
        Ok(DeviceRequest {
            device: self.device.parse().map_err(value_error)?,
            executor: self.executor.map(|word| choice("executor", &word)).transpose()?,
            precision: self.precision.map(|word| choice("precision", &word)).transpose()?,
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct EvaluateKeywords {
    split: String,
    under: Vec<String>,
    predict: PredictKeywords,
    inside_lung: bool,
    ignore: Vec<u8>,
    pub disease: Vec<u8>,
    hd95: bool,
    resamples: Option<usize>,
    seed: Option<u64>,
}

impl EvaluateKeywords {
    pub fn into_options(self) -> PyResult<EvaluateOptions> {
        let split: Split = self.split.parse().map_err(value_error)?;
        let Bootstrap { resamples, seed } = Bootstrap::default();
        Ok(EvaluateOptions {
            predict: self.predict.into_options()?,
            under: Perturbation::parse_all(&self.under).map_err(value_error)?,
            inside_lung: self.inside_lung,
            ignore: self.ignore,
            hd95: self.hd95,
            bootstrap: Bootstrap { resamples: self.resamples.unwrap_or(resamples), seed: self.seed.unwrap_or(seed) },
            ..split.into()
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct StudyKeywords {
    augmentations: Vec<String>,
    recipe: Option<String>,
    seeds: Option<u32>,
    sizes: Vec<String>,
    folds: Option<usize>,
    score: Option<String>,
    pair: Option<String>,
    under: Vec<String>,
    select: Option<String>,
    reconstructions: Vec<[PathBuf; 2]>,
    pub jobs: Option<usize>,
    pub dry_run: bool,
    pub detect: Option<f64>,
    pub allow_mixed_hardware: bool,
}

impl StudyKeywords {
    /// The study of a data set or in a TOML file, with the keywords that were given on top.
    pub fn study(&self, input: &Path) -> PyResult<Study> {
        let study = Study::open_or_new(input).map_err(data_set_exception)?;
        let arms: Vec<Arm> = self.augmentations.iter().map(Arm::new).collect();
        if arms.is_empty() && study.file.is_none() {
            return Err(value_error("a study needs arms; give a list of augmentations, the baseline first"));
        }
        let sizes = self.sizes.iter().map(|size| size.parse().map_err(value_error)).collect::<PyResult<Vec<_>>>()?;
        Ok(Study {
            arms: if arms.is_empty() { study.arms } else { arms },
            recipe: self.recipe.clone().unwrap_or(study.recipe),
            seeds: self.seeds.unwrap_or(study.seeds),
            sizes: if sizes.is_empty() { study.sizes } else { sizes },
            folds: self.folds.map_or(study.folds, |folds| (folds > 0).then_some(folds)),
            score: self.score.as_deref().map(|word| choice("score", word)).transpose()?.or(study.score),
            pair: self.pair.as_deref().map_or(Ok(study.pair), |word| choice("pair", word))?,
            under: if self.under.is_empty() { study.under } else { self.under.clone() },
            select: self.select.as_deref().map_or(Ok(study.select), |word| choice("select", word))?,
            reconstructions: if self.reconstructions.is_empty() {
                study.reconstructions
            } else {
                self.reconstructions.clone()
            },
            ..study
        })
    }
}
