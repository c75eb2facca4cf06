//! The options that share a command's work among several workers, and what is printed while it is unfinished.

use std::ffi::OsString;

use lungaug::core::counted;
use lungaug::models::Hardware;
use lungaug::study::Shard;
use lungaug::study::slurm::{Jobs, Submission};
use lungaug::{Part, Remaining};

use crate::console::Console;
use crate::options::Machine;

pub const HEADING: &str = "Sharing the work";
/// The options that a job on Slurm does not take over from the command that submits it.
const OWN_FLAGS: [&str; 2] = ["--slurm", "--json"];
const OWN_OPTIONS: [&str; 5] = ["--sbatch", "--slurm-tasks", "--slurm-max-running", "--slurm-program", "--threads"];

/// How this process was started.
pub struct Invocation {
    /// The command with which another process starts this same program.
    pub program: Vec<String>,
    /// The arguments after the program's name.
    pub arguments: Vec<OsString>,
}

impl Invocation {
    /// The subcommand and the arguments with which a worker repeats this command.
    pub fn worker_arguments(&self) -> lungaug::Result<Vec<String>> {
        let mut kept = Vec::new();
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_str().ok_or_else(|| {
                lungaug::Error::usage(format!(
                    "{} is not UTF-8, which a batch script needs; rename it",
                    argument.display()
                ))
            })?;
            let name = text.split_once('=').map_or(text, |(name, _)| name);
            if OWN_OPTIONS.contains(&text) {
                // Its value follows.
                arguments.next();
            } else if !OWN_OPTIONS.contains(&name) && !OWN_FLAGS.contains(&text) {
                kept.push(text.to_owned());
            }
        }
        Ok(kept)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct WorkerFlags {
    /// Do only shard I of N of the runs, folds or scans. The shard that ends last writes the results
    #[arg(long, value_name = "I/N", group = "part")]
    shard: Option<Shard>,
    /// Only write the results of the work that is finished
    #[arg(long, group = "part")]
    merge: bool,
    /// Submit the unfinished work as a Slurm job array, with a job that merges it
    #[arg(long, group = "part")]
    slurm: bool,
    /// One more argument for sbatch, such as --sbatch=--partition=gpu
    #[arg(long, value_name = "ARGUMENT", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// The number of tasks to divide the work into [default: one for each run, each fold or 20 scans, up to 1000]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u16).range(1..))]
    slurm_tasks: Option<u16>,
    /// The most tasks that may run at once [default: no limit]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u16).range(1..))]
    slurm_max_running: Option<u16>,
    /// The lungaug that the tasks run, such as a CUDA build [default: this one]
    #[arg(long, value_name = "PATH", requires = "slurm")]
    slurm_program: Option<String>,
}

impl WorkerFlags {
    /// The part of the work, for workers that repeat the command.
    pub fn part(&self, invocation: &Invocation) -> lungaug::Result<Part> {
        let arguments = if self.slurm { invocation.worker_arguments()? } else { Vec::new() };
        Ok(self.part_with(invocation, arguments))
    }

    /// The part of the work, for workers that get these arguments.
    pub fn part_with(&self, invocation: &Invocation, worker_arguments: Vec<String>) -> Part {
        match self.shard {
            Some(shard) => Part::Shard(shard),
            None if self.merge => Part::Merge,
            None if self.slurm => Part::Slurm(Submission {
                program: invocation.program.clone(),
                task_program: self.slurm_program.clone(),
                worker_arguments,
                sbatch_arguments: self.sbatch.clone(),
                tasks: self.slurm_tasks.map(usize::from),
                max_running: self.slurm_max_running.map(usize::from),
            }),
            None => Part::All,
        }
    }

    /// Whether this process only submits or merges. The device that the workers use need not be on its host.
    pub fn computes_nothing(&self) -> bool {
        self.slurm || self.merge
    }

    pub fn hardware(&self, machine: &Machine, console: &Console) -> lungaug::Result<Hardware> {
        Ok(machine.workers(console, Some(1), self.computes_nothing())?.swap_remove(0))
    }
}

/// `units` are what the work consists of, in the plural.
pub fn remaining_text(Remaining { total, pending, slurm }: &Remaining, units: &str) -> String {
    match slurm {
        Some(Jobs { array, already_queued: true, .. }) => {
            format!("job {array} is still in the queue, so nothing was submitted")
        }
        Some(Jobs { array, tasks, merge, .. }) => {
            format!("submitted job {array} with {}, and job {merge} to merge the results", counted(*tasks, "tasks"))
        }
        None if *pending == 0 => format!("nothing is left to do of {}", counted(*total, units)),
        None => format!("{} of {total} not finished", counted(*pending, units)),
    }
}
