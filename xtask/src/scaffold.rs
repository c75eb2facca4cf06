//! `cargo xtask new-augmentation`: creates an augmentation crate from a template, and links it into the facade.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::use_separate_target;
use crate::python::Environment;
use crate::workspace::{Package, Workspace};

const MANIFEST_TEMPLATE: &str = include_str!("../templates/Cargo.toml.in");
const SOURCE_TEMPLATE: &str = include_str!("../templates/lib.rs.in");
const WORKSPACE_MANIFEST: &str = "Cargo.toml";
const FACADE_MANIFEST: &str = "crates/lungaug/Cargo.toml";
const FACADE_LINKS: &str = "crates/lungaug/src/augmentations.rs";

pub fn new_augmentation(shell: &Shell, name: &str) -> Result<()> {
    let names = Names::parse(name)?;
    for File { path, text } in files_to_write(shell, &names)? {
        shell.write_file(&path, text)?;
        println!("wrote {path}");
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        shell.copy_file(licence, format!("crates/{}/{licence}", names.folder))?;
    }
    cmd!(shell, "cargo fmt --all").run()?;
    println!("Try it: cargo run --release -- list {}", names.step);
    println!("When it is ready: cargo xtask generate, then cargo xtask test");
    Ok(())
}

/// Runs the test that follows the tutorial in a copy of the workspace.
pub fn test(shell: &Shell) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let _target = use_separate_target(shell)?;
    let environment = Environment::with_tool(shell, scratch.path(), "pytest")?;
    Ok(environment.script("pytest").args(["-q", "--noconftest", "tests/python/slow_new_augmentation.py"]).run()?)
}

/// The spellings of a new augmentation's name.
struct Names {
    /// In a pipeline: `beam_hardening`.
    step: String,
    /// The crate's folder and the facade's feature: `beam-hardening`.
    folder: String,
    /// The Rust type: `BeamHardening`.
    type_name: String,
}

impl Names {
    fn parse(name: &str) -> Result<Self> {
        let step = name.replace('-', "_");
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        ensure!(
            step.split('_').all(is_word),
            "`{step}` cannot name a step; use lower-case words joined by underscores"
        );
        let folder = step.replace('_', "-");
        let type_name = step.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        Ok(Self { step, folder, type_name })
    }

    /// Whether a crate, an augmentation or a feature of the facade has this name already.
    fn is_taken(&self, shell: &Shell, facade: &Package) -> bool {
        let catalogue = shell.read_file("docs/augmentations.md").unwrap_or_default();
        shell.path_exists(format!("crates/{}", self.folder))
            || catalogue.contains(&format!("\n## {}\n", self.step))
            || facade.features.contains_key(&self.folder)
    }

    fn fill(&self, template: &str) -> String {
        template
            .replace("{{name}}", &self.step)
            .replace("{{folder}}", &self.folder)
            .replace("{{type}}", &self.type_name)
    }
}

struct File {
    path: String,
    text: String,
}

/// Every new or changed file. They are all prepared first, so that an error leaves the workspace untouched.
fn files_to_write(shell: &Shell, names: &Names) -> Result<Vec<File>> {
    let Names { step, folder, .. } = names;
    let workspace = Workspace::read(shell)?;
    let facade = workspace.facade()?;
    ensure!(!names.is_taken(shell, facade), "`{step}` is taken; choose another name");
    let package = format!("lungaug-{folder}");

    let mut workspace_manifest = shell.read_file(WORKSPACE_MANIFEST)?;
    let dependency = format!("{package} = {{ path = \"crates/{folder}\", version = \"{}\" }}\n", facade.version);
    insert_after(&mut workspace_manifest, "[workspace.dependencies]\n", &dependency)?;

    let mut facade_manifest = shell.read_file(FACADE_MANIFEST)?;
    let dependency = format!("{package} = {{ workspace = true, optional = true }}\n");
    insert_after(&mut facade_manifest, "[dependencies]\n", &dependency)?;
    insert_after(&mut facade_manifest, "[features]\n", &format!("{folder} = [\"dep:{package}\"]\n"))?;
    insert_after(&mut facade_manifest, "default = [", &format!("\"{folder}\", "))?;

    let link = format!("#[cfg(feature = \"{folder}\")]\nuse lungaug_{step} as _;\n");
    Ok(vec![
        File { path: format!("crates/{folder}/Cargo.toml"), text: names.fill(MANIFEST_TEMPLATE) },
        File { path: format!("crates/{folder}/src/lib.rs"), text: names.fill(SOURCE_TEMPLATE) },
        File { path: WORKSPACE_MANIFEST.into(), text: workspace_manifest },
        File { path: FACADE_MANIFEST.into(), text: facade_manifest },
        File { path: FACADE_LINKS.into(), text: shell.read_file(FACADE_LINKS)? + &link },
    ])
}

fn insert_after(manifest: &mut String, marker: &str, addition: &str) -> Result<()> {
    let start =
        manifest.find(marker).with_context(|| format!("a manifest lacks `{marker}`; link the crate by hand"))?;
    manifest.insert_str(start + marker.len(), addition);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::test_shell;

    fn files_for(name: &str) -> Result<Vec<File>> {
        files_to_write(&test_shell(), &Names::parse(name)?)
    }

    #[test]
    fn a_new_crate_is_named_in_every_file_and_enabled_by_default() {
        let files = files_for("test_only_step").unwrap();
        for File { path, text } in &files {
            assert!(!text.contains("{{") && text.replace('-', "_").contains("test_only_step"), "{path}");
        }
        let facade = files.iter().find(|file| file.path == FACADE_MANIFEST).unwrap();
        assert!(facade.text.contains("default = [\"test-only-step\", "));
    }

    #[test]
    fn a_malformed_or_taken_name_is_refused() {
        let refusal = |name| files_for(name).err().expect(name).to_string();
        for name in ["", "Upper", "a__b", "../up"] {
            assert!(refusal(name).contains("cannot name a step"), "{name}");
        }
        for name in ["spectral", "dataset", "dwt", "dicom", "cuda", "default"] {
            assert!(refusal(name).contains("is taken"), "{name}");
        }
    }
}
