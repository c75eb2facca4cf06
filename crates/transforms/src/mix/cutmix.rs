use lungaug_core::{Draws, Mix, Result, Sample, augmentation};
use rand_distr::{Beta, Distribution};

use crate::region::Region;

augmentation! {
    /// CutMix: replaces a random box of the image and its labels by the partner's.
    #[augmentation(
        name = "cutmix",
        kind = Mix,
        citation = "Yun et al. (2019), CutMix: regularization strategy to train strong classifiers with localizable \
                    features",
    )]
    pub struct Cutmix {
        /// The box's fraction of the image is drawn from Beta(alpha, alpha). 1 makes it uniform.
        #[param(default = "1", min = 0.01, max = 100.0)]
        alpha: f64,
    }
}

impl Mix for Cutmix {
    type Draw = Region;

    fn draw(&self, sample: &Sample, _: &Sample, draws: &mut Draws) -> Result<Region> {
        let frame = sample.frame();
        let beta = Beta::new(self.alpha, self.alpha).expect("alpha is positive");
        let voxel_fraction: f64 = beta.sample(draws.rng());
        let side_fraction = if frame.is_3d() { voxel_fraction.cbrt() } else { voxel_fraction.sqrt() };
        Ok(Region::draw(frame, side_fraction, draws))
    }

    fn apply(&self, region: &Region, sample: &mut Sample, partner: &Sample) -> Result<()> {
        let mut weights = vec![1.0; partner.image().values().len()];
        region.fill(&mut weights, sample.frame().shape, 0.0);
        sample.blend(partner, &weights);
        Ok(())
    }
}
