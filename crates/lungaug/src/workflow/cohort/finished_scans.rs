//! A hidden folder that keeps each finished scan of a cohort until all are finished, so that the work can be shared and
//! resumed. Each scan has a subfolder with its outputs and a record, which appears in one step.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lungaug_dataset::ScanFiles;
use lungaug_io::{Fault, FolderLock, Outputs, data_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

use crate::Result;

const RECORD: &str = ".record.json";
/// Once workers' scans are merged, this alone remains. No scan's name begins with a dot.
const MERGED: &str = ".merged.json";

pub struct FinishedScans {
    folder: PathBuf,
    /// A hash of all that the results depend on, besides each scan's own files.
    settings: u64,
}

/// What became of one scan, or of a whole cohort.
#[derive(Serialize, Deserialize)]
pub struct Record<T> {
    /// A hash of the settings and the inputs that it was made from.
    key: u64,
    /// Each output's path within the destination, and its size.
    pub files: Vec<(PathBuf, u64)>,
    pub outcome: T,
}

impl<T> Record<T> {
    pub fn without_files(key: u64, outcome: T) -> Self {
        Self { key, files: Vec::new(), outcome }
    }
}

impl FinishedScans {
    /// `settings` describes the options and the model. It creates nothing.
    pub fn new(destination: &Path, workflow: &str, settings: &str) -> Self {
        let folder = destination.join(format!(".lungaug-{workflow}"));
        Self { folder, settings: hash(&(env!("CARGO_PKG_VERSION"), settings)) }
    }

    pub fn exists(&self) -> bool {
        self.folder.exists()
    }

    /// Where a scan's outputs are kept.
    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// It changes with the settings, the scan's name, and the path, role, size or modification time of any of its files.
    pub fn key(&self, name: &str, scan: &ScanFiles) -> u64 {
        let with_data = scan.files().flat_map(|path| [path.to_owned()].into_iter().chain(data_file(path)));
        hash(&(self.settings, Vec::from_iter(with_data.map(|path| stamps(&path))), name, format!("{scan:?}")))
    }

    /// Removes what is kept of a scan.
    pub fn discard(&self, name: &str) -> Result<()> {
        let folder = self.folder_of(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(|error| Fault::from(error).at(&folder))?;
        }
        Ok(())
    }

    /// Empty outputs for a scan that has none.
    pub fn begin(&self, name: &str) -> Result<Outputs> {
        Ok(Outputs::new(&self.folder_of(name), false, [])?)
    }

    /// Commits the outputs that [`begin`](Self::begin) gave, of which `files` are the names within the destination.
    pub fn save<T: Serialize>(
        outputs: Outputs,
        key: u64,
        files: Vec<PathBuf>,
        outcome: T,
    ) -> Result<Record<T>, lungaug_io::Error> {
        let files = files
            .into_iter()
            .map(|name| Ok((name.clone(), outputs.size_of(&name)?)))
            .collect::<Result<_, lungaug_io::Error>>()?;
        let record = Record { key, files, outcome };
        outputs.bytes(RECORD, serde_json::to_vec(&record).expect("results are plain data"))?;
        outputs.commit().map(|()| record)
    }

    /// Whether a scan has a record, which may be stale. It is much faster than [`load`](Self::load).
    pub fn has_record(&self, name: &str) -> bool {
        self.folder_of(name).join(RECORD).exists()
    }

    /// A scan's record, if it has this key and its outputs are whole.
    pub fn load<T: DeserializeOwned>(&self, name: &str, key: u64) -> Option<Record<T>> {
        let folder = self.folder_of(name);
        read_record(&folder.join(RECORD), &folder).filter(|record| record.key == key)
    }

    /// Keeps other workers from merging at the same time.
    pub fn lock(&self) -> Result<FolderLock> {
        Ok(FolderLock::wait_for(&self.folder)?)
    }

    /// The number of scans that failed, if workers have merged those with these keys and the outputs are still there.
    pub fn merged_failures(&self, keys: impl FnOnce() -> Vec<u64>) -> Option<usize> {
        let record = read_record(&self.folder.join(MERGED), self.destination())?;
        (record.key == hash(&keys())).then_some(record.outcome)
    }

    /// Lets workers do the merged scans again.
    pub fn forget_merge(&self) -> Result<()> {
        let path = self.folder.join(MERGED);
        Ok(fs::remove_file(&path).map_err(|error| Fault::from(error).at(&path))?)
    }

    /// Replaces the scans by a note that they are merged into `files`, for the workers that come later.
    pub fn mark_merged(&self, keys: &[u64], files: &[PathBuf], failures: usize) -> Result<()> {
        let sized = |file: &PathBuf| {
            Some((file.strip_prefix(self.destination()).ok()?.to_owned(), file.metadata().ok()?.len()))
        };
        let record = Record { key: hash(&keys), files: files.iter().filter_map(sized).collect(), outcome: failures };
        let outputs = Outputs::new(&self.folder, true, [])?;
        outputs.bytes(MERGED, serde_json::to_vec(&record).expect("it is plain data"))?;
        outputs.commit()?;
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
            // What is left does no harm.
            let _ = fs::remove_dir_all(entry.path());
        }
        Ok(())
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    fn destination(&self) -> &Path {
        self.folder.parent().expect("it was joined to the destination")
    }
}

/// The record in a file, if its outputs lie in `folder` at their full sizes. A power cut may have left them short.
fn read_record<T: DeserializeOwned>(path: &Path, folder: &Path) -> Option<Record<T>> {
    let record: Record<T> = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let is_whole = |(name, size): &(PathBuf, u64)| folder.join(name).metadata().is_ok_and(|file| file.len() == *size);
    record.files.iter().all(is_whole).then_some(record)
}

/// The size and the modification time of a file, or of each file in a folder that is not hidden.
fn stamps(path: &Path) -> Vec<(u64, Option<SystemTime>)> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let files = entries.filter_map(|entry| entry.ok()?.metadata().ok()).filter(|file| file.is_file());
    files.map(|file| (file.len(), file.modified().ok())).collect()
}

fn hash(value: &impl std::hash::Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest()
}
