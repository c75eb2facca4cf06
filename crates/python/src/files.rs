use std::path::PathBuf;

use lungaug::core::{Geometry, Voxels};
use lungaug::io::{DataType, Outputs, ReadOptions, ToHu, Values};
use lungaug::phantom::Grid;
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::arrays::{Joined, channels};
use crate::errors::{file_error, value_error};

/// The spacing, the origin and the direction.
pub type GeometryTuple = (Option<[f64; 3]>, Option<[f64; 3]>, Option<[[f64; 3]; 3]>);
pub type Array<'py> = Bound<'py, PyAny>;

/// Runs `work` without the GIL, on a pool that ends with it. A forked child would find the global pool without threads.
pub fn on_own_pool<R: Send>(py: Python, threads: usize, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    py.detach(|| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_scoped(|thread| thread.run(), |pool| pool.install(work))
    })
    .map_err(value_error)
}

pub fn array<'py, T: numpy::Element + Copy>(py: Python<'py>, voxels: Voxels<T>) -> Array<'py> {
    Joined::from(voxels).into_array(py, 3)
}

/// The array, its geometry, each slice's position, the names of its labels, and warnings by code.
type Contents<'py> = (Array<'py>, GeometryTuple, Vec<[f64; 3]>, Vec<(u8, String)>, Vec<(&'static str, String)>);

/// `to_hu` is an offset and a window. With `like`, the file is a mask to be placed on that image.
#[pyfunction]
pub fn read(
    py: Python<'_>,
    path: PathBuf,
    like: Option<PathBuf>,
    series: Option<String>,
    to_hu: (Option<f32>, Option<[f32; 2]>),
    priority: Vec<String>,
    threads: usize,
) -> PyResult<Contents<'_>> {
    let read_options = ReadOptions {
        series,
        to_hu: to_hu.0.map(ToHu::Offset).or(to_hu.1.map(ToHu::Window)),
        priority,
        ..ReadOptions::default()
    };
    let (image, names) =
        on_own_pool(py, threads, || lungaug::io::read_resolved(&path, like.as_deref(), &read_options))?
            .map_err(file_error)?;
    let Geometry { spacing, origin, direction } = image.space.fitted();
    let warnings = image.warnings.into_iter().map(|warning| (warning.code, warning.message)).collect();
    Ok((array(py, image.voxels), (spacing, origin, direction), image.space.slice_positions, names, warnings))
}

#[pyfunction]
pub fn write(
    py: Python,
    path: PathBuf,
    array: PyReadonlyArrayDyn<f32>,
    geometry: GeometryTuple,
    replace: bool,
    threads: usize,
) -> PyResult<()> {
    let (voxels, (spacing, origin, direction)) = (channels(&array)?.swap_remove(0), geometry);
    let written = on_own_pool(py, threads, || {
        let (outputs, name) = Outputs::file(&path, replace, [])?;
        outputs.image(name, &Values::lossless(&voxels, DataType::U8), &Geometry { spacing, origin, direction })?;
        outputs.commit()
    });
    written?.map_err(file_error)
}

/// The image, the labels, the lung mask and the spacing.
#[pyfunction]
pub fn phantom(
    py: Python<'_>,
    seed: u64,
    patient: u64,
    slices: usize,
    size: usize,
) -> PyResult<([Array<'_>; 3], [f64; 3])> {
    lungaug::core::Shape([slices, size, size]).checked_len().map_err(value_error)?;
    let grid = Grid::covering(slices, size);
    let scan = on_own_pool(py, 0, || lungaug::phantom::patient(seed, patient, grid))?;
    Ok(([array(py, scan.image), array(py, scan.labels), array(py, scan.lungs)], grid.spacing))
}
