use std::path::PathBuf;

use anyhow::Result;
use xshell::{PushEnv, Shell, cmd};

use crate::python::Environment;
use crate::reproduce::{Paper, Profile, Reproduce};

/// One selection for every build, so that they share their dependencies. The Python crate is tested through its wheel.
pub const RUST_PACKAGES: [&str; 4] = ["--release", "--workspace", "--exclude", "lungaug-python"];

/// Builds the command, unless `LUNGAUG` names one, such as a CUDA build.
pub fn binary(shell: &Shell) -> Result<PathBuf> {
    if let Some(path) = shell.var_os("LUNGAUG") {
        return Ok(std::path::absolute(path)?);
    }
    cmd!(shell, "cargo build {RUST_PACKAGES...} --bin lungaug").run()?;
    Ok(target_folder(shell).join("release/lungaug"))
}

/// Sends builds of copies of the workspace to a folder where only the dependencies last. Cargo goes by relative paths and
/// times, so in a shared folder it could take one copy's build for another's.
pub fn build_apart(shell: &Shell) -> Result<PushEnv<'_>> {
    let apart = shell.push_env("CARGO_TARGET_DIR", target_folder(shell).join("copies"));
    cmd!(shell, "cargo clean --release --workspace").run()?;
    cmd!(shell, "cargo clean --package xtask").run()?;
    Ok(apart)
}

fn target_folder(shell: &Shell) -> PathBuf {
    shell.current_dir().join(shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn test(shell: &Shell, rust_only: bool) -> Result<()> {
    cmd!(shell, "cargo test {RUST_PACKAGES...}").run()?;
    let scratch = shell.create_temp_dir()?;
    let output = Some(scratch.path().to_owned());
    Reproduce { paper: Paper::All, data: None, profile: Profile::Smoke, output, arguments: Vec::new() }.run(shell)?;
    if !rust_only {
        let environment = Environment::with(shell, "xtask/requirements.txt")?;
        environment.install_wheel()?;
        environment.python().args(["-m", "pytest", "-q"]).run()?;
    }
    Ok(())
}

pub fn lint(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    crate::dependencies::check(shell)?;
    cmd!(shell, "cargo clippy --workspace --all-targets -- -D warnings").run()?;
    cmd!(shell, "cargo doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;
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
