//! CT data sets: their layouts, patients, splits and label scheme, each resolved once when the data set is opened.
//!
//! ```
//! use lungaug_core::{Geometry, Voxels};
//! use lungaug_dataset::{DataSet, Split};
//! use lungaug_io::{ReadOptions, Values, write};
//!
//! // Two slices of each of three patients, in images/ beside labels/.
//! let folder = tempfile::tempdir()?;
//! for subfolder in ["images", "labels"] {
//!     std::fs::create_dir(folder.path().join(subfolder))?;
//!     for name in ["a_z1", "a_z2", "b_z1", "b_z2", "c_z1", "c_z2"] {
//!         let path = folder.path().join(format!("{subfolder}/{name}.png"));
//!         write(&path, &Values::U8(Voxels::filled([1, 8, 8], 1)), &Geometry::default())?;
//!     }
//! }
//!
//! let data = DataSet::open(folder.path(), &ReadOptions::default())?;
//! let test = data.split(Split::Test)?;
//! assert_eq!(test.len(), 2);
//! assert_eq!(test[0].patient, test[1].patient);
//! let scan = data.load(test[0])?;
//! assert!(scan.sample.labels().is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod case;
mod cohort;
mod copies;
mod data_set;
mod draft;
mod file_names;
mod labels;
mod layout;
mod load;
mod maps;
mod patients;
mod roi;
mod scan_files;
mod split;

pub use case::{AugmentedCopy, Case, Target};
pub use cohort::Cohort;
pub use copies::AUGMENTATION_RECORD;
pub use data_set::{DataSet, SplitSource};
pub use draft::{draft, relative_path};
pub use labels::{MaskSummary, Structure, cell_pairs, label_cells, mark_sided_labels, match_classes, resolve_labels};
pub use layout::{Layout, listed_label_names};
pub use patients::PatientSource;
pub use roi::Roi;
pub use scan_files::{ScanFiles, read_mask_on_grid};
pub use split::{Folds, Split, SplitRecord};
