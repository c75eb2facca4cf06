use std::sync::LazyLock;

use lungaug_core::{Draws, Frame, Group, Pipeline, Result, augmentation};

// nnU-Net draws blur and low resolution again for each channel, with probability one half, so theirs are halved here.
// It mirrors last. Mirroring first gives the same distribution, and lets the flip share the one resampling.
const STEPS: &str = "flip(axes=[z, y, x]) \
    + affine(degrees=-30..30, scale=1, p=0.2) \
    + affine(degrees=0, scale=0.7..1.4, p=0.2) \
    + gaussian_noise(std=0..0.1, p=0.1) \
    + blur(sigma=0.5..1, per_axis=true, p=0.1) \
    + brightness(shift=0, factor=0.75..1.25, p=0.15) \
    + contrast(factor=0.75..1.25, keep_range=true, p=0.15) \
    + low_resolution(scale=0.5..1, p=0.125) \
    + one_of(gamma(gamma=0.7..1, invert=true, keep_moments=true), gamma(gamma=1..1.5, invert=true, keep_moments=true), p=0.1) \
    + one_of(gamma(gamma=0.7..1, keep_moments=true), gamma(gamma=1..1.5, keep_moments=true), p=0.3)";

static PIPELINE: LazyLock<[Pipeline; 1]> = LazyLock::new(|| [STEPS.parse().expect("it names only this crate's steps")]);

augmentation! {
    /// nnU-Net's default augmentation, with the probabilities and ranges of its 3D configuration.
    ///
    /// Mirroring along every axis; rotation by up to 30 degrees (p=0.2); scaling by 0.7 to 1.4 (0.2); noise of up to
    /// 0.1 standard deviations (0.1); blur of 0.5 to 1 pixel (0.1); brightness and contrast by 0.75 to 1.25 (0.15
    /// each); low resolution down to one half (0.125); and gamma of 0.7 to 1.5, inverted (0.1) and plain (0.3).
    #[augmentation(
        name = "nnunet",
        kind = Group,
        citation = "Isensee et al. (2021), nnU-Net: a self-configuring method for deep learning-based biomedical image \
                    segmentation",
    )]
    pub struct NnUnet {}
}

impl Group for NnUnet {
    fn branches(&self) -> &[Pipeline] {
        &*PIPELINE
    }

    fn choose(&self, _: Frame, _: &mut Draws) -> Result<usize> {
        Ok(0)
    }
}
