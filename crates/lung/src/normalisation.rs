//! Kernel normalisation, after Gallardo-Estrella et al. 2016 (doi 10.1007/s00330-015-3824-y).
//!
//! Each axial slice is split into frequency bands by Gaussians. Each band is then scaled until its standard deviation
//! inside the lung equals a reference. The paper scales coarser bands too, but those hold the emphysema itself. Nor
//! is a band scaled beyond the strength of the noise, which would blur the edges of bullae or ring along the pleura.

use std::array::from_fn;

use lungaug_core::{Geometry, Voxels, filter};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::axial::Axial;
use crate::plane::Plane;

const BANDS: usize = 2;
/// The bands, and what is coarser than all of them.
const PARTS: usize = BANDS + 1;
/// The sigma of the Gaussian at the coarse end of each band.
const SIGMAS_MM: [f64; BANDS] = [0.7, 1.4];
/// The bands' standard deviations in a lung of thin slices and a standard kernel.
const REFERENCE_HU: [f64; BANDS] = [22.0, 27.0];
/// The bands are measured this far inside the lung, on so many slices, if that gives enough pixels.
const INSIDE_MM: f64 = 5.0;
const MEASURED_SLICES: usize = 12;
const MIN_PIXELS: f64 = 1000.0;
/// No clinical scanner has finer pixels, and the Gaussians would grow without bound.
const MIN_PIXEL_MM: f64 = 0.1;
const ITERATIONS: usize = 30;
/// A scan that needs more gain does not resolve a band, and one that ends further from the reference is not normalised.
const MAX_GAIN: f64 = 3.0;
const TOLERANCE: f64 = 0.1;
/// Each band is scaled up to this multiple of the noise, which is about three of its own standard deviations.
const LIMIT_PER_NOISE: [f64; BANDS] = [3.0, 1.5];
/// Padding would ring into the lung, so it is raised to this.
const AIR_HU: f32 = -1024.0;

/// How a scan's frequency bands were scaled. The finest band comes first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalisation {
    /// The sigma of the Gaussian at the coarse end of each band.
    pub sigmas_mm: [f64; BANDS],
    /// The standard deviation in the lung that each band was brought to.
    pub reference_hu: [f64; BANDS],
    /// The one that it had in the scan.
    pub measured_hu: [f64; BANDS],
    /// What it was multiplied by.
    pub gains: [f64; BANDS],
}

impl Normalisation {
    pub(crate) fn sharpness(&self) -> f64 {
        self.measured_hu[0] / self.reference_hu[0]
    }
}

/// The normalised copy of an image in HU, which is valid in the slices with lung. There is none without a spacing, with
/// too little lung, or if the image is too coarse to reach the reference.
pub(crate) fn normalise(
    image: &Voxels<f32>,
    lungs: &Voxels<u8>,
    geometry: &Geometry,
    noise_hu: Option<f64>,
) -> Option<(Normalisation, Voxels<'static, f32>)> {
    let axial = Axial::new(image.shape(), geometry);
    geometry.spacing.filter(|_| axial.true_pixel.iter().all(|&mm| mm >= MIN_PIXEL_MM))?;
    let lungs = axial.planes(&axial.mask(lungs));
    let parts_of = |z: usize| split(axial.slice(image, z).map(|hu| hu.max(AIR_HU)), axial.true_pixel);

    let measure = |z: usize| BandProducts::of(parts_of(z), &lungs[z].eroded(INSIDE_MM), axial.true_pixel);
    let by_slice: Vec<BandProducts> =
        Plane::spread_over(&lungs, MEASURED_SLICES).into_par_iter().map(measure).collect();
    let normalisation = by_slice.into_iter().reduce(BandProducts::plus)?.fit()?;

    let limits = LIMIT_PER_NOISE.map(|multiple| noise_hu.map_or(f32::INFINITY, |hu| (multiple * hu) as f32));
    let changes = normalisation.gains.map(|gain| gain as f32 - 1.0);
    let scaled = |band: usize, hu: f32| hu + changes[band] * hu.max(-limits[band]).min(limits[band]);
    let normalised = axial.stored_image(|z, slice| {
        if !lungs[z].is_empty() {
            let [fine, medium, coarse] = parts_of(z);
            let parts = fine.values().iter().zip(medium.values()).zip(coarse.values());
            for (hu, ((fine, medium), coarse)) in slice.iter_mut().zip(parts) {
                *hu = scaled(0, *fine) + scaled(1, *medium) + coarse;
            }
        }
    });
    Some((normalisation, normalised))
}

/// The bands of a slice, and then the rest. They add up to it.
fn split(slice: Voxels<'static, f32>, pixel: [f64; 2]) -> [Voxels<'static, f32>; PARTS] {
    let [medium, coarse] = SIGMAS_MM.map(|sigma| filter::gaussian(&slice, [0.0, sigma / pixel[0], sigma / pixel[1]]));
    let minus = |mut finer: Voxels<'static, f32>, smoother: &Voxels<f32>| {
        for (value, smooth) in finer.values_mut().iter_mut().zip(smoother.values()) {
            *value -= smooth;
        }
        finer
    };
    [minus(slice, &medium), minus(medium, &coarse), coarse]
}

/// Bands overlap, so scaling one changes the others. These sums give each band's deviation for any gains.
#[derive(Clone, Copy, Default)]
struct BandProducts {
    pixels: f64,
    /// For each band, the sum of each part's contribution to it, and the sums of their products.
    sums: [[f64; PARTS]; BANDS],
    products: [[[f64; PARTS]; PARTS]; BANDS],
}

impl BandProducts {
    fn of(parts: [Voxels<'static, f32>; PARTS], inside: &Plane, pixel: [f64; 2]) -> Self {
        let bands_of_part = parts.map(|part| split(part, pixel));
        let mut totals = Self::default();
        for index in inside.indices() {
            totals.pixels += 1.0;
            for band in 0..BANDS {
                let terms = bands_of_part.each_ref().map(|bands| f64::from(bands[band].values()[index]));
                for (part, term) in terms.into_iter().enumerate() {
                    totals.sums[band][part] += term;
                    for (product, other) in totals.products[band][part].iter_mut().zip(terms) {
                        *product += term * other;
                    }
                }
            }
        }
        totals
    }

    fn plus(self, other: Self) -> Self {
        let add = |a: [f64; PARTS], b: [f64; PARTS]| from_fn(|part| a[part] + b[part]);
        Self {
            pixels: self.pixels + other.pixels,
            sums: from_fn(|band| add(self.sums[band], other.sums[band])),
            products: from_fn(|band| from_fn(|part| add(self.products[band][part], other.products[band][part]))),
        }
    }

    /// The standard deviation of each band of the image that these gains give.
    fn deviations(&self, [fine, medium]: [f64; BANDS]) -> [f64; BANDS] {
        let weighted = |[a, b, c]: [f64; PARTS]| fine * a + medium * b + c;
        from_fn(|band| {
            let mean = weighted(self.sums[band]) / self.pixels;
            let mean_square = weighted(self.products[band].map(weighted)) / self.pixels;
            (mean_square - mean * mean).max(0.0).sqrt()
        })
    }

    fn fit(&self) -> Option<Normalisation> {
        let mut gains = [1.0; BANDS];
        for _ in 0..ITERATIONS {
            let deviations = self.deviations(gains);
            gains = from_fn(|band| (gains[band] * REFERENCE_HU[band] / deviations[band]).min(MAX_GAIN));
        }
        let mut reached = self.deviations(gains).into_iter().zip(REFERENCE_HU);
        let is_normalised = reached.all(|(deviation, reference)| (deviation / reference - 1.0).abs() < TOLERANCE);
        (is_normalised && self.pixels >= MIN_PIXELS).then(|| Normalisation {
            sigmas_mm: SIGMAS_MM,
            reference_hu: REFERENCE_HU,
            measured_hu: self.deviations([1.0; BANDS]),
            gains,
        })
    }
}
