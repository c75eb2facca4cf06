//! CT images, masks and data sets on disk.
//!
//! Arrays are z, y, x as the file stores them, and positions are LPS millimetres. What a file cannot say for certain
//! is an error or a [`Warning`], never a guess.

mod dataset;
mod element;
mod error;
mod format;
mod gzip;
mod image;
mod outputs;
mod placement;
mod raw;
mod scan;

pub use dataset::{Case, DataSet, Split, Target};
pub use element::{Element, Values};
pub use error::{Error, Fault, Result};
pub use format::{Format, read, write};
pub use image::{Image, Warning};
pub use outputs::Outputs;
pub use scan::Scan;
