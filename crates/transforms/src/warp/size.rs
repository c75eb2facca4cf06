//! Parameters that give one length for every axis, or one for each: `size` and `spacing`.

use lungaug_core::params::{Length, Unit};
use lungaug_core::{Error, Frame, Result};

/// Fails unless the list has one, two or three lengths.
pub fn check_axis_count(parameter: &str, lengths: &[Length]) -> Result<()> {
    if (1..=3).contains(&lengths.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{parameter}` has {} numbers; give one number, two as [y, x], or three as [z, y, x]",
        lengths.len()
    )))
}

/// Gives each axis its item of a list: one item is for the axes in `single`, two are in-plane, three are z, y and x.
///
/// The list has passed [`check_axis_count`].
pub fn per_axis<T: Copy>(items: &[T], frame: Frame, single: [bool; 3]) -> Result<[Option<T>; 3]> {
    let mut assigned = [None; 3];
    match *items {
        [item] => assigned = single.map(|takes| takes.then_some(item)),
        [height, width] => {
            let [rows, columns] = frame.plane();
            assigned[rows] = Some(height);
            assigned[columns] = Some(width);
        }
        [z, y, x] if frame.shape[0] > 1 => assigned = [Some(z), Some(y), Some(x)],
        _ => return Err(Error::invalid("three numbers were given for a 2D image; give one, or two as [y, x]")),
    }
    Ok(assigned)
}

/// The shape that a `size` parameter stands for. An axis that it does not name keeps its size.
pub fn shape_of(size: &[Length], frame: Frame) -> Result<[usize; 3]> {
    let mut shape = frame.shape;
    for (axis, length) in per_axis(size, frame, frame.active())?.into_iter().enumerate() {
        let Some(length) = length else { continue };
        let voxel_size = if length.unit == Unit::Millimetres { frame.known_spacing()?[axis] } else { 1.0 };
        shape[axis] = ((length.value / voxel_size).round() as usize).max(1);
    }
    Ok(shape)
}

/// Where a patch of `size` starts if it is centred on a line of `len`. An odd voxel is cut or added at the end.
pub fn centred(len: usize, size: usize) -> isize {
    (len as isize - size as isize) / 2
}
