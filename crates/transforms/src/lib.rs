//! The usual spatial, intensity and mixing augmentations, right on CT: one to a file, each registering itself.
//!
//! ```
//! use lungaug_core::{Pipeline, Sample, Seed, Voxels};
//! use lungaug_transforms as _;
//!
//! let air = Sample::new(Voxels::filled([1, 64, 64], -1000.0))?;
//! let pipeline: Pipeline = "flip + affine(degrees=45) + elastic".parse()?;
//! let turned = pipeline.apply(air, None, Seed::new(7))?.sample;
//! assert!(turned.image().values().iter().all(|&hu| hu == -1000.0));
//! # Ok::<(), lungaug_core::Error>(())
//! ```

mod group {
    mod nnunet;
    mod one_of;
}

mod intensity {
    mod blur;
    mod brightness;
    mod contrast;
    mod cutout;
    mod gamma;
    mod gaussian_noise;
    mod linear;
    mod low_resolution;
    mod normalise;
    mod sharpen;
    mod window;
}

mod mix {
    mod cutmix;
    mod mixup;
}

mod warp {
    mod affine;
    mod crop;
    mod elastic;
    mod flip;
    mod identity;
    mod pad;
    mod quarter_turn;
    mod resample;
    mod resize;
    mod size;
}

mod region;
