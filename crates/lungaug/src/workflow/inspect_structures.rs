//! `inspect` on an RT structure set: its structures, which need no image to be listed.

use std::path::{Path, PathBuf};

use lungaug_io::{ListedStructure, StructureSet};
use serde::Serialize;

use crate::Result;

/// What an RT structure set holds.
#[derive(Clone, Debug, Serialize)]
pub struct StructureSetInspection {
    /// The file.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub path: PathBuf,
    /// Its structures.
    pub structures: Vec<ListedStructure>,
}

impl From<StructureSet> for StructureSetInspection {
    fn from(set: StructureSet) -> Self {
        Self { path: set.path, structures: set.structures }
    }
}

/// Lists the structures of the file at `path`, if it is an RT structure set.
pub fn inspect_structure_set(path: &Path) -> Result<Option<StructureSetInspection>> {
    if path.is_dir() || StructureSet::files(path).is_empty() {
        return Ok(None);
    }
    Ok(Some(StructureSet::read(path)?.into()))
}

/// The intact structure sets in the folder that an image was read from.
pub(super) fn structure_sets_under(folder: &Path) -> Vec<StructureSetInspection> {
    StructureSet::files(folder).iter().filter_map(|file| Some(StructureSet::read(file).ok()?.into())).collect()
}
