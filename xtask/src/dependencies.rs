//! Holds the crates to the order of the table in `docs/architecture.md`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

const TABLE: &str = "docs/architecture.md";
const FACADE: &str = "lungaug";
/// What a program that wants one augmentation must not have to compile, by the start of its name.
const HEAVY: [&str; 11] = [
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

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    optional: bool,
    path: Option<String>,
}

pub fn check(shell: &Shell) -> Result<()> {
    let workspace = Workspace::read(shell)?;
    let mut faults = workspace.faults(&rows(&shell.read_file(TABLE)?));
    for package in workspace.augmentations() {
        let tree = cmd!(shell, "cargo tree --edges normal,build --prefix none --package {package}").read()?;
        let heavy = HEAVY.iter().filter(|heavy| tree.lines().any(|line| line.starts_with(**heavy)));
        faults.extend(heavy.map(|heavy| format!("the augmentation crate {package} pulls in {heavy}")));
    }
    ensure!(faults.is_empty(), "the dependencies break the order of {TABLE}:\n  {}", faults.join("\n  "));
    Ok(())
}

/// The packages in each row of the page's first table.
fn rows(page: &str) -> Vec<Vec<String>> {
    let package = |folder: &str| if folder == FACADE { folder.into() } else { format!("{FACADE}-{folder}") };
    page.lines()
        .skip_while(|line| !line.starts_with("| `"))
        .map_while(|line| line.split('|').nth(1))
        .map(|cell| cell.split(',').map(|folder| package(folder.trim_matches([' ', '`']))).collect())
        .collect()
}

impl Package {
    /// Its dependencies within the workspace, but for those of its tests.
    fn siblings(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(|needed| needed.path.is_some() && needed.kind.as_deref() != Some("dev"))
    }
}

impl Workspace {
    fn read(shell: &Shell) -> Result<Self> {
        Ok(serde_json::from_str(&cmd!(shell, "cargo metadata --format-version 1 --no-deps").read()?)?)
    }

    /// The crates that the facade links behind a feature.
    fn augmentations(&self) -> Vec<&str> {
        let linked = self.packages.iter().filter(|package| package.name == FACADE).flat_map(Package::siblings);
        linked.filter(|needed| needed.optional).map(|needed| needed.name.as_str()).collect()
    }

    fn faults(&self, rows: &[Vec<String>]) -> Vec<String> {
        let augmentations = self.augmentations();
        // A new augmentation crate takes the row of the others, so that it needs no edit to the table.
        let row = |name: &str| {
            let peers = if augmentations.contains(&name) { &augmentations[..] } else { &[name] };
            rows.iter().position(|row| row.iter().any(|listed| peers.contains(&listed.as_str())))
        };
        let mut faults = Vec::new();
        for package @ Package { name, .. } in self.packages.iter().filter(|package| package.name != "xtask") {
            let Some(own_row) = row(name) else {
                faults.push(format!("{name} has no row"));
                continue;
            };
            for Dependency { name: needed, .. } in package.siblings() {
                if name != FACADE && augmentations.contains(&needed.as_str()) {
                    faults.push(format!("{name} names the augmentation crate {needed}, which only the facade may"));
                } else if row(needed).is_none_or(|row| row >= own_row) {
                    faults.push(format!("{name} depends on {needed}, which is in no row above its own"));
                }
            }
        }
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell() -> Shell {
        let shell = Shell::new().unwrap();
        shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        shell
    }

    /// The faults of this workspace once `from` depends on `to`. Either may be a new crate.
    fn faults_with(from: &str, to: &str, kind: Option<&str>, optional: bool) -> Vec<String> {
        let mut workspace = Workspace::read(&shell()).unwrap();
        for name in [from, to] {
            if workspace.packages.iter().all(|package| package.name != name) {
                workspace.packages.push(Package { name: name.into(), dependencies: Vec::new() });
            }
        }
        let needed = Dependency { name: to.into(), kind: kind.map(String::from), optional, path: Some(to.into()) };
        workspace.packages.iter_mut().find(|package| package.name == from).unwrap().dependencies.push(needed);
        workspace.faults(&rows(&shell().read_file(TABLE).unwrap()))
    }

    #[test]
    fn the_workspace_is_in_order_and_its_augmentation_crates_are_light() {
        check(&shell()).unwrap();
        assert!(Workspace::read(&shell()).unwrap().augmentations().contains(&"lungaug-spectral"));
    }

    #[test]
    fn each_breach_is_named() {
        for (from, to, kind, fault) in [
            ("lungaug-io", "lungaug-report", None, "lungaug-io depends on lungaug-report"),
            ("lungaug-metrics", "lungaug-phantom", Some("build"), "lungaug-metrics depends on lungaug-phantom"),
            ("lungaug-cli", "lungaug-perlin", None, "lungaug-cli names the augmentation crate lungaug-perlin"),
            ("lungaug-unlisted", "lungaug-core", None, "lungaug-unlisted has no row"),
        ] {
            let faults = faults_with(from, to, kind, false);
            assert!(matches!(&faults[..], [only] if only.starts_with(fault)), "{faults:?}");
        }
    }

    #[test]
    fn a_dev_dependency_and_a_new_augmentation_crate_pass() {
        assert_eq!(faults_with("lungaug-io", "lungaug-report", Some("dev"), false), [""; 0]);
        assert_eq!(faults_with(FACADE, "lungaug-unlisted", None, true), [""; 0]);
    }
}
