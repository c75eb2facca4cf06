use std::path::Path;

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
    Usage(String),
}

impl Error {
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

/// Lays an error at the door of a file.
pub(crate) fn in_file(path: &Path, error: impl ToString) -> lungaug_io::Error {
    Fault::Content(error.to_string()).at(path)
}
