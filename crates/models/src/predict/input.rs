//! A scan as a network takes it: in the model's units, at its spacing, and normalised, a few slices at a time.

use std::ops::Range;

use lungaug_core::warp::Mapping;
use lungaug_core::{Frame, MAX_VOXELS, Sample, Shape, Voxels};
use lungaug_io::ToHu;
use rayon::prelude::*;

use crate::preprocessing::Conversion;
use crate::{Error, Preprocessing, Result, Run};

/// The most logits of one slice: 2 GB.
const MAX_LOGITS: usize = 1 << 29;
/// Where z is resampled, this many slices are made together, since they share much of their source.
const SLAB_SLICES: usize = 16;
/// How far anti-aliasing reaches along z, in the network's slices.
const FILTER_REACH: f64 = 1.25;

pub struct NetworkInput<'a> {
    image: Voxels<'a, f32>,
    preprocessing: Preprocessing,
    conversion: Option<Conversion>,
    to_network: Mapping,
}

impl<'a> NetworkInput<'a> {
    /// Fails if the scan's values or its size do not suit the run.
    pub fn new(run: &Run, sample: &'a Sample, trained_as: Option<ToHu>) -> Result<Self> {
        let preprocessing = run.preprocessing;
        let conversion = preprocessing.domain.conversion(sample, trained_as)?;
        let to_network = preprocessing.resize(sample.frame());
        check_size(sample.frame().shape, to_network.frame.shape, run.network.outputs)?;
        Ok(Self { image: sample.image().borrowed(), preprocessing, conversion, to_network })
    }

    /// The network's grid.
    pub fn frame(&self) -> Frame {
        self.to_network.frame
    }

    /// Some slices of that grid.
    pub fn slices(&self, slices: Range<usize>) -> Vec<Vec<f32>> {
        let [depth, rows, columns] = self.frame().shape;
        // Slabs lie on a fixed grid, so that a slice is rounded alike whichever slices are asked for with it.
        let slab_slices = if self.keeps_slices() { 1 } else { SLAB_SLICES };
        let normalised = |plane: &[f32]| plane.iter().map(|&value| self.preprocessing.normalise(value)).collect();
        let slices_of_slab = |number: usize| {
            let slab = number * slab_slices..depth.min((number + 1) * slab_slices);
            let values = self.resampled(slab.clone());
            let planes = slab.zip(values.values().chunks(rows * columns));
            planes.filter(|(z, _)| slices.contains(z)).map(|(_, plane)| normalised(plane)).collect::<Vec<Vec<f32>>>()
        };
        let slabs = slices.start / slab_slices..slices.end.div_ceil(slab_slices);
        slabs.into_par_iter().flat_map_iter(slices_of_slab).collect()
    }

    fn keeps_slices(&self) -> bool {
        self.frame().shape[0] == self.image.shape()[0]
    }

    /// These slices of what resampling the whole scan would give.
    fn resampled(&self, slab: Range<usize>) -> Voxels<'static, f32> {
        let [depth, height, width] = self.image.shape();
        let scan_z = |z: f64| self.to_network.source([z, 0.0, 0.0])[0];
        let source = if self.keeps_slices() {
            slab.clone()
        } else {
            let first = scan_z(slab.start as f64 - FILTER_REACH).floor() - 1.0;
            let last = scan_z((slab.end - 1) as f64 + FILTER_REACH).ceil() + 1.0;
            first.max(0.0) as usize..depth.min(last as usize + 1)
        };
        let values = &self.image.values()[source.start * height * width..source.end * height * width];
        let mut values = Voxels::new([source.len(), height, width], values);
        if let Some(conversion) = self.conversion {
            values = values.map(|hu| conversion.of(hu));
        }
        let mut mapping = self.to_network.clone();
        mapping.frame.shape[0] = slab.len();
        mapping.affine.offset[0] = scan_z(slab.start as f64) - source.start as f64;
        mapping.image(&values, 0.0)
    }
}

fn check_size(scan: [usize; 3], network: [usize; 3], outputs: usize) -> Result<()> {
    let [depth, height, width] = scan;
    let [slices, rows, columns] = network;
    let pixels = rows.saturating_mul(columns).max(height * width);
    let sizes = if pixels.saturating_mul(outputs) > MAX_LOGITS {
        format!("a slice of {height}x{width} is {rows}x{columns}")
    } else if slices > depth && slices.saturating_mul(rows * columns) > MAX_VOXELS {
        format!("a volume of {} is {}", Shape(scan), Shape(network))
    } else {
        return Ok(());
    };
    Err(Error::data(format!("{sizes} at the model's resolution, which is too large; check its spacing, or crop it")))
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;

    use super::*;
    use crate::Domain;

    #[test]
    fn slabs_hold_what_resampling_the_whole_scan_gives() {
        let mut draws = Seed::new(0).draws();
        let image = Voxels::from_fn([203, 9, 11], |_| draws.within(-1000.0..400.0) as f32);
        for slice_mm in [0.3, 1.0, 1.7, 2.6, 5.5] {
            let preprocessing = Preprocessing {
                domain: Domain::Hu,
                window: [-800.0, 300.0],
                mean: -200.0,
                std: 100.0,
                pixel_mm: Some(2.7),
                slice_mm: Some(slice_mm),
                zoom: 1.0,
            };
            let to_network = preprocessing.resize(Frame { shape: image.shape(), spacing: Some([1.0; 3]) });
            let whole = to_network.image(&image, 0.0).map(|value| preprocessing.normalise(value));
            let input = NetworkInput { image: image.borrowed(), preprocessing, conversion: None, to_network };
            let depth = whole.shape()[0];
            let found = [input.slices(0..19), input.slices(19..depth)].concat().concat();
            assert_eq!(found.len(), whole.values().len());
            assert!(found.iter().zip(whole.values()).all(|(a, b)| (a - b).abs() < 1e-3), "{slice_mm} mm");
        }
    }
}
