//! Atomic outputs: files are staged in a hidden folder, and moved into place when all are complete.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lungaug_core::Geometry;
use rayon::prelude::*;
use tempfile::TempPath;
use walkdir::WalkDir;

use crate::error::{At, Error, Fault, Result};
use crate::lock::FolderLock;
use crate::new_folders::create_folders;
use crate::read::data_file;
use crate::segmentation::Segmentation;
use crate::space::Space;
use crate::staging::Staging;
use crate::values::Values;
use crate::write::write;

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
        let with_data = |input: &Path| [input.to_owned()].into_iter().chain(data_file(input));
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
            Ok(real) if self.inputs.binary_search(&real).is_ok() => also_an_input(),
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
        self.stage(name.as_ref(), |path| write(path, values, geometry))
    }

    /// Writes a .seg.nrrd with `geometry`, or a DICOM SEG on the series that `space` was read from. Gives where it will
    /// end up.
    pub fn segmentation(
        &self,
        name: impl AsRef<Path>,
        segmentation: &Segmentation,
        geometry: &Geometry,
        space: &Space,
    ) -> Result<PathBuf> {
        // The inputs list a series by its folder.
        let path = self.folder.join(&name);
        if let Ok(real) = path.canonicalize()
            && let Some(source) = &space.in_header().source
            && source.slices.iter().any(|slice| slice.path.canonicalize().is_ok_and(|slice| slice == real))
        {
            return Err(also_an_input().at(path));
        }
        self.stage(name.as_ref(), |path| segmentation.write(path, geometry, space))
    }

    /// Writes any other file. Gives where it will end up.
    pub fn bytes(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        self.stage(name.as_ref(), |path| fs::write(path, contents).at(path))
    }

    /// Takes over a file that is already written, by a hard link or else by a copy. Gives where it will end up.
    pub fn adopt(&self, name: impl AsRef<Path>, source: &Path) -> Result<PathBuf> {
        self.stage(name.as_ref(), |path| {
            fs::hard_link(source, path).or_else(|_| fs::copy(source, path).map(drop)).at(path)
        })
    }

    /// The size in bytes of a file that has been written and is not yet committed.
    pub fn size_of(&self, name: &Path) -> Result<u64> {
        Ok(self.staging.files().join(name).metadata().at(&self.folder.join(name))?.len())
    }

    /// A folder for temporary files, on the disk that the outputs go to. It is removed with the outputs' staging.
    pub fn scratch(&self) -> &Path {
        self.staging.path()
    }

    fn stage(&self, name: &Path, write_to: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.claim(name)?;
        let staged = self.staging.files().join(name);
        staged.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        match write_to(&staged) {
            Ok(()) => Ok(path),
            // A SEG also reads its series.
            Err(error) if !error.path.starts_with(self.staging.path()) => Err(error),
            Err(error) => Err(Error { path, ..error }),
        }
    }

    /// Moves the files into place. A new folder appears in one step. If a move fails, those before it are undone.
    ///
    /// A file that replaces another, or goes into a [locked](FolderLock) folder, is flushed to the device first, so a
    /// power cut leaves the old file or the new one. Other files are not, since a flush costs more than a small write.
    pub fn commit(self) -> Result<()> {
        let folder = Path::new(".").join(&self.folder);
        let parents = folder.parent().map_or(Ok(Vec::new()), create_folders).at(&self.folder)?;
        if !folder.exists() && fs::rename(self.staging.files(), &folder).is_ok() {
            return Ok(());
        }
        let mut changes = parents.into_iter().map(Change::Folder).collect();
        let merged = self.merge(&mut changes);
        if merged.is_err() {
            for change in changes.iter().rev() {
                let _ = change.undo();
            }
        }
        merged
    }

    /// Moves the staged files into a folder that exists, and lists what it changed.
    fn merge(&self, changes: &mut Vec<Change>) -> Result<()> {
        let entries = self.staged_entries()?;
        let is_locked = FolderLock::is_held(&self.folder);
        let needs_flush =
            |entry: &&Staged| entry.is_file && (is_locked || self.replace && self.folder.join(&entry.name).exists());
        let flushed: Vec<&Path> = entries.iter().filter(needs_flush).map(|entry| entry.name.as_path()).collect();
        flushed
            .par_iter()
            .try_for_each(|name| flush_file(&self.staging.files().join(name)).at(&self.folder.join(name)))?;

        for entry in &entries {
            if entry.is_file {
                changes.push(self.place(&entry.name, changes.len())?);
            } else {
                let path = self.folder.join(&entry.name);
                changes.extend(create_folders(&path).at(&path)?.into_iter().map(Change::Folder));
            }
        }
        for parent in flushed.iter().filter_map(|name| name.parent()).collect::<BTreeSet<_>>() {
            // This makes the renames durable. Windows and some network file systems cannot flush a folder.
            let _ = File::open(Path::new(".").join(&self.folder).join(parent)).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }

    /// They are sorted, so of two processes with the same outputs, the one that loses the first name takes no other.
    fn staged_entries(&self) -> Result<Vec<Staged>> {
        let root = self.staging.files();
        let mut entries = Vec::new();
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let entry = entry.map_err(io::Error::from).at(&self.folder)?;
            let name = entry.path().strip_prefix(&root).expect("the walk stays in the folder").to_owned();
            entries.push(Staged { name, is_file: entry.file_type().is_file() });
        }
        Ok(entries)
    }

    /// Moves one file into place. `number` is unique within the commit.
    fn place(&self, name: &Path, number: usize) -> Result<Change> {
        // Another process may have written here since the name was claimed.
        let path = self.claim(name)?;
        let staged = self.staging.files().join(name);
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

fn also_an_input() -> Fault {
    Fault::content("it is also an input; choose another output")
}

/// A file or folder that waits to be committed.
struct Staged {
    /// Its path below the output folder.
    name: PathBuf,
    is_file: bool,
}

fn flush_file(path: &Path) -> io::Result<()> {
    match File::options().write(true).open(path)?.sync_all() {
        // Some file systems cannot flush.
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        flushed => flushed,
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
