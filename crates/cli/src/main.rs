//! The `lungaug` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    let program = std::env::current_exe().map_or("lungaug".into(), |path| path.to_string_lossy().into_owned());
    lungaug_cli::run(std::env::args_os(), vec![program]).into()
}
