//! How outputs name a cohort's scans and files. They never hold a folder above the cohort's own.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use lungaug_dataset::ScanFiles;
use lungaug_io::{Error, Fault, Format, Warning};

use crate::workflow::path_text::shown_name;

/// The folder that outputs give paths within. A single scan has none, and its files go by their own names.
#[derive(Default)]
pub struct CohortFolder {
    /// The folder as it was given, and as an absolute path, since a CSV may list its files either way.
    spellings: Vec<PathBuf>,
}

impl CohortFolder {
    /// The folder of the cohort at `path`, which is that folder or a CSV in it.
    pub fn of(path: &Path) -> Self {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(Path::new("")) };
        let absolute = std::path::absolute(folder.join("."));
        Self { spellings: [folder.to_owned()].into_iter().chain(absolute).collect() }
    }

    /// A path within the folder, if it lies below it.
    fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let is_below = |relative: &&Path| {
            relative.file_name().is_some() && relative.components().all(|part| matches!(part, Component::Normal(_)))
        };
        self.spellings.iter().filter_map(|folder| path.strip_prefix(folder).ok()).find(is_below)
    }

    /// A file's path within the folder, or its own name if it lies elsewhere.
    pub fn shown_path(&self, path: &Path) -> String {
        self.relative(path).map_or_else(|| shown_name(path), |relative| relative.display().to_string())
    }

    /// A warning that names its file as [`shown_path`](Self::shown_path) does.
    pub fn shown_warning(&self, warning: Warning) -> Warning {
        self.spellings.iter().fold(warning, |warning, folder| warning.within(folder))
    }

    /// An error's text, with each file named as [`shown_path`](Self::shown_path) does.
    pub fn shown_error(&self, error: &Error) -> String {
        format!("{}: {}", self.shown_path(&error.path), self.shown_fault(&error.fault))
    }

    /// Like [`shown_error`](Self::shown_error), without the file that has the fault.
    pub fn shown_fault(&self, fault: &Fault) -> String {
        match fault {
            Fault::Listed { line, error } => format!("line {line}: {}", self.shown_error(error)),
            _ => fault.to_string(),
        }
    }

    /// A name for each scan's outputs: its stem. Where several have one stem, the name of their subfolder goes before
    /// it, and if that is not enough, a number after it.
    pub fn output_names(&self, members: &[ScanFiles]) -> Vec<String> {
        let mut stem_counts = HashMap::<String, usize>::new();
        for member in members {
            *stem_counts.entry(safe_stem(&member.image).to_lowercase()).or_default() += 1;
        }
        let mut taken = HashSet::new();
        let mut names = Vec::new();
        for member in members {
            let mut base = safe_stem(&member.image);
            let subfolder = member.image.parent().and_then(|parent| self.relative(parent));
            if let Some(subfolder) = subfolder.filter(|_| stem_counts[&base.to_lowercase()] > 1) {
                base = format!("{}_{base}", safe_stem(subfolder));
            }
            let mut name = base.clone();
            let mut number = 1;
            while !taken.insert(name.to_lowercase()) {
                number += 1;
                name = format!("{base}_{number}");
            }
            names.push(name);
        }
        names
    }
}

/// A file's name without its extension, in letters that are safe in a path and in a link.
pub fn safe_stem(path: &Path) -> String {
    let safe = |letter: char| if letter.is_alphanumeric() || "-_.".contains(letter) { letter } else { '_' };
    let (stem, _) = Format::for_result_of(path);
    let stem: String = stem.trim_start_matches('.').chars().map(safe).collect();
    if stem.is_empty() { "image".into() } else { stem }
}
