//! The fingerprint of a case, as in nnU-Net: the few statistics that planning needs, and hashes that identify it.

use std::collections::{BTreeMap, HashMap};

use lungaug_core::{Extremes, Frame, Laterality, Sample, Scale, Seed, Voxels};
use lungaug_dataset::{Case, DataSet};
use lungaug_io::Fault;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The number of intensities that are sampled from all cases together, and its bounds for one case.
const SAMPLED_VALUES: usize = 1 << 22;
const MIN_VALUES_PER_CASE: usize = 8;
const MAX_VALUES_PER_CASE: usize = 2048;

/// What planning needs to know of one case, so that the case itself need not stay in memory.
#[derive(Clone, Debug)]
pub struct CaseFingerprint {
    pub(crate) frame: Frame,
    pub(crate) scale: Scale,
    pub(crate) extremes: Extremes,
    pub(crate) is_roi: bool,
    pub(crate) laterality: Laterality,
    /// The labels that it holds.
    pub labels: Vec<u8>,
    /// The statistics of each of those labels.
    label_statistics: Vec<LabelStatistics>,
    /// A random sample of its intensities.
    pub(crate) values: Vec<f32>,
    /// See [`image_hash`].
    pub image_hash: Option<u64>,
    /// A hash of its masks and its grid.
    mask_hash: u64,
}

impl CaseFingerprint {
    /// The fingerprint of one case, whose slices lie along z, in a data set of `case_count` cases.
    pub fn of(sample: &Sample, case_count: usize) -> lungaug_core::Result<Self> {
        let image = sample.image().values();
        let value_count = (SAMPLED_VALUES / case_count.max(1)).clamp(MIN_VALUES_PER_CASE, MAX_VALUES_PER_CASE);
        let mut draws = Seed::new(0).draws();
        let values = (0..value_count.min(image.len())).map(|_| image[draws.below(image.len())]).collect();
        let (labels, label_statistics) =
            sample.labels().map(|labels| LabelStatistics::of_each(&labels.hard())).unwrap_or_default();
        Ok(Self {
            frame: sample.frame(),
            scale: sample.scale,
            extremes: sample.image().extremes()?,
            is_roi: sample.is_roi(),
            laterality: sample.laterality.clone(),
            labels,
            label_statistics,
            values,
            image_hash: image_hash(sample.image()),
            mask_hash: mask_hash(sample),
        })
    }

    /// A hash of all that training reads from these cases, in this order.
    pub fn digest<'a>(cases: impl IntoIterator<Item = &'a Self>) -> u64 {
        let hashes: Vec<_> = cases.into_iter().map(|case| [case.image_hash.unwrap_or(0), case.mask_hash]).collect();
        xxh3_64(bytemuck::cast_slice(&hashes)) >> 11
    }
}

/// Pixel counts that show how wide one label's regions are, and on which side of the image they lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LabelStatistics {
    pixels: usize,
    /// The pixels in the first half of their row.
    pixels_on_left: usize,
    /// The runs of consecutive pixels along x.
    runs: usize,
}

impl LabelStatistics {
    fn add(&mut self, other: Self) {
        self.pixels += other.pixels;
        self.pixels_on_left += other.pixels_on_left;
        self.runs += other.runs;
    }

    /// The labels that occur, and the statistics of each.
    fn of_each(labels: &Voxels<u8>) -> (Vec<u8>, Vec<Self>) {
        let width = labels.shape()[2];
        let mut by_label = [Self::default(); 256];
        for row in labels.values().chunks(width) {
            let mut until_middle = width / 2;
            for run in row.chunk_by(|a, b| a == b) {
                let pixels = run.len();
                by_label[usize::from(run[0])].add(Self { pixels, pixels_on_left: pixels.min(until_middle), runs: 1 });
                until_middle = until_middle.saturating_sub(pixels);
            }
        }
        (0..=u8::MAX).zip(by_label).filter(|(_, statistics)| statistics.pixels > 0).unzip()
    }

    /// The statistics of each label that is not `ignored`, over all cases.
    pub fn pooled(cases: &[CaseFingerprint], ignored: &[u8]) -> Vec<Self> {
        let mut by_label = BTreeMap::<u8, Self>::new();
        for case in cases {
            for (&label, &statistics) in case.labels.iter().zip(&case.label_statistics) {
                if !ignored.contains(&label) {
                    by_label.entry(label).or_default().add(statistics);
                }
            }
        }
        by_label.into_values().collect()
    }

    /// The mean width of the label's regions, in pixels.
    pub fn mean_width(&self) -> f64 {
        self.pixels as f64 / self.runs as f64
    }

    pub fn fraction_on_left(&self) -> f64 {
        self.pixels_on_left as f64 / self.pixels as f64
    }
}

/// Detects data leakage: the same image in two splits, under different names.
#[derive(Default)]
pub struct LeakCheck<'a> {
    first_with_hash: HashMap<u64, &'a Case>,
}

impl<'a> LeakCheck<'a> {
    /// Adds a case with its [`image_hash`]. Fails if an earlier case of another split has the same image.
    pub fn check(&mut self, data: &DataSet, case: &'a Case, image_hash: Option<u64>) -> lungaug_io::Result<()> {
        let Some(hash) = image_hash else { return Ok(()) };
        let first = *self.first_with_hash.entry(hash).or_insert(case);
        if first.split == case.split {
            return Ok(());
        }
        let message = format!("a {} image ({}) has the same pixels; remove one of the two", first.split, first.place());
        Err(data.locate_error(case, Fault::content(message).at(&case.image)))
    }
}

fn mask_hash(sample: &Sample) -> u64 {
    let mut hasher = Xxh3::new();
    if let Some(labels) = sample.labels() {
        hasher.update(labels.hard().values());
    }
    if let Some(lungs) = sample.lungs() {
        hasher.update(lungs.values());
    }
    hasher.update(bytemuck::cast_slice(&sample.frame().spacing.unwrap_or_default()));
    hasher.digest()
}

/// A hash that recognises an image under another name, and reveals nothing of it. A blank image has none.
pub fn image_hash(image: &Voxels<f32>) -> Option<u64> {
    let is_blank = image.values().iter().all(|&value| value == image.values()[0]);
    // 53 bits, which every JSON reader holds exactly.
    (!is_blank).then(|| xxh3_64(bytemuck::cast_slice(image.values())) >> 11)
}
