//! The `lungaug` command as a function: arguments, progress bars and printing. The work is done in `lungaug`.

mod commands;
mod console;
#[cfg(test)]
mod examples;
mod options;
mod recipe_flags;
mod remedies;

use std::ffi::OsString;

use clap::Parser;
use commands::Command;
use console::Console;
use lungaug::core::HasRemedy;

const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Augment lung CT, train on it and score the result. A research tool, not a medical device.
#[derive(Parser)]
#[command(name = "lungaug", bin_name = "lungaug", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document instead of text
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Common options")]
    threads: Option<u16>,
}

/// Runs a command line, whose first item is the program's name, and gives the exit status. `program` holds the words
/// with which another process, such as a Slurm job, starts this same command.
pub fn run(arguments: impl IntoIterator<Item = OsString>, program: Vec<String>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_USAGE } else { 0 };
        }
    };
    let console = Console::new(arguments.json);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, usize::from)).build();
    let Err(error) =
        pool.map_err(anyhow::Error::from).and_then(|pool| pool.install(|| arguments.command.run(&console, program)))
    else {
        return 0;
    };
    let workflow_error = error.downcast_ref::<lungaug::Error>();
    console.diagnostic("error", &error, workflow_error.and_then(HasRemedy::remedy).as_ref());
    if workflow_error.is_some_and(lungaug::Error::is_usage) { BAD_USAGE } else { FAILURE }
}
