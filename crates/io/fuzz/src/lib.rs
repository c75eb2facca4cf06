//! Each target in `src/bin` feeds one parser. A parser may refuse its input, but not panic, hang or run out of memory.

use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn read(name: &str, bytes: &[u8]) {
    if let Ok(image) = lungaug_io::read(&file(name, bytes), &Default::default()) {
        let _ = image.labels_on(image.voxels.shape(), &image.space, &Default::default());
    }
}
