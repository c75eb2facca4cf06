//! Builds all that a release would publish, and installs it as a user would.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::checks::{binary, build_apart};
use crate::python::Environment;

pub fn package(shell: &Shell) -> Result<()> {
    // Cargo refuses uncommitted changes here, which the install from git would miss.
    cmd!(shell, "cargo package --locked --workspace --exclude lungaug-python --exclude xtask").run()?;
    // The test `the_binary_lists_the_whole_registry` holds this build to the registry.
    let expected = augmentations(shell.cmd(binary(shell)?))?;

    let scratch = shell.create_temp_dir()?;
    let _apart = build_apart(shell)?;
    let from_git = install_from_git(shell, &scratch.path().join("cargo"))?;
    ensure!(augmentations(from_git)? == expected, "the binary from `cargo install` lists other augmentations");
    let from_sdist = install_from_sdist(shell, scratch.path())?;
    ensure!(augmentations(from_sdist)? == expected, "the wheel lists other augmentations");
    println!("The crates are in target/package, and the sdist and the wheel in target/wheels.");
    Ok(())
}

fn augmentations(command: Cmd) -> Result<String> {
    Ok(command.args(["list", "--json"]).read()?)
}

fn install_from_git<'a>(shell: &'a Shell, root: &Path) -> Result<Cmd<'a>> {
    let checkout = shell.current_dir();
    let url = format!("file://{}", checkout.to_str().context("the checkout's path is not UTF-8")?);
    let commit = cmd!(shell, "git rev-parse HEAD").read()?;
    cmd!(shell, "cargo install --locked --git {url} --rev {commit} --root {root} lungaug-cli").run()?;
    Ok(shell.cmd(root.join("bin/lungaug")))
}

/// The environment starts empty, so that a dependency that the wheel fails to declare shows.
fn install_from_sdist<'a>(shell: &'a Shell, folder: &Path) -> Result<Cmd<'a>> {
    // With --sdist, maturin builds the wheel from the unpacked sdist.
    let wheel = Environment::with_only(shell, &folder.join("builder"), "maturin")?.build_wheel(&["--sdist"])?;
    let empty = Environment::at(shell, &folder.join("user"))?;
    empty.install().arg(wheel).run()?;
    Ok(empty.script("lungaug"))
}
