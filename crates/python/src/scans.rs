//! Prediction with a trained model, lung segmentation and quantification.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lungaug::core::{LabelScheme, Sample, Scale};
use lungaug::io::{DataType, ReadOptions, Scan, Space};
use lungaug::lung::RegionMap;
use lungaug::models::{self, Device, Hardware, PredictOptions, Predictor};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::arrays::{Array, first_channel, to_numpy};
use crate::errors::{exception, value_error};
use crate::files::GeometryDict;
use crate::interrupt::Pool;
use crate::keywords::{choice, to_hu};
use crate::remedies::warning_texts;

/// An image with its masks and its geometry.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ScanArrays<'py> {
    image: PyReadonlyArrayDyn<'py, f32>,
    labels: Option<PyReadonlyArrayDyn<'py, u8>>,
    lungs: Option<PyReadonlyArrayDyn<'py, u8>>,
    geometry: GeometryDict,
    slice_positions: Vec<[f64; 3]>,
    /// Whether the values are HU, where the user or the file states it.
    is_hu: Option<bool>,
}

impl ScanArrays<'_> {
    /// A scan that owns copies of the arrays.
    fn into_scan(self) -> PyResult<Scan> {
        let space = Space::from_fitted(self.geometry.into(), self.slice_positions);
        let image = first_channel(&self.image)?.into_owned();
        if !space.slice_positions.is_empty() && space.slice_positions.len() != image.shape()[0] {
            return Err(value_error("the image does not have one position for each slice; give it as `read` gave it"));
        }
        let mut sample = Sample::new(image).map_err(exception)?;
        sample = sample.with_spacing(space.geometry.spacing).map_err(exception)?;
        if self.is_hu.is_some() {
            sample.scale = Scale::of(sample.image(), self.is_hu).map_err(exception)?;
        }
        if let Some(axis) = space.geometry.left_right_axis() {
            sample.laterality.axis = axis;
        }
        if let Some(labels) = &self.labels {
            sample = sample.with_labels(first_channel(labels)?.into_owned()).map_err(exception)?;
        }
        if let Some(lungs) = &self.lungs {
            sample = sample.with_lungs(first_channel(lungs)?.into_owned()).map_err(exception)?;
        }
        Ok(Scan { sample, space, element: DataType::F32, names: Vec::new(), warnings: Vec::new() })
    }
}

/// The keywords that become [`PredictOptions`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PredictKeywords {
    tile: Option<usize>,
    overlap: Option<f64>,
    flips: Option<bool>,
    trained_offset: Option<f32>,
    trained_window: Option<[f32; 2]>,
    postprocessing: bool,
}

impl PredictKeywords {
    pub fn into_options(self) -> PyResult<PredictOptions> {
        let trained_as = to_hu("trained", self.trained_offset, self.trained_window)?;
        Ok(PredictOptions {
            tile: self.tile,
            overlap: self.overlap,
            flips: self.flips,
            trained_as,
            skip_postprocessing: !self.postprocessing,
            disagreement: false,
        })
    }
}

/// A predictor that keeps its buffers from call to call, and serves one call at a time.
#[derive(Clone)]
struct SharedPredictor(Arc<Mutex<Predictor<'static>>>);

impl SharedPredictor {
    fn lock_with(&self, options: PredictOptions) -> PyResult<MutexGuard<'_, Predictor<'static>>> {
        // An interrupted call poisons the lock. It stops between two slices, which leaves the predictor intact.
        let mut predictor = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        predictor.set_options(options).map_err(exception)?;
        Ok(predictor)
    }
}

/// A trained model or an ensemble, on its device.
#[pyclass(frozen)]
pub struct Run {
    predictor: SharedPredictor,
    /// Each class's label and name.
    #[pyo3(get)]
    classes: Vec<(u8, String)>,
    /// The number of networks: 1 unless it is an ensemble.
    #[pyo3(get)]
    members: usize,
    /// Why a slower executor is used than the device could have.
    #[pyo3(get)]
    notice: Option<String>,
}

impl Run {
    fn open(folder: PathBuf, device: Device) -> lungaug::Result<Self> {
        let run = models::Run::open(&folder)?;
        let hardware = Hardware::open(device)?;
        let classes = run.classes.classes.iter().map(|class| (class.label, class.name.clone())).collect();
        let members = run.members().len();
        let predictor = SharedPredictor(Arc::new(Mutex::new(Predictor::owning(run, &hardware)?)));
        Ok(Self { predictor, classes, members, notice: hardware.notice.map(|notice| notice.message) })
    }
}

#[derive(IntoPyObject)]
struct Prediction<'py> {
    labels: Array<'py>,
    /// One array for each class, if they were asked for.
    probabilities: Vec<Array<'py>>,
    disagreement: Option<Array<'py>>,
    warnings: Vec<String>,
}

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python, folder: PathBuf, device: String) -> PyResult<Self> {
        let device: Device = device.parse().map_err(value_error)?;
        Pool::new(py, None)?.run(move |_| Self::open(folder, device).map_err(exception))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        scan: ScanArrays,
        keywords: PredictKeywords,
        with_probabilities: bool,
        with_disagreement: bool,
        threads: Option<usize>,
    ) -> PyResult<Prediction<'py>> {
        let scan = scan.into_scan()?;
        let options = PredictOptions { disagreement: with_disagreement, ..keywords.into_options()? };
        let scratch = with_probabilities.then(std::env::temp_dir);
        let predictor = self.predictor.clone();
        let pool = Pool::new(py, threads)?;
        let prediction = pool.run(move |cancellation| {
            let mut predictor = predictor.lock_with(options)?;
            lungaug::predict_scan(&scan, &mut predictor, scratch.as_deref(), &|_| cancellation.checkpoint())
                .map_err(exception)
        })?;

        let mut probabilities = Vec::new();
        if let Some(mut stored) = prediction.probabilities {
            for class in 0..self.classes.len() {
                probabilities.push(to_numpy(py, pool.run_to_end(|| Ok(stored.of(class)?))?));
            }
        }
        let warnings = warning_texts(&prediction.warnings);
        let disagreement = prediction.disagreement.map(|map| to_numpy(py, map));
        Ok(Prediction { labels: to_numpy(py, prediction.labels), probabilities, disagreement, warnings })
    }
}

#[derive(IntoPyObject)]
pub struct Lungs<'py> {
    mask: Array<'py>,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn lungs<'py>(py: Python<'py>, scan: ScanArrays, threads: Option<usize>) -> PyResult<Lungs<'py>> {
    let scan = scan.into_scan()?;
    let (mask, summary) = Pool::new(py, threads)?.run(move |cancellation| {
        lungaug::find_lungs(&scan, None, &LabelScheme::default(), &|_| cancellation.checkpoint()).map_err(exception)
    })?;
    Ok(Lungs { mask: to_numpy(py, mask), warnings: warning_texts(&summary.warnings) })
}

/// The keywords of `lungaug.quantify` that say what a label map means.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct LabelKeywords {
    names: BTreeMap<u8, String>,
    disease: Vec<u8>,
    extrapulmonary: Vec<u8>,
    region_names: BTreeMap<u8, String>,
    background: Option<String>,
    unlabelled: Option<String>,
}

#[derive(IntoPyObject)]
pub struct Quantified<'py> {
    summary_json: String,
    lungs: Array<'py>,
    labels: Option<Array<'py>>,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn quantify<'py>(
    py: Python<'py>,
    scan: ScanArrays,
    model: Option<Py<Run>>,
    predict_keywords: PredictKeywords,
    label_keywords: LabelKeywords,
    regions: Option<PyReadonlyArrayDyn<'py, u8>>,
    threads: Option<usize>,
) -> PyResult<Quantified<'py>> {
    let scan = scan.into_scan()?;
    let predictor = model.map(|run| run.get().predictor.clone());
    let predict_options = predict_keywords.into_options()?;
    let LabelKeywords { names, disease, extrapulmonary, region_names, background, unlabelled } = label_keywords;
    let regions = regions.as_ref().map(|map| Ok::<_, PyErr>(first_channel(map)?.into_owned())).transpose()?;
    if regions.as_ref().is_some_and(|map| map.shape() != scan.sample.frame().shape) {
        return Err(value_error("the regions do not have the image's shape; give a map on the image's grid"));
    }
    let regions = regions.map(|map| RegionMap::new(map, &region_names));
    let background = background.map(|word| choice("background", &word)).transpose()?;
    let read_options = ReadOptions {
        scheme: LabelScheme { names, disease, extrapulmonary, ..LabelScheme::default() },
        unlabelled: unlabelled.map(|word| choice("unlabelled", &word)).transpose()?,
        ..ReadOptions::default()
    };

    let quantified = Pool::new(py, threads)?.run(move |cancellation| {
        let mut predictor = predictor.as_ref().map(|shared| shared.lock_with(predict_options)).transpose()?;
        let model = predictor.as_deref_mut();
        lungaug::quantify_scan(&scan, model, &read_options, background, regions, &|_| cancellation.checkpoint())
            .map_err(exception)
    })?;
    Ok(Quantified {
        summary_json: serde_json::to_string(&quantified.summary).map_err(value_error)?,
        lungs: to_numpy(py, quantified.lungs),
        labels: quantified.labels.map(|labels| to_numpy(py, labels)),
        warnings: warning_texts(&quantified.summary.warnings),
    })
}
