//! How a scan was acquired and reconstructed, as far as that changes its densities.

use lungaug_core::Warning;
use serde::{Deserialize, Serialize};

use crate::Normalisation;

/// Scans differ in noise, sharpness or thickness if the largest value is more than this many times the smallest.
const MAX_RATIO: f64 = 1.5;

/// The conditions of a scan. Each is `None` where neither the file nor the image gives it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acquisition {
    /// The name of the reconstruction kernel, which only DICOM states.
    pub kernel: Option<String>,
    /// The slice thickness, likewise.
    pub slice_thickness_mm: Option<f64>,
    /// The distance between slices.
    pub slice_spacing_mm: Option<f64>,
    /// The standard deviation of the noise in muscle and blood.
    pub noise_hu: Option<f64>,
    /// The lung's fine detail and noise, relative to the reference of the normalisation. A sharp kernel gives about 2.
    pub sharpness: Option<f64>,
    /// How the kernel was normalised.
    pub normalisation: Option<Normalisation>,
}

impl Acquisition {
    /// A warning, if these scans differ enough to bias a comparison of their densities.
    pub fn differences(scans: &[&Self]) -> Option<Warning> {
        let range = |name: &str, unit: &str, value: fn(&Self) -> Option<f64>| {
            let values = || scans.iter().filter_map(|scan| value(scan));
            let (low, high) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
            (high > MAX_RATIO * low).then(|| format!("{name} ({low:.1} to {high:.1}{unit})"))
        };
        let mut kernels: Vec<&str> = scans.iter().filter_map(|scan| scan.kernel.as_deref()).collect();
        kernels.sort_unstable();
        kernels.dedup();
        let differences = [
            (kernels.len() > 1).then(|| format!("kernel ({})", kernels.join(", "))),
            range("sharpness", "", |scan| scan.sharpness),
            range("noise", " HU", |scan| scan.noise_hu),
            range("slice thickness", " mm", |scan| scan.slice_thickness_mm),
            range("slice spacing", " mm", |scan| scan.slice_spacing_mm),
        ];
        let differences: Vec<String> = differences.into_iter().flatten().collect();
        (!differences.is_empty()).then(|| {
            let listed = differences.join(", ");
            let message = format!("the scans differ in {listed}; compare them by the normalised LAA-950 and Perc15");
            Warning::new("mixed_acquisitions", message)
        })
    }
}
