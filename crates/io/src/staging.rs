//! The hidden folders that outputs are written in, and the removal of those that a killed process left.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use tempfile::TempDir;

/// It names the host, because a lock on a folder of a network file system is not seen from other hosts.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    format!(".lungaug-partial-{}@", host.trim())
});
/// Each folder is searched once, so that a loop that fills one does not list it for every file.
static SEARCHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A folder that is removed when it is dropped, and locked until then.
pub struct Staging {
    folder: TempDir,
    /// Windows cannot lock a folder, so there none is taken for abandoned.
    _lock: Option<File>,
}

impl Staging {
    /// Creates one in the folder `within`.
    pub fn new(within: &Path) -> io::Result<Self> {
        if SEARCHED.lock().unwrap_or_else(PoisonError::into_inner).insert(std::path::absolute(within)?) {
            clear_abandoned(within);
        }
        loop {
            let folder = tempfile::Builder::new().prefix(&*PREFIX).tempdir_in(within)?;
            let lock = File::open(&folder).ok().filter(|handle| handle.lock().is_ok());
            let staging = Self { folder, _lock: lock };
            match fs::create_dir(staging.files()) {
                // Another process removed it in the moment before it was locked.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                made => return made.map(|()| staging),
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The folder that holds the outputs until they are committed.
    pub fn files(&self) -> PathBuf {
        self.path().join("files")
    }
}

/// A lock ends with its process, so a staging that can be locked has no owner. One that cannot be removed does no harm.
fn clear_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&*PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(handle) = File::open(entry.path())
            && handle.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
