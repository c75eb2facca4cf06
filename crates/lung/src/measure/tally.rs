//! Weighted sums over voxels, from which a region's volumes and densities follow.

use std::ops::Range;

/// The HU of the first bin. Each bin is 1 HU wide, and the last takes all that lies above it.
const LOWEST_HU: f32 = -1400.0;
const BINS: usize = 2400;
const LOW_ATTENUATION_HU: f32 = -950.0;

/// Sums over some voxels, each weighted by its volume.
#[derive(Clone)]
pub struct Tally {
    pub volume_by_label: [f64; 256],
    volume_by_hu: Vec<f64>,
    hu_sum: f64,
    low_attenuation_volume: f64,
}

/// The density figures of a region.
#[derive(Clone, Copy)]
pub struct Density {
    pub mean_hu: f64,
    pub laa950_percent: f64,
    pub perc15_hu: f64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { volume_by_label: [0.0; 256], volume_by_hu: vec![0.0; BINS], hu_sum: 0.0, low_attenuation_volume: 0.0 }
    }
}

impl Tally {
    #[inline]
    pub fn add_voxel(&mut self, label: u8, hu: f32, weight: f64) {
        self.volume_by_label[usize::from(label)] += weight;
        // Lower values are a scanner's padding, which counts towards volume but not density.
        if hu >= LOWEST_HU {
            self.volume_by_hu[((hu - LOWEST_HU + 0.5) as usize).min(BINS - 1)] += weight;
            self.hu_sum += weight * f64::from(hu);
            self.low_attenuation_volume += if hu < LOW_ATTENUATION_HU { weight } else { 0.0 };
        }
    }

    /// Adds a fraction of another tally.
    pub fn add(&mut self, other: &Self, fraction: f64) {
        for (sum, term) in self.volume_by_label.iter_mut().zip(&other.volume_by_label) {
            *sum += fraction * term;
        }
        for (sum, term) in self.volume_by_hu.iter_mut().zip(&other.volume_by_hu) {
            *sum += fraction * term;
        }
        self.hu_sum += fraction * other.hu_sum;
        self.low_attenuation_volume += fraction * other.low_attenuation_volume;
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.add(part, 1.0);
        }
        sum
    }

    /// The volume in voxels, where a voxel is as thick as the mean gap between slices.
    pub fn volume(&self) -> f64 {
        self.volume_by_label.iter().sum()
    }

    /// `None` if every voxel is padding.
    pub fn density(&self) -> Option<Density> {
        let total: f64 = self.volume_by_hu.iter().sum();
        let mut cumulative = 0.0;
        let perc15_bin = self.volume_by_hu.iter().position(|volume| {
            cumulative += volume;
            cumulative > 0.0 && cumulative >= 0.15 * total
        })?;
        Some(Density {
            mean_hu: self.hu_sum / total,
            laa950_percent: 100.0 * self.low_attenuation_volume / total,
            perc15_hu: f64::from(LOWEST_HU) + perc15_bin as f64,
        })
    }

    /// The lowest HU of each bin of `width` within `range`, and its percent of the volume.
    pub fn histogram(&self, range: Range<i32>, width: usize) -> Vec<[f64; 2]> {
        let total: f64 = self.volume_by_hu.iter().sum();
        if total == 0.0 {
            return Vec::new();
        }
        let bins = self.volume_by_hu[(range.start - LOWEST_HU as i32) as usize..].chunks(width);
        range.step_by(width).zip(bins).map(|(hu, bin)| [hu.into(), 100.0 * bin.iter().sum::<f64>() / total]).collect()
    }
}
