use std::path::Path;

use lungaug_core::{HasRemedy, Message, Remedy};
use lungaug_io::Fault;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a workflow failed. Each message gives the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pipeline is wrong, or cannot run on its input.
    #[error(transparent)]
    Pipeline(#[from] lungaug_core::Error),
    /// A file cannot be read, used or written.
    #[error(transparent)]
    File(#[from] lungaug_io::Error),
    /// A network cannot be trained or run.
    #[error(transparent)]
    Model(#[from] lungaug_models::Error),
    /// The lungs of a scan cannot be found or measured.
    #[error(transparent)]
    Lungs(#[from] lungaug_lung::Error),
    /// The labels of a scan cannot be used.
    #[error(transparent)]
    Labels(#[from] Fault),
    /// A study cannot be set up.
    #[error(transparent)]
    Study(#[from] lungaug_study::Error),
    /// The arguments do not go together.
    #[error("{0}")]
    Usage(Message),
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Pipeline(error) => error.remedy(),
            Self::File(error) => error.remedy(),
            Self::Model(error) => error.remedy(),
            Self::Lungs(error) => error.remedy(),
            Self::Labels(fault) => fault.remedy(),
            Self::Study(_) => None,
            Self::Usage(message) => message.remedy(),
        }
    }
}

impl Error {
    /// An [`Error::Usage`].
    pub fn usage(message: impl Into<Message>) -> Self {
        Self::Usage(message.into())
    }

    /// Whether the fault lies in what was asked for, and not in the data or the machine.
    pub fn is_usage(&self) -> bool {
        use lungaug_core::Error::Syntax;
        use lungaug_models::Error::{Augmentation, Setting};
        matches!(
            self,
            Self::Usage(_)
                | Self::Study(lungaug_study::Error::Design(_))
                | Self::Pipeline(Syntax { .. })
                | Self::Model(Setting(_) | Augmentation(Syntax { .. }))
        )
    }
}

/// A message as an error of the file at `path`.
pub(crate) fn in_file(path: &Path, message: impl Into<Message>) -> lungaug_io::Error {
    Fault::content(message).at(path)
}
