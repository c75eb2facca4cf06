//! `cargo xtask package`: builds everything that a release would publish, and installs it as a user would.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::cargo::{binary, use_separate_target};
use crate::python::Environment;
use crate::workspace::{PYTHON_MODULE, XTASK};

pub fn package(shell: &Shell) -> Result<()> {
    // Cargo refuses uncommitted changes here, which the install from git would miss.
    cmd!(shell, "cargo package --locked --workspace --exclude {PYTHON_MODULE} --exclude {XTASK}").run()?;
    // The test `the_binary_lists_the_whole_registry` checks this build against the registry.
    let expected = list_augmentations(shell.cmd(binary(shell)?))?;

    let scratch = shell.create_temp_dir()?;
    let _target = use_separate_target(shell)?;
    let from_git = install_from_git(shell, &scratch.path().join("cargo"))?;
    ensure!(list_augmentations(from_git)? == expected, "the binary from `cargo install` lists other augmentations");
    let from_sdist = install_from_sdist(shell, scratch.path())?;
    ensure!(list_augmentations(from_sdist)? == expected, "the wheel lists other augmentations");
    println!("The crates are in target/package, and the sdist and the wheel in target/wheels.");
    Ok(())
}

fn list_augmentations(command: Cmd) -> Result<String> {
    Ok(command.args(["list", "--json"]).read()?)
}

fn install_from_git<'a>(shell: &'a Shell, root: &Path) -> Result<Cmd<'a>> {
    let checkout = shell.current_dir();
    let url = format!("file://{}", checkout.to_str().context("the checkout's path is not UTF-8")?);
    let commit = cmd!(shell, "git rev-parse HEAD").read()?;
    cmd!(shell, "cargo install --locked --git {url} --rev {commit} --root {root} lungaug-cli").run()?;
    Ok(shell.cmd(root.join("bin/lungaug")))
}

/// The environment starts empty, so the command fails if the wheel omits a dependency.
fn install_from_sdist<'a>(shell: &'a Shell, folder: &Path) -> Result<Cmd<'a>> {
    // With --sdist, maturin builds the wheel from the unpacked sdist.
    let wheel = Environment::with_tool(shell, &folder.join("builder"), "maturin")?.build_wheel(&["--sdist"])?;
    let empty = Environment::create(shell, &folder.join("user"))?;
    empty.pip_install().arg(wheel).run()?;
    Ok(empty.script("lungaug"))
}
