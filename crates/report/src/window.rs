//! The intensity window that shows a finding.

use lungaug_core::{Scale, Voxels};

use crate::View;

/// Fat and everything denser, which is nearly white in the lung window.
const MIN_SOFT_TISSUE_HU: f32 = -200.0;
/// Beyond a finding's edge by this many pixels, its own partial volume has ended.
const SURROUNDINGS_PIXELS: usize = 2;
/// A finding needs the soft-tissue window if this fraction of it is soft tissue, and the next of what lies around it.
const MIN_SOFT_INSIDE: f64 = 0.75;
const MIN_SOFT_AROUND: f64 = 0.25;

/// A CT display window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Level -450 HU, width 1500 HU.
    Lung,
    /// Level 40 HU, width 400 HU.
    SoftTissue,
}

/// How many of some pixels are soft tissue.
#[derive(Default)]
struct SoftTissue {
    pixels: usize,
    of: usize,
}

impl SoftTissue {
    fn add(&mut self, is_soft: bool) {
        self.pixels += usize::from(is_soft);
        self.of += 1;
    }

    fn reaches(&self, fraction: f64) -> bool {
        self.of > 0 && self.pixels as f64 >= fraction * self.of as f64
    }
}

impl Window {
    /// The window for the finding that has the `foreground` labels, in images with their scales and label maps.
    ///
    /// Soft tissue that borders on soft tissue, as an effusion does, needs the soft-tissue window. Anything else, such
    /// as ground glass or a nodule amid air, shows in the lung window.
    pub fn for_finding<'a>(
        images: impl IntoIterator<Item = (&'a Voxels<'a, f32>, Scale, &'a Voxels<'a, u8>)>,
        foreground: &[u8],
    ) -> Self {
        let is_finding: [bool; 256] = std::array::from_fn(|label| foreground.contains(&(label as u8)));
        let is_finding = |label: u8| is_finding[usize::from(label)];
        let mut inside = SoftTissue::default();
        let mut around = SoftTissue::default();
        for (image, scale, labels) in images {
            let Some(threshold) = in_image_units(scale, MIN_SOFT_TISSUE_HU) else { continue };
            let [_, height, width] = image.shape();
            for (index, _) in labels.values().iter().enumerate().filter(|(_, label)| is_finding(**label)) {
                inside.add(image.values()[index] >= threshold);
                let [z, y, x] = labels.position(index);
                let step = SURROUNDINGS_PIXELS;
                for [y, x] in [[y.wrapping_sub(step), x], [y + step, x], [y, x.wrapping_sub(step)], [y, x + step]] {
                    if y < height && x < width && !is_finding(labels.at([z, y, x])) {
                        around.add(image.at([z, y, x]) >= threshold);
                    }
                }
            }
        }
        if inside.reaches(MIN_SOFT_INSIDE) && around.reaches(MIN_SOFT_AROUND) { Self::SoftTissue } else { Self::Lung }
    }

    /// This window for an image whose values can be converted to HU, and otherwise their whole range.
    pub fn view(self, scale: Scale) -> View {
        let [black, white] = match self {
            Self::Lung => [-1200.0, 300.0],
            Self::SoftTissue => [-160.0, 240.0],
        };
        match in_image_units(scale, black).zip(in_image_units(scale, white)) {
            Some(ends) => View::Grey(ends.into()),
            None => View::Grey([scale.floor, scale.ceiling]),
        }
    }

    /// A caption with the window's name, if it applies to an image of this scale.
    pub fn caption(self, caption: &str, scale: Scale) -> String {
        match (scale.calibration, self) {
            (None, _) => caption.into(),
            (_, Self::Lung) => format!("{caption} (lung window)"),
            (_, Self::SoftTissue) => format!("{caption} (soft-tissue window)"),
        }
    }
}

fn in_image_units(scale: Scale, hu: f32) -> Option<f32> {
    scale.calibration.map(|[at_0_hu, at_1000_hu]| at_0_hu + hu * (at_1000_hu - at_0_hu) / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The window for a band of label 1 between what lies above it and what lies below.
    fn window(above_hu: f32, band_hu: f32, below_hu: f32, is_hu: bool) -> Window {
        let image = Voxels::from_fn([1, 15, 8], |[_, y, _]| [above_hu, band_hu, below_hu][y / 5]);
        let labels = Voxels::from_fn([1, 15, 8], |[_, y, _]| u8::from(y / 5 == 1));
        Window::for_finding([(&image, Scale::of(&image, Some(is_hu)).unwrap(), &labels)], &[1])
    }

    #[test]
    fn only_soft_tissue_beside_soft_tissue_needs_its_own_window() {
        assert_eq!(window(-850.0, 10.0, 45.0, true), Window::SoftTissue);
        assert_eq!(window(-850.0, 10.0, -850.0, true), Window::Lung);
        assert_eq!(window(-850.0, -600.0, 45.0, true), Window::Lung);
        assert_eq!(window(0.0, 200.0, 210.0, false), Window::Lung);
    }
}
