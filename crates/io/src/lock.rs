use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::At;
use crate::new_folders::create_folders;
use crate::{Fault, Result};

/// One process's claim on a folder that it writes to for a long time. It ends with the process, however that ends.
pub struct FolderLock {
    /// The folders that were created for it.
    created: Vec<PathBuf>,
    _handle: Option<File>,
}

impl FolderLock {
    /// Creates the folder if need be.
    pub fn take(folder: &Path) -> Result<Self> {
        let created = create_folders(folder).at(folder)?;
        // Windows and some network file systems cannot lock a folder. There the work goes on without.
        let handle = File::open(folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = handle.as_ref().map(File::try_lock) {
            let message = "another process is writing to it; wait for that, or choose another output";
            return Err(Fault::content(message).at(folder));
        }
        Ok(Self { created, _handle: handle })
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // It fails, as it should, once anything has been written.
        let _ = self.created.iter().rev().try_for_each(fs::remove_dir);
    }
}
