//! The `lungaug` command.

fn main() -> std::process::ExitCode {
    lungaug_cli::run(std::env::args_os()).into()
}
