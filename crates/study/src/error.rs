use std::path::PathBuf;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a study cannot be set up. Each message gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The design is wrong, or does not suit the data.
    #[error("{0}")]
    Design(String),
    /// A study's file cannot be read.
    #[error("{}: {message}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        message: String,
    },
    /// Slurm did not take a job.
    #[error("{0}")]
    Slurm(String),
}

impl From<lungaug_io::Error> for Error {
    fn from(error: lungaug_io::Error) -> Self {
        Self::File { message: error.fault.to_string(), path: error.path }
    }
}
