//! The preprocessed samples of one split, in memory up to a budget and on disk beyond it.

use std::path::Path;

use lungaug_core::{Frame, Sample};

use super::block::Block;
use super::preprocess::PreprocessedCase;
use super::rois::RoiReservoir;
use super::spill::{Spill, Spilled};
use crate::{Classes, Plan, Result};

enum Stored {
    InMemory(Sample<'static>),
    OnDisk(Spilled),
}

/// Where a sample lies in its case.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// The case's number in the store.
    pub case: usize,
    /// The sample's first voxel in the whole case at the target spacing.
    pub start: [usize; 3],
}

struct Entry {
    stored: Stored,
    source: Source,
    /// The number of voxels of each class, by slice and then by class.
    class_voxels: Vec<usize>,
}

/// The samples of one split at the network's target spacing: slices or ROIs for a 2D network, and volumes for a 3D one.
pub struct SampleStore {
    entries: Vec<Entry>,
    /// Each case's image as it was acquired, where the augmentation needs that.
    acquired: Vec<Option<Stored>>,
    /// The bytes that may still be taken in memory.
    free_memory: usize,
    spill: Spill,
    /// For each class, the indices of the samples that contain it.
    samples_by_class: Vec<Vec<usize>>,
    rois: Option<RoiReservoir>,
}

impl SampleStore {
    /// An empty store. Samples past `memory` bytes go to a temporary file in `folder`.
    pub fn new(plan: &Plan, memory: usize, folder: &Path) -> Result<Self> {
        Ok(Self {
            entries: Vec::new(),
            acquired: Vec::new(),
            free_memory: memory,
            spill: Spill::new(folder)?,
            samples_by_class: vec![Vec::new(); plan.classes.classes.len()],
            rois: plan.sampled_rois_per_class().map(|count| RoiReservoir::new(plan, count)),
        })
    }

    /// Preprocesses a case that is in the network's axis order, and adds its samples or draws ROIs from them.
    pub fn add(&mut self, case: &Sample, plan: &Plan) -> Result<()> {
        self.push(PreprocessedCase::new(case.borrowed(), plan, false)?, plan)
    }

    pub(super) fn push(&mut self, case: PreprocessedCase, plan: &Plan) -> Result<()> {
        for (first_slice, sample) in case.samples {
            let source = Source { case: self.acquired.len(), start: [first_slice, 0, 0] };
            match &mut self.rois {
                Some(rois) if !sample.is_roi() => rois.offer(&sample, source, plan),
                _ => self.keep(sample, source, &plan.classes)?,
            }
        }
        let acquired = case.acquired.map(|image| self.place(image)).transpose()?;
        self.acquired.push(acquired);
        Ok(())
    }

    /// Adds the ROIs that were drawn. Call it after the last [`add`](Self::add).
    pub fn close(&mut self, plan: &Plan) -> Result<()> {
        for (roi, source) in self.rois.take().into_iter().flat_map(RoiReservoir::into_rois) {
            self.keep(roi, source, &plan.classes)?;
        }
        Ok(())
    }

    fn keep(&mut self, sample: Sample<'static>, source: Source, classes: &Classes) -> Result<()> {
        let labels = sample.labels().expect("only labelled samples are kept").hard();
        let mut class_voxels = Vec::new();
        for z in 0..labels.shape()[0] {
            let histogram = labels.slice(z).histogram();
            let voxels_of = |members: &[u8]| members.iter().map(|&label| histogram[usize::from(label)]).sum::<usize>();
            class_voxels.extend(classes.classes.iter().map(|class| voxels_of(&class.members)));
        }
        for (class, indices) in self.samples_by_class.iter_mut().enumerate() {
            if class_voxels.chunks(classes.classes.len()).any(|slice| slice[class] > 0) {
                indices.push(self.entries.len());
            }
        }
        let stored = self.place(sample)?;
        self.entries.push(Entry { stored, source, class_voxels });
        Ok(())
    }

    fn place(&mut self, sample: Sample<'static>) -> Result<Stored> {
        let Some(left) = self.free_memory.checked_sub(Spill::bytes_of(&sample)) else {
            return self.spill.write(&sample).map(Stored::OnDisk);
        };
        self.free_memory = left;
        Ok(Stored::InMemory(sample))
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The whole sample with this index.
    pub fn get(&self, index: usize) -> lungaug_core::Result<Sample<'_>> {
        self.read(index, Block::whole(self.shape(index)))
    }

    /// A block of a sample, padded where it reaches outside.
    pub(super) fn read(&self, index: usize, block: Block) -> lungaug_core::Result<Sample<'_>> {
        self.entries[index].stored.read(block, &self.spill)
    }

    pub(super) fn shape(&self, index: usize) -> [usize; 3] {
        self.entries[index].stored.frame().shape
    }

    /// For each class, the indices of the samples that contain it.
    pub(super) fn samples_by_class(&self) -> &[Vec<usize>] {
        &self.samples_by_class
    }

    /// For each slice of a sample, its number of voxels of one class, or else of all classes.
    pub(super) fn voxels_by_slice(&self, index: usize, class: Option<usize>) -> impl Iterator<Item = usize> + Clone {
        let slices = self.entries[index].class_voxels.chunks(self.samples_by_class.len());
        slices.map(move |by_class| class.map_or_else(|| by_class.iter().sum(), |class| by_class[class]))
    }

    /// The image that a sample was resampled from, if it was kept.
    pub(super) fn acquired(&self, index: usize) -> Option<AcquiredImage<'_>> {
        let Source { case, start } = self.entries[index].source;
        Some(AcquiredImage { stored: self.acquired[case].as_ref()?, spill: &self.spill, sample_start: start })
    }
}

/// A case's image before resampling.
pub(super) struct AcquiredImage<'a> {
    stored: &'a Stored,
    spill: &'a Spill,
    /// See [`Source::start`].
    pub sample_start: [usize; 3],
}

impl<'a> AcquiredImage<'a> {
    pub fn frame(&self) -> Frame {
        self.stored.frame()
    }

    pub fn read(&self, block: Block) -> lungaug_core::Result<Sample<'a>> {
        self.stored.read(block, self.spill)
    }
}

impl Stored {
    fn frame(&self) -> Frame {
        match self {
            Self::InMemory(sample) => sample.frame(),
            Self::OnDisk(spilled) => spilled.frame,
        }
    }

    fn read(&self, block: Block, spill: &Spill) -> lungaug_core::Result<Sample<'_>> {
        match self {
            Self::InMemory(sample) => Ok(block.crop(sample.borrowed())),
            Self::OnDisk(spilled) => spill.read(spilled, block),
        }
    }
}
