use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, choice};

use crate::region::Region;

choice! {
    enum Fill {
        Mean = "mean",
        Air = "air",
    }
}

augmentation! {
    /// Hides random boxes of the image. The labels stay, so the network learns to use context.
    #[augmentation(
        name = "cutout",
        kind = Intensity,
        citation = "DeVries and Taylor (2017), Improved regularization of convolutional neural networks with Cutout",
        example = "cutout(count=4)",
    )]
    pub struct Cutout {
        /// A box's side, as a share of the image's.
        #[param(default = "0.1..0.3", min = 0.0, max = 1.0)]
        share: Range,
        /// How many boxes.
        #[param(default = "1", min = 1.0, max = 1000.0)]
        count: usize,
        /// What fills them. In a lung, air looks like a cyst.
        #[param(default = "mean")]
        fill: Fill,
    }
}

impl Intensity for Cutout {
    type Draw = Vec<Region>;

    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Vec<Region>> {
        Ok((0..self.count).map(|_| Region::draw(sample.frame(), draws.within(self.share), draws)).collect())
    }

    fn apply(&self, regions: &Vec<Region>, sample: &mut Sample) -> Result<()> {
        let value = if self.fill == Fill::Air { sample.scale.floor } else { sample.moments().mean };
        let shape = sample.frame().shape;
        regions.iter().for_each(|region| region.fill(sample.image_mut(), shape, value));
        Ok(())
    }
}
