//! The random boxes of `cutout` and `cutmix`.

use std::array::from_fn;

use lungaug_core::{Draws, Frame};
use serde::{Deserialize, Serialize};

/// A box of voxels inside an image.
#[derive(Serialize, Deserialize)]
pub struct Region {
    start: [usize; 3],
    size: [usize; 3],
}

impl Region {
    /// A box at a random place that spans `fraction` of each active axis, and all of the other.
    pub fn draw(frame: Frame, fraction: f64, draws: &mut Draws) -> Self {
        let shape = frame.shape;
        let active = frame.active();
        let size =
            from_fn(|axis| if active[axis] { (fraction * shape[axis] as f64).round() as usize } else { shape[axis] });
        Self { start: from_fn(|axis| draws.below(shape[axis] - size[axis] + 1)), size }
    }

    /// Sets the values inside the box, in an array of `shape`.
    pub fn fill(&self, values: &mut [f32], shape: [usize; 3], value: f32) {
        let [along_z, along_y, along_x] = from_fn(|axis| {
            self.start[axis].min(shape[axis])..self.start[axis].saturating_add(self.size[axis]).min(shape[axis])
        });
        for z in along_z {
            for y in along_y.clone() {
                let row = &mut values[(z * shape[1] + y) * shape[2]..];
                row[along_x.clone()].fill(value);
            }
        }
    }
}
