//! Scores of a segmentation against its labels.
//!
//! ```
//! let mut confusion = lungaug_metrics::Confusion::new(2);
//! confusion.add(&[0, 0, 1, 1, 255], &[0, 1, 1, 1, 0]);
//! assert_eq!(confusion.accuracy(), Some(0.75));
//! assert_eq!(confusion.class(1).f1, Some(0.8));
//! ```

mod confusion;

pub use confusion::{ClassScores, Confusion};
