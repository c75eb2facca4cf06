//! This crate's errors.

use std::path::PathBuf;

use lungaug_core::{HasRemedy, Message, Remedy};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a network cannot be trained or run. Each message gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong, or does not suit the data.
    #[error("{0}")]
    Setting(Message),
    /// The data cannot be learnt from, or does not suit the model.
    #[error("{0}")]
    Data(Message),
    /// A recipe or a file of a run cannot be read.
    #[error("{}: {message}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        message: Message,
    },
    /// A file of the data set cannot be read or used.
    #[error(transparent)]
    DataSet(#[from] lungaug_io::Error),
    /// The loss became NaN or infinite at this step.
    #[error(
        "the loss became NaN at step {0}; lower `learning_rate` or weaken the augmentation, then start again or \
         fine-tune from the last good checkpoint"
    )]
    Diverged(usize),
    /// An augmentation failed.
    #[error(transparent)]
    Augmentation(#[from] lungaug_core::Error),
    /// candle or the device failed.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Setting(message) | Self::Data(message) | Self::File { message, .. } => message.remedy(),
            Self::Diverged(_) => Some(Remedy::FineTune),
            Self::Augmentation(error) => error.remedy(),
            Self::DataSet(error) => error.remedy(),
            Self::Candle(_) => None,
        }
    }
}

impl Error {
    pub(crate) fn setting(message: impl Into<Message>) -> Self {
        Self::Setting(message.into())
    }

    pub(crate) fn data(message: impl Into<Message>) -> Self {
        Self::Data(message.into())
    }

    pub(crate) fn file(path: impl Into<PathBuf>, message: impl Into<Message>) -> Self {
        Self::File { path: path.into(), message: message.into() }
    }
}
