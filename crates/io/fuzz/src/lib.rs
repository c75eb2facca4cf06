//! Each target in `src/bin` feeds one parser. A parser may refuse its input, but not panic, hang or run out of memory.

use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    // A structure set's series is sought in the folders beside its own, so there must be none.
    let folder = FOLDER.path().join("input");
    std::fs::create_dir_all(&folder).unwrap();
    let path = folder.join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn read(name: &str, bytes: &[u8]) {
    if let Ok(image) = lungaug_io::read(&file(name, bytes), &Default::default()) {
        let _ = image.labels_on(image.voxels.shape(), &image.space, &Default::default());
    }
}
