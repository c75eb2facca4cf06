use std::path::{Path, PathBuf};
use std::{fs, io};

/// Creates a folder with its parents. Gives those that it made, the outermost first, so that they can be removed again.
pub fn create_folders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let path = Path::new(".").join(path);
    let mut created = Vec::new();
    let missing: Vec<_> = path.ancestors().take_while(|ancestor| !ancestor.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            Ok(()) => created.push(folder.to_owned()),
            Err(_) if folder.is_dir() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(created)
}
