//! Reads and writes images, and makes synthetic ones.

use std::path::{Path, PathBuf};

use lungaug::core::{Geometry, Shape, UnitSource, Voxels, Warning};
use lungaug::dataset::ScanFiles;
use lungaug::io::{DataType, Outputs, ReadOptions, Space, Values};
use lungaug::phantom::Grid;
use numpy::{PyArrayDyn, PyArrayMethods};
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
            ..ReadOptions::default()
        })
    }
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
    // A mask that is placed on an image has that image's grid, and so its warnings.
    let subject = like.unwrap_or(path);
    Ok(Contents {
        voxels: image.voxels,
        space: image.space,
        is_hu: (units.source != UnitSource::Guess).then_some(units.is_hu),
        names,
        warnings: image.warnings.into_iter().map(|warning| warning.about(subject.display())).collect(),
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
    like: Option<PathBuf>,
    keywords: ReadKeywords,
    threads: Option<usize>,
) -> PyResult<ReadResult<'_>> {
    let options = keywords.into_options()?;
    let contents = Pool::new(py, threads)?.run(move |_| {
        let contents = match like {
            Some(like) if path.is_dir() => read_mask_folder(path, like, &options),
            like => read_file(&path, like.as_deref(), &options),
        };
        contents.map_err(exception)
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
