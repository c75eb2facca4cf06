//! Estimates a scan's noise where it should be uniform: in the muscle and blood beside the lungs.

use lungaug_core::{Geometry, Voxels, filter};
use rayon::prelude::*;

use crate::axial::Axial;
use crate::plane::Plane;

/// Noise is what a Gaussian of this sigma removes, in tissue of these HU, this far from any other.
const SMOOTHING_MM: f64 = 3.0;
const UNIFORM_HU: std::ops::Range<f32> = 15.0..120.0;
const INSIDE_MM: f64 = 4.0;
const MEASURED_SLICES: usize = 6;
const MIN_PIXELS: usize = 200;
/// The standard deviation of a normal distribution, over its median absolute deviation.
const DEVIATION_PER_MEDIAN: f64 = 1.4826;

/// The standard deviation of the noise of an image in HU, unless it shows too little soft tissue.
pub(crate) fn noise_hu(image: &Voxels<f32>, lungs: &Voxels<u8>, geometry: &Geometry) -> Option<f64> {
    let axial = Axial::new(image.shape(), geometry);
    let [row_sigma, column_sigma] = axial.raster.pixel.map(|mm| (SMOOTHING_MM / mm).max(2.0));
    let deviations_in = |z: usize| {
        let slice = axial.slice(image, z);
        let smooth = filter::gaussian(&slice, [0.0, row_sigma, column_sigma]);
        let uniform = axial.raster.select(smooth.values(), |hu| UNIFORM_HU.contains(&hu)).eroded(INSIDE_MM);
        uniform.indices().map(move |index| (slice.values()[index] - smooth.values()[index]).abs())
    };
    let slices = Plane::spread_over(&axial.planes(&axial.mask(lungs)), MEASURED_SLICES);
    let mut deviations: Vec<f32> = slices.into_par_iter().flat_map_iter(deviations_in).collect();
    let middle = Some(deviations.len()).filter(|&count| count >= MIN_PIXELS)? / 2;
    Some(DEVIATION_PER_MEDIAN * f64::from(*deviations.select_nth_unstable_by(middle, f32::total_cmp).1))
}
