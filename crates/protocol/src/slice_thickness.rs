use lungaug_core::params::{Length, LengthRange, Unit};
use lungaug_core::{Draws, Intensity, Result, Sample, augmentation, filter};

use crate::field_of_view::change_scanned;

augmentation! {
    /// Simulation of thicker slices: each becomes the mean of a slab around it.
    ///
    /// The grid and the labels are unchanged. Slices are assumed to be contiguous, so a stack whose spacing is already
    /// the thickness or more does not change. It needs a volume.
    #[augmentation(
        name = "slice_thickness",
        kind = Intensity,
        models_scanner = true,
        needs_volume = true,
        example = "slice_thickness(thickness=12mm)",
    )]
    pub struct SliceThickness {
        /// The simulated slice thickness, drawn uniformly.
        #[param(default = "2..5mm", min = 0.0, max = 100.0)]
        thickness: LengthRange,
    }
}

impl Intensity for SliceThickness {
    /// The thickness.
    type Draw = Length;

    fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<Length> {
        Ok(self.thickness.length(draws.within(self.thickness.range)))
    }

    fn apply(&self, thickness: &Length, sample: &mut Sample) -> Result<()> {
        let frame = sample.frame();
        let axis = frame.slice_axis();
        let spacing = if thickness.unit == Unit::Millimetres { frame.known_spacing()? } else { frame.aspect() };
        let slab_slices = thickness.value / spacing[axis];
        if slab_slices > 1.0 {
            let slab = slab_weights(slab_slices, frame.shape[axis]);
            let mut weights: [&[f32]; 3] = [&[1.0]; 3];
            weights[axis] = &slab;
            change_scanned(sample, |image| filter::separable(image, weights));
        }
        Ok(())
    }
}

/// The weights of a box filter that is `slab_slices` thick. The outermost slices count by their part inside the slab.
fn slab_weights(slab_slices: f64, slice_count: usize) -> Vec<f32> {
    let radius = (slab_slices / 2.0 - 0.5).ceil().min(slice_count as f64) as i32;
    let part_inside = |offset: i32| (slab_slices / 2.0 + 0.5 - f64::from(offset.abs())).min(1.0);
    let parts: Vec<f64> = (-radius..=radius).map(part_inside).collect();
    let total: f64 = parts.iter().sum();
    parts.iter().map(|part| (part / total) as f32).collect()
}
