//! Reads and writes files that the tests generate themselves.

#![cfg(all(
    feature = "dicom",
    feature = "metaimage",
    feature = "nifti",
    feature = "npy",
    feature = "nrrd",
    feature = "png",
    feature = "tiff"
))]

mod dicom;
mod dicom_writer;
mod folder;
mod formats;
mod geometry;
mod units;
