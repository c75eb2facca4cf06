//! Scores of a segmentation against its labels, and statistics to compare them.
//!
//! ```
//! let mut confusion = lungaug_metrics::Confusion::new(2);
//! confusion.add(&[0, 0, 1, 1, 255], &[0, 1, 1, 1, 0]);
//! assert_eq!(confusion.accuracy(), Some(0.75));
//! assert_eq!(confusion.class(1).f1, Some(0.8));
//! ```
//!
//! To score many cases, let a [`ScoringRules`] [measure](ScoringRules::measure) each and then [summarise](ScoringRules::summarise) them.

mod bootstrap;
mod confusion;
mod distance;
mod foreground;
mod scoring;
mod statistics;
mod surface;
mod tally;

pub use bootstrap::Bootstrap;
pub use confusion::Confusion;
pub use foreground::foreground_labels;
pub use scoring::*;
pub use statistics::{Estimate, PairedTest, holm, paired_t_test, t_estimate};
pub use surface::hd95;
pub use tally::ClassScores;
