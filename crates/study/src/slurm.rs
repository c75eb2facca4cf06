//! Submits a study's runs as a Slurm job array, and a job that merges their results. The jobs share only a folder.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::{Error, Result};

/// Slurm's default `MaxArraySize` allows the indices up to this.
const MOST_TASKS: usize = 1000;

/// How to reach lungaug from a job, and what to ask of Slurm.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// The words that start lungaug.
    pub program: Vec<String>,
    /// Further arguments of each worker's `compare`, such as its device.
    pub worker_arguments: Vec<String>,
    /// Further arguments of `sbatch`, such as a partition.
    pub sbatch_arguments: Vec<String>,
}

/// The jobs that Slurm has taken.
#[derive(Clone, Debug, Serialize)]
pub struct Jobs {
    /// The id of the array.
    pub array: String,
    /// How many tasks it has.
    pub tasks: usize,
    /// The id of the job that merges, once all tasks have ended.
    pub merge: String,
}

impl Submission {
    /// Submits the `pending` of `runs` runs, by their indices, for the study at the absolute path `study`.
    pub fn submit(&self, study: &Path, logs: &Path, pending: &[usize], runs: usize) -> Result<Jobs> {
        let shards = runs.min(MOST_TASKS);
        let tasks: BTreeSet<usize> = pending.iter().map(|index| index % shards + 1).collect();
        let (file, folder) = (study.to_string_lossy(), study.parent().unwrap_or(study).to_string_lossy());
        let words = self.program.iter().map(String::as_str).chain(["compare", &file, "--output", &folder]);
        let command = shlex::try_join(words.chain(self.worker_arguments.iter().map(String::as_str)))
            .map_err(|error| Error::Slurm(format!("a path cannot go into a script ({error}); rename it")))?;
        let script =
            |rest: &str| format!("#!/bin/sh\nexec {command} --threads \"${{SLURM_CPUS_PER_TASK:-1}}\" {rest}\n");

        let numbers = tasks.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let own = ["--job-name=lungaug".into(), "--output=%A_%a.log".into(), format!("--array={numbers}")];
        let array = self.sbatch(logs, own, &script(&format!("--shard \"$SLURM_ARRAY_TASK_ID/{shards}\"")))?;
        // After a task has failed, too: it then says which runs are missing, where it would otherwise wait for ever.
        let own = [
            "--job-name=lungaug-merge".into(),
            "--output=%j_merge.log".into(),
            format!("--dependency=afterany:{array}"),
        ];
        let merge = self.sbatch(logs, own, &script("--merge"))?;
        Ok(Jobs { array, tasks: tasks.len(), merge })
    }

    fn sbatch(&self, logs: &Path, own: [String; 3], script: &str) -> Result<String> {
        let mut command = Command::new("sbatch");
        command.arg("--parsable").arg("--chdir").arg(logs).args(own).args(&self.sbatch_arguments);
        let output = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().and_then(
            |mut child| {
                // If sbatch has ended already, its own message says why.
                let _ = child.stdin.take().map(|mut stdin| stdin.write_all(script.as_bytes()));
                child.wait_with_output()
            },
        );
        let output = output
            .map_err(|error| Error::Slurm(format!("sbatch cannot be run ({error}); use --slurm on a login node")))?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Slurm(format!("Slurm refused the job ({}); check --sbatch", message.trim())));
        }
        // The name of a cluster may follow the id.
        Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_owned())
    }
}
