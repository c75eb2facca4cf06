use lungaug_core::params::Range;
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, choice};

use crate::region::Region;

choice! {
    /// The value that [`Cutout`] fills its boxes with.
    pub enum CutoutFill {
        /// The image's mean.
        Mean = "mean",
        /// The floor of the intensity scale.
        Air = "air",
    }
}

augmentation! {
    /// Random erasing of boxes (Cutout).
    ///
    /// Each box is placed uniformly. The labels are unchanged, so the network learns to use context.
    #[augmentation(
        name = "cutout",
        kind = Intensity,
        citation = "DeVries and Taylor (2017), Improved regularization of convolutional neural networks with Cutout",
        example = "cutout(count=4)",
    )]
    pub struct Cutout {
        /// A box's side as a fraction of the image's, drawn uniformly for each box.
        #[param(default = "0.1..0.3", min = 0.0, max = 1.0)]
        share: Range,
        /// The number of boxes.
        #[param(default = "1", min = 1.0, max = 1000.0)]
        count: usize,
        /// The value that fills them. In a lung, air looks like a cyst.
        #[param(default = "mean")]
        fill: CutoutFill,
    }
}

impl Intensity for Cutout {
    type Draw = Vec<Region>;

    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Vec<Region>> {
        Ok((0..self.count).map(|_| Region::draw(sample.frame(), draws.within(self.share), draws)).collect())
    }

    fn apply(&self, regions: &Vec<Region>, sample: &mut Sample) -> Result<()> {
        let value = if self.fill == CutoutFill::Air { sample.scale.floor } else { sample.moments().mean };
        let shape = sample.frame().shape;
        for region in regions {
            region.fill(sample.image_mut(), shape, value);
        }
        Ok(())
    }
}
