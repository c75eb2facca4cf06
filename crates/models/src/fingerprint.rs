use std::collections::BTreeMap;

use lungaug_core::warp::Border;
use lungaug_core::{Extremes, Frame, Laterality, Sample, Scale, Seed, Voxels};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The values that are sampled from all cases together, and the most and the least from one.
const SAMPLED_VALUES: usize = 1 << 22;
const PER_CASE: [usize; 2] = [2048, 8];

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
    /// How each of them is spread.
    spreads: Vec<Spread>,
    /// Some of its values, drawn at random.
    pub(crate) values: Vec<f32>,
    /// See [`image_hash`].
    pub image_hash: Option<u64>,
    /// A hash of its masks and its grid.
    markings: u64,
}

impl CaseFingerprint {
    /// Surveys one of `cases` cases, whose slices lie along z.
    pub fn of(sample: &Sample, cases: usize) -> lungaug_core::Result<Self> {
        let (image, mut draws) = (sample.image().values(), Seed::new(0).draws());
        let (labels, spreads) = sample.labels().map(|labels| Spread::of_each(&labels.hard())).unwrap_or_default();
        Ok(Self {
            frame: sample.frame(),
            scale: sample.scale,
            extremes: sample.image().extremes()?,
            is_roi: sample.border == Border::Reflect,
            laterality: sample.laterality.clone(),
            labels,
            spreads,
            values: (0..(SAMPLED_VALUES / cases.max(1)).clamp(PER_CASE[1], PER_CASE[0]).min(image.len()))
                .map(|_| image[draws.below(image.len())])
                .collect(),
            image_hash: image_hash(sample.image()),
            markings: markings(sample),
        })
    }

    /// A hash of all that training reads from these cases, in this order.
    pub fn digest<'a>(cases: impl IntoIterator<Item = &'a Self>) -> u64 {
        let hashes: Vec<_> = cases.into_iter().map(|case| [case.image_hash.unwrap_or(0), case.markings]).collect();
        xxh3_64(bytemuck::cast_slice(&hashes)) >> 11
    }
}

/// Counts of one label's pixels, of those in the first half of their row, and of the runs along x that they form.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spread {
    pixels: usize,
    on_left: usize,
    runs: usize,
}

impl Spread {
    fn add(&mut self, Self { pixels, on_left, runs }: Self) {
        *self = Self { pixels: self.pixels + pixels, on_left: self.on_left + on_left, runs: self.runs + runs };
    }

    fn of_each(labels: &Voxels<u8>) -> (Vec<u8>, Vec<Self>) {
        let (mut by_label, width) = ([Self::default(); 256], labels.shape()[2]);
        for row in labels.values().chunks(width) {
            let mut left = width / 2;
            for run in row.chunk_by(|a, b| a == b) {
                by_label[usize::from(run[0])].add(Self { pixels: run.len(), on_left: run.len().min(left), runs: 1 });
                left = left.saturating_sub(run.len());
            }
        }
        (0..=u8::MAX).zip(by_label).filter(|(_, spread)| spread.pixels > 0).unzip()
    }

    /// That of each label that is not `ignored`, over all cases.
    pub fn pooled(cases: &[CaseFingerprint], ignored: &[u8]) -> Vec<Self> {
        let mut by_label = BTreeMap::<u8, Self>::new();
        let all = cases.iter().flat_map(|case| case.labels.iter().zip(&case.spreads));
        all.filter(|(label, _)| !ignored.contains(label))
            .for_each(|(&label, &spread)| by_label.entry(label).or_default().add(spread));
        by_label.into_values().collect()
    }

    /// The mean width of its regions.
    pub fn width(&self) -> f64 {
        self.pixels as f64 / self.runs as f64
    }

    pub fn share_on_left(&self) -> f64 {
        self.on_left as f64 / self.pixels as f64
    }
}

fn markings(sample: &Sample) -> u64 {
    let mut hasher = Xxh3::new();
    sample.labels().iter().for_each(|labels| hasher.update(labels.hard().values()));
    sample.lungs().iter().for_each(|lungs| hasher.update(lungs.values()));
    hasher.update(bytemuck::cast_slice(&sample.frame().spacing.unwrap_or_default()));
    hasher.digest()
}

/// A hash that recognises an image under another name, and reveals nothing of it. A blank image has none.
pub fn image_hash(image: &Voxels<f32>) -> Option<u64> {
    let is_blank = image.values().iter().all(|&value| value == image.values()[0]);
    // 53 bits, which every JSON reader holds exactly.
    (!is_blank).then(|| xxh3_64(bytemuck::cast_slice(image.values())) >> 11)
}
