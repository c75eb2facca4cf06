use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::At;
use crate::outputs::STAGING;
use crate::{Fault, Result};

/// One process's claim on a folder that it writes to for a long time. It ends with the process, however that ends.
pub struct FolderLock {
    folder: PathBuf,
    is_new: bool,
    _handle: Option<File>,
}

impl FolderLock {
    /// Creates the folder if need be, and clears away the staging that a killed process left in it.
    pub fn take(folder: &Path) -> Result<Self> {
        let is_new = !folder.exists();
        fs::create_dir_all(folder).at(folder)?;
        // Windows and some network file systems cannot lock a folder. There the work goes on without.
        let handle = File::open(folder).ok();
        match handle.as_ref().map(File::try_lock) {
            Some(Err(TryLockError::WouldBlock)) => {
                return Err(Fault::content(
                    "another process is writing to it; wait for that, or choose another output",
                )
                .at(folder));
            }
            Some(Ok(())) => {
                let entries = fs::read_dir(folder).at(folder)?.flatten();
                let mut stale = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGING));
                stale.try_for_each(|entry| fs::remove_dir_all(entry.path())).at(folder)?;
            }
            _ => {}
        }
        Ok(Self { folder: folder.to_owned(), is_new, _handle: handle })
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        if self.is_new {
            // It fails, as it should, once anything has been written.
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
