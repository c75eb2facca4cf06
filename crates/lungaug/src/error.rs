//! The error type of every workflow.

use std::path::Path;

use lungaug_core::{HasRemedy, Message, Remedy};
use lungaug_io::Fault;

/// The result of a workflow.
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
    /// The pipeline has a mixing step, and no second image was given.
    #[error("the pipeline mixes two images; give the second one as its partner")]
    MissingPartner,
    /// The image of a mix has a label map, and its partner has none.
    #[error("a mix needs the labels of both images; give the partner's label map too")]
    MissingPartnerMask,
    /// A second image was given, and the pipeline has no mixing step.
    #[error("no step uses the partner; add a mixing step such as perlin_mix, or leave the partner out")]
    UnusedPartner,
    /// The number of augmented copies is out of range.
    #[error("{requested} copies were asked for; ask for 1 to {max}")]
    CopyCount {
        /// The number that was asked for.
        requested: usize,
        /// The largest number allowed.
        max: usize,
    },
    /// A slice index is out of range.
    #[error("there is no slice {index}; choose one from 0 to {}", depth - 1)]
    NoSuchSlice {
        /// The index that was asked for.
        index: usize,
        /// The number of slices in the scan.
        depth: usize,
    },
    /// Any other invalid argument, or combination of arguments.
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
            Self::MissingPartner => Some(Remedy::SupplyPartner),
            Self::MissingPartnerMask => Some(Remedy::SupplyPartnerMask),
            Self::Study(_) | Self::UnusedPartner | Self::CopyCount { .. } | Self::NoSuchSlice { .. } => None,
            Self::Usage(message) => message.remedy(),
        }
    }
}

impl Error {
    /// An [`Error::Usage`].
    pub fn usage(message: impl Into<Message>) -> Self {
        Self::Usage(message.into())
    }

    /// Whether the arguments are at fault, and not the data or the machine.
    pub fn is_usage(&self) -> bool {
        use lungaug_core::Error::Syntax;
        use lungaug_models::Error::{Augmentation, Setting};
        matches!(
            self,
            Self::Usage(_)
                | Self::MissingPartner
                | Self::MissingPartnerMask
                | Self::UnusedPartner
                | Self::CopyCount { .. }
                | Self::NoSuchSlice { .. }
                | Self::Study(lungaug_study::Error::Design(_))
                | Self::Pipeline(Syntax { .. })
                | Self::Model(Setting(_) | Augmentation(Syntax { .. }))
        )
    }
}

/// An error about the contents of the file at `path`.
pub(crate) fn in_file(path: &Path, message: impl Into<Message>) -> lungaug_io::Error {
    Fault::content(message).at(path)
}
