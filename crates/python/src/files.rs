//! Reads and writes images, and makes synthetic ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug::core::{Geometry, LabelScheme, Shape, UnitSource, Voxels, Warning};
use lungaug::dataset::{ScanFiles, read_mask_on_grid};
use lungaug::io::{At, DataType, Outputs, ReadOptions, Space, StructureSet, Values, read_grid};
use lungaug::phantom::Grid;
use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{Array, first_channel, to_numpy};
use crate::errors::{exception, value_error};
use crate::interrupt::Pool;
use crate::keywords::{choice, to_hu};
use crate::remedies::warning_texts;

/// A [`Geometry`] as Python holds it.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct GeometryDict {
    spacing: Option<[f64; 3]>,
    origin: Option<[f64; 3]>,
    direction: Option<[[f64; 3]; 3]>,
}

impl From<Geometry> for GeometryDict {
    fn from(Geometry { spacing, origin, direction }: Geometry) -> Self {
        Self { spacing, origin, direction }
    }
}

impl From<GeometryDict> for Geometry {
    fn from(GeometryDict { spacing, origin, direction }: GeometryDict) -> Self {
        Self { spacing, origin, direction }
    }
}

/// The keywords of `lungaug.read` that become [`ReadOptions`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ReadKeywords {
    series: Option<String>,
    hu_offset: Option<f32>,
    hu_window: Option<[f32; 2]>,
    spacing: Option<Vec<f64>>,
    orientation: Option<String>,
    mask_order: Option<String>,
    priority: Vec<String>,
    names: BTreeMap<u8, String>,
}

impl ReadKeywords {
    pub fn into_options(self) -> PyResult<ReadOptions> {
        let parse_orientation =
            |code: String| code.parse().map_err(|advice| value_error(format!("`orientation` is {code:?}; {advice}")));
        Ok(ReadOptions {
            series: self.series,
            to_hu: to_hu("hu", self.hu_offset, self.hu_window)?,
            spacing: self.spacing.map(TryInto::try_into).transpose().map_err(value_error)?,
            orientation: self.orientation.map(parse_orientation).transpose()?,
            mask_order: self.mask_order.map(|word| choice("mask_order", &word)).transpose()?,
            priority: self.priority,
            scheme: LabelScheme { names: self.names, ..LabelScheme::default() },
            ..ReadOptions::default()
        })
    }
}

/// The image that a mask is placed on.
#[derive(FromPyObject)]
pub enum Like {
    File(PathBuf),
    InMemory(ImageGrid),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ImageGrid {
    shape: [usize; 3],
    geometry: GeometryDict,
    slice_positions: Vec<[f64; 3]>,
}

/// What a file or a folder holds.
struct Contents {
    voxels: Voxels<'static, f32>,
    space: Space,
    /// Whether the values are HU, where the user or the file states it.
    is_hu: Option<bool>,
    names: Vec<(u8, String)>,
    /// Each is led by the file that it concerns.
    warnings: Vec<Warning>,
    /// Each warning's code and message.
    warnings_by_code: Vec<(&'static str, String)>,
}

fn by_code(warnings: &[Warning]) -> Vec<(&'static str, String)> {
    warnings.iter().map(|warning| (warning.code, warning.message.clone())).collect()
}

fn read_file(path: &Path, like: Option<&Path>, options: &ReadOptions) -> lungaug::io::Result<Contents> {
    let (image, names) = lungaug::io::read_resolved(path, like, options)?;
    let units = image.units();
    let warnings_by_code = by_code(&image.warnings);
    let led_by_file = |warning: Warning| if like.is_some() { warning } else { warning.about(path.display()) };
    Ok(Contents {
        voxels: image.voxels,
        space: image.space,
        is_hu: (units.source != UnitSource::Guess).then_some(units.is_hu),
        names,
        warnings: image.warnings.into_iter().map(led_by_file).collect(),
        warnings_by_code,
    })
}

/// Merges a folder of binary masks into one label map on the grid of the image `like`.
fn read_mask_folder(folder: PathBuf, like: PathBuf, options: &ReadOptions) -> lungaug::io::Result<Contents> {
    let scan = ScanFiles { label: Some(folder), ..ScanFiles::new(like) }.read(options)?;
    let labels = scan.sample.labels().expect("the scan was read with labels");
    Ok(Contents {
        voxels: labels.hard().map(f32::from),
        space: scan.space,
        is_hu: None,
        names: scan.names,
        warnings_by_code: by_code(&scan.warnings),
        warnings: scan.warnings,
    })
}

fn read_on_grid(path: &Path, grid: ImageGrid, options: &ReadOptions) -> PyResult<Contents> {
    Shape(grid.shape).checked_len().map_err(exception)?;
    if !grid.slice_positions.is_empty() && grid.slice_positions.len() != grid.shape[0] {
        return Err(value_error("`like` does not have one position for each slice; crop its positions with its array"));
    }
    let space = Space::from_fitted(grid.geometry.into(), grid.slice_positions);
    let mask = read_mask_on_grid(path, grid.shape, &space, options).map_err(exception)?;
    Ok(Contents {
        voxels: mask.labels.map(f32::from),
        space,
        is_hu: None,
        names: mask.names,
        warnings_by_code: by_code(&mask.warnings),
        warnings: mask.warnings,
    })
}

#[derive(IntoPyObject)]
pub struct ReadResult<'py> {
    array: Array<'py>,
    geometry: GeometryDict,
    slice_positions: Vec<[f64; 3]>,
    is_hu: Option<bool>,
    names: Vec<(u8, String)>,
    warnings: Vec<String>,
    warnings_by_code: Vec<(&'static str, String)>,
}

/// With `like`, `path` is a mask or a folder of binary masks, which is placed on that image's grid.
#[pyfunction]
pub fn read(
    py: Python<'_>,
    path: PathBuf,
    like: Option<Like>,
    keywords: ReadKeywords,
    threads: Option<usize>,
) -> PyResult<ReadResult<'_>> {
    let options = keywords.into_options()?;
    let contents = Pool::new(py, threads)?.run(move |_| match like {
        Some(Like::InMemory(grid)) => read_on_grid(&path, grid, &options),
        Some(Like::File(like)) if path.is_dir() => read_mask_folder(path, like, &options).map_err(exception),
        Some(Like::File(like)) => read_file(&path, Some(&like), &options).map_err(exception),
        None => read_file(&path, None, &options).map_err(exception),
    })?;
    Ok(ReadResult {
        array: to_numpy(py, contents.voxels),
        geometry: contents.space.fitted().into(),
        slice_positions: contents.space.slice_positions,
        is_hu: contents.is_hu,
        names: contents.names,
        warnings: warning_texts(&contents.warnings),
        warnings_by_code: contents.warnings_by_code,
    })
}

#[pyfunction]
pub fn holds_structure_set(py: Python<'_>, path: PathBuf) -> PyResult<bool> {
    Pool::new(py, None)?.run(move |_| Ok(!StructureSet::files(&path).is_empty()))
}

/// The names of the lungs in the structure sets that `path` is or holds.
#[pyfunction]
pub fn lung_structures(py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
    let names = |file: &PathBuf| StructureSet::read(file)?.lung_names().at(file);
    Pool::new(py, None)?.run(move |_| {
        let found: lungaug::io::Result<Vec<_>> = StructureSet::files(&path).iter().map(names).collect();
        Ok(found.map_err(exception)?.concat())
    })
}

/// Writes the file whole or not at all.
#[pyfunction]
pub fn write(
    py: Python,
    path: PathBuf,
    array: Py<PyArrayDyn<f32>>,
    geometry: GeometryDict,
    replace: bool,
    threads: Option<usize>,
) -> PyResult<()> {
    let (outputs, name) = py.detach(|| Outputs::file(&path, replace, [])).map_err(exception)?;
    let name = name.to_owned();
    let staging_folder = outputs.scratch().to_owned();
    let pool = Pool::new(py, threads)?;
    let staged = pool.run(move |cancellation| {
        // The work may outlive an interrupted call, so it borrows the array itself. That saves a copy.
        Python::attach(|py| {
            let array = array.into_bound(py).try_readonly()?;
            let voxels = first_channel(&array)?;
            py.detach(|| {
                let values = Values::lossless(&voxels, DataType::U8);
                cancellation.checkpoint();
                outputs.image(name, &values, &geometry.into()).map_err(exception)
            })
        })?;
        Ok(outputs)
    });
    match staged {
        Ok(outputs) => pool.run_to_end(|| outputs.commit().map_err(exception)),
        Err(error) => {
            // Abandoned work removes its partial file when it ends, but the process may end first.
            let _ = py.detach(|| std::fs::remove_dir_all(staging_folder));
            Err(error)
        }
    }
}

/// The DICOM series that a SEG refers to.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SeriesChoice {
    path: PathBuf,
    series: Option<String>,
}

/// Writes a .seg.nrrd with `geometry`, or a DICOM SEG on `source`.
#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "they are the keywords of `lungaug.write`")]
pub fn write_segmentation(
    py: Python,
    path: PathBuf,
    labels: PyReadonlyArrayDyn<u8>,
    names: Vec<(u8, String)>,
    geometry: GeometryDict,
    source: Option<SeriesChoice>,
    replace: bool,
    threads: Option<usize>,
) -> PyResult<()> {
    let labels = first_channel(&labels)?;
    let write = || {
        let (outputs, name) = Outputs::file(&path, replace, [])?;
        let grid = source
            .map(|SeriesChoice { path, series }| read_grid(&path, &ReadOptions { series, ..ReadOptions::default() }));
        let (_, space) = grid.transpose()?.unwrap_or_default();
        outputs.segmentation(name, &lungaug::segmentation(labels, &names), &geometry.into(), &space)?;
        outputs.commit()
    };
    Pool::new(py, threads)?.run_to_end(|| write().map_err(exception))
}

#[derive(IntoPyObject)]
pub struct Phantom<'py> {
    image: Array<'py>,
    mask: Array<'py>,
    lungs: Array<'py>,
    spacing: [f64; 3],
}

#[pyfunction]
pub fn phantom(py: Python<'_>, seed: u64, patient: u64, slices: usize, size: usize) -> PyResult<Phantom<'_>> {
    Shape([slices, size, size]).checked_len().map_err(exception)?;
    let grid = Grid::covering(slices, size);
    let scan = Pool::new(py, None)?.run(move |_| Ok(lungaug::phantom::patient(seed, patient, grid)))?;
    Ok(Phantom {
        image: to_numpy(py, scan.image),
        mask: to_numpy(py, scan.labels),
        lungs: to_numpy(py, scan.lungs),
        spacing: grid.spacing,
    })
}
