//! Samples, the augmentation traits, the registry and pipelines: what every lungaug crate builds on.
//!
//! This crate holds no augmentation. Link one that does, such as `lungaug-spectral`, and its steps can be named in a
//! [`Pipeline`]. To write one, see [`augmentation!`].

mod augmentation;
mod counted;
mod declare;
mod erased;
mod error;
pub mod filter;
mod frame;
mod geometry;
mod label_scheme;
mod labels;
mod laterality;
pub mod memory;
pub mod morphology;
mod normal;
pub mod params;
mod pipeline;
pub mod registry;
mod remedy;
mod sample;
mod scale;
mod seed;
pub mod simd;
mod statistics;
mod voxels;
pub mod warp;

pub use augmentation::{Group, Intensity, Mix, Partners, Prepared, Warp};
pub use counted::counted;
pub use error::{Error, Result, is_slip, nearest_match};
pub use frame::Frame;
pub use geometry::Geometry;
pub use label_scheme::{Class, LabelScheme, Role, same_name};
pub use labels::{Labels, SoftLabels};
pub use laterality::{Laterality, SidedLabels};
pub use normal::Normals;
pub use pipeline::{Augmented, Copies, PartnerRecord, Pipeline, Record, StepRecord};
pub use remedy::{HasRemedy, Message, Remedy, Warning};
pub use sample::Sample;
pub use scale::*;
pub use seed::{Draws, Seed};
pub use statistics::{Extremes, Moments};
pub use voxels::{MAX_VOXELS, Shape, Voxels};
pub use {fearless_simd, ndarray};

#[doc(hidden)]
pub mod __private {
    pub use crate::erased::Action;
    pub use inventory;
}
