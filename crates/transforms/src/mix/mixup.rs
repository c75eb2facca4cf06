use lungaug_core::{Draws, Mix, Partners, Result, Sample, augmentation};
use rand_distr::{Beta, Distribution};

augmentation! {
    /// Mixup: a randomly weighted average of two images, with soft labels.
    ///
    /// The balanced form (Galdran et al. 2021) draws a class uniformly and then a partner that holds it, so that rare
    /// classes appear often.
    #[augmentation(
        name = "mixup",
        kind = Mix,
        citation = "Zhang et al. (2018), mixup: beyond empirical risk minimization",
        example = "mixup(alpha=8)",
    )]
    pub struct Mixup {
        /// The partner's weight is drawn from Beta(alpha, alpha), or from Beta(alpha, 1) if balanced. Small values keep
        /// it near 0 or 1.
        #[param(default = "0.2", min = 0.01, max = 100.0)]
        alpha: f64,
        /// Whether partners are drawn by class-balanced sampling.
        #[param(default = "false")]
        balanced: bool,
    }
}

impl Mix for Mixup {
    /// The partner's weight.
    type Draw = f64;

    fn choose(&self, partners: &dyn Partners, draws: &mut Draws) -> usize {
        let classes = if self.balanced { partners.by_class() } else { Default::default() };
        if classes.is_empty() {
            return draws.below(partners.count());
        }
        let holders = &classes[draws.below(classes.len())];
        holders[draws.below(holders.len())]
    }

    fn draw(&self, _: &Sample, _: &Sample, draws: &mut Draws) -> Result<f64> {
        let beta = Beta::new(self.alpha, if self.balanced { 1.0 } else { self.alpha }).expect("alpha is positive");
        Ok(beta.sample(draws.rng()))
    }

    fn apply(&self, weight: &f64, sample: &mut Sample, partner: &Sample) -> Result<()> {
        sample.blend(partner, &vec![(1.0 - weight) as f32; partner.image().values().len()]);
        Ok(())
    }
}
