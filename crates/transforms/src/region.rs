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
    /// A box at a random place that spans `share` of each active axis, and all of the other.
    pub fn draw(frame: Frame, share: f64, draws: &mut Draws) -> Self {
        let (shape, active) = (frame.shape, frame.active());
        let size =
            from_fn(|axis| if active[axis] { (share * shape[axis] as f64).round() as usize } else { shape[axis] });
        Self { start: from_fn(|axis| draws.below(shape[axis] - size[axis] + 1)), size }
    }

    pub fn fill(&self, values: &mut [f32], shape: [usize; 3], value: f32) {
        let [along_z, along_y, along_x] = from_fn(|axis| {
            self.start[axis].min(shape[axis])..self.start[axis].saturating_add(self.size[axis]).min(shape[axis])
        });
        for z in along_z {
            along_y.clone().for_each(|y| values[(z * shape[1] + y) * shape[2]..][along_x.clone()].fill(value));
        }
    }
}
