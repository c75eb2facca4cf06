//! Maps arrays back through the warps of a record, channel by channel.

use lungaug::core::{self, Voxels};
use numpy::{Element, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Array, Joined, channels};
use crate::errors::{exception, value_error};

#[pyclass(frozen, module = "lungaug._native")]
pub struct Inverse(pub core::Inverse);

#[pymethods]
impl Inverse {
    /// `fills` has a value for each channel.
    fn image<'py>(&self, image: PyReadonlyArrayDyn<'py, f32>, fills: Vec<f32>) -> PyResult<Array<'py>> {
        if fills.len() != channels(&image)?.len() {
            return Err(value_error("`fill` is one number, or one for each channel"));
        }
        map_channels(&image, |index, channel| self.0.image(channel, fills[index]))
    }

    fn mask<'py>(&self, mask: PyReadonlyArrayDyn<'py, u8>, fill: u8, is_sided: bool) -> PyResult<Array<'py>> {
        map_channels(
            &mask,
            |_, channel| if is_sided { self.0.labels(channel, fill) } else { self.0.unsided_labels(channel, fill) },
        )
    }

    fn lungs<'py>(&self, lungs: PyReadonlyArrayDyn<'py, u8>) -> PyResult<Array<'py>> {
        map_channels(&lungs, |_, channel| self.0.lungs(channel))
    }

    fn label(&self, label: u8) -> u8 {
        self.0.label(label)
    }
}

/// Runs `work` on each channel and its index, without the GIL.
fn map_channels<'py, T: Element + Copy + Send + Sync>(
    array: &PyReadonlyArrayDyn<'py, T>,
    work: impl for<'a> Fn(usize, Voxels<'a, T>) -> core::Result<Voxels<'a, T>> + Sync,
) -> PyResult<Array<'py>> {
    let py = array.py();
    let channels = channels(array)?;
    let joined = py.detach(|| -> core::Result<_> {
        let mut joined = None;
        for (index, channel) in channels.into_iter().enumerate() {
            Joined::push(&mut joined, work(index, channel)?);
        }
        Ok(joined.expect("an array has a channel"))
    });
    let joined = joined.map_err(exception)?;
    // The result of a warp may be one slice of a volume.
    let rank = if joined.shape[1] > 1 { array.ndim().max(3) } else { array.ndim() };
    Ok(joined.into_array(py, rank))
}
