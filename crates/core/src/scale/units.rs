//! Whether an image is in Hounsfield units (HU): who says so, and the guess from its values where nobody does.

use std::ops::Range;

use serde::Serialize;

use crate::Extremes;

/// Who says what an image's units are. The user's word beats the file's, which beats a guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum UnitSource {
    /// The user stated how the stored values become HU.
    User,
    /// The file's header states its units, as DICOM does.
    File,
    /// Nobody stated them, so they follow from the values' [`Appearance`].
    Guess,
}

/// The intensity units of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    /// Whether the values are HU.
    pub is_hu: bool,
    /// Who says so.
    pub source: UnitSource,
}

impl Units {
    /// The best guess for values of this appearance.
    pub fn guessed(appearance: Appearance) -> Self {
        Self { is_hu: appearance == Appearance::Hu, source: UnitSource::Guess }
    }
}

/// What an image's values look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appearance {
    /// HU: they hold air, lung or fat at the values that those have in HU.
    Hu,
    /// A small patch that fits soft tissue in HU, but would also fit a dark patch of an 8-bit image.
    SoftTissue,
    /// HU plus about 1024, as scanners store them, with or without negative padding.
    OffsetHu,
    /// Anything else: z-scores, 0 to 1, 8-bit grey levels, a label map.
    Other,
}

/// The guess looks at this many values at most, so its cost does not grow with the image.
const SAMPLE_SIZE: usize = 1024;
/// In HU, only air and lung lie below this. In other units, only padding does.
pub(super) const AERATED_HU: f32 = -500.0;
/// Fat and soft tissue, in HU plus 1024. In HU this is cortical bone, which forms no peak.
const OFFSET_TISSUE: Range<f32> = 850.0..1200.0;
/// In HU, fat lies below this, and the noise of water does not.
const FAT_HU: f32 = -30.0;
/// No scanner's air is below this, in HU.
const LOWEST_AIR_HU: f32 = -1100.0;
/// The minimum of a scan in HU that has no padding: air, with the noise of any kernel.
const USUAL_MINIMUM_HU: Range<f32> = -1300.0..-700.0;
/// No tissue is above this, in HU or in HU plus 1024.
const HIGHEST_TISSUE: f32 = 4000.0;
/// The longest side of a patch that may hold nothing but soft tissue, in voxels.
const LONGEST_PATCH_SIDE: usize = 128;
/// An image whose slices have at least this side may show a whole body.
const SHORTEST_SCAN_SIDE: usize = 96;

impl Appearance {
    /// The appearance of an image of `shape` with these `extremes`. `values` are all its values, or a random subset.
    pub fn of(values: &[f32], shape: [usize; 3], extremes: Extremes) -> Self {
        if USUAL_MINIMUM_HU.contains(&extremes.min) && extremes.max < OFFSET_TISSUE.start {
            return Self::Hu;
        }
        let mut buffer = [0.0; SAMPLE_SIZE];
        let mut sample = ValueSample::draw(values, extremes, &mut buffer);
        if sample.values.is_empty() || 2 * sample.count_from(HIGHEST_TISSUE) > sample.count_from(AERATED_HU) {
            Self::Other
        } else if sample.is_offset_hu() {
            Self::OffsetHu
        } else if extremes.min < AERATED_HU {
            if sample.has_air_elsewhere(shape) { Self::Other } else { Self::Hu }
        } else {
            sample.appearance_without_air(shape)
        }
    }
}

/// Some of an image's values, in any order, with the extremes of them all.
struct ValueSample<'a> {
    values: &'a mut [f32],
    extremes: Extremes,
}

impl<'a> ValueSample<'a> {
    fn draw(values: &[f32], extremes: Extremes, buffer: &'a mut [f32; SAMPLE_SIZE]) -> Self {
        // Strides of the golden ratio cover the image evenly, and cannot fall in step with its rows.
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let drawn = &mut buffer[..values.len().min(SAMPLE_SIZE)];
        if drawn.len() == values.len() {
            drawn.copy_from_slice(values);
        } else {
            for (number, value) in (0u32..).zip(drawn.iter_mut()) {
                let fraction = u64::from(number.wrapping_mul(GOLDEN_RATIO));
                *value = values[((fraction * values.len() as u64) >> 32) as usize];
            }
        }
        Self { values: drawn, extremes }
    }

    fn count(&self, range: Range<f32>) -> u32 {
        self.values.iter().map(|&value| u32::from((value >= range.start) & (value < range.end))).sum()
    }

    fn count_from(&self, lowest: f32) -> u32 {
        self.count(lowest..f32::INFINITY)
    }

    fn fraction(&self, range: Range<f32>) -> f32 {
        self.count(range) as f32 / self.values.len() as f32
    }

    fn value_at_rank(&mut self, rank: usize) -> f32 {
        *self.values.select_nth_unstable_by(rank, f32::total_cmp).1
    }

    fn percentile(&mut self, percent: usize) -> f32 {
        self.value_at_rank((self.values.len() - 1) * percent / 100)
    }

    /// Whether soft tissue peaks near 1024, and what is negative is only padding and its interpolated rim.
    fn is_offset_hu(&mut self) -> bool {
        let tissue = self.count(OFFSET_TISSUE);
        let is_peak = 33 * tissue > self.count_from(AERATED_HU)
            && tissue > 2 * self.count(600.0..OFFSET_TISSUE.start)
            && 2 * tissue > 3 * self.count_from(OFFSET_TISSUE.end);
        if !is_peak {
            return false;
        }
        let mut air_lung_and_fat = self.count(LOWEST_AIR_HU..FAT_HU);
        let below_aerated = self.count(f32::NEG_INFINITY..AERATED_HU);
        if below_aerated > 0 {
            // Padding has one value, whereas air is noisy.
            let padding = self.value_at_rank(below_aerated as usize / 2);
            air_lung_and_fat -= self.count((padding - 2.0).max(LOWEST_AIR_HU)..padding + 2.0);
        }
        let is_dense_object_in_air =
            (LOWEST_AIR_HU..AERATED_HU).contains(&self.extremes.min) && self.count(-150.0..600.0) == 0;
        air_lung_and_fat < 2 * tissue && !is_dense_object_in_air
    }

    /// Whether an image that reaches below -500 has its air too high or too low for HU, as a scaled or centred scan has.
    fn has_air_elsewhere(&mut self, mut shape: [usize; 3]) -> bool {
        let Extremes { min, max } = self.extremes;
        shape.sort_unstable();
        if min >= USUAL_MINIMUM_HU.end {
            let at_minimum = self.fraction(min..min + 0.03 * (max - min));
            return shape[1] >= SHORTEST_SCAN_SIDE && max > 0.0 && at_minimum > 0.1;
        }
        let too_low = self.count(f32::NEG_INFINITY..USUAL_MINIMUM_HU.start);
        if too_low == 0 {
            return false;
        }
        // Padding has one value, whereas air and lung are noisy.
        let padding = self.value_at_rank(too_low as usize / 2);
        let noisy = too_low.saturating_sub(self.count(padding - 2.0..padding + 2.0));
        noisy as usize > self.values.len() / 10 && noisy > self.count(LOWEST_AIR_HU..AERATED_HU)
    }

    /// Whether many values lie at the minimum, as the air of a rescaled or windowed scan does.
    fn has_rescaled_air(&self, is_scan_sized: bool) -> bool {
        let Extremes { min, max } = self.extremes;
        let has_muscle_and_bone = max >= 400.0 && self.fraction(20.0..80.0) >= 0.1;
        let width = (max - min) * if is_scan_sized { 0.04 } else { 0.01 };
        !has_muscle_and_bone && self.count(min..min + width) as usize > self.values.len() / 10 + 1
    }

    fn appearance_without_air(&mut self, shape: [usize; 3]) -> Appearance {
        let Extremes { min, max } = self.extremes;
        let mut sides = shape;
        sides.sort_unstable();
        let is_patch = sides[2] <= LONGEST_PATCH_SIDE;
        let is_normalised = min > -10.0 && max < 10.0;
        if is_normalised || min >= 0.0 && !is_patch || self.has_rescaled_air(sides[1] >= SHORTEST_SCAN_SIDE) {
            return Appearance::Other;
        }
        let median = self.percentile(50);
        let spread = self.percentile(90) - self.percentile(10);
        let is_z_scored = spread < 10.0 && median.abs() < 10.0;
        if is_z_scored || median >= 500.0 {
            return Appearance::Other;
        }
        if min <= -100.0 || self.fraction(min..FAT_HU) >= 0.02 {
            return Appearance::Hu;
        }
        let is_uniform_tissue = (10.0..=200.0).contains(&median) && spread <= 100.0 && max != 255.0;
        if is_patch && (min < 0.0 || is_uniform_tissue) { Appearance::SoftTissue } else { Appearance::Other }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Normals, Scale, Voxels};

    fn noisy(shape: [usize; 3], std: f32, value: impl FnMut([usize; 3]) -> f32) -> Voxels<'static, f32> {
        let mut image = Voxels::from_fn(shape, value);
        Normals::new(1).add(image.values_mut(), std);
        image
    }

    fn radius([_, y, x]: [usize; 3]) -> f32 {
        (y as f32 - 99.5).hypot(x as f32 - 99.5)
    }

    /// Rings of bone, lung, muscle, fat and air, in HU.
    fn chest() -> Voxels<'static, f32> {
        let rings = [(8.0, 700.0), (45.0, -850.0), (65.0, 40.0), (72.0, -100.0), (f32::MAX, -1000.0)];
        noisy([1, 200, 200], 8.0, |at| rings.iter().find(|ring| radius(at) < ring.0).unwrap().1)
    }

    fn appearance(image: &Voxels<f32>) -> Appearance {
        Appearance::of(image.values(), image.shape(), image.extremes().unwrap())
    }

    #[test]
    fn padding_does_not_make_stored_values_pass_for_hu() {
        let chest = chest();
        for padding in [-1024.0, -2000.0, -3024.0] {
            for rim in [0.01, 3.0] {
                let padded = |offset: f32| {
                    Voxels::from_fn(chest.shape(), |at| {
                        let outside = ((radius(at) - 97.0) / rim).clamp(0.0, 1.0);
                        (chest.at(at) + offset) * (1.0 - outside) + padding * outside
                    })
                };
                assert_eq!(appearance(&padded(0.0)), Appearance::Hu);
                assert_eq!(appearance(&padded(1024.0)), Appearance::OffsetHu);
                let scale = Scale::of(&padded(1024.0), None).unwrap();
                assert_eq!((scale.calibration, scale.floor, scale.padded), (None, 0.0, true));
            }
        }
    }

    #[test]
    fn patches_of_hu_are_hu_with_or_without_air() {
        let fat_and_muscle = noisy([1, 32, 32], 10.0, |[.., x]| if x < 10 { -100.0 } else { 45.0 });
        assert_eq!(appearance(&fat_and_muscle), Appearance::Hu);
        assert_eq!(appearance(&Voxels::filled([4, 32, 32], -1000.0)), Appearance::Hu);
        assert_eq!(appearance(&noisy([1, 32, 32], 8.0, |_| 55.0)), Appearance::SoftTissue);
    }

    #[test]
    fn normalised_and_rescaled_scans_are_not_hu() {
        let rescalings: [fn(f32) -> f32; 10] = [
            |hu| hu / 1.8,
            |hu| hu * 2.0,
            |hu| hu * 30.0,
            |hu| hu + 400.0,
            |hu| (hu + 600.0) / 480.0,
            |hu| (hu + 1024.0) / 2048.0,
            |hu| hu / 1024.0,
            |hu| ((hu + 1024.0) / 5.6).clamp(0.0, 255.0).round(),
            |hu| hu / 10.0,
            |hu| hu.clamp(-160.0, 240.0),
        ];
        for rescale in rescalings {
            assert_eq!(appearance(&chest().map(rescale)), Appearance::Other);
        }
        assert_eq!(appearance(&Voxels::from_fn([1, 32, 32], |[.., x]| (x % 7) as f32)), Appearance::Other);
    }
}
