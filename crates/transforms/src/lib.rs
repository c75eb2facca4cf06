//! The standard spatial, intensity and mixing augmentations, made correct for CT: they respect the voxel spacing, pad
//! with air, and never clip HU unless asked. Each has a file of its own, and registers itself.
//!
//! ```
//! use lungaug_transforms::core::ndarray::Array2;
//! use lungaug_transforms::core::prelude::*;
//! use lungaug_transforms::{Affine, Elastic, Flip};
//!
//! let pipeline = (Flip::new() + Affine::new().degrees(-45.0..45.0) + Elastic::new().p(0.5)).build()?;
//! assert_eq!(pipeline.concise(), "flip + affine(degrees=-45..45) + elastic(p=0.5)");
//!
//! let air = Array2::from_elem((64, 64), -1000.0);
//! let augmented = pipeline.apply(Sample::new(&air)?, None, Seed::new(7))?;
//! assert_eq!(augmented.sample.into_arrays2()?.image, air);
//! # Ok::<(), lungaug_transforms::core::Error>(())
//! ```

mod group {
    pub mod nnunet;
    pub mod one_of;
}

mod intensity {
    pub mod blur;
    pub mod brightness;
    pub mod contrast;
    pub mod cutout;
    pub mod gamma;
    pub mod gaussian_noise;
    mod linear;
    pub mod low_resolution;
    pub mod normalise;
    pub mod sharpen;
    pub mod window;
}

mod mix {
    pub mod cutmix;
    pub mod mixup;
}

mod warp {
    pub mod affine;
    pub mod crop;
    pub mod elastic;
    pub mod flip;
    pub mod identity;
    pub mod pad;
    pub mod quarter_turn;
    pub mod resample;
    pub mod resize;
    mod size;
}

mod region;

pub use group::nnunet::NnUnet;
pub use group::one_of::OneOf;
pub use intensity::blur::Blur;
pub use intensity::brightness::Brightness;
pub use intensity::contrast::Contrast;
pub use intensity::cutout::{Cutout, CutoutFill};
pub use intensity::gamma::Gamma;
pub use intensity::gaussian_noise::GaussianNoise;
pub use intensity::low_resolution::LowResolution;
pub use intensity::normalise::Normalise;
pub use intensity::sharpen::Sharpen;
pub use intensity::window::Window;
pub use lungaug_core as core;
pub use mix::cutmix::Cutmix;
pub use mix::mixup::Mixup;
pub use warp::affine::Affine;
pub use warp::crop::{Crop, CropPosition};
pub use warp::elastic::Elastic;
pub use warp::flip::{Flip, FlipAxis};
pub use warp::identity::Identity;
pub use warp::pad::Pad;
pub use warp::quarter_turn::QuarterTurn;
pub use warp::resample::Resample;
pub use warp::resize::Resize;
