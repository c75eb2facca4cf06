use lungaug_core::{Draws, Error, Frame, Group, Pipeline, Result, augmentation, counted};
use rand_distr::Distribution;
use rand_distr::weighted::WeightedIndex;

augmentation! {
    /// One of several pipelines, chosen at random.
    ///
    /// Write them first, without names: `one_of(blur, sharpen + gamma, weights=[2, 1])`.
    #[augmentation(name = "one_of", kind = Group, example = "one_of(blur(sigma=3), affine(degrees=30))")]
    pub struct OneOf {
        /// The pipelines to choose from.
        #[param(default = "identity")]
        choices: Box<[Pipeline]>,
        /// The relative probability of each pipeline. An empty list makes them equally likely.
        #[param(default = "[]", min = 0.0, max = 1e9)]
        weights: Vec<f64>,
    }
}

impl OneOf {
    /// The distribution of the choice, or `None` where it is uniform.
    fn distribution(&self) -> Result<Option<WeightedIndex<f64>>> {
        if self.weights.is_empty() {
            return Ok(None);
        }
        let count = self.choices.len();
        match WeightedIndex::new(&self.weights) {
            Ok(distribution) if self.weights.len() == count => Ok(Some(distribution)),
            _ => Err(Error::invalid(format!("give {}, one for each choice and not all 0", counted(count, "weights")))),
        }
    }
}

impl Group for OneOf {
    fn validate(&self) -> Result<()> {
        self.distribution()?;
        Ok(())
    }

    fn branches(&self) -> &[Pipeline] {
        &self.choices
    }

    fn choose(&self, _: Frame, draws: &mut Draws) -> Result<usize> {
        Ok(match self.distribution()? {
            Some(distribution) => distribution.sample(draws.rng()),
            None => draws.below(self.choices.len()),
        })
    }
}
