//! Conversions to and from `ndarray`. Axes are y, x in 2D and z, y, x in 3D, and a contiguous array is not copied.

use ndarray::{Array, Array2, Array3, ArrayView2, ArrayView3, Axis, Dimension, Ix2, Ix3};

use crate::{Error, Result, Sample, Shape, Voxels};

/// A sample's image and masks as `ndarray` arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrays<D: Dimension> {
    /// The image.
    pub image: Array<f32, D>,
    /// The label map, if any. Soft labels are reduced to the most probable one.
    pub labels: Option<Array<u8, D>>,
    /// The lung mask, if any.
    pub lungs: Option<Array<u8, D>>,
}

impl Sample<'_> {
    /// The image and its masks as z, y, x arrays. A 2D image has one slice.
    pub fn into_arrays3(self) -> Arrays<Ix3> {
        let (image, labels, lungs) = self.into_parts();
        Arrays {
            image: image.into_array3(),
            labels: labels.map(|labels| labels.into_hard().into_array3()),
            lungs: lungs.map(Voxels::into_array3),
        }
    }

    /// The image and its masks as y, x arrays. Fails on a volume.
    pub fn into_arrays2(self) -> Result<Arrays<Ix2>> {
        let (image, labels, lungs) = self.into_parts();
        Ok(Arrays {
            image: image.into_array2()?,
            labels: labels.map(|labels| labels.into_hard().into_array2()).transpose()?,
            lungs: lungs.map(Voxels::into_array2).transpose()?,
        })
    }
}

impl<T: Copy> Voxels<'_, T> {
    /// The values as a z, y, x view.
    pub fn view(&self) -> ArrayView3<'_, T> {
        ArrayView3::from_shape(self.shape(), self.values()).expect("the length was checked on construction")
    }

    /// The values as a z, y, x array, copied only if they were borrowed.
    pub fn into_array3(self) -> Array3<T> {
        Array3::from_shape_vec(self.shape(), self.into_vec()).expect("the length was checked on construction")
    }

    /// The values as a y, x array, copied only if they were borrowed. Fails on a volume.
    pub fn into_array2(self) -> Result<Array2<T>> {
        let shape = self.shape();
        if shape[0] != 1 {
            return Err(Error::invalid(format!(
                "a volume of {} does not fit a 2D array; take one slice, or convert it to a 3D array",
                Shape(shape)
            )));
        }
        Ok(self.into_array3().remove_axis(Axis(0)))
    }
}

impl<T: Copy> From<Array3<T>> for Voxels<'_, T> {
    fn from(array: Array3<T>) -> Self {
        let shape = array.dim().into();
        let len = array.len();
        let array = if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() };
        // An array that was sliced in place still owns the values around it.
        let (mut values, start) = array.into_raw_vec_and_offset();
        values.drain(..start.unwrap_or(0));
        values.truncate(len);
        Self::new(shape, values)
    }
}

impl<T: Copy> From<Array2<T>> for Voxels<'_, T> {
    fn from(array: Array2<T>) -> Self {
        array.insert_axis(Axis(0)).into()
    }
}

impl<'a, T: Copy> From<ArrayView3<'a, T>> for Voxels<'a, T> {
    fn from(view: ArrayView3<'a, T>) -> Self {
        match view.to_slice() {
            Some(values) => Self::new(view.dim().into(), values),
            None => view.as_standard_layout().into_owned().into(),
        }
    }
}

impl<'a, T: Copy> From<ArrayView2<'a, T>> for Voxels<'a, T> {
    fn from(view: ArrayView2<'a, T>) -> Self {
        view.insert_axis(Axis(0)).into()
    }
}

impl<'a, T: Copy> From<&'a Array3<T>> for Voxels<'a, T> {
    fn from(array: &'a Array3<T>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Copy> From<&'a Array2<T>> for Voxels<'a, T> {
    fn from(array: &'a Array2<T>) -> Self {
        array.view().into()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};

    use super::*;

    #[test]
    fn a_slice_and_its_masks_come_back_as_they_went_in() -> Result<()> {
        let image = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
        let labels = array![[0, 1, 2], [2, 1, 0]];
        let sample = Sample::new(&image)?.with_labels(labels.view())?;
        assert_eq!(sample.image().values().as_ptr(), image.as_ptr());
        assert_eq!(sample.clone().into_arrays3().image.dim(), (1, 2, 3));
        assert_eq!(sample.into_arrays2()?, Arrays { image: image.clone(), labels: Some(labels.clone()), lungs: None });
        Ok(())
    }

    #[test]
    fn any_memory_layout_keeps_its_indices() -> Result<()> {
        let volume = Array3::from_shape_fn((2, 3, 4), |(z, y, x)| (100 * z + 10 * y + x) as f32);
        for view in [volume.view(), volume.t(), volume.slice(s![.., ..;-1, 1..])] {
            assert_eq!(Voxels::from(view).into_array3(), view);
            assert_eq!(Voxels::from(view.to_owned()).into_array3(), view);
        }
        let transposed = volume.slice(s![1, .., ..]).reversed_axes();
        assert_eq!(Voxels::from(transposed).into_array2()?, transposed);
        Ok(())
    }

    #[test]
    fn a_volume_is_not_a_2d_array() {
        let error = Voxels::filled([2, 3, 4], 0u8).into_array2().unwrap_err();
        assert!(error.to_string().contains("2x3x4"));
    }
}
