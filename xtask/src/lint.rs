//! `cargo xtask lint`: every check that runs no test.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::dependencies;
use crate::python::{Environment, TEST_REQUIREMENTS};
use crate::workspace::Workspace;

/// The release profile lets it share procedural macros and build scripts with the tests.
pub fn lint(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    dependencies::check(shell)?;
    cmd!(shell, "cargo clippy --release --workspace --all-targets -- -D warnings").run()?;
    check_each_crate_alone(shell)?;
    cmd!(shell, "cargo doc --release --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;

    let environment = Environment::with_requirements(shell, TEST_REQUIREMENTS)?;
    environment.python().args(["-m", "ruff", "check"]).run()?;
    environment.python().args(["-m", "ruff", "format", "--check"]).run()?;
    environment.python().args(["-m", "mypy"]).run()?;
    Ok(())
}

/// Checks each crate with its default features off.
///
/// Cargo unifies the features of all packages in one command, which hides a feature that a crate uses and does not
/// ask for, so each crate gets a command of its own. The profile, flags and target folder are clippy's, so a dependency
/// is checked again only where its features, or those of its own dependencies, differ.
fn check_each_crate_alone(shell: &Shell) -> Result<()> {
    for package in Workspace::read(shell)?.rust_crates() {
        cmd!(shell, "cargo check --release --package {package} --no-default-features")
            .run()
            .with_context(|| format!("{package} does not build alone with its default features off"))?;
    }
    Ok(())
}
