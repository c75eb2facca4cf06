use std::sync::LazyLock;

use lungaug_core::prelude::*;
use lungaug_core::{Draws, Frame, Group, Result, augmentation};

use super::one_of::OneOf;
use crate::intensity::blur::Blur;
use crate::intensity::brightness::Brightness;
use crate::intensity::contrast::Contrast;
use crate::intensity::gamma::Gamma;
use crate::intensity::gaussian_noise::GaussianNoise;
use crate::intensity::low_resolution::LowResolution;
use crate::warp::affine::Affine;
use crate::warp::flip::{Flip, FlipAxis};

static PIPELINE: LazyLock<[Pipeline; 1]> = LazyLock::new(|| [steps().build().expect("its parameters are valid")]);

// nnU-Net draws blur and low resolution again for each channel, with probability one half, so theirs are halved here.
// It mirrors last. Mirroring first gives the same distribution, and lets the flip share the one resampling.
fn steps() -> PipelineBuilder {
    Flip::new().axes([FlipAxis::Z, FlipAxis::Y, FlipAxis::X])
        + Affine::new().degrees(-30.0..30.0).scale(1.0).p(0.2)
        + Affine::new().degrees(0.0).scale(0.7..1.4).p(0.2)
        + GaussianNoise::new().std(0.0..0.1).p(0.1)
        + Blur::new().sigma(0.5..1.0).per_axis(true).p(0.1)
        + Brightness::new().shift(0.0).factor(0.75..1.25).p(0.15)
        + Contrast::new().factor(0.75..1.25).keep_range(true).p(0.15)
        + LowResolution::new().scale(0.5..1.0).p(0.125)
        + gamma_step(true).p(0.1)
        + gamma_step(false).p(0.3)
}

/// nnU-Net draws gamma below 1 as often as above it.
fn gamma_step(invert: bool) -> impl StepBuilder {
    let gamma = Gamma::new().invert(invert).keep_moments(true);
    OneOf::new().choices([gamma.clone().gamma(0.7..1.0).into(), gamma.gamma(1.0..1.5).into()])
}

augmentation! {
    /// nnU-Net's default augmentation, with the probabilities and ranges of its 3D configuration.
    ///
    /// Mirroring along every axis; rotation by up to 30 degrees (p=0.2); scaling by 0.7 to 1.4 (0.2); Gaussian noise of
    /// up to 0.1 standard deviations (0.1); Gaussian blur of 0.5 to 1 pixel (0.1); brightness and contrast by 0.75 to
    /// 1.25 (0.15 each); simulated low resolution down to one half (0.125); and gamma of 0.7 to 1.5, inverted (0.1) and
    /// plain (0.3).
    #[augmentation(
        name = "nnunet",
        kind = Group,
        moves_slices = true,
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
