use std::fs;
use std::path::{Path, PathBuf};

use lungaug_core::Geometry;
use tempfile::TempDir;

use crate::error::At;
use crate::{Error, Fault, Result, Values};

/// What the name of a staging folder starts with.
pub const STAGING: &str = ".lungaug-partial-";

/// Files that appear in a folder together once all are written, or not at all.
///
/// They are written in a hidden folder on the same file system, which is removed if the work fails. Nothing is replaced
/// unless that was asked for, and an input never is.
pub struct Outputs {
    folder: PathBuf,
    staging: TempDir,
    replace: bool,
    inputs: Vec<PathBuf>,
}

impl Outputs {
    /// Outputs in `folder`, which is created with them if need be.
    pub fn new<'a>(folder: &Path, replace: bool, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
        if !existing.is_dir() {
            return Err(Fault::content("it is a file, and a folder is needed; choose another output").at(existing));
        }
        let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(existing).at(folder)?;
        fs::create_dir(staging.path().join("files")).at(folder)?;
        let mut inputs: Vec<_> = inputs.into_iter().filter_map(|input| input.canonicalize().ok()).collect();
        inputs.sort();
        Ok(Self { folder: folder.to_owned(), staging, replace, inputs })
    }

    /// Outputs beside `path`, and the name of `path` among them, already [claimed](Self::claim).
    pub fn file<'a, 'p>(
        path: &'p Path,
        replace: bool,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<(Self, &'p Path)> {
        let name = path.file_name().ok_or_else(|| Fault::content("it names no file; give a file's name").at(path))?;
        let outputs = Self::new(path.parent().unwrap_or(Path::new("")), replace, inputs)?;
        outputs.claim(name)?;
        Ok((outputs, Path::new(name)))
    }

    /// Checks, before the work is done, that a file of this name may be written. Gives where it will end up.
    pub fn claim(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        let fault = match path.canonicalize() {
            Ok(real) if self.inputs.binary_search(&real).is_ok() => {
                Fault::content("it is also an input; choose another output")
            }
            Ok(real) if real.is_dir() => {
                Fault::content("it is a folder, and a file is to be written; choose another output")
            }
            Ok(_) if !self.replace => Fault::Exists,
            _ => return Ok(path),
        };
        Err(fault.at(path))
    }

    /// Writes an image or a mask. Gives where it will end up.
    pub fn image(&self, name: impl AsRef<Path>, values: &Values, geometry: &Geometry) -> Result<PathBuf> {
        self.stage(name.as_ref(), |path| crate::write(path, values, geometry))
    }

    /// Writes any other file. Gives where it will end up.
    pub fn bytes(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        self.stage(name.as_ref(), |path| fs::write(path, contents).at(path))
    }

    /// A folder for temporary files, on the disk that the outputs go to. It is removed with the outputs' staging.
    pub fn scratch(&self) -> &Path {
        self.staging.path()
    }

    fn staged(&self) -> PathBuf {
        self.staging.path().join("files")
    }

    fn stage(&self, name: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (path, staged) = (self.claim(name)?, self.staged().join(name));
        staged.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        match write(&staged) {
            Ok(()) => Ok(path),
            Err(error) => Err(Error { path, ..error }),
        }
    }

    /// Moves the files into place. A new folder appears in one step.
    pub fn commit(self) -> Result<()> {
        let folder = Path::new(".").join(&self.folder);
        folder.parent().map_or(Ok(()), fs::create_dir_all).at(&self.folder)?;
        if !folder.exists() && fs::rename(self.staged(), &folder).is_ok() {
            return Ok(());
        }
        let mut names = Vec::new();
        list(&self.staged(), Path::new(""), &mut names).at(&self.folder)?;
        // Another process may have written here since the names were claimed.
        let paths = names.iter().map(|name| self.claim(name)).collect::<Result<Vec<_>>>()?;
        for (name, path) in names.iter().zip(paths) {
            path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
            fs::rename(self.staged().join(name), &path).at(&path)?;
        }
        Ok(())
    }
}

fn list(root: &Path, folder: &Path, names: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let name = folder.join(entry?.file_name());
        if root.join(&name).is_dir() { list(root, &name, names)? } else { names.push(name) }
    }
    Ok(())
}
