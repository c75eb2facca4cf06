//! From the values of a mask to labels.

use lungaug_core::{Remedy, Voxels};
use rayon::prelude::*;

use crate::error::Fault;
use crate::image::Image;
use crate::read_options::ReadOptions;
use crate::segments::{Segment, merge_segments};

/// Labels that were saved as scaled floats come back this far from a whole number at most.
const TOLERANCE: f32 = 0.05;

impl Image {
    /// The values as labels from 0 to 255: rounded and mapped, or given by the names of the segments.
    pub fn labels(&self, read_options: &ReadOptions) -> Result<Voxels<'static, u8>, Fault> {
        if self.segments.is_empty() {
            return to_labels(&self.voxels, &read_options.map);
        }
        let layers: Vec<_> =
            [to_labels(&self.voxels, &[])?].into_iter().chain(self.layers.iter().map(Voxels::borrowed)).collect();
        mapped(merge_segments(&layers, &self.segments, read_options)?, &read_options.map)
    }

    /// Whether it is a segmentation whose values already are its [`labels`](Self::labels).
    pub(crate) fn holds_its_labels(&self, read_options: &ReadOptions) -> Result<bool, Fault> {
        let scheme = read_options.naming(&self.segments)?.scheme;
        let keeps_label = |segment: &Segment| scheme.label_of(&segment.name) == Some(segment.label);
        if !self.layers.is_empty() || !read_options.map.is_empty() || !self.segments.iter().all(keeps_label) {
            return Ok(false);
        }
        let is_label =
            |value: f32| value == 0.0 || self.segments.iter().any(|segment| f32::from(segment.label) == value);
        // Most blocks hold one value.
        let holds_labels = |block: &[f32]| {
            let is_uniform = block.iter().fold(true, |all, &value| all & (value == block[0]));
            if is_uniform { is_label(block[0]) } else { block.iter().copied().all(is_label) }
        };
        Ok(self.voxels.values().par_chunks(128).all(holds_labels))
    }

    /// The names that the options and its segments give its labels.
    pub(crate) fn label_names(&self, read_options: &ReadOptions) -> Result<Vec<(u8, String)>, Fault> {
        Ok(read_options.naming(&self.segments)?.scheme.names.into_iter().collect())
    }
}

/// Labels with those that `map` lists replaced.
pub fn mapped(labels: Voxels<'static, u8>, map: &[(i32, u8)]) -> Result<Voxels<'static, u8>, Fault> {
    if map.is_empty() { Ok(labels) } else { to_labels(&labels.map(f32::from), map) }
}

/// Rounds values to labels. `map` holds pairs of a value and the label that it becomes.
pub fn to_labels(voxels: &Voxels<f32>, map: &[(i32, u8)]) -> Result<Voxels<'static, u8>, Fault> {
    // Adding 2^23 leaves the nearest whole number in the lowest bits, and unlike a cast it vectorises.
    let nearest = |value: f32| (value + 8_388_608.0 + 256.0).to_bits() as u8;
    let is_label = |value: f32| (value - f32::from(nearest(value))).abs() <= TOLERANCE;
    let mapped = |value: f32| {
        map.iter().find(|(from, _)| (value - *from as f32).abs() <= TOLERANCE).map_or(value, |(_, to)| f32::from(*to))
    };
    let mut labels = lungaug_core::memory::with_capacity(voxels.values().len());
    let mut scratch = Vec::new();
    for mut block in voxels.values().chunks(4096) {
        if !map.is_empty() {
            scratch.clear();
            scratch.extend(block.iter().copied().map(mapped));
            block = &scratch;
        }
        if !block.iter().fold(true, |all, &value| all & is_label(value)) {
            return Err(not_a_label(block.iter().copied().find(|&value| !is_label(value)).unwrap_or(f32::NAN)));
        }
        labels.extend(block.iter().map(|&value| nearest(value)));
    }
    Ok(Voxels::new(voxels.shape(), labels))
}

fn not_a_label(value: f32) -> Fault {
    let cause = format!("it holds the value {value}, and labels are whole numbers from 0 to 255");
    let text = format!("{cause}; check that it is the mask and not the image");
    if value.fract() == 0.0 {
        let remedy = Remedy::MapValue { value: value as i64, label: 1 };
        Fault::with_remedy(format!("{text}, or give that value a label"), remedy)
    } else {
        Fault::content(format!("{text}, or resample masks by nearest neighbour"))
    }
}
