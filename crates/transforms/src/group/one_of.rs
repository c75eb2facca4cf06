use lungaug_core::{Draws, Error, Frame, Group, Pipeline, Result, augmentation};
use rand_distr::Distribution;
use rand_distr::weighted::WeightedIndex;

augmentation! {
    /// Runs one of several pipelines, chosen at random.
    ///
    /// Write them first, without names: `one_of(blur, sharpen + gamma, weights=[2, 1])`.
    #[augmentation(name = "one_of", kind = Group, example = "one_of(blur(sigma=3), affine(degrees=30))")]
    pub struct OneOf {
        /// The pipelines.
        #[param(default = "identity")]
        choices: Box<[Pipeline]>,
        /// How likely each is, in any unit. An empty list makes them equally likely.
        #[param(default = "[]", min = 0.0, max = 1e9)]
        weights: Vec<f64>,
    }
}

impl Group for OneOf {
    fn branches(&self) -> &[Pipeline] {
        &self.choices
    }

    fn choose(&self, _: Frame, draws: &mut Draws) -> Result<usize> {
        let count = self.choices.len();
        if self.weights.is_empty() {
            return Ok(draws.below(count));
        }
        let weights = WeightedIndex::new(&self.weights).ok().filter(|_| self.weights.len() == count);
        let weights = weights
            .ok_or_else(|| Error::invalid(format!("give {count} weights, one for each choice and not all 0")))?;
        Ok(weights.sample(draws.rng()))
    }
}
