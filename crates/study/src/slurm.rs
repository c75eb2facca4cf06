//! Submits units of work as a Slurm job array, and a job that merges their results. The jobs share only a folder.
//!
//! A unit is a run of a study, a fold of a cross-validation, or a scan of a cohort.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use lungaug_io::{FolderLock, Outputs};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The highest array index that Slurm's default `MaxArraySize` allows.
pub const MAX_TASKS: usize = 1000;
/// The subfolder of the output that holds the logs, and in it the file with the ids of the last submission.
const LOGS: &str = "slurm";
const LAST_JOBS: &str = "jobs.json";
/// Slurm sets the first only where a job asks for CPUs by task, and not with `--cpus-per-gpu` or `--exclusive`.
const THREADS: &str = "\"${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}\"";
/// The starts of the options of sbatch that the merge job does not take over: GPUs, whole nodes and dependencies.
const NOT_FOR_MERGE: [&str; 10] = [
    "--gres",
    "--gpu",
    "-G",
    "--cpus-per-gpu",
    "--mem-per-gpu",
    "--ntasks-per-gpu",
    "--tres-",
    "--exclusive",
    "--dependency",
    "-d",
];

/// How a job starts lungaug, and what to request from Slurm.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// The command that starts this build of lungaug, as a program and its leading arguments.
    pub program: Vec<String>,
    /// Another build for the array's tasks, such as one for CUDA.
    pub task_program: Option<String>,
    /// The subcommand and the arguments that make a worker do this same work, without `--shard` or `--threads`. A study
    /// supplies its own subcommand, file and folder, so for it these are only further options, such as the device.
    pub worker_arguments: Vec<String>,
    /// Extra arguments for `sbatch`, such as a partition.
    pub sbatch_arguments: Vec<String>,
    /// The number of tasks to divide the work into, if not the default.
    pub tasks: Option<usize>,
    /// The most tasks that may run at once.
    pub max_running: Option<usize>,
}

/// The jobs that Slurm has accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jobs {
    /// The id of the job array that does the work.
    pub array: String,
    /// The number of tasks in the array.
    pub tasks: usize,
    /// The id of the job that merges the results once all tasks have ended.
    pub merge: String,
    /// Whether an earlier call submitted them and the array has not ended, so that nothing was submitted now.
    pub already_queued: bool,
}

impl Submission {
    /// Submits the unfinished units of the work whose output is `folder`, unless its last array is still in the queue.
    ///
    /// `pending` holds their indices. Unit i belongs to task i modulo the number of tasks, which is `default_tasks`
    /// unless another was asked for. The jobs run in the working directory.
    pub fn submit(&self, folder: &Path, pending: &[usize], default_tasks: usize) -> Result<Jobs> {
        let logs = folder.join(LOGS);
        let _lock = FolderLock::wait_for(&logs)?;
        if let Some(jobs) = queued_jobs(folder)? {
            return Ok(jobs);
        }

        let shards = self.tasks.unwrap_or(default_tasks.min(MAX_TASKS)).max(1);
        let tasks: BTreeSet<usize> = pending.iter().map(|index| index % shards + 1).collect();
        let task_ids: Vec<String> = tasks.iter().map(usize::to_string).collect();
        let throttle = self.max_running.map_or(String::new(), |count| format!("%{count}"));
        let array_option = format!("--array={}{throttle}", task_ids.join(","));
        let task_program = self.task_program.as_ref().map_or(&self.program[..], std::slice::from_ref);
        let script = self.script(task_program, &format!("--shard \"$SLURM_ARRAY_TASK_ID/{shards}\""))?;
        let options = ["--job-name=lungaug", "--output=%A_%a.log", &array_option];
        let array = sbatch(&logs, &options, &self.sbatch_arguments, &script)?;

        // With `afterany` the merge also runs after a task has failed, and names what is missing instead of waiting.
        let dependency = format!("--dependency=afterany:{array}");
        let options = ["--job-name=lungaug-merge", "--output=%j_merge.log", &dependency];
        let script = self.script(&self.program, "--merge")?;
        let merge = sbatch(&logs, &options, &for_merge(&self.sbatch_arguments), &script).or_else(|_| {
            // A partition may take only jobs with a GPU. Of two dependencies, the later one counts.
            sbatch(&logs, &options, &[&self.sbatch_arguments[..], std::slice::from_ref(&dependency)].concat(), &script)
        });

        // The array is recorded even if the merge was refused, so that it is not submitted again.
        let jobs = Jobs {
            array,
            tasks: tasks.len(),
            merge: merge.as_deref().unwrap_or_default().into(),
            already_queued: false,
        };
        let outputs = Outputs::new(&logs, true, [])?;
        outputs.bytes(LAST_JOBS, serde_json::to_vec(&jobs).expect("ids are plain data"))?;
        outputs.commit()?;
        merge.map(|_| jobs)
    }

    /// A batch script for a worker. `part` says which part it does, and is inserted without quoting.
    fn script(&self, program: &[String], part: &str) -> Result<String> {
        let quoted = |words: &[String]| {
            shlex::try_join(words.iter().map(String::as_str)).map_err(|error| {
                Error::Slurm(format!("a path cannot be quoted for the batch script ({error}); rename it"))
            })
        };
        let directory = std::env::current_dir().ok().and_then(|path| path.into_os_string().into_string().ok());
        let directory = directory
            .ok_or_else(|| Error::Slurm("the working directory has no usable name; change to another".into()))?;
        // These options come before the others, which may hold `--`.
        let (subcommand, arguments) = self.worker_arguments.split_at(self.worker_arguments.len().min(1));
        Ok(format!(
            "#!/bin/sh\ncd {} || exit\nexec {} {} --threads {THREADS} {part} {}\n",
            quoted(&[directory])?,
            quoted(program)?,
            quoted(subcommand)?,
            quoted(arguments)?
        ))
    }
}

/// The arguments of sbatch that suit the merge job. A value that is an argument of its own goes with its option.
fn for_merge(arguments: &[String]) -> Vec<String> {
    let options = arguments.chunk_by(|_, next| !next.starts_with('-'));
    let is_kept = |option: &&[String]| NOT_FOR_MERGE.iter().all(|start| !option[0].starts_with(start));
    options.filter(is_kept).flatten().cloned().collect()
}

/// The jobs that were last submitted for the output `folder`, if their array is still in the queue. Nothing that they
/// read may be changed until then.
pub fn queued_jobs(folder: &Path) -> Result<Option<Jobs>> {
    let Some(jobs) = last_jobs(&folder.join(LOGS)) else { return Ok(None) };
    Ok(is_queued(&jobs.array)?.then_some(Jobs { already_queued: true, ..jobs }))
}

fn last_jobs(logs: &Path) -> Option<Jobs> {
    serde_json::from_slice(&std::fs::read(logs.join(LAST_JOBS)).ok()?).ok()
}

/// Whether any task of this array is waiting or running.
fn is_queued(array: &str) -> Result<bool> {
    let mut command = Command::new("squeue");
    // Asked for one job by its id, squeue fails once Slurm has forgotten it.
    command.args(["--me", "--all", "--noheader", "--format=%F"]);
    Ok(ask_slurm(command, "", "Slurm did not list its queue", "try again later")?.lines().any(|id| id.trim() == array))
}

/// Submits one script, and returns its job id. The user's arguments come last, and so override the others.
fn sbatch(logs: &Path, job_options: &[&str], user_arguments: &[String], script: &str) -> Result<String> {
    let logs =
        std::path::absolute(logs).map_err(|error| Error::File { path: logs.into(), message: error.to_string() })?;
    let mut command = Command::new("sbatch");
    // Appending keeps the log of a job that is requeued.
    command.args(["--parsable", "--open-mode=append", "--chdir"]).arg(logs).args(job_options).args(user_arguments);
    let printed = ask_slurm(command, script, "Slurm refused the job", "check the arguments for sbatch")?;
    // sbatch prints `ID` or `ID;CLUSTER`.
    Ok(printed.trim().split(';').next().unwrap_or_default().to_owned())
}

/// What a command of Slurm prints. If it fails, its own reason goes between `failure` and `remedy`.
fn ask_slurm(command: Command, input: &str, failure: &str, remedy: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = run_with_input(command, input).map_err(|error| {
        Error::Slurm(format!("{program} cannot be run ({error}); submit from a login node of the cluster"))
    })?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Slurm(format!("{failure} ({}); {remedy}", reason.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn run_with_input(mut command: Command, input: &str) -> std::io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // The write fails if the program has exited already, and its own message then says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    child.wait_with_output()
}
