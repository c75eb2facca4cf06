use lungaug_core::{Draws, Intensity, Result, Sample, augmentation};

use super::linear::{UNBOUNDED, map_linearly};

augmentation! {
    /// Intensity normalisation (z-score): `(image - mean) / std`.
    ///
    /// HU mean the same in every scan, so on CT it is usual to give the data set's mean and standard deviation. The
    /// intensity scale is normalised with the image, so later steps still know the value of air.
    #[augmentation(name = "normalise", kind = Intensity)]
    pub struct Normalise {
        /// The mean to subtract. With none, the image's own, without its padding.
        #[param(default = "none", min = -1e9, max = 1e9)]
        mean: Option<f64>,
        /// The standard deviation to divide by. With none, the image's own, without its padding.
        #[param(default = "none", min = 1e-9, max = 1e9)]
        std: Option<f64>,
    }
}

impl Intensity for Normalise {
    type Draw = ();

    fn draw(&self, _: &Sample, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn apply(&self, (): &(), sample: &mut Sample) -> Result<()> {
        let own = if self.mean.is_some() && self.std.is_some() { Default::default() } else { sample.moments() };
        let mean = self.mean.map_or(own.mean, |mean| mean as f32);
        let std = self.std.map_or(own.std, |std| std as f32);
        let slope = if std.is_normal() { std.recip() } else { 1.0 };
        let offset = -mean * slope;
        map_linearly(sample, slope, offset, UNBOUNDED);
        sample.scale = sample.scale.rescaled(slope, offset);
        Ok(())
    }
}
