//! Keeps two long-running commands from writing to one folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;

use crate::error::{At, Fault, Result};
use crate::new_folders::create_folders;

/// On NFS, only a lock on a regular file that is open for writing is seen from other hosts.
const LOCK_FILE: &str = ".lungaug-partial-lock";

/// One process's claim on a folder that it writes to for a long time. It ends with the process, however that ends.
///
/// Outputs that are committed to a locked folder are flushed to the device, since they are costly to make again.
pub struct FolderLock {
    folder: PathBuf,
    /// The folders that were created for it.
    created: Vec<PathBuf>,
    file: Option<File>,
}

/// The folders that this process has locked.
fn locked_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static LOCKED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    LOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FolderLock {
    /// Locks the folder, and creates it if need be. It is an error if another process has locked it.
    pub fn take(folder: &Path) -> Result<Self> {
        Self::acquire(folder, File::try_lock)
    }

    /// Likewise, but waits for the other process.
    pub fn wait_for(folder: &Path) -> Result<Self> {
        Self::acquire(folder, |file| file.lock().map_err(TryLockError::Error))
    }

    fn acquire(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self> {
        let mut created = Vec::new();
        let path = folder.join(LOCK_FILE);
        let file = loop {
            created.extend(create_folders(folder).at(folder)?);
            // Where the file cannot be written, neither can the outputs, whose error says more.
            let Ok(file) = File::options().append(true).create(true).open(&path) else { break None };
            match lock(&file) {
                Err(TryLockError::WouldBlock) => {
                    let message = "another process is writing to it; wait for that, or choose another output";
                    return Err(Fault::content(message).at(folder));
                }
                // The last owner removed this file before it let go, so the lock is now on another.
                Ok(()) if !is_at(&file, &path) => {}
                // Some file systems have no locks. There the work proceeds without one.
                _ => break Some(file),
            }
        };
        locked_folders().push(folder.to_owned());
        Ok(Self { folder: folder.to_owned(), created, file })
    }

    /// Whether this process holds a lock on `folder`.
    pub(crate) fn is_held(folder: &Path) -> bool {
        locked_folders().iter().any(|locked| locked == folder)
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let open = file.try_clone().and_then(Handle::from_file);
    matches!((open, Handle::from_path(path)), (Ok(open), Ok(named)) if open == named)
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        locked_folders().retain(|locked| *locked != self.folder);
        if let Some(file) = self.file.take() {
            let _ = fs::remove_file(self.folder.join(LOCK_FILE));
            drop(file);
        }
        // It fails, as it should, once anything has been written.
        let _ = self.created.iter().rev().try_for_each(fs::remove_dir);
    }
}
