/// The HU of the first bin. Each bin is 1 HU wide, and the outer two take what lies beyond.
const LOWEST_HU: f32 = -1400.0;
const BINS: usize = 2400;
const LOW_ATTENUATION_HU: f32 = -950.0;

/// Sums over some voxels, each weighted by its volume.
#[derive(Clone)]
pub struct Tally {
    pub by_label: [f64; 256],
    by_hu: Vec<f64>,
    hu: f64,
    low: f64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { by_label: [0.0; 256], by_hu: vec![0.0; BINS], hu: 0.0, low: 0.0 }
    }
}

impl Tally {
    #[inline]
    pub fn count(&mut self, label: u8, hu: f32, weight: f64) {
        self.by_label[usize::from(label)] += weight;
        // No noise reaches this low: it is a scanner's padding.
        if hu >= LOWEST_HU {
            self.by_hu[((hu - LOWEST_HU + 0.5) as usize).min(BINS - 1)] += weight;
            self.hu += weight * f64::from(hu);
            self.low += if hu < LOW_ATTENUATION_HU { weight } else { 0.0 };
        }
    }

    /// The sum of a share of each of `parts`.
    pub fn sum<'a>(parts: impl IntoIterator<Item = (&'a Self, f64)>) -> Self {
        let mut all = Self::default();
        for (part, share) in parts.into_iter().filter(|(_, share)| *share > 0.0) {
            let sums = all.by_label.iter_mut().chain(&mut all.by_hu).chain([&mut all.hu, &mut all.low]);
            let terms = part.by_label.iter().chain(&part.by_hu).chain([&part.hu, &part.low]);
            sums.zip(terms).for_each(|(sum, term)| *sum += share * term);
        }
        all
    }

    pub fn volume(&self) -> f64 {
        self.by_label.iter().sum()
    }

    /// The mean HU, LAA-950 and Perc15, if there is anything to take them of.
    pub fn density(&self) -> Option<[f64; 3]> {
        let (total, mut below) = (self.by_hu.iter().sum::<f64>(), 0.0);
        let bin = self.by_hu.iter().position(|weight| {
            below += weight;
            below > 0.0 && below >= 0.15 * total
        })?;
        Some([self.hu / total, 100.0 * self.low / total, f64::from(LOWEST_HU) + bin as f64])
    }

    /// The lowest HU of each bin of `width` within `range`, and its percent of the volume.
    pub fn histogram(&self, range: std::ops::Range<i32>, width: usize) -> Vec<[f64; 2]> {
        let (total, bins) = (self.by_hu.iter().sum::<f64>(), &self.by_hu[(range.start - LOWEST_HU as i32) as usize..]);
        let bar = |(hu, bins): (i32, &[f64])| [hu.into(), 100.0 * bins.iter().sum::<f64>() / total];
        range.step_by(width).zip(bins.chunks(width)).filter(|_| total > 0.0).map(bar).collect()
    }
}
