use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault, and the file that has it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a file. Each message gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It is not there.
    #[error("file not found; check the path")]
    Missing,
    /// It ends before its data does.
    #[error("the file is truncated: it ends before all the data that its header promises; copy or download it again")]
    Truncated,
    /// An output would replace it.
    #[error("it already exists; choose another output, or pass --force to replace it")]
    Exists,
    /// The operating system refused.
    #[error("{}", refusal(.0))]
    System(io::Error),
    /// Its values do not make a sample.
    #[error("{0}")]
    Sample(#[from] lungaug_core::Error),
    /// Its contents cannot be used.
    #[error("{0}")]
    Content(String),
    /// A file that it lists has a fault.
    #[error("line {line}: {error}")]
    Listed {
        /// Where it is listed, from 1.
        line: u64,
        /// The listed file and its fault.
        error: Box<Error>,
    },
}

fn refusal(error: &io::Error) -> String {
    let full = |cause| format!("{cause}; free some space, or write to another disk");
    match error.kind() {
        ErrorKind::StorageFull => full("the disk is full"),
        ErrorKind::QuotaExceeded => full("the disk's quota is used up"),
        ErrorKind::FileTooLarge => full("there is no room for a file this large"),
        ErrorKind::ReadOnlyFilesystem => "the disk is read-only; write to another disk".into(),
        ErrorKind::PermissionDenied => {
            "permission denied; change its permissions or its folder's, or choose another path".into()
        }
        _ => format!("{error}; check the path"),
    }
}

impl Fault {
    pub(crate) fn content(message: impl Into<String>) -> Self {
        Self::Content(message.into())
    }

    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Content(format!("the file is damaged ({cause}); copy or export it again"))
    }

    /// The fault as an error of the file at `path`.
    pub fn at(self, path: impl AsRef<Path>) -> Error {
        Error { path: path.as_ref().to_owned(), fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Missing,
            ErrorKind::UnexpectedEof => Self::Truncated,
            ErrorKind::InvalidData | ErrorKind::InvalidInput if error.raw_os_error().is_none() => Self::damaged(error),
            _ => Self::System(error),
        }
    }
}

/// Adds the path to whatever can become a [`Fault`].
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Fault>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().at(path))
    }
}
