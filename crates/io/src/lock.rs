//! Keeps two long-running commands from writing to one folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{At, Fault, Result};
use crate::new_folders::create_folders;

/// One process's claim on a folder that it writes to for a long time. It ends with the process, however that ends.
///
/// Outputs that are committed to a locked folder are flushed to the device, since they are costly to make again.
pub struct FolderLock {
    folder: PathBuf,
    /// The folders that were created for it.
    created: Vec<PathBuf>,
    _handle: Option<File>,
}

/// The folders that this process has locked.
fn locked_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static LOCKED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    LOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FolderLock {
    /// Locks the folder, and creates it if need be.
    pub fn take(folder: &Path) -> Result<Self> {
        let created = create_folders(folder).at(folder)?;
        // Windows and some network file systems cannot lock a folder. There the work proceeds without a lock.
        let handle = File::open(folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = handle.as_ref().map(File::try_lock) {
            let message = "another process is writing to it; wait for that, or choose another output";
            return Err(Fault::content(message).at(folder));
        }
        locked_folders().push(folder.to_owned());
        Ok(Self { folder: folder.to_owned(), created, _handle: handle })
    }

    /// Whether this process holds a lock on `folder`.
    pub(crate) fn is_held(folder: &Path) -> bool {
        locked_folders().iter().any(|locked| locked == folder)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        locked_folders().retain(|locked| *locked != self.folder);
        // It fails, as it should, once anything has been written.
        let _ = self.created.iter().rev().try_for_each(fs::remove_dir);
    }
}
