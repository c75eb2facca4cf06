//! The self-check: compares an executor's outputs and gradients with those of another.

mod isolation;
mod networks;

pub use isolation::{CHECK_COMMAND, answer_check_request, set_check_program};
use lungaug_network::Extent;
use networks::TestNetwork;
use serde::{Deserialize, Serialize};

use crate::{Architecture, ExecutorKind, Hardware, Result};

/// The result of checking one operation. Errors are relative to the reference's values, in the L2 norm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The operation.
    pub operation: String,
    /// The largest error among the loss, batch norm's statistics and the logits.
    pub output_error: Option<f64>,
    /// The largest error among the layers' gradients and the optimiser's update.
    pub gradient_error: Option<f64>,
    /// Why the operation could not be run, if it could not.
    pub failure: Option<String>,
    /// Whether both errors are within the tolerance of the precision.
    pub passed: bool,
}

impl Check {
    fn failed(operation: &str, cause: impl ToString) -> Self {
        let failure = Some(cause.to_string());
        Self { operation: operation.into(), output_error: None, gradient_error: None, failure, passed: false }
    }

    /// Why it did not pass.
    fn cause(self) -> String {
        self.failure.unwrap_or_else(|| format!("its results for the {} are wrong", self.operation))
    }
}

/// What to check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Scope {
    /// Small networks that each add one operation, against the CPU.
    EveryOperation,
    /// A small network of each family, against the CPU.
    SmallNetworks,
    /// A training step of a run's own network, batch size and patch size, against the plain executor on the same GPU.
    TrainingStep { architecture: Architecture, batch: usize, patch: [usize; 3] },
}

impl Hardware {
    /// Checks every operation against the CPU's tuned executor, which is itself checked against the plain one.
    pub fn check(&self) -> Vec<Check> {
        isolation::check(self, &Scope::EveryOperation)
    }

    /// Gives the cause of the first failure. A pass is remembered, so that later commands need not wait for it.
    pub(crate) fn verify(&self, scope: &Scope) -> Result<(), String> {
        let marker = isolation::marker_of_pass(self, scope);
        if marker.as_ref().is_some_and(|path| path.exists()) {
            return Ok(());
        }
        let checks = isolation::check(self, scope);
        let were_compared = checks.iter().all(|check| check.output_error.is_some());
        if let Some(failed) = checks.into_iter().find(|check| !check.passed) {
            return Err(failed.cause());
        }
        if let Some(path) = marker.filter(|_| were_compared) {
            // Without the marker, the check is only repeated.
            let _ = std::fs::create_dir_all(path);
        }
        Ok(())
    }

    fn check_in_this_process(&self, scope: &Scope) -> Vec<Check> {
        let is_cpu_tuned = self.device.is_cpu() && self.executor == ExecutorKind::Tuned;
        let cpu = Self::cpu(if is_cpu_tuned { ExecutorKind::Plain } else { ExecutorKind::Tuned });
        let against_cpu = |network: TestNetwork| network.check(self, &cpu);
        match scope {
            Scope::EveryOperation => TestNetwork::all().map(against_cpu).collect(),
            Scope::SmallNetworks => TestNetwork::architectures().map(against_cpu).into(),
            Scope::TrainingStep { architecture, batch, patch } => {
                let operation = "training step";
                let network = match architecture.graph() {
                    Ok(graph) => TestNetwork { operation, graph, images: Extent::volumes(*batch, *patch) },
                    Err(error) => return vec![Check::failed(operation, error)],
                };
                vec![network.check(self, &self.plain())]
            }
        }
    }
}
