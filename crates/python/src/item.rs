//! One sample of a call, which may have several channels.

use lungaug::core::params::{Parameter, Value};
use lungaug::core::warp::Border;
use lungaug::core::{
    Augmented, Extremes, Labels, Partners, Pipeline, Record, Result, Sample, Scale, SoftLabels, Voxels,
};
use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{FromPyObject, intern};

use crate::arrays::{Joined, channels};
use crate::errors::value_error;

/// The image, the mask, the lung mask and the spacing.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    PyReadonlyArrayDyn<'py, f32>,
    Option<PyReadonlyArrayDyn<'py, u8>>,
    Option<PyReadonlyArrayDyn<'py, u8>>,
    Option<[f64; 3]>,
);

impl<'py> Arrays<'py> {
    /// The arguments of the usual call, which need no conversion: contiguous float32 and uint8 in y, x or z, y, x.
    pub fn usual(
        image: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
        spacing: Option<&Bound<'py, PyAny>>,
    ) -> Option<Self> {
        fn plain<'py, T: numpy::Element>(array: &Bound<'py, PyAny>) -> Option<PyReadonlyArrayDyn<'py, T>> {
            array
                .cast::<PyArrayDyn<T>>()
                .ok()
                .filter(|array| array.is_c_contiguous() && array.is_aligned())?
                .try_readonly()
                .ok()
        }
        // A short last axis may be channels, which the Python side asks about.
        let image = plain(image).filter(|image| matches!(image.shape(), [_, _] | [_, _, 5..=usize::MAX]))?;
        let mask = mask.map_or(Some(None), |mask| plain(mask).filter(|mask| mask.ndim() == image.ndim()).map(Some))?;
        let spacing = match spacing {
            Some(spacing) if image.ndim() == 2 => Some(spacing.extract().map(|[y, x]: [f64; 2]| [1.0, y, x]).ok()?),
            other => other.map(|spacing| spacing.extract()).transpose().ok()?,
        };
        Some(Self(image, mask, None, spacing))
    }

    /// The same for a partner's dict, which shares the sample's spacing.
    pub fn usual_partner(&self, partner: &Bound<'py, PyAny>) -> Option<Self> {
        let (py, partner) = (partner.py(), partner.cast::<PyDict>().ok()?);
        let (image, mask) =
            (partner.get_item(intern!(py, "image")).ok()??, partner.get_item(intern!(py, "mask")).ok()?);
        let Self(image, mask, ..) = Self::usual(&image, mask.as_ref(), None)?;
        (partner.len() == 1 + usize::from(mask.is_some()) && image.ndim() == self.0.ndim())
            .then(|| Self(image, mask, None, self.3))
    }
}

/// What a call says of all its samples, and what it wants back.
#[derive(Clone, Copy)]
pub struct Options {
    scale: Option<[f32; 2]>,
    border: Border,
    fill_label: u8,
    wants_shares: bool,
    wants_record: bool,
}

/// The fields of [`Options`], in order.
pub type OptionTuple = (Option<[f32; 2]>, String, u8, bool, bool);

impl Options {
    pub fn new(given: Option<OptionTuple>) -> PyResult<Self> {
        let Some((scale, border, fill_label, wants_shares, wants_record)) = given else {
            return Ok(Self {
                scale: None,
                border: Border::Air,
                fill_label: 0,
                wants_shares: false,
                wants_record: false,
            });
        };
        if scale.is_some_and(|[floor, ceiling]| !(floor.is_finite() && ceiling.is_finite() && floor < ceiling)) {
            return Err(value_error("`scale` is a floor and a higher ceiling, such as (-1024, 400)"));
        }
        let border = Border::from_value(&Value::Word(border))
            .ok_or_else(|| value_error(format!("`border` is {}", Border::TYPE)))?;
        Ok(Self { scale, border, fill_label, wants_shares, wants_record })
    }
}

pub struct Item<'a> {
    images: Vec<Voxels<'a, f32>>,
    masks: Vec<Voxels<'a, u8>>,
    lungs: Vec<Voxels<'a, u8>>,
    spacing: Option<[f64; 3]>,
    options: Options,
    /// The number of axes of the image, the mask and the lung mask.
    pub ranks: [usize; 3],
}

/// What a pipeline made of an item.
#[derive(Default)]
pub struct Outcome {
    pub image: Option<Joined<f32>>,
    pub mask: Option<Joined<u8>>,
    lungs: Option<Joined<u8>>,
    shares: Option<SoftLabels>,
    /// The record as JSON, the spacing and the shift of the origin.
    details: Option<(String, Option<[f64; 3]>, [f64; 3])>,
}

/// For each channel, the partners' samples.
pub struct PartnerChannels<'a>(Vec<Vec<Sample<'a>>>);

impl<'a> PartnerChannels<'a> {
    pub fn new(partners: &'a [Item<'a>], channels: usize) -> Result<Self> {
        let of_channel = |channel| partners.iter().map(|partner| partner.sample(channel)).collect();
        Ok(Self((0..if partners.is_empty() { 0 } else { channels }).map(of_channel).collect::<Result<_>>()?))
    }

    pub fn of(&self, channel: usize) -> Option<&dyn Partners> {
        self.0.get(channel).map(|samples| samples as _)
    }
}

impl<'a> Item<'a> {
    pub fn new(Arrays(image, mask, lungs, spacing): &'a Arrays, options: Options) -> PyResult<Self> {
        let masks = |array: &'a Option<PyReadonlyArrayDyn<u8>>| array.as_ref().map_or(Ok(Vec::new()), channels);
        let rank = |array: &Option<PyReadonlyArrayDyn<u8>>| array.as_ref().map_or(0, |array| array.ndim());
        let ranks = [image.ndim(), rank(mask), rank(lungs)];
        Ok(Self {
            images: channels(image)?,
            masks: masks(mask)?,
            lungs: masks(lungs)?,
            spacing: *spacing,
            options,
            ranks,
        })
    }

    pub fn all(arrays: &'a [Arrays], options: Options) -> PyResult<Vec<Self>> {
        arrays.iter().map(|arrays| Self::new(arrays, options)).collect()
    }

    pub fn channels(&self) -> usize {
        self.images.len().max(self.masks.len()).max(self.lungs.len())
    }

    pub fn shape(&self) -> [usize; 3] {
        self.images[0].shape()
    }

    /// One channel of each array. Where the image has too few, its first carries the masks' other channels.
    pub fn sample(&self, channel: usize) -> Result<Sample<'_>> {
        let mut sample =
            Sample::new(self.images.get(channel).unwrap_or(&self.images[0]).borrowed())?.with_spacing(self.spacing)?;
        if let Some(mask) = self.masks.get(channel) {
            sample = sample.with_labels(mask.borrowed())?;
        }
        if let Some(lungs) = self.lungs.get(channel) {
            sample = sample.with_lungs(lungs.borrowed())?;
        }
        if let Some([floor, ceiling]) = self.options.scale {
            let calibration = Scale::resolve(Extremes { min: floor, max: ceiling }, None).calibration;
            sample.scale = Scale { floor, ceiling, calibration, padded: sample.scale.padded };
        }
        (sample.border, sample.fill_label) = (self.options.border, self.options.fill_label);
        Ok(sample)
    }

    /// Takes the first channel's result, and replays its draws on the others.
    pub fn finish(&self, pipeline: &Pipeline, first: Augmented, partners: &PartnerChannels) -> Result<Outcome> {
        let Augmented { sample, record } = first;
        let mut outcome = Outcome::default();
        if self.options.wants_record {
            outcome.details = Some((json(&record), sample.frame().spacing, sample.origin_shift()));
        }
        outcome.shares = sample.labels().filter(|_| self.options.wants_shares).map(Labels::to_soft);
        outcome.push(sample, true);
        for channel in 1..self.channels() {
            outcome.push(
                pipeline.replay(&record, self.sample(channel)?, partners.of(channel))?.sample,
                channel < self.images.len(),
            );
        }
        Ok(outcome)
    }
}

fn json(record: &Record) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

impl Outcome {
    fn push(&mut self, sample: Sample, keeps_image: bool) {
        let (image, labels, lungs) = sample.into_parts();
        keeps_image.then_some(image).into_iter().for_each(|image| Joined::push(&mut self.image, image));
        labels.into_iter().for_each(|labels| Joined::push(&mut self.mask, labels.into_hard()));
        lungs.into_iter().for_each(|lungs| Joined::push(&mut self.lungs, lungs));
    }

    pub fn into_dict(self, py: Python<'_>, ranks: [usize; 3]) -> PyResult<Bound<'_, PyDict>> {
        let dict = PyDict::new(py);
        self.image.map_or(Ok(()), |image| dict.set_item(intern!(py, "image"), image.into_array(py, ranks[0])))?;
        self.mask.map_or(Ok(()), |mask| dict.set_item(intern!(py, "mask"), mask.into_array(py, ranks[1])))?;
        self.lungs.map_or(Ok(()), |lungs| dict.set_item("lungs", lungs.into_array(py, ranks[2])))?;
        if let Some(soft) = self.shares {
            let shares = soft.iter().map(|(label, shares)| (label, Joined::from(shares.borrowed()).into_array(py, 3)));
            dict.set_item("shares", shares.collect::<Vec<_>>())?;
        }
        self.details.map_or(Ok(()), |details| dict.set_item("details", details))?;
        Ok(dict)
    }
}
