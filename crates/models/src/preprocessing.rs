use std::fmt;

use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Extremes, Frame, Moments, Sample};
use lungaug_io::ToHu;
use serde::{Deserialize, Serialize};

use crate::{CaseFingerprint, Error, Result};

/// What a model's input values are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Domain {
    /// Hounsfield units.
    Hu,
    /// A file's own numbers, such as the grey levels of a PNG.
    Stored {
        /// The least in the training data.
        min: f32,
        /// The greatest in the training data.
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

impl Domain {
    fn of(cases: &[CaseFingerprint]) -> Self {
        if cases.iter().any(|case| case.scale.calibration.is_some()) {
            return Self::Hu;
        }
        // Medians, so that one image of another bit depth stands out and does not widen the range to hold itself.
        let typical = median(cases.iter().map(|case| case.extremes.max.into())).unwrap_or(0.0) as f32;
        let usual =
            cases.iter().map(|case| case.extremes).filter(|extremes| extremes.max <= typical + 15.0 * typical.abs());
        let Extremes { min, max } = usual.reduce(Extremes::union).unwrap_or(Extremes { min: 0.0, max: 0.0 });
        Self::Stored { min, max }
    }

    /// What brings an image's HU to the stored values of a model that was `trained_as` says, if that is needed. Fails if
    /// its values are plainly of another kind.
    pub(crate) fn conversion(self, sample: &Sample, trained_as: Option<ToHu>) -> Result<Option<Conversion>> {
        let (Self::Stored { max, .. }, Some(_)) = (self, sample.scale.calibration) else {
            return self.admits(sample.image().extremes()?, sample.scale.calibration.is_some()).map(|()| None);
        };
        Ok(Some(match trained_as {
            Some(ToHu::Offset(offset)) => Conversion { slope: 1.0, offset, white: f32::INFINITY },
            Some(ToHu::Window([level, width])) => {
                let white = [1.0, 255.0].into_iter().find(|&white| max <= white).unwrap_or(65535.0);
                Conversion { slope: white / width, offset: white * (0.5 - level / width), white }
            }
            None => {
                return Err(Error::data(format!(
                    "it is in HU, but the model takes {self}; say how the training images were made from HU, with \
                     --trained-window LEVEL,WIDTH or --trained-offset N"
                )));
            }
        }))
    }

    /// Fails if an image's values are plainly of another kind.
    pub fn check(self, case: &CaseFingerprint) -> Result<()> {
        self.admits(case.extremes, case.scale.calibration.is_some())
    }

    fn admits(self, Extremes { min, max }: Extremes, is_hu: bool) -> Result<()> {
        let fits = match self {
            // An ROI of soft tissue alone does not reach the -500 that marks HU.
            Self::Hu => is_hu || min < 0.0 || max < 150.0 && max > 1.0,
            Self::Stored { min: low, max: high } => {
                let span = high - low;
                !is_hu && min >= low - span && max <= high + 2.0 * span && (max - low > span / 100.0 || max == min)
            }
        };
        let remedy = match self {
            Self::Hu => "say how they become HU, with --hu-offset or --hu-window",
            Self::Stored { .. } => "convert it as the training images were",
        };
        if fits {
            Ok(())
        } else {
            Err(Error::data(format!("its values run from {min} to {max}, but the model takes {self}; {remedy}")))
        }
    }
}

/// From HU to a model's stored values.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    slope: f32,
    offset: f32,
    white: f32,
}

impl Conversion {
    #[inline]
    pub fn of(self, hu: f32) -> f32 {
        (hu * self.slope + self.offset).max(0.0).min(self.white)
    }
}

/// How an image becomes a network's input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocessing {
    /// What the values must be.
    pub domain: Domain,
    /// What they are clipped to.
    pub window: [f32; 2],
    /// What is then subtracted.
    pub mean: f32,
    /// What they are then divided by.
    pub std: f32,
    /// The pixel size in millimetres that slices are resampled to, where it and theirs are known.
    pub pixel_mm: Option<f64>,
    /// What slices are resized by otherwise.
    pub zoom: f64,
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Preprocessing {
    pub(crate) fn fit(cases: &[CaseFingerprint], zoom: f64, match_spacing: bool) -> Self {
        let domain = Domain::of(cases);
        let mut values: Vec<f32> = cases.iter().flat_map(|case| case.values.iter().copied()).collect();
        let floor = cases.iter().map(|case| case.scale.floor).fold(f32::INFINITY, f32::min);
        let high = match domain {
            Domain::Hu => cases.iter().map(|case| case.scale.ceiling).fold(floor, f32::max).min(400.0),
            Domain::Stored { max, .. } => {
                let rank = values.len() - 1 - values.len() / 1000;
                Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1).filter(|&high| high > floor).unwrap_or(max)
            }
        };
        values.iter_mut().for_each(|value| *value = value.max(floor).min(high));
        let Moments { mean, std } = Moments::of(&values, f32::NEG_INFINITY);
        let spacings: Option<Vec<f64>> = cases.iter().map(|case| Some(case.frame.spacing?[2])).collect();
        let pixel_mm =
            spacings.filter(|_| match_spacing).and_then(|spacings| median(spacings.into_iter())).map(|mm| mm / zoom);
        Self { domain, window: [floor, high], mean, std: if std > 0.0 { std } else { 1.0 }, pixel_mm, zoom }
    }

    /// The map that brings a slice to the resolution that the network works at.
    pub(crate) fn resize(&self, slice: Frame) -> Mapping {
        let zoom =
            |axis: usize| slice.spacing.zip(self.pixel_mm).map_or(self.zoom, |(spacing, pixel)| spacing[axis] / pixel);
        let [height, width] = [1, 2].map(|axis| ((slice.shape[axis] as f64 * zoom(axis)).round() as usize).max(1));
        Mapping::resize(slice, [1, height, width]).sampled(Interpolation::Linear, Some(Border::Edge))
    }

    #[inline]
    pub(crate) fn normalise(&self, value: f32) -> f32 {
        (value.max(self.window[0]).min(self.window[1]) - self.mean) * self.std.recip()
    }
}
