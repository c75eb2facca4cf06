//! The stored form of what a pipeline drew.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Laterality, Pipeline, Result, Sample, Shape};

const FORMAT: u32 = 1;

/// The random parameters of one application of a pipeline. [`Pipeline::replay`] repeats it exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of this format.
    pub format: u32,
    /// The pipeline, with every parameter spelt out.
    pub pipeline: String,
    /// The size of the sample that was drawn for.
    pub shape_zyx: [usize; 3],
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

impl Record {
    pub(super) fn new(
        pipeline: &Pipeline,
        shape_zyx: [usize; 3],
        laterality: Laterality,
        steps: Vec<StepRecord>,
    ) -> Self {
        Self { format: FORMAT, pipeline: pipeline.text.to_string(), shape_zyx, laterality, steps }
    }

    /// Fails unless the record can be replayed with this pipeline on this sample.
    pub(super) fn check(&self, pipeline: &Pipeline, sample: &Sample) -> Result<()> {
        let recorded = Shape(self.shape_zyx);
        let given = Shape(sample.frame().shape);
        // Parsing again fills in any parameter that was added since the record was made.
        let same_pipeline = || {
            *self.pipeline == *pipeline.text
                || self.pipeline.parse().is_ok_and(|own: Pipeline| own.text == pipeline.text)
        };
        let fault = if self.format > FORMAT {
            format!("it has format {}, from a newer lungaug; upgrade to read it", self.format)
        } else if !same_pipeline() {
            format!("it was made by `{}`; replay it with that pipeline", self.pipeline)
        } else if recorded != given {
            format!("it was drawn for an image of {recorded}, and this one is {given}")
        } else {
            return Ok(());
        };
        Err(Error::Record(fault))
    }
}
