//! A run folder while it is being written.

use std::path::{Path, PathBuf};

use lungaug_core::{Message, Remedy};
use lungaug_dataset::DataSet;
use lungaug_io::{FolderLock, Outputs};
use lungaug_models::{Checkpoint, Ensemble, Run, Settings};

use crate::error::in_file;
use crate::workflow::cross_validation::{earlier_files, remove_files};
use crate::{Destination, Result};

/// The name of a run's page.
pub const PAGE: &str = "report.html";

/// No temporary file exists between writes, so a training that is killed leaves nothing but its checkpoint.
pub struct RunFolder {
    destination: Destination,
    inputs: Vec<PathBuf>,
    lock: Option<FolderLock>,
}

impl RunFolder {
    /// Checks that the run may be written, and creates nothing.
    pub fn claim(destination: &Destination, data: &DataSet, settings: &Settings) -> Result<Self> {
        let inputs = data.files().map(Path::to_owned).chain(settings.files()).collect();
        let lock = destination.path.is_dir().then(|| FolderLock::take(&destination.path)).transpose()?;
        let folder = Self { destination: destination.clone(), inputs, lock };
        folder.check_is_free().map(|()| folder)
    }

    fn outputs(&self) -> Result<Outputs> {
        let outputs =
            Outputs::new(&self.destination.path, self.destination.replace, self.inputs.iter().map(PathBuf::as_path))?;
        for name in Run::FILES.into_iter().chain([PAGE]) {
            outputs.claim(name)?;
        }
        Ok(outputs)
    }

    fn checkpoint(&self) -> PathBuf {
        self.destination.path.join(Checkpoint::FILE)
    }

    fn check_is_free(&self) -> Result<()> {
        let outputs = self.outputs()?;
        if self.checkpoint().exists() && !self.destination.replace {
            let text = "it holds an unfinished training; resume it, replace it, or choose another output";
            return Err(in_file(&self.destination.path, Message::with_remedy(text, Remedy::ResumeOrOverwrite)).into());
        }
        if self.destination.path.join(Ensemble::DESIGN).exists() && !self.destination.replace {
            let text = "it holds an unfinished cross-validation; resume it, replace it, or choose another output";
            return Err(in_file(&self.destination.path, Message::with_remedy(text, Remedy::ResumeOrOverwrite)).into());
        }
        Ok(outputs.claim(Checkpoint::FILE).map(drop)?)
    }

    /// An existing folder on the run's disk, for temporary files.
    pub fn scratch(&self) -> &Path {
        self.destination.path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."))
    }

    /// Creates the folder, and keeps other trainings out of it.
    pub fn open(&mut self) -> Result<()> {
        if self.lock.is_some() {
            return Ok(());
        }
        self.lock = Some(FolderLock::take(&self.destination.path)?);
        // Another training may have begun, or finished, while the data was read.
        self.check_is_free()
    }

    pub fn save(&self, checkpoint: &Checkpoint) -> Result<()> {
        let outputs = Outputs::new(&self.destination.path, true, [])?;
        outputs.bytes(Checkpoint::FILE, checkpoint.to_bytes())?;
        Ok(outputs.commit()?)
    }

    /// Writes the run's files. The checkpoint is removed last, so that the folder always holds one or the other.
    pub fn finish(self, files: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Result<()> {
        let outputs = self.outputs()?;
        let folder = &self.destination.path;
        // The folds and scores of a cross-validation that this run replaces would be mistaken for its own.
        let mut stale = earlier_files(folder);
        stale.retain(|file| file.strip_prefix(folder).is_ok_and(|name| outputs.claim(name).is_ok()));
        for (name, contents) in files {
            let written = outputs.bytes(name, contents)?;
            stale.retain(|file| *file != written);
        }
        outputs.commit()?;
        remove_files(folder, &stale)?;
        // A run of one step has none, and one that is left over does no harm.
        let _ = std::fs::remove_file(self.checkpoint());
        Ok(())
    }
}
