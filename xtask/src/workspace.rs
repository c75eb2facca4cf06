//! The workspace's packages and their dependencies, as `cargo metadata` gives them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

/// The package that links the augmentation crates.
pub const FACADE: &str = "lungaug";
/// This package, which is not part of the product.
pub const XTASK: &str = "xtask";
/// The Python extension module, which is released as a wheel and not as a crate.
pub const PYTHON_MODULE: &str = "lungaug-python";

#[derive(Deserialize)]
pub struct Workspace {
    pub packages: Vec<Package>,
}

#[derive(Default, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub dependencies: Vec<Dependency>,
    /// Each feature, with what it enables.
    pub features: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    /// `dev`, `build`, or `None` for an ordinary dependency.
    pub kind: Option<String>,
    pub optional: bool,
    /// Its folder, if it is in the workspace.
    pub path: Option<String>,
}

impl Package {
    /// Its dependencies within the workspace, except those of its tests.
    pub fn workspace_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        let dependencies = self.dependencies.iter();
        dependencies.filter(|dependency| dependency.path.is_some() && dependency.kind.as_deref() != Some("dev"))
    }
}

impl Workspace {
    pub fn read(shell: &Shell) -> Result<Self> {
        let json = cmd!(shell, "cargo metadata --format-version 1 --no-deps").read()?;
        Ok(serde_json::from_str(&json)?)
    }

    pub fn facade(&self) -> Result<&Package> {
        self.packages.iter().find(|package| package.name == FACADE).context("the workspace has no facade crate")
    }

    /// The packages that a Rust user can depend on or install: the libraries and the CLI.
    pub fn rust_crates(&self) -> Vec<&str> {
        let names = self.packages.iter().map(|package| package.name.as_str());
        names.filter(|name| ![XTASK, PYTHON_MODULE].contains(name)).collect()
    }

    /// The crates that the facade links behind a feature.
    pub fn augmentation_crates(&self) -> Vec<&str> {
        let linked = self.facade().into_iter().flat_map(Package::workspace_dependencies);
        linked.filter(|dependency| dependency.optional).map(|dependency| dependency.name.as_str()).collect()
    }
}

/// A shell in the workspace's root.
#[cfg(test)]
pub fn test_shell() -> Shell {
    let shell = Shell::new().unwrap();
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    shell
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_folder_under_crates_is_a_rust_crate_except_the_python_module() {
        let shell = test_shell();
        let workspace = Workspace::read(&shell).unwrap();
        let crates = workspace.rust_crates();
        assert_eq!(crates.len(), shell.read_dir("crates").unwrap().len() - 1);
        assert!(crates.contains(&"lungaug-cli") && !crates.contains(&PYTHON_MODULE));
    }
}
