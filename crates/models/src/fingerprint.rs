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
/// About this many intensities give a label's range in one case.
const VALUES_PER_LABEL: usize = 512;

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
    /// The 5th and the 95th percentile of the image under each of those labels.
    intensity_ranges: Vec<[f32; 2]>,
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
        let map = sample.labels().map(|labels| labels.hard());
        let (labels, label_statistics) = map.as_ref().map(LabelStatistics::of_each).unwrap_or_default();
        let intensity_ranges =
            map.map(|map| intensity_ranges(image, map.values(), &labels, &label_statistics)).unwrap_or_default();
        Ok(Self {
            frame: sample.frame(),
            scale: sample.scale,
            extremes: sample.image().extremes()?,
            is_roi: sample.is_roi(),
            laterality: sample.laterality.clone(),
            labels,
            label_statistics,
            intensity_ranges,
            values,
            image_hash: image_hash(sample.image()),
            mask_hash: mask_hash(sample),
        })
    }

    /// The 5th and the 95th percentile of the image under a label, if the case holds it.
    pub(crate) fn intensity_range(&self, label: u8) -> Option<[f32; 2]> {
        Some(self.intensity_ranges[self.labels.binary_search(&label).ok()?])
    }

    /// A hash of all that training reads from these cases, in this order.
    pub fn digest<'a>(cases: impl IntoIterator<Item = &'a Self>) -> u64 {
        let hashes: Vec<_> = cases.into_iter().map(|case| [case.image_hash.unwrap_or(0), case.mask_hash]).collect();
        xxh3_64(bytemuck::cast_slice(&hashes)) >> 11
    }
}

/// Voxel counts that show how wide one label's regions are, and in which part of the image they lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LabelStatistics {
    pub voxels: usize,
    /// The voxels in the first half of the image along z, y and x.
    in_first_half: [usize; 3],
    /// The runs of consecutive voxels along x.
    runs: usize,
}

impl LabelStatistics {
    fn add(&mut self, other: Self) {
        self.voxels += other.voxels;
        self.in_first_half = [0, 1, 2].map(|axis| self.in_first_half[axis] + other.in_first_half[axis]);
        self.runs += other.runs;
    }

    /// The labels that occur, and the statistics of each.
    fn of_each(labels: &Voxels<u8>) -> (Vec<u8>, Vec<Self>) {
        let [depth, height, width] = labels.shape();
        let mut by_label = [Self::default(); 256];
        for (number, row) in labels.values().chunks(width).enumerate() {
            let is_lower = number / height < depth / 2;
            let is_in_front = number % height < height / 2;
            let mut until_middle = width / 2;
            for run in row.chunk_by(|a, b| a == b) {
                let voxels = run.len();
                let in_first_half =
                    [voxels * usize::from(is_lower), voxels * usize::from(is_in_front), voxels.min(until_middle)];
                by_label[usize::from(run[0])].add(Self { voxels, in_first_half, runs: 1 });
                until_middle = until_middle.saturating_sub(voxels);
            }
        }
        (0..=u8::MAX).zip(by_label).filter(|(_, statistics)| statistics.voxels > 0).unzip()
    }

    /// The statistics of each label, over all cases.
    pub fn pooled(cases: &[CaseFingerprint]) -> BTreeMap<u8, Self> {
        let mut by_label = BTreeMap::<u8, Self>::new();
        for case in cases {
            for (&label, &statistics) in case.labels.iter().zip(&case.label_statistics) {
                by_label.entry(label).or_default().add(statistics);
            }
        }
        by_label
    }

    /// The mean width of the label's regions, in pixels.
    pub fn mean_width(&self) -> f64 {
        self.voxels as f64 / self.runs as f64
    }

    pub fn fraction_in_first_half(&self, axis: usize) -> f64 {
        self.in_first_half[axis] as f64 / self.voxels as f64
    }
}

/// For each of the `labels` in `map`, the 5th and the 95th percentile of evenly spaced voxels of the image under it.
fn intensity_ranges(image: &[f32], map: &[u8], labels: &[u8], statistics: &[LabelStatistics]) -> Vec<[f32; 2]> {
    let mut values = vec![Vec::new(); labels.len()];
    let mut seen = vec![0; labels.len()];
    let mut start = 0;
    for run in map.chunk_by(|a, b| a == b) {
        let index = labels.partition_point(|&label| label < run[0]);
        let stride = statistics[index].voxels.div_ceil(VALUES_PER_LABEL);
        let until_next = usize::next_multiple_of(seen[index], stride) - seen[index];
        values[index].extend(image[start..][..run.len()].iter().skip(until_next).step_by(stride));
        seen[index] += run.len();
        start += run.len();
    }
    let range = |mut values: Vec<f32>| {
        values.sort_unstable_by(f32::total_cmp);
        let tail = values.len() / 20;
        [values[tail], values[values.len() - 1 - tail]]
    };
    values.into_iter().map(range).collect()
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
