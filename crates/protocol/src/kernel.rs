use lungaug_core::params::{Length, Range};
use lungaug_core::{Draws, Intensity, Result, Sample, Voxels, augmentation, filter};

use crate::field_of_view::{change_scanned, in_plane};

augmentation! {
    /// Simulation of a softer or sharper reconstruction kernel.
    ///
    /// Within each slice, a softer kernel multiplies the image's frequency response by a Gaussian G. A sharper one
    /// multiplies it by 1 + (1 - G) + (1 - G)^2, which nearly inverts that Gaussian. A sharpness above 1 multiplies the
    /// detail that this adds, so fine detail and noise grow up to 1 + 2 * `sharpness` times. The mean HU of a region are
    /// unchanged. In two real pairs of reconstructions, 3 and 5.5 turned the soft one into the sharp one, and -1 turned it
    /// back.
    #[augmentation(name = "kernel", kind = Intensity, models_scanner = true, example = "kernel(sharpness=3)")]
    pub struct Kernel {
        /// Drawn uniformly. Below 0 is softer and above 0 is sharper. Up to 1, its magnitude times `width` is the
        /// Gaussian's standard deviation.
        #[param(default = "-1..3", min = -1.0, max = 10.0)]
        sharpness: Range,
        /// The Gaussian's standard deviation at a sharpness of -1, and of 1 or more.
        #[param(default = "0.8", min = 0.0, max = 20.0)]
        width: Length,
    }
}

impl Intensity for Kernel {
    /// The sharpness.
    type Draw = f64;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f64> {
        Ok(draws.within(self.sharpness))
    }

    fn apply(&self, &sharpness: &f64, sample: &mut Sample) -> Result<()> {
        let sigma = in_plane(sample.frame(), self.width)?.map(|voxels| voxels * sharpness.abs().min(1.0));
        change_scanned(sample, |image| match sharpness {
            ..0.0 => filter::gaussian(image, sigma),
            ..=1.0 => sharpened(image, sigma),
            _ => extrapolated(image, sharpened(image, sigma), sharpness as f32),
        });
        Ok(())
    }
}

/// Two iterations of van Cittert deconvolution: each adds the difference between the image and the blurred estimate.
fn sharpened(image: &Voxels<f32>, sigma: [f64; 3]) -> Voxels<'static, f32> {
    let step = |estimate: &Voxels<f32>| {
        let mut next = filter::gaussian(estimate, sigma);
        for ((blurred, estimate), original) in next.values_mut().iter_mut().zip(estimate.values()).zip(image.values()) {
            *blurred = estimate + (original - *blurred);
        }
        next
    };
    step(&step(image))
}

/// The image with `factor` times the change that leads to `changed`.
fn extrapolated(image: &Voxels<f32>, mut changed: Voxels<'static, f32>, factor: f32) -> Voxels<'static, f32> {
    for (new, original) in changed.values_mut().iter_mut().zip(image.values()) {
        *new = original + factor * (*new - original);
    }
    changed
}
