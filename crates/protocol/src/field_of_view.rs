//! What the scanner models share: they act within slices, and only inside the scanner's field of view.

use lungaug_core::params::Length;
use lungaug_core::{Frame, Result, Sample, Voxels};

/// How many voxels `length` spans within a slice, and 0 across slices: a scanner reconstructs each slice alone.
pub fn in_plane(frame: Frame, length: Length) -> Result<[f64; 3]> {
    let mut voxels = frame.voxels(length)?;
    voxels[frame.slice_axis()] = 0.0;
    Ok(voxels)
}

/// Replaces the image by `change` of it. Padding was never scanned, so `change` sees air there and it stays as it was.
pub fn change_scanned(sample: &mut Sample, change: impl FnOnce(&Voxels<f32>) -> Voxels<'static, f32>) {
    if !sample.scale.padded {
        return sample.set_image(change(sample.image()));
    }
    let lowest = sample.scale.lowest_counted();
    let air = sample.scale.floor;
    let mut changed = change(&sample.image().map(|value| if value < lowest { air } else { value }));
    for (new, &old) in changed.values_mut().iter_mut().zip(sample.image().values()) {
        *new = if old < lowest { old } else { *new };
    }
    sample.set_image(changed);
}
