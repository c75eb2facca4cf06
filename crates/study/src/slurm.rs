//! Submits a study's runs as a Slurm job array, and a job that merges their results. The jobs share only a folder.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::Serialize;

use crate::{Error, Result};

/// The highest array index that Slurm's default `MaxArraySize` allows.
const MAX_TASKS: usize = 1000;

/// How a job starts lungaug, and what to request from Slurm.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// The command that starts lungaug, as a program and its leading arguments.
    pub program: Vec<String>,
    /// Extra arguments for each worker, such as its device.
    pub worker_arguments: Vec<String>,
    /// Extra arguments for `sbatch`, such as a partition.
    pub sbatch_arguments: Vec<String>,
}

/// The jobs that Slurm has accepted.
#[derive(Clone, Debug, Serialize)]
pub struct Jobs {
    /// The id of the job array that trains.
    pub array: String,
    /// The number of tasks in the array.
    pub tasks: usize,
    /// The id of the job that merges the results once all tasks have ended.
    pub merge: String,
}

impl Submission {
    /// Submits the unfinished runs of the study whose file is at the absolute path `study`.
    ///
    /// `pending` holds their indices in the grid, which has `runs` runs in all. Slurm writes its logs into `logs`.
    pub fn submit(&self, study: &Path, logs: &Path, pending: &[usize], runs: usize) -> Result<Jobs> {
        let shards = runs.min(MAX_TASKS);
        let tasks: BTreeSet<usize> = pending.iter().map(|index| index % shards + 1).collect();
        let task_ids: Vec<String> = tasks.iter().map(usize::to_string).collect();

        let array_script = self.script(study, &format!("--shard \"$SLURM_ARRAY_TASK_ID/{shards}\""))?;
        let array_option = format!("--array={}", task_ids.join(","));
        let array = self.sbatch(logs, &["--job-name=lungaug", "--output=%A_%a.log", &array_option], &array_script)?;

        // With `afterany` the merge also runs after a task has failed, and names the missing runs instead of waiting.
        let merge_script = self.script(study, "--merge")?;
        let dependency = format!("--dependency=afterany:{array}");
        let merge =
            self.sbatch(logs, &["--job-name=lungaug-merge", "--output=%j_merge.log", &dependency], &merge_script)?;
        Ok(Jobs { array, tasks: tasks.len(), merge })
    }

    /// A batch script that works on the study. `shell_arguments` are appended without quoting.
    fn script(&self, study: &Path, shell_arguments: &str) -> Result<String> {
        let file = study.to_string_lossy();
        let folder = study.parent().unwrap_or(study).to_string_lossy();
        let mut words: Vec<&str> = self.program.iter().map(String::as_str).collect();
        words.extend(["compare", &file, "--output", &folder]);
        words.extend(self.worker_arguments.iter().map(String::as_str));
        let command = shlex::try_join(words).map_err(|error| {
            Error::Slurm(format!("a path cannot be quoted for the batch script ({error}); rename it"))
        })?;
        Ok(format!("#!/bin/sh\nexec {command} --threads \"${{SLURM_CPUS_PER_TASK:-1}}\" {shell_arguments}\n"))
    }

    /// Submits one script, and returns its job id.
    fn sbatch(&self, logs: &Path, job_options: &[&str], script: &str) -> Result<String> {
        let mut command = Command::new("sbatch");
        command.arg("--parsable").arg("--chdir").arg(logs).args(job_options).args(&self.sbatch_arguments);
        let output = run_with_input(command, script).map_err(|error| {
            Error::Slurm(format!("sbatch cannot be run ({error}); submit from a login node of the cluster"))
        })?;
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            let reason = reason.trim();
            return Err(Error::Slurm(format!("Slurm refused the job ({reason}); check the arguments for sbatch")));
        }
        // sbatch prints `ID` or `ID;CLUSTER`.
        let printed = String::from_utf8_lossy(&output.stdout);
        Ok(printed.trim().split(';').next().unwrap_or_default().to_owned())
    }
}

fn run_with_input(mut command: Command, input: &str) -> std::io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // The write fails if the program has exited already, and its own message then says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    child.wait_with_output()
}
