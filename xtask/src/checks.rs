use anyhow::Result;
use xshell::{Shell, cmd};

use crate::python::Environment;

/// One selection for every build, so that they share their dependencies. The Python crate is tested through its wheel.
pub const RUST_PACKAGES: [&str; 4] = ["--release", "--workspace", "--exclude", "lungaug-python"];

pub fn test(shell: &Shell, rust_only: bool) -> Result<()> {
    cmd!(shell, "cargo test {RUST_PACKAGES...}").run()?;
    if !rust_only {
        let environment = Environment::with(shell, "xtask/requirements.txt")?;
        environment.install_wheel()?;
        environment.python().args(["-m", "pytest", "-q"]).run()?;
    }
    Ok(())
}

pub fn lint(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --workspace --all-targets -- -D warnings").run()?;
    let environment = Environment::with(shell, "xtask/requirements.txt")?;
    for arguments in [&["ruff", "check"][..], &["ruff", "format", "--check"], &["mypy"]] {
        environment.python().arg("-m").args(arguments).run()?;
    }
    Ok(())
}

/// The tests that find these files stale also know how to write them.
pub fn generate(shell: &Shell) -> Result<()> {
    let tests = cmd!(shell, "cargo test {RUST_PACKAGES...} --test generated --test end_to_end");
    Ok(tests.env("LUNGAUG_REGENERATE", "1").env("INSTA_UPDATE", "always").run()?)
}
