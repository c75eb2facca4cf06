use std::path::Path;

use lungaug_core::warp::Border;
use lungaug_core::{Frame, Sample};

use super::rois::RoiDraw;
use super::spill::{Spill, Spilled};
use crate::{Classes, Domain, Plan, Result};

enum Slice {
    InMemory(Sample<'static>),
    OnDisk(Spilled),
}

/// The slices of one split, at the resolution that the network works at.
pub struct SliceSet {
    slices: Vec<Slice>,
    /// The bytes that slices may still take in memory.
    room: usize,
    spill: Spill,
    /// For each class, the slices that hold it.
    holders: Vec<Vec<usize>>,
    rois: Option<RoiDraw>,
}

impl Plan {
    /// The slices of a case that hold any counted label, resized. The case's slices must lie along z.
    pub fn slices(&self, case: &Sample) -> Vec<Sample<'static>> {
        let indices = self.classes.indices();
        let is_labelled = |slice: &Sample| {
            let labels = slice.labels().map(|labels| labels.hard().distinct()).unwrap_or_default();
            labels.into_iter().any(|label| indices[usize::from(label)] != Classes::NONE)
        };
        let resized = |mut slice: Sample<'static>| {
            self.preprocessing.resize(slice.frame()).resample(&mut slice);
            slice.laterality.labels.clone_from(&self.laterality.labels);
            slice.fill_label = self.classes.unused_label();
            if slice.border == Border::Reflect { self.as_roi(slice) } else { slice }
        };
        (0..case.frame().shape[0]).map(|z| case.slice(z)).filter(is_labelled).map(resized).collect()
    }

    /// An ROI is too small to show where air lies, so it takes the scale of the data set.
    pub(super) fn as_roi(&self, mut roi: Sample<'static>) -> Sample<'static> {
        [roi.scale.floor, roi.scale.ceiling] = self.preprocessing.window;
        roi.scale.calibration = (self.preprocessing.domain == Domain::Hu).then_some([0.0, 1000.0]);
        roi.border = Border::Reflect;
        roi
    }
}

impl SliceSet {
    /// An empty set. Slices past `memory` bytes go to a temporary file in `folder`.
    pub fn new(plan: &Plan, memory: usize, folder: &Path) -> Result<Self> {
        let (holders, rois) =
            (vec![Vec::new(); plan.classes.classes.len()], plan.draws_rois.then(|| RoiDraw::new(plan)));
        Ok(Self { slices: Vec::new(), room: memory, spill: Spill::new(folder)?, holders, rois })
    }

    /// Adds a slice from [`Plan::slices`], or draws ROIs from it.
    pub fn push(&mut self, slice: Sample<'static>, plan: &Plan) -> Result<()> {
        match &mut self.rois {
            Some(rois) if slice.border != Border::Reflect => rois.offer(&slice, plan),
            _ => self.keep(slice, &plan.classes)?,
        }
        Ok(())
    }

    /// Adds the ROIs that were drawn. It follows the last [`push`](Self::push).
    pub fn close(&mut self, plan: &Plan) -> Result<()> {
        self.rois.take().into_iter().flat_map(RoiDraw::into_rois).try_for_each(|roi| self.keep(roi, &plan.classes))
    }

    /// For each class, how many slices hold it.
    pub fn class_counts(&self) -> impl Iterator<Item = usize> {
        self.holders.iter().map(Vec::len)
    }

    fn keep(&mut self, slice: Sample<'static>, classes: &Classes) -> Result<()> {
        let labels = slice.labels().map(|labels| labels.hard().distinct()).unwrap_or_default();
        for (holders, class) in self.holders.iter_mut().zip(&classes.classes) {
            holders.extend(class.members.iter().any(|label| labels.contains(label)).then_some(self.slices.len()));
        }
        let room = self.room.checked_sub(Spill::bytes_of(&slice));
        self.room = room.unwrap_or(self.room);
        self.slices.push(if room.is_some() {
            Slice::InMemory(slice)
        } else {
            Slice::OnDisk(self.spill.write(&slice)?)
        });
        Ok(())
    }

    /// How many slices there are.
    pub fn len(&self) -> usize {
        self.slices.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// One of them.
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

    pub(super) fn holders(&self) -> &[Vec<usize>] {
        &self.holders
    }
}
