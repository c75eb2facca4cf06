//! What can be wrong with a file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Message, Remedy};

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
    /// It is empty, zero-filled or unreadable, and its name is that of a DICOM slice.
    #[error("the file {0}, and may be a slice of the series; copy or download it again, or remove it if it is none")]
    LostSlice(&'static str),
    /// An output would replace it.
    #[error("it already exists; choose another output, or allow it to be replaced")]
    Exists,
    /// The operating system refused.
    #[error("{}", describe_system_error(.0))]
    System(io::Error),
    /// Its values do not make a sample.
    #[error("{0}")]
    Sample(#[from] lungaug_core::Error),
    /// Its contents cannot be used.
    #[error("{0}")]
    Content(Message),
    /// A file that it lists has a fault.
    #[error("line {line}: {error}")]
    Listed {
        /// Where it is listed, from 1.
        line: u64,
        /// The listed file and its fault.
        error: Box<Error>,
    },
}

fn describe_system_error(error: &io::Error) -> String {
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
    /// A fault in a file's contents. Give the cause, then what to do.
    pub fn content(message: impl Into<Message>) -> Self {
        Self::Content(message.into())
    }

    /// A fault in a file's contents that an option resolves.
    pub fn with_remedy(text: impl Into<String>, remedy: Remedy) -> Self {
        Self::Content(Message::with_remedy(text, remedy))
    }

    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::content(format!("the file is damaged ({cause}); copy or export it again"))
    }

    /// The fault as an error of the file at `path`.
    pub fn at(self, path: impl AsRef<Path>) -> Error {
        Error { path: path.as_ref().to_owned(), fault: self }
    }
}

impl HasRemedy for Fault {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Exists => Some(Remedy::Overwrite),
            Self::Sample(error) => error.remedy(),
            Self::Content(message) => message.remedy(),
            Self::Listed { error, .. } => error.remedy(),
            Self::Missing | Self::Truncated | Self::LostSlice(_) | Self::System(_) => None,
        }
    }
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        self.fault.remedy()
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
pub trait At<T> {
    /// The result, with its error attributed to the file at `path`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Fault>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().at(path))
    }
}
