//! `cargo xtask test` and `cargo xtask generate`.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::RELEASE_WORKSPACE;
use crate::python::{Environment, TEST_REQUIREMENTS};
use crate::reproduce::Reproduce;

pub fn test(shell: &Shell, rust_only: bool) -> Result<()> {
    cmd!(shell, "cargo test {RELEASE_WORKSPACE...}").run()?;
    let scratch = shell.create_temp_dir()?;
    Reproduce::smoke_test(shell, scratch.path())?;
    if !rust_only {
        let environment = Environment::with_requirements(shell, TEST_REQUIREMENTS)?;
        environment.install_wheel()?;
        environment.python().args(["-m", "pytest", "-q"]).run()?;
    }
    Ok(())
}

/// Rewrites the generated files and the snapshots, by running the tests that check them in their update mode.
pub fn generate(shell: &Shell) -> Result<()> {
    let tests = cmd!(shell, "cargo test {RELEASE_WORKSPACE...} --test generated --test end_to_end");
    Ok(tests.env("LUNGAUG_REGENERATE", "1").env("INSTA_UPDATE", "always").run()?)
}
