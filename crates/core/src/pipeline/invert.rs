//! Maps images and labels back through the warps of a record.

use super::{Pipeline, Record, Step, StepRecord};
use crate::erased::Action;
use crate::warp::{Border, Chain, Interpolation, Mapping, Swaps};
use crate::{Error, Frame, Laterality, Result, Sample, Shape, Voxels};

/// The inverse of the warps that a record drew: from the grid of the pipeline's result back to that of its input.
///
/// Intensity steps and mixes are not undone. What the warps left out of the field of view takes a fill value.
#[derive(Clone, Debug)]
pub struct Inverse {
    /// One map for each resampling of the pipeline, the last first.
    mappings: Vec<Mapping>,
    /// The size of the pipeline's result.
    shape: [usize; 3],
    /// How far the pipeline moved the first voxel.
    origin_shift: [f64; 3],
}

impl Pipeline {
    /// Maps a sample on the grid of this pipeline's result back through the warps of `record`, and swaps back the
    /// labels that flips swapped. [`inverse`](Self::inverse) serves single arrays, such as a network's probabilities.
    pub fn invert<'a>(&self, record: &Record, mut sample: Sample<'a>) -> Result<Sample<'a>> {
        let inverse = self.inverse(record)?;
        inverse.check_shape("image", sample.frame().shape)?;
        for mapping in &inverse.mappings {
            mapping.resample(&mut sample);
        }
        for (own, shift) in sample.origin_shift.iter_mut().zip(inverse.origin_shift) {
            *own -= shift;
        }
        Ok(sample)
    }

    /// The inverse of the warps of `record`, which this pipeline must have made.
    pub fn inverse(&self, record: &Record) -> Result<Inverse> {
        let input = record.input_frame(self)?;
        let mut builder = InverseBuilder {
            laterality: &record.laterality,
            pending: Chain::default(),
            input,
            inverse: Inverse { mappings: Vec::new(), shape: input.shape, origin_shift: [0.0; 3] },
        };
        builder.add_steps(&self.steps, &record.steps)?;
        builder.flush()?;
        Ok(builder.inverse)
    }
}

impl Inverse {
    /// This inverse with another interpolation of images. The default is linear, which keeps probabilities in range.
    pub fn with_interpolation(mut self, interpolation: Interpolation) -> Self {
        for mapping in &mut self.mappings {
            mapping.interpolation = Some(interpolation);
        }
        self
    }

    /// Maps back an image, or one class's probabilities. See [`label`](Self::label) for which class they then are.
    pub fn image<'a>(&self, image: Voxels<'a, f32>, fill: f32) -> Result<Voxels<'a, f32>> {
        self.check_shape("image", image.shape())?;
        Ok(self.mappings.iter().fold(image, |image, mapping| mapping.image(&image, fill)))
    }

    /// Maps back a label map.
    pub fn labels<'a>(&self, labels: Voxels<'a, u8>, fill: u8) -> Result<Voxels<'a, u8>> {
        self.mask(labels, fill, |mapping| mapping.swaps.clone())
    }

    /// Maps back a label map whose labels no flip swaps.
    pub fn unsided_labels<'a>(&self, labels: Voxels<'a, u8>, fill: u8) -> Result<Voxels<'a, u8>> {
        self.mask(labels, fill, |_| Swaps::default())
    }

    /// Maps back a lung mask.
    pub fn lungs<'a>(&self, lungs: Voxels<'a, u8>) -> Result<Voxels<'a, u8>> {
        self.mask(lungs, 0, |mapping| mapping.lung_swaps.clone())
    }

    fn mask<'a>(&self, mut mask: Voxels<'a, u8>, fill: u8, swaps_of: fn(&Mapping) -> Swaps) -> Result<Voxels<'a, u8>> {
        self.check_shape("mask", mask.shape())?;
        for mapping in &self.mappings {
            mask = mapping.mask(&mask, mapping.border.unwrap_or(Border::Air), fill, &swaps_of(mapping));
        }
        Ok(mask)
    }

    /// The input's label for a label of the result. They differ where a flip swapped left and right.
    pub fn label(&self, label: u8) -> u8 {
        self.mappings.iter().fold(label, |label, mapping| mapping.swaps.label(label))
    }

    fn check_shape(&self, what: &str, shape: [usize; 3]) -> Result<()> {
        if shape == self.shape {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the {what} is {} but the record's result is {}; give an array on the grid of that result",
            Shape(shape),
            Shape(self.shape)
        )))
    }
}

/// Follows a record as the pipeline ran it, and inverts together the warps that were resampled together. One map for
/// all would fill what a crop removed with what a later padding added.
struct InverseBuilder<'r> {
    laterality: &'r Laterality,
    pending: Chain,
    /// The grid that the pending warps start from.
    input: Frame,
    inverse: Inverse,
}

impl InverseBuilder<'_> {
    fn add_steps(&mut self, steps: &[Step], records: &[StepRecord]) -> Result<()> {
        StepRecord::check_count(records, steps.len())?;
        for (step, record) in steps.iter().zip(records).filter(|(_, record)| record.applied) {
            self.add_step(step, record).map_err(|error| error.in_step(step.descriptor.name))?;
        }
        Ok(())
    }

    fn add_step(&mut self, step: &Step, record: &StepRecord) -> Result<()> {
        match &step.action {
            Action::Warp(warp) => {
                let frame = self.pending.frame(self.input);
                let mapping = warp.mapping(&record.drawn, frame)?;
                if mapping.pads(frame) {
                    self.flush()?;
                }
                self.pending.append(mapping, self.laterality)
            }
            Action::Group(group) => self.add_steps(&record.branch_of(group.as_ref())?.steps, &record.steps),
            Action::Intensity(_) | Action::Mix(_) => self.flush(),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let Some(fused) = pending.fused() else { return Ok(()) };
        let mapping = fused.inverse(self.input).ok_or_else(|| Error::Record("its warps have no inverse".into()))?;
        self.inverse.mappings.insert(0, mapping);
        self.inverse.shape = fused.frame.shape;
        self.inverse.origin_shift = pending.moved_origin(self.inverse.origin_shift, self.input);
        self.input = fused.frame;
        Ok(())
    }
}
