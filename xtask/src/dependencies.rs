//! Checks that the crates depend on each other in the order of the table in `docs/architecture.md`.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::{FACADE, Workspace, XTASK};

const ARCHITECTURE_PAGE: &str = "docs/architecture.md";
/// The crates that may depend on an augmentation crate: the facade links them all, and the recipes and the preset of
/// perturbations name some steps.
const AUGMENTATION_USERS: [&str; 3] = [FACADE, "lungaug-models", "lungaug-study"];
/// Name prefixes of the packages that no augmentation crate may depend on, directly or not.
const HEAVY_PACKAGES: [&str; 11] = [
    "candle",
    "csv",
    "dicom",
    "flate2",
    "image",
    "lungaug-io",
    "lungaug-models",
    "ndarray-npy",
    "nifti",
    "png",
    "tiff",
];

pub fn check(shell: &Shell) -> Result<()> {
    let workspace = Workspace::read(shell)?;
    let layers = layers(&shell.read_file(ARCHITECTURE_PAGE)?);
    let mut violations = order_violations(&workspace, &layers);
    for package in workspace.augmentation_crates() {
        let tree = cmd!(shell, "cargo tree --edges normal,build --prefix none --package {package}").read()?;
        for heavy in HEAVY_PACKAGES {
            if tree.lines().any(|line| line.starts_with(heavy)) {
                violations.push(format!("the augmentation crate {package} pulls in {heavy}"));
            }
        }
    }
    let list = violations.join("\n  ");
    ensure!(violations.is_empty(), "the dependencies break the order of {ARCHITECTURE_PAGE}:\n  {list}");
    Ok(())
}

/// The packages in each row of the page's first table, whose first column lists folders under `crates/`.
fn layers(page: &str) -> Vec<Vec<String>> {
    let package = |folder: &str| if folder == FACADE { folder.into() } else { format!("{FACADE}-{folder}") };
    page.lines()
        .skip_while(|line| !line.starts_with("| `"))
        .map_while(|line| line.split('|').nth(1))
        .map(|cell| cell.split(',').map(|folder| package(folder.trim_matches([' ', '`']))).collect())
        .collect()
}

/// A message for each package that is in no layer, and for each dependency that is not in an earlier layer.
fn order_violations(workspace: &Workspace, layers: &[Vec<String>]) -> Vec<String> {
    let augmentation_crates = workspace.augmentation_crates();
    // A new augmentation crate is in the layer of the others, so that it needs no edit to the table.
    let layer_of = |name: &str| {
        let names = if augmentation_crates.contains(&name) { &augmentation_crates[..] } else { &[name] };
        layers.iter().position(|layer| layer.iter().any(|listed| names.contains(&listed.as_str())))
    };
    let mut violations = Vec::new();
    for package in workspace.packages.iter().filter(|package| package.name != XTASK) {
        let name = &package.name;
        let Some(own_layer) = layer_of(name) else {
            violations.push(format!("{name} has no row"));
            continue;
        };
        for dependency in package.workspace_dependencies().map(|dependency| dependency.name.as_str()) {
            if !AUGMENTATION_USERS.contains(&name.as_str()) && augmentation_crates.contains(&dependency) {
                violations.push(format!(
                    "{name} names the augmentation crate {dependency}, which only the facade, models and study may"
                ));
            } else if layer_of(dependency).is_none_or(|layer| layer >= own_layer) {
                violations.push(format!("{name} depends on {dependency}, which is in no row above its own"));
            }
        }
    }
    violations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::{Dependency, Package, test_shell};

    /// The violations of this workspace once `from` depends on `to`. Either may be a new crate.
    fn violations_with(from: &str, to: &str, kind: Option<&str>, optional: bool) -> Vec<String> {
        let shell = test_shell();
        let mut workspace = Workspace::read(&shell).unwrap();
        for name in [from, to] {
            if workspace.packages.iter().all(|package| package.name != name) {
                workspace.packages.push(Package { name: name.into(), ..Package::default() });
            }
        }
        let dependency = Dependency { name: to.into(), kind: kind.map(String::from), optional, path: Some(to.into()) };
        workspace.packages.iter_mut().find(|package| package.name == from).unwrap().dependencies.push(dependency);
        order_violations(&workspace, &layers(&shell.read_file(ARCHITECTURE_PAGE).unwrap()))
    }

    #[test]
    fn the_workspace_is_in_order_and_its_augmentation_crates_are_light() {
        let shell = test_shell();
        check(&shell).unwrap();
        assert!(Workspace::read(&shell).unwrap().augmentation_crates().contains(&"lungaug-spectral"));
    }

    #[test]
    fn each_violation_is_named() {
        for (from, to, kind, expected) in [
            ("lungaug-io", "lungaug-report", None, "lungaug-io depends on lungaug-report"),
            ("lungaug-metrics", "lungaug-phantom", Some("build"), "lungaug-metrics depends on lungaug-phantom"),
            ("lungaug-cli", "lungaug-perlin", None, "lungaug-cli names the augmentation crate lungaug-perlin"),
            ("lungaug-unlisted", "lungaug-core", None, "lungaug-unlisted has no row"),
        ] {
            let violations = violations_with(from, to, kind, false);
            assert!(matches!(&violations[..], [only] if only.starts_with(expected)), "{violations:?}");
        }
    }

    #[test]
    fn a_dev_dependency_and_a_new_augmentation_crate_pass() {
        assert_eq!(violations_with("lungaug-io", "lungaug-report", Some("dev"), false), [""; 0]);
        assert_eq!(violations_with(FACADE, "lungaug-unlisted", None, true), [""; 0]);
    }
}
