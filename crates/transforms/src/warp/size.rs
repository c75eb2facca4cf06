use lungaug_core::params::{Length, Unit};
use lungaug_core::{Error, Frame, Result};

/// Gives each axis its item of a list: one item is for the axes in `single`, two are in-plane, three are z, y and x.
pub fn per_axis<T: Copy>(items: &[T], frame: Frame, single: [bool; 3]) -> Result<[Option<T>; 3]> {
    let mut assigned = [None; 3];
    match *items {
        [item] => assigned = single.map(|takes| takes.then_some(item)),
        [first, second] => (assigned[frame.plane()[0]], assigned[frame.plane()[1]]) = (Some(first), Some(second)),
        [z, y, x] if frame.shape[0] > 1 => assigned = [Some(z), Some(y), Some(x)],
        [_, _, _] => return Err(Error::invalid("three numbers were given for a 2D image; give one, or two as [y, x]")),
        _ => return Err(Error::invalid("give one number, two as [y, x], or three as [z, y, x]")),
    }
    Ok(assigned)
}

/// The shape that a `size` parameter stands for. An axis that it does not name keeps its size.
pub fn shape_of(size: &[Length], frame: Frame) -> Result<[usize; 3]> {
    let mut shape = frame.shape;
    for (axis, length) in per_axis(size, frame, frame.active())?.into_iter().enumerate() {
        let Some(length) = length else { continue };
        let voxel = if length.unit == Unit::Millimetres { frame.known_spacing()?[axis] } else { 1.0 };
        shape[axis] = ((length.value / voxel).round() as usize).max(1);
    }
    Ok(shape)
}

/// Where a block of `size` starts if it is centred on a line of `len`. An odd voxel is cut or added at the end.
pub fn centred(len: usize, size: usize) -> isize {
    (len as isize - size as isize) / 2
}
