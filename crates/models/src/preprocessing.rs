//! How an image becomes a network's input: the check of its units, clipping, normalisation and resampling.

use std::fmt;

use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Appearance, Extremes, Frame, Geometry, Message, Moments, Remedy, Sample, Scale};
use lungaug_io::ToHu;
use serde::{Deserialize, Serialize};

use crate::{CaseFingerprint, Error, Recipe, Result};

/// The units of a model's input values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Domain {
    /// Hounsfield units.
    Hu,
    /// A file's own numbers, such as the grey levels of a PNG.
    Stored {
        /// The minimum of the training data.
        min: f32,
        /// The maximum of the training data.
        max: f32,
    },
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hu => f.write_str("HU"),
            Self::Stored { min, max } => write!(f, "stored values from {min} to {max}"),
        }
    }
}

/// What tells whether an image's values suit a model.
struct Intensities<'a> {
    /// All its values, or a random subset.
    values: &'a [f32],
    shape: [usize; 3],
    extremes: Extremes,
    scale: Scale,
}

impl<'a> Intensities<'a> {
    fn of_case(case: &'a CaseFingerprint) -> Self {
        Self { values: &case.values, shape: case.frame.shape, extremes: case.extremes, scale: case.scale }
    }

    fn of_sample(sample: &'a Sample) -> Result<Self> {
        let image = sample.image();
        Ok(Self { values: image.values(), shape: image.shape(), extremes: image.extremes()?, scale: sample.scale })
    }

    fn is_hu(&self) -> bool {
        self.scale.calibration.is_some()
    }

    /// Whether they are HU, or fit a small ROI of soft tissue, whose values cannot prove that they are.
    fn may_be_hu(&self) -> bool {
        /// An ROI with no negative value that reaches this is more likely from an 8-bit image.
        const BRIGHTEST_SOFT_TISSUE: f32 = 150.0;
        let Extremes { min, max } = self.extremes;
        self.is_hu()
            || (min < 0.0 || max < BRIGHTEST_SOFT_TISSUE)
                && Appearance::of(self.values, self.shape, self.extremes) == Appearance::SoftTissue
    }
}

impl Domain {
    /// The kind of intensities that these training cases have.
    pub fn of(cases: &[CaseFingerprint]) -> Self {
        let images = || cases.iter().map(Intensities::of_case);
        let has_air = images().any(|image| image.scale.has_air_in_hu());
        if has_air || images().any(|image| image.is_hu()) && images().all(|image| image.may_be_hu()) {
            return Self::Hu;
        }
        // The median, so that one image of another bit depth stands out and does not widen the range to hold itself.
        let typical_max = median(cases.iter().map(|case| case.extremes.max.into())).unwrap_or(0.0) as f32;
        let is_usual = |extremes: &Extremes| extremes.max <= typical_max + 15.0 * typical_max.abs();
        let usual = cases.iter().map(|case| case.extremes).filter(is_usual);
        let Extremes { min, max } = usual.reduce(Extremes::union).unwrap_or(Extremes { min: 0.0, max: 0.0 });
        Self::Stored { min, max }
    }

    /// The conversion that an image in HU needs for a model of stored values, whose training images were made from HU
    /// as `trained_as` says. Fails if the image's values are plainly of another kind than the model's.
    pub(crate) fn conversion(self, sample: &Sample, trained_as: Option<ToHu>) -> Result<Option<Conversion>> {
        let max = match self {
            Self::Stored { max, .. } if self.needs_conversion(sample.scale) => max,
            _ => return self.admit(&Intensities::of_sample(sample)?).map(|()| None),
        };
        match trained_as {
            Some(ToHu::Offset(offset)) => Ok(Some(Conversion { slope: 1.0, offset, max: f32::INFINITY })),
            Some(ToHu::Window([level, width])) => {
                let white = [1.0, 255.0].into_iter().find(|&white| max <= white).unwrap_or(65535.0);
                Ok(Some(Conversion { slope: white / width, offset: white * (0.5 - level / width), max: white }))
            }
            None => {
                let text =
                    format!("it is in HU, but the model takes {self}; say how the training images were made from HU");
                Err(Error::data(Message::with_remedy(text, Remedy::StateTrainedUnits)))
            }
        }
    }

    /// Whether an image is in HU and the model is not.
    fn needs_conversion(self, scale: Scale) -> bool {
        match self {
            Self::Hu => false,
            // Negative values without air prove nothing against training images that had such values too.
            Self::Stored { min, .. } => scale.has_air_in_hu() || scale.calibration.is_some() && min >= 0.0,
        }
    }

    /// Fails if an image's values are plainly of another kind than the model's.
    pub fn check(self, case: &CaseFingerprint) -> Result<()> {
        self.admit(&Intensities::of_case(case))
    }

    fn admit(self, image: &Intensities) -> Result<()> {
        let Extremes { min, max } = image.extremes;
        let mismatch = || format!("its values run from {min} to {max}, but the model takes {self}");
        match self {
            Self::Hu if image.may_be_hu() => Ok(()),
            Self::Hu => {
                let text = format!("{}, and these do not look like HU; say how they become HU", mismatch());
                Err(Error::data(Message::with_remedy(text, Remedy::StateUnits)))
            }
            Self::Stored { min: low, max: high } => {
                let span = high - low;
                let lowest = if image.scale.padded { image.scale.floor } else { min };
                let is_in_range = lowest >= low - span && max <= high + 2.0 * span;
                let fills_range = max - low > span / 100.0 || max == min;
                if is_in_range && fills_range && !self.needs_conversion(image.scale) {
                    return Ok(());
                }
                Err(Error::data(format!("{}; convert it as the training images were", mismatch())))
            }
        }
    }
}

/// The linear map from HU to a model's stored values, which are clipped to `0..=max`.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    slope: f32,
    offset: f32,
    max: f32,
}

impl Conversion {
    #[inline]
    pub fn of(self, hu: f32) -> f32 {
        (hu * self.slope + self.offset).max(0.0).min(self.max)
    }
}

/// How an image becomes a network's input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocessing {
    /// The units that the model takes.
    pub domain: Domain,
    /// The range that values are clipped to.
    pub window: [f32; 2],
    /// The mean of z-score normalisation, which follows the clipping.
    pub mean: f32,
    /// The standard deviation of z-score normalisation.
    pub std: f32,
    /// The target spacing within a slice, in millimetres. It applies to images whose spacing is known.
    pub pixel_mm: Option<f64>,
    /// The factor that slices are resized by otherwise.
    pub zoom: f64,
    /// The target spacing along z, for a 3D network. Without it, the slices stay as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice_mm: Option<f64>,
}

/// The exact maps from a scan's stored axis order to that of a network with 2 or 3 `dimensions`, and back.
///
/// A 2D network sees a thick stack's own slices, however they were cut. A 3D network always sees axial ones.
pub(crate) fn reorientation(geometry: &Geometry, shape: [usize; 3], dimensions: usize) -> [Mapping; 2] {
    if dimensions == 2 || geometry.direction.is_none() {
        return geometry.reorientation(shape);
    }
    // Without a spacing, no stack counts as thick.
    let [mut to_network, mut to_stored] = Geometry { spacing: None, ..*geometry }.reorientation(shape);
    to_network.frame.spacing = geometry.spacing.map(|spacing| to_stored.affine.vector(spacing).map(f64::abs));
    to_stored.frame.spacing = geometry.spacing;
    [to_network, to_stored]
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Preprocessing {
    pub(crate) fn fit(cases: &[CaseFingerprint], recipe: &Recipe) -> Self {
        let Recipe { zoom, match_spacing, slice_mm, .. } = *recipe;
        let domain = Domain::of(cases);
        let mut values: Vec<f32> = cases.iter().flat_map(|case| case.values.iter().copied()).collect();
        let floor = cases.iter().map(|case| case.scale.floor).fold(f32::INFINITY, f32::min);
        let high = match domain {
            Domain::Hu => cases.iter().map(|case| case.scale.ceiling).fold(floor, f32::max).min(400.0),
            Domain::Stored { max, .. } => {
                let rank = values.len() - 1 - values.len() / 1000;
                let percentile_99_9 = *values.select_nth_unstable_by(rank, f32::total_cmp).1;
                if percentile_99_9 > floor { percentile_99_9 } else { max }
            }
        };
        let [low, high] = match recipe.window[..] {
            [low, high] => [low as f32, high as f32],
            _ => [floor, high],
        };
        for value in &mut values {
            *value = value.max(low).min(high);
        }
        let Moments { mean, std } = Moments::of(&values, f32::NEG_INFINITY);
        let spacings: Option<Vec<f64>> = cases.iter().map(|case| Some(case.frame.spacing?[2])).collect();
        let pixel_mm =
            spacings.filter(|_| match_spacing).and_then(|spacings| median(spacings.into_iter())).map(|mm| mm / zoom);
        Self { domain, window: [low, high], mean, std: if std > 0.0 { std } else { 1.0 }, pixel_mm, zoom, slice_mm }
    }

    /// The map that brings a slice or a volume to the resolution that the network works at.
    pub(crate) fn resize(&self, frame: Frame) -> Mapping {
        let zoom = |axis: usize| {
            let (target, otherwise) = if axis == 0 { (self.slice_mm, 1.0) } else { (self.pixel_mm, self.zoom) };
            frame.spacing.zip(target).map_or(otherwise, |(spacing, target)| spacing[axis] / target)
        };
        let shape = [0, 1, 2].map(|axis| ((frame.shape[axis] as f64 * zoom(axis)).round() as usize).max(1));
        Mapping::resize(frame, shape).sampled(Interpolation::Linear, Some(Border::Edge))
    }

    #[inline]
    pub(crate) fn normalise(&self, value: f32) -> f32 {
        (value.max(self.window[0]).min(self.window[1]) - self.mean) * self.std.recip()
    }
}
