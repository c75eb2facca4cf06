//! Converts between NumPy arrays and the library's `Voxels`. The axes are y, x or z, y, x or channel, z, y, x.

use lungaug::core::Voxels;
use lungaug::core::ndarray::ArrayD;
use numpy::{Element, IntoPyArray, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::value_error;

/// A NumPy array of any dtype.
pub type Array<'py> = Bound<'py, PyAny>;

/// A NumPy array in z, y, x, which takes over the memory.
pub fn to_numpy<'py, T: Element + Copy>(py: Python<'py>, voxels: Voxels<T>) -> Array<'py> {
    Joined::from(voxels).into_array(py, 3)
}

/// An array's first channel, borrowed.
pub fn first_channel<'a, T: Element + Copy>(array: &'a PyReadonlyArrayDyn<T>) -> PyResult<Voxels<'a, T>> {
    Ok(channels(array)?.swap_remove(0))
}

/// An array's channels, borrowed.
pub fn channels<'a, T: Element + Copy>(array: &'a PyReadonlyArrayDyn<T>) -> PyResult<Vec<Voxels<'a, T>>> {
    let (count, shape) = match *array.shape() {
        [height, width] => (1, [1, height, width]),
        [depth, height, width] => (1, [depth, height, width]),
        [count, depth, height, width] if count > 0 => (count, [depth, height, width]),
        _ => {
            return Err(value_error(format!(
                "an array of shape {:?} is not an image; give one in 2D or 3D",
                array.shape()
            )));
        }
    };
    if !array.is_c_contiguous() {
        return Err(value_error("the native module takes only C-contiguous arrays"));
    }
    let values = array.as_slice()?;
    let len: usize = shape.iter().product();
    Ok((0..count).map(|channel| Voxels::new(shape, &values[channel * len..][..len])).collect())
}

/// Channels of one size, end to end.
pub struct Joined<T> {
    /// The lengths along channel, z, y and x.
    pub shape: [usize; 4],
    pub values: Vec<T>,
}

impl<T: Element + Copy> Joined<T> {
    /// Appends a channel, or starts with it.
    pub fn push(joined: &mut Option<Self>, channel: Voxels<T>) {
        match joined {
            Some(joined) => {
                joined.shape[0] += 1;
                joined.values.extend_from_slice(channel.values());
            }
            None => *joined = Some(channel.into()),
        }
    }

    /// An array of the last `rank` axes, which takes over the memory.
    pub fn into_array(self, py: Python<'_>, rank: usize) -> Array<'_> {
        let array = ArrayD::from_shape_vec(&self.shape[4 - rank..], self.values);
        array.expect("no step adds slices to a 2D image").into_pyarray(py).into_any()
    }
}

impl<T: Copy> From<Voxels<'_, T>> for Joined<T> {
    fn from(voxels: Voxels<T>) -> Self {
        let [depth, height, width] = voxels.shape();
        Self { shape: [1, depth, height, width], values: voxels.into_vec() }
    }
}
