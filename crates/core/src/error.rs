//! This crate's errors, and spelling suggestions for error messages.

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
        /// Where the error starts, in characters from 1.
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
    /// A length is in millimetres, and the image has no spacing.
    #[error("millimetres need a spacing, and this image has none; give its spacing, or use pixels")]
    MissingSpacing,
    /// A step that works across slices was given a 2D image.
    #[error("it works across slices, and this image has one; give a volume")]
    NeedsVolume,
    /// A step whose parameters are in HU was given an image in other or unknown units.
    #[error("its parameters are in HU, and this image is not; give HU, or state how its values become HU")]
    NeedsHu,
    /// A mix was given no second sample.
    #[error("it mixes two samples; give a partner")]
    MissingPartner,
    /// A mix was given a sample with a label map and a partner without one.
    #[error("the image has a mask but its partner has none, so the mixed mask would be wrong; give the partner's")]
    MissingPartnerMask,
    /// A step's parameters contradict each other, or it cannot run on this sample.
    #[error("{step}: {source}")]
    Step {
        /// The step's name.
        step: &'static str,
        /// The cause.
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

    /// This error as that of a step, unless it already names a step inside that one.
    pub(crate) fn in_step(self, step: &'static str) -> Self {
        match self {
            Self::Step { .. } => self,
            _ => Self::Step { step, source: Box::new(self) },
        }
    }
}

impl HasRemedy for Error {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::MissingSpacing => Some(Remedy::StateSpacing),
            Self::NeedsHu => Some(Remedy::StateUnits),
            Self::MissingPartner => Some(Remedy::SupplyPartner),
            Self::MissingPartnerMask => Some(Remedy::SupplyPartnerMask),
            Self::Step { source, .. } => source.remedy(),
            _ => None,
        }
    }
}

/// Whether `word` is one typo (an insertion, deletion, substitution or transposition) away from `intended`.
pub fn is_typo(word: &str, intended: &str) -> bool {
    strsim::damerau_levenshtein(word, intended) == 1
}

/// The candidate that `word` most likely misspells, if any is close.
pub fn nearest_match<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let similarity = |candidate: &str| {
        let spelling = strsim::normalized_damerau_levenshtein(&word, candidate);
        let is_part_of_candidate = word.len() >= 3 && candidate.contains(&word);
        let holds_candidate = candidate.len() >= 3 && word.contains(candidate);
        if is_part_of_candidate || holds_candidate { spelling.max(0.7) } else { spelling }
    };
    let mut best: Option<(&str, f64)> = None;
    for candidate in candidates {
        let score = similarity(candidate);
        if score >= 0.5 && best.is_none_or(|(_, best_score)| score > best_score) {
            best = Some((candidate, score));
        }
    }
    best.map(|(candidate, _)| candidate)
}
