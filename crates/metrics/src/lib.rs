//! Segmentation metrics (Dice, HD95, precision, recall, Cohen's kappa, lesion counts and the agreement of volumes),
//! with bootstrap confidence intervals and paired tests.
//!
//! A [`Confusion`] matrix scores flat arrays of class indices:
//!
//! ```
//! let mut confusion = lungaug_metrics::Confusion::new(2);
//! // 255 is not one of the two classes, so that pixel is ignored.
//! confusion.add(&[0, 0, 1, 1, 255], &[0, 1, 1, 1, 0]);
//! assert_eq!(confusion.accuracy(), Some(0.75));
//! assert_eq!(confusion.class(1).f1, Some(0.8));
//! ```
//!
//! To score a data set, [`measure`](ScoringRules::measure) each case and then [`summarise`](ScoringRules::summarise)
//! them all:
//!
//! ```
//! use lungaug_core::Voxels;
//! use lungaug_metrics::{Bootstrap, Maps, ScoringRules};
//!
//! let truth = Voxels::new([1, 2, 2], vec![0, 0, 1, 1]);
//! let predicted = Voxels::new([1, 2, 2], vec![0, 1, 1, 1]);
//! let maps = Maps::new(&truth, &predicted);
//!
//! let rules = ScoringRules::default();
//! let case = rules.measure("scan 1".into(), "patient 1".into(), maps);
//! let scores = rules.summarise(&[case], Bootstrap::default());
//! assert_eq!(scores.by_patient[0].classes[1].dice, Some(0.8));
//! ```

mod bootstrap;
mod confusion;
mod distance;
mod foreground;
mod lesions;
mod power;
mod scoring;
mod statistics;
mod surface;
mod tally;
mod volume;

pub use bootstrap::Bootstrap;
pub use confusion::Confusion;
pub use distance::nearest_distances;
pub use foreground::{foreground_labels, is_background};
pub use lesions::LesionCounts;
pub use power::{POWER, PairedDesign};
pub use scoring::{
    Breakdown, CellClass, CellScores, ClassAgreement, ClassBreakdown, ClassResult, Maps, Measured, Pair, Scores,
    ScoringError, ScoringRules, UnmatchedLabels,
};
pub use statistics::{Estimate, PairedTest, holm, paired_t_test, standard_deviation, t_estimate};
pub use surface::hd95;
pub use tally::ClassScores;
pub use volume::{VolumeAgreement, Volumes, VoxelVolumes};
