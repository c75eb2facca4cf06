use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lungaug_core::Geometry;
use tempfile::TempPath;
use walkdir::WalkDir;

use crate::error::At;
use crate::new_folders::create_folders;
use crate::staging::Staging;
use crate::{Error, Fault, Result, Values, format};

/// Files that appear in a folder together once all are written, or not at all.
///
/// They are written in a hidden folder on the same file system, which is removed if the work fails, or by the next
/// process that writes there if this one is killed. Nothing is replaced unless that was asked for, and an input never is.
pub struct Outputs {
    folder: PathBuf,
    staging: Staging,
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
        let staging = Staging::new(existing).at(folder)?;
        let with_data = |input: &Path| [input.to_owned()].into_iter().chain(format::data_file(input));
        let mut inputs: Vec<_> =
            inputs.into_iter().flat_map(with_data).filter_map(|input| input.canonicalize().ok()).collect();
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
        let outputs = Self::new(path.parent().unwrap_or(Path::new("")), replace, inputs)
            .map_err(|error| if matches!(error.fault, Fault::System(_)) { error.fault.at(path) } else { error })?;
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
            Ok(real) if !real.is_file() => Fault::content("it is not a regular file; choose another output"),
            _ if !self.replace && path.symlink_metadata().is_ok() => Fault::Exists,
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

    fn stage(&self, name: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (path, staged) = (self.claim(name)?, self.staging.files().join(name));
        staged.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        match write(&staged) {
            Ok(()) => Ok(path),
            Err(error) => Err(Error { path, ..error }),
        }
    }

    /// Moves the files into place. A new folder appears in one step. If a move fails, those before it are taken back.
    pub fn commit(self) -> Result<()> {
        let folder = Path::new(".").join(&self.folder);
        let parents = folder.parent().map_or(Ok(Vec::new()), create_folders).at(&self.folder)?;
        if !folder.exists() && fs::rename(self.staging.files(), &folder).is_ok() {
            return Ok(());
        }
        let mut changes = parents.into_iter().map(Change::Folder).collect();
        self.merge(&mut changes).inspect_err(|_| changes.iter().rev().for_each(|change| drop(change.undo())))
    }

    fn merge(&self, changes: &mut Vec<Change>) -> Result<()> {
        let staged = self.staging.files();
        // Of two processes with the same outputs, the one that loses the first name then takes no other.
        for entry in WalkDir::new(&staged).sort_by_file_name() {
            let entry = entry.map_err(io::Error::from).at(&self.folder)?;
            let name = entry.path().strip_prefix(&staged).expect("the walk stays in the folder");
            let path = self.folder.join(name);
            if entry.file_type().is_file() {
                changes.push(self.place(name, changes.len())?);
            } else {
                changes.extend(create_folders(&path).at(&path)?.into_iter().map(Change::Folder));
            }
        }
        Ok(())
    }

    fn place(&self, name: &Path, number: usize) -> Result<Change> {
        // Another process may have written here since the name was claimed.
        let (staged, path) = (self.staging.files().join(name), self.claim(name)?);
        if self.replace && path.exists() {
            // A link keeps the old file and leaves it in place. Where there are no links, it cannot be brought back.
            let old = self.scratch().join(format!("replaced{number}"));
            let _ = fs::hard_link(&path, &old);
            return fs::rename(staged, &path).at(&path).map(|()| Change::Replaced { path, old });
        }
        let moved = if self.replace { fs::rename(staged, &path) } else { rename_to_free_name(&staged, &path) };
        match moved {
            Ok(()) => Ok(Change::File(path)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Fault::Exists.at(path)),
            Err(error) => Err(Fault::from(error).at(path)),
        }
    }
}

/// What a commit has added to a folder, or replaced in it.
enum Change {
    Folder(PathBuf),
    File(PathBuf),
    Replaced { path: PathBuf, old: PathBuf },
}

impl Change {
    fn undo(&self) -> io::Result<()> {
        match self {
            Self::Folder(path) => fs::remove_dir(path),
            Self::File(path) => fs::remove_file(path),
            Self::Replaced { path, old } => fs::rename(old, path),
        }
    }
}

fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    match TempPath::try_from_path(from)?.persist_noclobber(to) {
        // Some file systems have only the plain rename.
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Ok(failure.path.persist(to)?),
        renamed => Ok(renamed?),
    }
}
