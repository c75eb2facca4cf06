use crate::{HasRemedy, Remedy, Shape};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sample, a pipeline or a record cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The pipeline text is wrong.
    #[error("{message} (column {column} of the pipeline)\n    {text}\n    {:>column$}", "^")]
    Syntax {
        /// The text, on one line.
        text: String,
        /// Where the fault starts, in characters from 1.
        column: usize,
        /// The cause and the remedy.
        message: String,
    },
    /// A mask and its image differ in size.
    #[error("the {what} is {found} but the image is {expected}; give a {what} on the image's own grid")]
    ShapeMismatch {
        /// Which mask.
        what: &'static str,
        /// The mask's size.
        found: Shape,
        /// The image's size.
        expected: Shape,
    },
    /// The image holds NaN or infinity.
    #[error(
        "the image has {}, the first at z, y, x = {first:?}; replace them, for example with the value of air",
        crate::counted(*count, "NaN or infinite pixels")
    )]
    NotFinite {
        /// How many such pixels there are.
        count: usize,
        /// The position of the first.
        first: [usize; 3],
    },
    /// A step cannot run on this sample.
    #[error("{step}: {source}")]
    Step {
        /// The step's name.
        step: &'static str,
        /// What stopped it.
        source: Box<Error>,
    },
    /// A record does not fit the pipeline or the sample.
    #[error("the record cannot be replayed: {0}")]
    Record(String),
    /// Any other unusable input. The text gives the cause and the remedy.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// An [`Error::Invalid`]. Say the cause, then the remedy.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        None
    }
}

/// Whether `word` is one slip of the keyboard away from `intended`.
pub fn is_slip(word: &str, intended: &str) -> bool {
    strsim::damerau_levenshtein(word, intended) == 1
}

/// The candidate that `word` most likely misspells, if any is close.
pub fn nearest_match<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        let spelling = strsim::normalized_damerau_levenshtein(&word, candidate);
        let is_part =
            word.len() >= 3 && (candidate.contains(&word) || word.contains(candidate) && candidate.len() >= 3);
        if is_part { spelling.max(0.7) } else { spelling }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored
        .filter(|(score, _)| *score >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|m| m.1)
}
