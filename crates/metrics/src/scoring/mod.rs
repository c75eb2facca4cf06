//! From label maps to scores for each case, each patient and the whole data set.

mod agreement;
mod checks;
mod group;
mod measure;
mod results;
mod rules;
mod summarise;
#[cfg(test)]
mod tests;

pub use agreement::ClassAgreement;
pub use checks::{ScoringError, UnmatchedLabels};
pub use measure::{Maps, Measured, Pair};
pub use results::{Breakdown, CellClass, CellScores, ClassBreakdown, ClassResult, Scores};
pub use rules::ScoringRules;
