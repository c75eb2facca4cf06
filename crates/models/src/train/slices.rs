//! The preprocessed slices of one split, in memory up to a budget and on disk beyond it.

use std::path::Path;

use lungaug_core::{Frame, Sample, SidedLabels};

use super::rois::RoiReservoir;
use super::spill::{Spill, Spilled};
use crate::{Classes, Domain, Plan, Result};

enum Slice {
    InMemory(Sample<'static>),
    OnDisk(Spilled),
}

/// The slices of one split, at the network's target spacing.
pub struct SliceStore {
    slices: Vec<Slice>,
    /// The bytes that slices may still take in memory.
    free_memory: usize,
    spill: Spill,
    /// For each class, the indices of the slices that contain it.
    slices_by_class: Vec<Vec<usize>>,
    rois: Option<RoiReservoir>,
}

impl Plan {
    /// The slices of a case that contain any class, resampled to the target spacing. The case's slices must lie along z.
    pub fn slices(&self, case: &Sample) -> Vec<Sample<'static>> {
        let indices = self.classes.indices();
        let is_labelled = |slice: &Sample| {
            let labels = slice.labels().map(|labels| labels.hard().distinct()).unwrap_or_default();
            labels.into_iter().any(|label| indices[usize::from(label)] != Classes::NONE)
        };
        let resized = |mut slice: Sample<'static>| {
            self.preprocessing.resize(slice.frame()).resample(&mut slice);
            slice.laterality.labels.clone_from(&self.laterality.labels);
            // The lung mask only guides where patches are cropped, so a flip need not swap its sides.
            slice.laterality.lungs = SidedLabels::default();
            slice.fill_label = self.classes.unused_label();
            if slice.is_roi() { self.as_roi(slice) } else { slice }
        };
        (0..case.frame().shape[0]).map(|z| case.slice(z)).filter(is_labelled).map(resized).collect()
    }

    /// An ROI is too small to show where air lies, so it takes the scale of the data set.
    pub(super) fn as_roi(&self, mut roi: Sample<'static>) -> Sample<'static> {
        [roi.scale.floor, roi.scale.ceiling] = self.preprocessing.window;
        roi.scale.calibration = (self.preprocessing.domain == Domain::Hu).then_some([0.0, 1000.0]);
        roi.mark_as_roi();
        roi
    }
}

impl SliceStore {
    /// An empty set. Slices past `memory` bytes go to a temporary file in `folder`.
    pub fn new(plan: &Plan, memory: usize, folder: &Path) -> Result<Self> {
        Ok(Self {
            slices: Vec::new(),
            free_memory: memory,
            spill: Spill::new(folder)?,
            slices_by_class: vec![Vec::new(); plan.classes.classes.len()],
            rois: plan.sampled_rois_per_class().map(|count| RoiReservoir::new(plan, count)),
        })
    }

    /// Adds a slice from [`Plan::slices`], or samples ROIs from it.
    pub fn push(&mut self, slice: Sample<'static>, plan: &Plan) -> Result<()> {
        match &mut self.rois {
            Some(rois) if !slice.is_roi() => rois.offer(&slice, plan),
            _ => self.keep(slice, &plan.classes)?,
        }
        Ok(())
    }

    /// Adds the ROIs that were sampled. Call it after the last [`push`](Self::push).
    pub fn close(&mut self, plan: &Plan) -> Result<()> {
        for roi in self.rois.take().into_iter().flat_map(RoiReservoir::into_rois) {
            self.keep(roi, &plan.classes)?;
        }
        Ok(())
    }

    /// For each class, how many slices hold it.
    pub fn class_counts(&self) -> impl Iterator<Item = usize> {
        self.slices_by_class.iter().map(Vec::len)
    }

    fn keep(&mut self, slice: Sample<'static>, classes: &Classes) -> Result<()> {
        let labels = slice.labels().map(|labels| labels.hard().distinct()).unwrap_or_default();
        for (indices, class) in self.slices_by_class.iter_mut().zip(&classes.classes) {
            if class.members.iter().any(|label| labels.contains(label)) {
                indices.push(self.slices.len());
            }
        }
        let bytes = Spill::bytes_of(&slice);
        if bytes <= self.free_memory {
            self.free_memory -= bytes;
            self.slices.push(Slice::InMemory(slice));
        } else {
            self.slices.push(Slice::OnDisk(self.spill.write(&slice)?));
        }
        Ok(())
    }

    /// The number of slices.
    pub fn len(&self) -> usize {
        self.slices.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// The slice with this index.
    pub fn get(&self, index: usize) -> lungaug_core::Result<Sample<'_>> {
        match &self.slices[index] {
            Slice::InMemory(slice) => Ok(slice.borrowed()),
            Slice::OnDisk(spilled) => self.spill.read(spilled),
        }
    }

    pub(super) fn frame(&self, index: usize) -> Frame {
        match &self.slices[index] {
            Slice::InMemory(slice) => slice.frame(),
            Slice::OnDisk(spilled) => spilled.frame,
        }
    }

    pub(super) fn slices_by_class(&self) -> &[Vec<usize>] {
        &self.slices_by_class
    }
}
