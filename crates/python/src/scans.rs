//! Runs, lung fields and quantification.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lungaug::Background;
use lungaug::core::params::{Parameter, Value};
use lungaug::core::{Geometry, LabelScheme, Sample, Voxels};
use lungaug::io::{DataType, ReadOptions, Scan, Space, ToHu, Warning};
use lungaug::models::{self, Device, Hardware, PredictOptions, Predictor};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::arrays::channels;
use crate::errors::{value_error, workflow_error};
use crate::files::{Array, GeometryTuple, array, on_own_pool};

type Mask<'py> = Option<PyReadonlyArrayDyn<'py, u8>>;
/// The image, its labels, its lung mask, its geometry and each slice's position.
type ScanTuple<'py> = (PyReadonlyArrayDyn<'py, f32>, Mask<'py>, Mask<'py>, GeometryTuple, Vec<[f64; 3]>);
/// The tile, the overlap, whether to flip, and the offset and the window that the model was trained with.
type OptionsTuple = (Option<usize>, Option<f64>, Option<bool>, Option<f32>, Option<[f32; 2]>);

fn owned<T: numpy::Element + Copy>(array: &PyReadonlyArrayDyn<T>) -> PyResult<Voxels<'static, T>> {
    Ok(channels(array)?.swap_remove(0).into_owned())
}

fn scan((image, labels, lungs, (spacing, origin, direction), positions): ScanTuple) -> PyResult<Scan> {
    let space = Space::from_fitted(Geometry { spacing, origin, direction }, positions);
    let sample = Sample::new(owned(&image)?).and_then(|own| own.with_spacing(space.geometry.spacing));
    let mut sample = sample.map_err(value_error)?;
    if !space.slice_positions.is_empty() && space.slice_positions.len() != sample.frame().shape[0] {
        return Err(value_error("the image has not one position for each slice; give it as `read` gave it"));
    }
    if let Some(labels) = labels {
        sample = sample.with_labels(owned(&labels)?).map_err(value_error)?;
    }
    if let Some(lungs) = lungs {
        sample = sample.with_lungs(owned(&lungs)?).map_err(value_error)?;
    }
    Ok(Scan { sample, space, element: DataType::F32, names: Vec::new(), warnings: Vec::new() })
}

fn messages(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(|warning| warning.message.clone()).collect()
}

/// A model that keeps its buffers from call to call.
#[pyclass(frozen)]
pub struct Run {
    predictor: Mutex<Predictor<'static>>,
    /// Why a slower executor is used than the device could have.
    #[pyo3(get)]
    notice: Option<String>,
}

impl Run {
    fn with(
        &self,
        (tile, overlap, flips, offset, window): OptionsTuple,
    ) -> lungaug::Result<MutexGuard<'_, Predictor<'static>>> {
        let mut predictor = self.predictor.lock().unwrap_or_else(PoisonError::into_inner);
        let trained_as = offset.map(ToHu::Offset).or(window.map(ToHu::Window));
        predictor.set_options(PredictOptions { tile, overlap, flips, trained_as })?;
        Ok(predictor)
    }
}

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python, folder: PathBuf, device: String) -> PyResult<Self> {
        let device: Device = device.parse().map_err(value_error)?;
        let open = || {
            let (run, hardware) = (models::Run::open(&folder)?, Hardware::open(device)?);
            Ok(Self { predictor: Mutex::new(Predictor::owning(run, &hardware)?), notice: hardware.notice })
        };
        on_own_pool(py, 0, open)?.map_err(workflow_error)
    }

    /// Each class's label and name.
    fn classes(&self, py: Python) -> Vec<(u8, String)> {
        py.detach(|| {
            let predictor = self.predictor.lock().unwrap_or_else(PoisonError::into_inner);
            predictor.run().classes.classes.iter().map(|class| (class.label, class.name.clone())).collect()
        })
    }

    /// The labels, each class's probabilities if they are asked for, and the warnings.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        given: ScanTuple,
        options: OptionsTuple,
        with_probabilities: bool,
        threads: usize,
    ) -> PyResult<(Array<'py>, Vec<Array<'py>>, Vec<String>)> {
        let (scan, scratch) = (scan(given)?, with_probabilities.then(std::env::temp_dir));
        let predict = || lungaug::predict_scan(&scan, &mut *self.with(options)?, scratch.as_deref(), &|_| ());
        let prediction = on_own_pool(py, threads, predict)?.map_err(workflow_error)?;
        let mut planes = Vec::new();
        if let Some(mut probabilities) = prediction.probabilities {
            for class in 0..self.classes(py).len() {
                planes.push(array(py, py.detach(|| probabilities.of(class))?));
            }
        }
        Ok((array(py, prediction.labels), planes, messages(&prediction.warnings)))
    }
}

/// The lung mask and the warnings.
#[pyfunction]
pub fn lungs<'py>(py: Python<'py>, given: ScanTuple, threads: usize) -> PyResult<(Array<'py>, Vec<String>)> {
    let scan = scan(given)?;
    let (mask, summary) =
        on_own_pool(py, threads, || lungaug::find_lungs(&scan, None, &|_| ()))?.map_err(workflow_error)?;
    Ok((array(py, mask), messages(&summary.warnings)))
}

/// The summary as JSON, the lung mask and the labels. `meaning` holds the labels' names, which are disease, and what 0 is.
#[pyfunction]
pub fn quantify<'py>(
    py: Python<'py>,
    given: ScanTuple,
    model: Option<(Py<Run>, OptionsTuple)>,
    meaning: (Vec<(u8, String)>, Vec<u8>, Option<String>),
    threads: usize,
) -> PyResult<(String, Array<'py>, Option<Array<'py>>)> {
    let (scan, (names, disease, background)) = (scan(given)?, meaning);
    let scheme = LabelScheme { names: names.into_iter().collect(), disease, ..LabelScheme::default() };
    let read_options = ReadOptions { scheme, ..ReadOptions::default() };
    let parse = |word| Background::from_value(&Value::Word(word)).ok_or("the background must be outside or healthy");
    let background = background.map(parse).transpose().map_err(value_error)?;
    let work = || {
        let mut predictor = model.as_ref().map(|(run, options)| run.get().with(*options)).transpose()?;
        lungaug::quantify_scan(&scan, predictor.as_deref_mut(), &read_options, background, &|_| ())
    };
    let found = on_own_pool(py, threads, work)?.map_err(workflow_error)?;
    let summary = serde_json::to_string(&found.summary).map_err(value_error)?;
    Ok((summary, array(py, found.lungs), found.labels.map(|labels| array(py, labels))))
}
