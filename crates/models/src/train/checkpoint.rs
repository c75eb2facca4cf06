//! All that an unfinished training needs to resume exactly, in one safetensors file.

use std::collections::HashMap;
use std::path::Path;

use lungaug_io::Fault;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::budget::BudgetUsed;
use super::history::History;
use super::trainable::NetworkState;
use crate::network::Weights;
use crate::run::parse_versioned;
use crate::{Error, Plan, Result, Run};

/// The newest format. A checkpoint is written in that of its recipe.
const FORMAT: u32 = 2;
const DESCRIPTION: &str = "lungaug";

/// A training between two steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    format: u32,
    /// What is being trained.
    pub plan: Plan,
    #[serde(rename = "spent")]
    pub(super) used: BudgetUsed,
    pub(super) history: History,
    #[serde(rename = "learner")]
    pub(super) state: NetworkState,
    /// The weights that the run would keep if it ended now.
    #[serde(skip)]
    pub(super) kept: Option<Weights>,
}

impl Checkpoint {
    /// Its name in a run folder.
    pub const FILE: &str = "checkpoint.safetensors";

    pub(super) fn new(
        plan: &Plan,
        used: BudgetUsed,
        history: History,
        state: NetworkState,
        kept: Option<Weights>,
    ) -> Self {
        Self { format: plan.recipe.format, plan: plan.clone(), used, history, state, kept }
    }

    /// The steps that have been taken.
    pub fn steps(&self) -> usize {
        self.used.steps
    }

    /// What those steps were [trained with](crate::Summary::trained_with).
    pub fn trained_with(&self) -> Option<&str> {
        self.history.summary.trained_with.as_deref()
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut rows =
            vec![("weights", self.state.weights.to_flat()), ("optimiser", self.state.optimiser_moments.clone())];
        rows.extend(self.state.average.as_ref().map(|average| ("average", average.to_flat())));
        rows.extend(self.kept.as_ref().map(|kept| ("kept", kept.to_flat())));
        let tensors = rows.iter().map(|(name, values)| {
            let view = TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values));
            (*name, view.expect("the shape is the length"))
        });
        let description = serde_json::to_string(self).expect("a checkpoint is plain data");
        safetensors::serialize(tensors, Some(HashMap::from([(DESCRIPTION.into(), description)])))
            .expect("they are rows")
    }

    /// Opens a checkpoint's file.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::file(path, Fault::from(error).to_string()))?;
        let tensors = SafeTensors::deserialize(&bytes).map_err(|error| damaged(path, error))?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| damaged(path, error))?;
        let description = header.metadata().as_ref().and_then(|entries| entries.get(DESCRIPTION));
        let mut checkpoint: Self =
            parse_versioned(path, description.map_or("", String::as_str), FORMAT, |error| damaged(path, error))?;
        let graph = checkpoint.plan.network.graph().map_err(|error| damaged(path, error))?;
        let row = |name: &str| Some(bytemuck::pod_collect_to_vec::<u8, f32>(tensors.tensor(name).ok()?.data()));
        let weights = |name: &str| Weights::from_flat(&graph, row(name)?);
        let mismatch = || damaged(path, "its tensors do not match its network");
        let has_two_moments = |moments: &Vec<f32>| moments.len() == 2 * graph.parameter_count();
        checkpoint.state.weights = weights("weights").ok_or_else(mismatch)?;
        checkpoint.state.optimiser_moments = row("optimiser").filter(has_two_moments).ok_or_else(mismatch)?;
        checkpoint.state.average = weights("average");
        checkpoint.kept = weights("kept");
        Ok(checkpoint)
    }

    /// Its latest weights as a run, to fine-tune from.
    pub(crate) fn into_run(self) -> Run {
        Run::new(&self.plan, self.history.summary, self.state.weights)
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is truncated or damaged ({cause}); copy it again, or delete it and train again"))
}
