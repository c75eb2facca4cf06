//! The stored form of what a pipeline drew.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::erased::decode;
use crate::{Error, Frame, Group, Laterality, Pipeline, Result, Sample, Shape};

const FORMAT: u32 = 1;

/// The random parameters of one application of a pipeline. [`Pipeline::replay`] repeats it exactly, and
/// [`Pipeline::invert`] undoes its warps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of this format.
    pub format: u32,
    /// The pipeline, with every parameter spelt out.
    pub pipeline: String,
    /// The size of the sample that was drawn for.
    pub shape_zyx: [usize; 3],
    /// Its spacing, which is `Some(None)` if it had none. A record that lacks the entry cannot be inverted.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub spacing_zyx: Option<Option<[f64; 3]>>,
    /// Its left-right axis and its sided labels, which decide what a flip swaps.
    #[serde(default, skip_serializing_if = "Laterality::is_default")]
    pub laterality: Laterality,
    /// One entry for each step.
    pub steps: Vec<StepRecord>,
}

/// What one step drew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    /// The step's name.
    pub name: String,
    /// Whether it ran, which `p` decides.
    pub applied: bool,
    /// Its draw. That of a group is the index of its branch.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub drawn: Value,
    /// The steps of a group's branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// The partner of a mix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partner: Option<PartnerRecord>,
}

/// Which partner a mix took, and what the steps before the mix drew for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartnerRecord {
    /// Its index among the partners.
    pub index: usize,
    /// One entry for each earlier step.
    pub steps: Vec<StepRecord>,
}

/// Tells an entry that is null from one that is missing.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl StepRecord {
    /// Fails unless there is one record for each of `count` steps.
    pub(super) fn check_count(records: &[Self], count: usize) -> Result<()> {
        if records.len() == count {
            return Ok(());
        }
        Err(Error::Record("its steps are not those of its pipeline".into()))
    }

    /// The branch of `group` that was drawn.
    pub(super) fn branch_of<'g>(&self, group: &'g dyn Group) -> Result<&'g Pipeline> {
        let branch = group.branches().get(decode::<usize>(&self.drawn)?);
        branch.ok_or_else(|| Error::Record("it names a branch that does not exist".into()))
    }
}

impl Record {
    pub(super) fn new(pipeline: &Pipeline, input: Frame, laterality: Laterality, steps: Vec<StepRecord>) -> Self {
        Self {
            format: FORMAT,
            pipeline: pipeline.text.to_string(),
            shape_zyx: input.shape,
            spacing_zyx: Some(input.spacing),
            laterality,
            steps,
        }
    }

    /// Fails unless the record can be replayed with this pipeline on this sample.
    pub(super) fn check(&self, pipeline: &Pipeline, sample: &Sample) -> Result<()> {
        self.check_pipeline(pipeline)?;
        let recorded = Shape(self.shape_zyx);
        let given = Shape(sample.frame().shape);
        if recorded != given {
            return Err(Error::Record(format!("it was drawn for an image of {recorded}, and this one is {given}")));
        }
        Ok(())
    }

    /// The grid that the record was drawn for. Fails unless it is a record of this pipeline.
    pub(super) fn input_frame(&self, pipeline: &Pipeline) -> Result<Frame> {
        self.check_pipeline(pipeline)?;
        let Some(spacing) = self.spacing_zyx else {
            return Err(Error::invalid(
                "the record has no `spacing_zyx`, which an inverse needs; replay it on its image, and invert the \
                 record of that replay",
            ));
        };
        let frame = Frame { shape: self.shape_zyx, spacing };
        let checked = Shape(frame.shape).checked_len().and(frame.check_spacing());
        checked.map_err(|error| Error::Record(error.to_string()))?;
        Ok(frame)
    }

    fn check_pipeline(&self, pipeline: &Pipeline) -> Result<()> {
        // Parsing again fills in any parameter that was added since the record was made.
        let same_pipeline = || {
            *self.pipeline == *pipeline.text
                || self.pipeline.parse().is_ok_and(|own: Pipeline| own.text == pipeline.text)
        };
        let fault = if self.format > FORMAT {
            format!("it has format {}, from a newer lungaug; upgrade to read it", self.format)
        } else if !same_pipeline() {
            format!("it was made by `{}`; replay it with that pipeline", self.pipeline)
        } else {
            return Ok(());
        };
        Err(Error::Record(fault))
    }
}
