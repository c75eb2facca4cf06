//! All that an unfinished training needs to go on as if it had never stopped, in one safetensors file.

use std::collections::HashMap;
use std::path::Path;

use lungaug_io::Fault;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::budget::Spent;
use super::history::History;
use super::learner::LearnerState;
use crate::network::Weights;
use crate::run::versioned;
use crate::{Error, Plan, Result, Run};

const FORMAT: u32 = 1;
const DESCRIPTION: &str = "lungaug";

/// A training between two steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    format: u32,
    /// What is being trained.
    pub plan: Plan,
    pub(super) spent: Spent,
    pub(super) history: History,
    pub(super) learner: LearnerState,
    /// The weights that [`History::summary`] speaks of.
    #[serde(skip)]
    pub(super) kept: Option<Weights>,
}

impl Checkpoint {
    /// Its name in a run folder.
    pub const FILE: &str = "checkpoint.safetensors";

    pub(super) fn new(
        plan: &Plan,
        spent: Spent,
        history: History,
        learner: LearnerState,
        kept: Option<Weights>,
    ) -> Self {
        Self { format: FORMAT, plan: plan.clone(), spent, history, learner, kept }
    }

    /// The steps that have been taken.
    pub fn steps(&self) -> usize {
        self.spent.steps
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let LearnerState { weights, memory, average, .. } = &self.learner;
        let flat = [("weights", Some(weights)), ("average", average.as_ref()), ("kept", self.kept.as_ref())];
        let flat: Vec<_> = flat.into_iter().filter_map(|(name, weights)| Some((name, weights?.to_flat()))).collect();
        let tensors = flat.iter().map(|(name, values)| (*name, values)).chain([("optimiser", memory)]);
        let tensors = tensors.map(|(name, values)| {
            (name, TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values)).expect("it is a row"))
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
            versioned(path, description.map_or("", String::as_str), FORMAT, |error| damaged(path, error))?;
        let graph = checkpoint.plan.network.graph().map_err(|error| damaged(path, error))?;
        let row = |name: &str| Some(bytemuck::pod_collect_to_vec::<u8, f32>(tensors.tensor(name).ok()?.data()));
        let weights = |name: &str| Weights::from_flat(&graph, row(name)?);
        let memory = row("optimiser").filter(|memory| memory.len() == 2 * graph.parameter_count());
        (checkpoint.learner.weights, checkpoint.learner.memory) =
            weights("weights").zip(memory).ok_or_else(|| damaged(path, "its tensors do not match its network"))?;
        (checkpoint.learner.average, checkpoint.kept) = (weights("average"), weights("kept"));
        Ok(checkpoint)
    }

    /// Its latest weights as a run, to fine-tune from.
    pub(crate) fn into_run(self) -> Run {
        Run::new(&self.plan, self.history.summary, self.learner.weights)
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is cut off or damaged ({cause}); copy it again, or delete it and train anew"))
}
