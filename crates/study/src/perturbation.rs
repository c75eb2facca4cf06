//! Perturbations: pipelines that change the test scans, to show how a model holds up on another scanner.

use lungaug_core::params::Mm;
use lungaug_core::prelude::*;
use lungaug_core::{Error, Result};
use lungaug_metrics::Scores;
use lungaug_protocol::{Dose, Kernel, SliceThickness};
use serde::{Serialize, Serializer};

/// A pipeline that scans pass through at their acquired resolution, before a model labels them.
#[derive(Clone, Debug, Serialize)]
pub struct Perturbation {
    /// The pipeline. JSON has it without its default parameters.
    #[serde(serialize_with = "concise")]
    pub pipeline: Pipeline,
    /// Its place in a sweep of the [preset](Self::PRESET), if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<SweepLevel>,
}

/// One level of a parameter that is swept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SweepLevel {
    /// What is swept, as the title of an axis.
    pub variable: &'static str,
    /// Its value.
    pub level: f64,
    /// The value that stands for the scans as they were acquired.
    pub as_acquired: f64,
}

/// A model's scores under one perturbation.
#[derive(Clone, Debug, Serialize)]
pub struct PerturbedScores {
    /// The perturbation.
    #[serde(flatten)]
    pub perturbation: Perturbation,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
}

impl Perturbation {
    /// The name of the preset that sweeps the reconstruction kernel, the dose and the slice thickness.
    pub const PRESET: &str = "scanners";

    /// The perturbations that these texts stand for, without repeats. Each is a pipeline or the preset.
    pub fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for text in texts.iter().map(AsRef::as_ref) {
            let is_preset = text.trim().eq_ignore_ascii_case(Self::PRESET);
            for new in if is_preset { Self::preset()? } else { vec![Self::parse(text)?] } {
                match all.iter_mut().find(|earlier| earlier.key() == new.key()) {
                    Some(earlier) => earlier.sweep = earlier.sweep.or(new.sweep),
                    None => all.push(new),
                }
            }
        }
        Ok(all)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let pipeline: Pipeline = text.parse()?;
        if pipeline.mixes() {
            let name = pipeline.concise();
            return Err(Error::invalid(format!("`{name}` mixes two scans; perturb with steps that change one")));
        }
        Ok(Self { pipeline, sweep: None })
    }

    fn preset() -> Result<Vec<Self>> {
        let mut all = Vec::new();
        let mut sweep = |variable, as_acquired, levels: [f64; 3], step: fn(f64) -> Result<Pipeline>| -> Result<()> {
            for level in levels {
                all.push(Self { pipeline: step(level)?, sweep: Some(SweepLevel { variable, level, as_acquired }) });
            }
            Ok(())
        };
        sweep("kernel sharpness", 0.0, [-1.0, 1.0, 3.0], |sharpness| Kernel::new().sharpness(sharpness).build())?;
        sweep("dose in %", 100.0, [50.0, 25.0, 10.0], |percent| Dose::new().share(percent / 100.0).build())?;
        sweep("slice thickness in mm", 0.0, [3.0, 5.0, 8.0], |mm| SliceThickness::new().thickness(Mm(mm)).build())?;
        Ok(all)
    }

    /// What tables call it.
    pub fn name(&self) -> String {
        self.pipeline.concise()
    }

    /// The pipeline with every parameter spelt out, under which a run keeps its scores.
    pub fn key(&self) -> String {
        self.pipeline.to_string()
    }
}

fn concise<S: Serializer>(pipeline: &Pipeline, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&pipeline.concise())
}
