//! Removes the copies that an earlier `augment` left in a folder and this one does not overwrite, since another tool
//! would train on them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lungaug_io::{At, Format, Result};

/// Earlier outputs that are to be removed.
pub struct StaleFiles(Vec<PathBuf>);

impl StaleFiles {
    /// Those of the `earlier` outputs that are neither `written` again nor inputs.
    pub fn among<'a>(earlier: Vec<PathBuf>, written: &[PathBuf], inputs: impl Iterator<Item = &'a Path>) -> Self {
        if earlier.is_empty() {
            return Self(earlier);
        }
        let canonical = |path: &Path| path.canonicalize().ok();
        let kept: HashSet<PathBuf> =
            written.iter().filter_map(|path| canonical(path)).chain(inputs.filter_map(canonical)).collect();
        let is_stale = |path: &PathBuf| canonical(path).is_some_and(|path| !kept.contains(&path));
        Self(earlier.into_iter().filter(is_stale).collect())
    }

    /// Removes the files. Call it after the new outputs are committed, so that a failure loses nothing.
    pub fn remove(self) -> Result<()> {
        for path in self.0 {
            if path.extension().is_some_and(|extension| extension == "mhd") {
                // It does not matter if the data file is already gone.
                let _ = std::fs::remove_file(path.with_extension("raw"));
            }
            std::fs::remove_file(&path).at(&path)?;
        }
        Ok(())
    }
}

/// The files directly in a folder, or none if it cannot be read.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

/// The stem of the image that a written file belongs to: without nnU-Net's `_0000`, or a soft label's `_shareN`.
pub fn image_stem(file: &Path) -> Option<String> {
    let (stem, _) = Format::split(file)?;
    let of_soft_mask = stem.rsplit_once("_share").filter(|(_, label)| label.parse::<u8>().is_ok());
    let stem = of_soft_mask.map_or(stem.as_str(), |(image, _)| image);
    Some(stem.strip_suffix("_0000").unwrap_or(stem).to_owned())
}
