use lungaug_core::params::{Length, LengthRange};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, filter};

augmentation! {
    /// Random Gaussian blur.
    ///
    /// The kernel is truncated at four standard deviations and edges are reflected, as in SciPy's `gaussian_filter`.
    #[augmentation(name = "blur", kind = Intensity, example = "blur(sigma=2)")]
    pub struct Blur {
        /// The Gaussian's standard deviation, drawn uniformly.
        #[param(default = "0.5..1", min = 0.0, max = 100.0)]
        sigma: LengthRange,
        /// Whether each axis draws its own sigma.
        #[param(default = "false")]
        per_axis: bool,
    }
}

impl Intensity for Blur {
    /// Sigma along z, y and x.
    type Draw = [Length; 3];

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Self::Draw> {
        let sigmas = [(); 3].map(|()| self.sigma.length(draws.within(self.sigma.range)));
        Ok(if self.per_axis { sigmas } else { [sigmas[0]; 3] })
    }

    fn apply(&self, [z, y, x]: &Self::Draw, sample: &mut Sample) -> Result<()> {
        let frame = sample.frame();
        let sigma_voxels = [frame.voxels(*z)?[0], frame.voxels(*y)?[1], frame.voxels(*x)?[2]];
        sample.set_image(filter::gaussian(sample.image(), sigma_voxels));
        Ok(())
    }
}
