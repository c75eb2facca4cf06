//! End to end, on the real binary, with files that the tests generate.

mod augment;
mod bad_input;
mod compare;
mod cross_validation;
mod datasets;
mod evaluate;
#[cfg(unix)]
mod faults;
mod help;
mod patients_and_labels;
mod plurals;
mod predict;
mod quantify;
mod resume;
mod robustness;
mod rois;
mod scratch;
mod stored_formats;
mod train;
mod typed_files;
mod units_and_geometry;
mod workers;
