//! An image's intensity range and units.

mod units;

use serde::{Deserialize, Serialize};
use units::AERATED_HU;
pub use units::{Appearance, UnitSource, Units};

use crate::{Extremes, Result, Voxels};

const AIR_HU: f32 = -1024.0;
const DENSE_TISSUE_HU: f32 = 400.0;

/// The intensities that spectral noise, gamma and the fill of a warp refer to.
///
/// It is resolved once from the whole scan, so that a crop is treated as the scan would be, and it follows the image
/// through windowing and normalisation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// The value of air: the minimum, but no lower than -1024.
    pub floor: f32,
    /// The maximum, but no higher than 400 HU, so that metal and bone do not stretch the scale.
    pub ceiling: f32,
    /// The values that stand for 0 HU and for 1000 HU, where the image is in HU or derives from it.
    pub calibration: Option<[f32; 2]>,
    /// Whether values below the floor are a scanner's padding, which enters no statistic.
    pub padded: bool,
}

impl Scale {
    /// The scale of an image. Where `is_hu` is unstated, the values' [`Appearance`] decides.
    ///
    /// Fails on an empty image, NaN and infinity.
    pub fn of(image: &Voxels<f32>, is_hu: Option<bool>) -> Result<Self> {
        let extremes = image.extremes()?;
        if is_hu.is_some() {
            return Ok(Self::resolve(extremes, is_hu));
        }
        Ok(Self::from_appearance(extremes, Appearance::of(image.values(), image.shape(), extremes)))
    }

    /// The scale of an image whose units nobody stated.
    pub fn from_appearance(extremes: Extremes, appearance: Appearance) -> Self {
        let scale = Self::resolve(extremes, Some(Units::guessed(appearance).is_hu));
        if appearance == Appearance::OffsetHu && extremes.min < AERATED_HU {
            // Air is near 0 in these units, so the negative values are padding.
            return Self { floor: 0.0, padded: true, ..scale };
        }
        scale
    }

    /// The scale of values of which only the extremes are known. Where `is_hu` is unstated, they are taken for HU if
    /// they reach down to air or lung. [`of`](Self::of) guesses better, since it sees the values.
    pub fn resolve(extremes: Extremes, is_hu: Option<bool>) -> Self {
        let is_hu = is_hu.unwrap_or(extremes.min < AERATED_HU);
        let floor = extremes.min.max(AIR_HU);
        let ceiling = if is_hu { extremes.max.min(DENSE_TISSUE_HU) } else { extremes.max };
        Self {
            floor,
            ceiling: ceiling.max(floor),
            calibration: is_hu.then_some([0.0, 1000.0]),
            padded: extremes.min < floor,
        }
    }

    /// The scale after every value was multiplied by a positive `slope` and `offset` was added. The change is one
    /// of units, so the calibration follows it.
    pub fn rescaled(self, slope: f32, offset: f32) -> Self {
        let calibration = self.calibration.map(|values| values.map(|value| value * slope + offset));
        Self { calibration, ..self.perturbed(slope, offset) }
    }

    /// Like [`rescaled`](Self::rescaled), for a change that is meant as a change of HU: the calibration stays.
    pub fn perturbed(self, slope: f32, offset: f32) -> Self {
        Self { floor: self.floor * slope + offset, ceiling: self.ceiling * slope + offset, ..self }
    }

    /// The scale after every value was clipped to `low..=high`.
    pub fn clipped(self, low: f32, high: f32) -> Self {
        let floor = self.floor.max(low).min(high);
        let ceiling = self.ceiling.max(low).min(high);
        Self { floor, ceiling, padded: self.padded && low < floor, ..self }
    }

    /// Whether the image is in HU and holds air or lung, which leaves no doubt about its units.
    pub fn has_air_in_hu(&self) -> bool {
        self.calibration.is_some() && self.floor < AERATED_HU
    }

    /// The distance from the floor to the ceiling.
    pub fn span(&self) -> f32 {
        self.ceiling - self.floor
    }

    /// The image's units in one HU, where known.
    pub fn units_per_hu(&self) -> Option<f32> {
        self.calibration.map(|[water, thousand]| (thousand - water) / 1000.0)
    }

    /// The lowest value that is not padding.
    pub fn lowest_counted(&self) -> f32 {
        // The margin absorbs the rounding of a rescaled floor.
        if self.padded { self.floor - 1e-5 * self.span() } else { f32::NEG_INFINITY }
    }
}
