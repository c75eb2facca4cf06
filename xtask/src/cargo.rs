//! The cargo builds that the tasks share.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{PushEnv, Shell, cmd};

/// The profile and packages of every release build, so that all of them share their compiled dependencies. The Python
/// crate is tested through its wheel.
pub const RELEASE_WORKSPACE: [&str; 4] = ["--release", "--workspace", "--exclude", "lungaug-python"];

/// Builds the `lungaug` binary and returns its path. The variable `LUNGAUG` can name another, such as a CUDA build.
pub fn binary(shell: &Shell) -> Result<PathBuf> {
    if let Some(path) = shell.var_os("LUNGAUG") {
        return Ok(std::path::absolute(path)?);
    }
    cmd!(shell, "cargo build {RELEASE_WORKSPACE...} --bin lungaug").run()?;
    Ok(target_folder(shell).join("release/lungaug"))
}

/// Directs builds to a target folder for copies of the workspace, until the returned guard is dropped.
///
/// Only third-party dependencies are kept there between uses. Cargo identifies a workspace crate by its relative path
/// and modification time, so it could mistake one copy's build for another's.
pub fn use_separate_target(shell: &Shell) -> Result<PushEnv<'_>> {
    let guard = shell.push_env("CARGO_TARGET_DIR", target_folder(shell).join("copies"));
    cmd!(shell, "cargo clean --release --workspace").run()?;
    cmd!(shell, "cargo clean --package xtask").run()?;
    Ok(guard)
}

fn target_folder(shell: &Shell) -> PathBuf {
    shell.current_dir().join(shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
