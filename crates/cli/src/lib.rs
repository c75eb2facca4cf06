//! The `lungaug` command as a function: arguments, progress bars and printing. The work is done in `lungaug`.
//!
//! ```
//! let arguments = ["lungaug", "list", "flip"].map(Into::into);
//! assert_eq!(lungaug_cli::run(arguments, vec!["lungaug".into()]), 0);
//! ```

mod commands;
mod console;
#[cfg(test)]
mod examples;
mod options;
mod recipe_flags;
mod remedies;
mod workers;

use std::ffi::OsString;

use clap::Parser;
use commands::Command;
use console::Console;
pub use console::progress_message;
use lungaug::core::{HasRemedy, Remedy};
use workers::Invocation;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Augment lung CT, train on it and score the result. A research tool, not a medical device.
#[derive(Parser)]
#[command(name = "lungaug", bin_name = "lungaug", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON document instead of text
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Number of CPU threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Common options")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// Runs a command line, whose first item is the program's name, and returns the exit status. `program` is the command
/// with which another process, such as a Slurm job, starts this same program.
pub fn run(arguments: impl IntoIterator<Item = OsString>, program: Vec<String>) -> u8 {
    let words: Vec<OsString> = arguments.into_iter().collect();
    let arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_USAGE } else { SUCCESS };
        }
    };
    lungaug::models::set_check_program(program.clone());
    let console = Console::new(arguments.json);
    let invocation = Invocation { program, arguments: words[1..].to_vec() };
    let Err(error) = run_in_thread_pool(arguments, &console, &invocation) else { return SUCCESS };
    console.diagnostic("error", &error, remedy_of(&error).as_ref());
    let is_usage = error.downcast_ref().is_some_and(lungaug::Error::is_usage);
    if is_usage { BAD_USAGE } else { FAILURE }
}

fn run_in_thread_pool(arguments: Arguments, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
    let mut builder = rayon::ThreadPoolBuilder::new();
    if let Some(threads) = arguments.threads {
        builder = builder.num_threads(threads.into());
    }
    builder.build()?.install(|| arguments.command.run(console, invocation))
}

/// The remedy of a library error, whichever crate a command got it from.
fn remedy_of(error: &anyhow::Error) -> Option<Remedy> {
    fn as_type<E: HasRemedy + std::error::Error + Send + Sync + 'static>(error: &anyhow::Error) -> Option<Remedy> {
        error.downcast_ref::<E>()?.remedy()
    }
    as_type::<lungaug::Error>(error)
        .or_else(|| as_type::<lungaug::core::Error>(error))
        .or_else(|| as_type::<lungaug::io::Error>(error))
        .or_else(|| as_type::<lungaug::models::Error>(error))
}
