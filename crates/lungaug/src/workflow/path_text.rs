//! Paths as text in outputs.
//!
//! Folders are often named after patients, so an output names an input without the folders above it. serde refuses a
//! path that is not UTF-8, such as a name with Latin-1 accents, so JSON gets a lossy copy in place of an error.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// A file's or folder's own name, also where the path is `.` or ends in `..`.
pub(super) fn shown_name(path: &Path) -> String {
    let resolved = if path.file_name().is_some() { None } else { path.canonicalize().ok() };
    let name = resolved.as_deref().unwrap_or(path).file_name();
    name.map_or_else(|| ".".into(), |name| name.to_string_lossy().into_owned())
}

pub fn one<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(to)
}

pub fn each<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
