use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::checks::build_apart;
use crate::python::Environment;

const MANIFEST: &str = include_str!("../templates/Cargo.toml.in");
const SOURCE: &str = include_str!("../templates/lib.rs.in");
const FACADE_MANIFEST: &str = "crates/lungaug/Cargo.toml";
const FACADE_LINKS: &str = "crates/lungaug/src/augmentations.rs";

pub fn new_augmentation(shell: &Shell, name: &str) -> Result<()> {
    for (path, text) in files(shell, name)? {
        shell.write_file(&path, text)?;
        println!("wrote {path}");
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        shell.copy_file(licence, format!("crates/{}/{licence}", name.replace('_', "-")))?;
    }
    cmd!(shell, "cargo fmt --all").run()?;
    println!(
        "Try it: cargo run --release -- list {name}\nWhen it is ready: cargo xtask generate, then cargo xtask test"
    );
    Ok(())
}

pub fn test(shell: &Shell) -> Result<()> {
    let (scratch, _apart) = (shell.create_temp_dir()?, build_apart(shell)?);
    let environment = Environment::with_only(shell, scratch.path(), "pytest")?;
    Ok(environment.script("pytest").args(["-q", "--noconftest", "tests/python/slow_new_augmentation.py"]).run()?)
}

/// Every file to write, worked out before any is.
fn files(shell: &Shell, name: &str) -> Result<Vec<(String, String)>> {
    let name = name.replace('-', "_");
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    ensure!(name.split('_').all(is_word), "`{name}` cannot name a step; use lower-case words joined by underscores");
    let folder = name.replace('_', "-");
    let catalogue = shell.read_file("docs/augmentations.md").unwrap_or_default();
    let is_taken = shell.path_exists(format!("crates/{folder}")) || catalogue.contains(&format!("\n## {name}\n"));
    ensure!(!is_taken && !["cuda", "default"].contains(&name.as_str()), "`{name}` is taken; choose another name");

    let type_name: String = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    let fill = |template: &str| {
        template.replace("{{name}}", &name).replace("{{folder}}", &folder).replace("{{type}}", &type_name)
    };
    let insert = |text: String, after: &str, addition: &str| {
        let at = text.find(after).with_context(|| format!("a manifest lacks `{after}`; link the crate by hand"))?
            + after.len();
        anyhow::Ok([&text[..at], &fill(addition), &text[at..]].concat())
    };
    let version = "lungaug-{{folder}} = { path = \"crates/{{folder}}\", version = \"0.1.0\" }\n";
    let workspace = insert(shell.read_file("Cargo.toml")?, "[workspace.dependencies]\n", version)?;
    let facade = insert(
        shell.read_file(FACADE_MANIFEST)?,
        "[dependencies]\n",
        "lungaug-{{folder}} = { workspace = true, optional = true }\n",
    )?;
    let facade = insert(facade, "[features]\n", "{{folder}} = [\"dep:lungaug-{{folder}}\"]\n")?;
    let facade = insert(facade, "default = [", "\"{{folder}}\", ")?;
    let links =
        shell.read_file(FACADE_LINKS)? + &fill("#[cfg(feature = \"{{folder}}\")]\nuse lungaug_{{name}} as _;\n");
    Ok(vec![
        (format!("crates/{folder}/Cargo.toml"), fill(MANIFEST)),
        (format!("crates/{folder}/src/lib.rs"), fill(SOURCE)),
        ("Cargo.toml".into(), workspace),
        (FACADE_MANIFEST.into(), facade),
        (FACADE_LINKS.into(), links),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_crate_is_linked_and_a_bad_name_is_refused() {
        let shell = Shell::new().unwrap();
        shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        let written = files(&shell, "test_only_step").unwrap();
        assert!(
            written.iter().all(|(_, text)| !text.contains("{{") && text.replace('-', "_").contains("test_only_step"))
        );
        assert!(written[3].1.contains("default = [\"test-only-step\", "));
        for name in ["", "Upper", "a__b", "../up", "spectral", "dwt"] {
            assert!(files(&shell, name).is_err(), "{name}");
        }
    }
}
