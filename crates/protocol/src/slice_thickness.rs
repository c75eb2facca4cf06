use lungaug_core::params::{Length, LengthRange, Unit};
use lungaug_core::{Draws, Error, Intensity, Result, Sample, augmentation, filter};

use crate::field_of_view::change_scanned;

augmentation! {
    /// Imitates thicker slices: each becomes the mean of a slab around it.
    ///
    /// The grid and the labels stay. Slices are taken to touch, so a stack whose spacing is already the thickness or
    /// more does not change. It needs a volume.
    #[augmentation(name = "slice_thickness", kind = Intensity, example = "slice_thickness(thickness=12mm)")]
    pub struct SliceThickness {
        /// The slab's thickness.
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
        let (frame, axis) = (sample.frame(), sample.frame().slice_axis());
        if frame.shape[axis] == 1 {
            return Err(Error::invalid("it averages neighbouring slices, and this image has one; give a volume"));
        }
        let slices = thickness.value
            / if thickness.unit == Unit::Millimetres { frame.known_spacing()? } else { frame.aspect() }[axis];
        if slices > 1.0 {
            let reach = (slices / 2.0 - 0.5).ceil().min(frame.shape[axis] as f64) as i32;
            let inside: Vec<f64> =
                (-reach..=reach).map(|slice| (slices / 2.0 + 0.5 - f64::from(slice.abs())).min(1.0)).collect();
            let slab: Vec<f32> = inside.iter().map(|part| (part / inside.iter().sum::<f64>()) as f32).collect();
            change_scanned(sample, |image| {
                filter::separable(image, [0, 1, 2].map(|along| if along == axis { &slab[..] } else { &[1.0] }))
            });
        }
        Ok(())
    }
}
