//! Weighted sums over voxels, from which a region's volumes and densities follow.

use std::ops::Range;

/// The HU of the first bin. Each bin is 1 HU wide, and the last takes all that lies above it.
const LOWEST_HU: i32 = -1400;
const BINS: usize = 2400;
/// Emphysema lies strictly below this.
pub const LOW_ATTENUATION_HU: f32 = -950.0;

/// Sums over some voxels, each weighted by its volume.
#[derive(Clone)]
pub struct Tally {
    pub volume_by_label: [f64; 256],
    pub plain: Densities,
    pub normalised: Densities,
}

/// One voxel of lung.
#[derive(Clone, Copy)]
pub struct Voxel {
    pub label: u8,
    pub hu: f32,
    pub normalised_hu: f32,
    pub weight: f64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { volume_by_label: [0.0; 256], plain: Densities::default(), normalised: Densities::default() }
    }
}

impl Tally {
    #[inline]
    pub fn add_voxel(&mut self, Voxel { label, hu, normalised_hu, weight }: Voxel) {
        self.volume_by_label[usize::from(label)] += weight;
        // Lower values are a scanner's padding, which counts towards volume but not density.
        if hu >= LOWEST_HU as f32 {
            self.plain.add_voxel(hu, weight);
            // Scanners store whole HU, so the threshold is compared with whole HU here too.
            self.normalised.add_voxel((bin_of(normalised_hu) as i32 + LOWEST_HU) as f32, weight);
        }
    }

    /// Adds a fraction of another tally.
    pub fn add(&mut self, other: &Self, fraction: f64) {
        add_scaled(&mut self.volume_by_label, &other.volume_by_label, fraction);
        self.plain.add(&other.plain, fraction);
        self.normalised.add(&other.normalised, fraction);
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
}

/// The distribution of HU. Its figures are `None` if it is empty.
#[derive(Clone)]
pub struct Densities {
    volume_by_hu: Vec<f64>,
    hu_sum: f64,
    low_attenuation_volume: f64,
}

impl Default for Densities {
    fn default() -> Self {
        Self { volume_by_hu: vec![0.0; BINS], hu_sum: 0.0, low_attenuation_volume: 0.0 }
    }
}

impl Densities {
    #[inline]
    fn add_voxel(&mut self, hu: f32, weight: f64) {
        self.volume_by_hu[bin_of(hu)] += weight;
        self.hu_sum += weight * f64::from(hu);
        self.low_attenuation_volume += if hu < LOW_ATTENUATION_HU { weight } else { 0.0 };
    }

    fn add(&mut self, other: &Self, fraction: f64) {
        add_scaled(&mut self.volume_by_hu, &other.volume_by_hu, fraction);
        self.hu_sum += fraction * other.hu_sum;
        self.low_attenuation_volume += fraction * other.low_attenuation_volume;
    }

    fn total(&self) -> Option<f64> {
        Some(self.volume_by_hu.iter().sum()).filter(|&total| total > 0.0)
    }

    pub fn mean_hu(&self) -> Option<f64> {
        Some(self.hu_sum / self.total()?)
    }

    pub fn laa950_percent(&self) -> Option<f64> {
        Some(100.0 * self.low_attenuation_volume / self.total()?)
    }

    /// The percent strictly below `hu`, after rounding to whole HU.
    pub fn percent_below(&self, hu: i32) -> Option<f64> {
        self.percent_within(LOWEST_HU..hu)
    }

    /// The percent within a range of whole HU.
    pub fn percent_within(&self, range: Range<i32>) -> Option<f64> {
        let bins = &self.volume_by_hu[bin_of(range.start as f32)..bin_of(range.end as f32)];
        Some(100.0 * bins.iter().sum::<f64>() / self.total()?)
    }

    pub fn perc15_hu(&self) -> Option<f64> {
        let total = self.total()?;
        let mut cumulative = 0.0;
        let bin = self.volume_by_hu.iter().position(|volume| {
            cumulative += volume;
            cumulative >= 0.15 * total
        })?;
        Some(f64::from(LOWEST_HU) + bin as f64)
    }

    /// The lowest HU of each bin of `width` within `range`, and its percent of the volume.
    pub fn histogram(&self, range: Range<i32>, width: i32) -> Vec<[f64; 2]> {
        let bin = |hu: i32| Some([hu.into(), self.percent_within(hu..hu + width)?]);
        range.step_by(width as usize).filter_map(bin).collect()
    }
}

#[inline]
fn bin_of(hu: f32) -> usize {
    ((hu - LOWEST_HU as f32 + 0.5) as usize).min(BINS - 1)
}

fn add_scaled(sums: &mut [f64], terms: &[f64], fraction: f64) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += fraction * term;
    }
}
