//! The input of a pipeline: one sample of a call, which may have several channels.

use lungaug::core::warp::Border;
use lungaug::core::{
    Appearance, Augmented, Extremes, Labels, Moments, NamedMask, Partners, Pipeline, Result, Sample, Scale, Voxels,
};
use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::channels;
use crate::errors::value_error;
use crate::keywords::choice;
use crate::outcome::{Details, Outcome, Ranks};

/// The arrays of one sample, and its spacing along z, y and x.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SampleArrays<'py> {
    image: PyReadonlyArrayDyn<'py, f32>,
    mask: Option<PyReadonlyArrayDyn<'py, u8>>,
    lungs: Option<PyReadonlyArrayDyn<'py, u8>>,
    masks: Vec<NamedArray<'py>>,
    spacing: Option<[f64; 3]>,
}

/// One of a sample's named masks.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct NamedArray<'py> {
    name: String,
    labels: PyReadonlyArrayDyn<'py, u8>,
    is_sided: bool,
}

/// Borrows an array that is contiguous and of this dtype.
fn borrow_contiguous<'py, T: numpy::Element>(array: &Bound<'py, PyAny>) -> Option<PyReadonlyArrayDyn<'py, T>> {
    let array = array.cast::<PyArrayDyn<T>>().ok()?;
    if array.is_c_contiguous() && array.is_aligned() { array.try_readonly().ok() } else { None }
}

impl<'py> SampleArrays<'py> {
    /// The user's own arguments, if they need no conversion: contiguous float32 and uint8 in y, x or z, y, x.
    pub fn unconverted(
        image: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
        spacing: Option<&Bound<'py, PyAny>>,
    ) -> Option<Self> {
        // A short last axis may be channels, which the Python side asks about.
        let image =
            borrow_contiguous(image).filter(|image| matches!(image.shape(), [_, _] | [_, _, 5..=usize::MAX]))?;
        let mask = match mask {
            Some(mask) => Some(borrow_contiguous(mask).filter(|mask| mask.ndim() == image.ndim())?),
            None => None,
        };
        let spacing = match spacing {
            Some(spacing) if image.ndim() == 2 => {
                let [y, x]: [f64; 2] = spacing.extract().ok()?;
                Some([1.0, y, x])
            }
            Some(spacing) => Some(spacing.extract().ok()?),
            None => None,
        };
        Some(Self { image, mask, lungs: None, masks: Vec::new(), spacing })
    }

    /// Like [`unconverted`](Self::unconverted), for the dict of this sample's partner, which takes its spacing.
    pub fn unconverted_partner(&self, partner: &Bound<'py, PyAny>) -> Option<Self> {
        let py = partner.py();
        let partner = partner.cast::<PyDict>().ok()?;
        let image = partner.get_item(intern!(py, "image")).ok()??;
        let mask = partner.get_item(intern!(py, "mask")).ok()?;
        let has_other_keys = partner.len() > 1 + usize::from(mask.is_some());
        let arrays = Self::unconverted(&image, mask.as_ref(), None)?;
        if has_other_keys || arrays.image.ndim() != self.image.ndim() {
            return None;
        }
        Some(Self { spacing: self.spacing, ..arrays })
    }
}

/// The keywords that become [`Options`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PipelineKeywords {
    scale: Option<[f32; 2]>,
    normalisation: Option<[f32; 2]>,
    noise_per_channel: bool,
    border: String,
    fill_label: u8,
    left_right_axis: Option<usize>,
    with_soft_labels: bool,
    with_record: bool,
}

/// What a call states about all its samples, and what it wants back.
#[derive(Clone, Copy)]
pub struct Options {
    /// The floor and the ceiling of the intensity scale.
    scale: Option<Extremes>,
    /// The mean and the standard deviation, in HU, that the image was normalised with.
    normalisation: Option<Moments>,
    noise_per_channel: bool,
    border: Border,
    fill_label: u8,
    left_right_axis: Option<usize>,
    with_soft_labels: bool,
    with_record: bool,
}

impl Options {
    pub const DEFAULT: Self = Self {
        scale: None,
        normalisation: None,
        noise_per_channel: false,
        border: Border::Air,
        fill_label: 0,
        left_right_axis: None,
        with_soft_labels: false,
        with_record: false,
    };

    pub fn new(keywords: PipelineKeywords) -> PyResult<Self> {
        let scale = keywords.scale.map(|[min, max]| Extremes { min, max });
        if scale.is_some_and(|Extremes { min, max }| !(min.is_finite() && max.is_finite() && min < max)) {
            return Err(value_error("`scale` is a floor and a higher ceiling, such as (-1024, 400)"));
        }
        let normalisation = keywords.normalisation.map(|[mean, std]| Moments { mean, std });
        if normalisation.is_some_and(|Moments { mean, std }| !(mean.is_finite() && std.is_normal() && std > 0.0)) {
            return Err(value_error("`normalisation` is a mean and a positive standard deviation in HU"));
        }
        Ok(Self {
            scale,
            normalisation,
            noise_per_channel: keywords.noise_per_channel,
            border: choice("border", &keywords.border)?,
            fill_label: keywords.fill_label,
            left_right_axis: keywords.left_right_axis,
            with_soft_labels: keywords.with_soft_labels,
            with_record: keywords.with_record,
        })
    }
}

/// A named mask, split into channels.
struct NamedChannels<'a> {
    name: &'a str,
    is_sided: bool,
    channels: Vec<Voxels<'a, u8>>,
    /// The number of axes that it was given with.
    rank: usize,
}

/// One sample's arrays, split into channels.
pub struct Item<'a> {
    images: Vec<Voxels<'a, f32>>,
    masks: Vec<Voxels<'a, u8>>,
    lungs: Vec<Voxels<'a, u8>>,
    named_masks: Vec<NamedChannels<'a>>,
    spacing: Option<[f64; 3]>,
    options: Options,
    ranks: Ranks,
}

impl<'a> Item<'a> {
    pub fn new(arrays: &'a SampleArrays, options: Options) -> PyResult<Self> {
        let mask_channels = |mask: &'a Option<PyReadonlyArrayDyn<u8>>| mask.as_ref().map_or(Ok(Vec::new()), channels);
        let mask_rank = |mask: &Option<PyReadonlyArrayDyn<u8>>| mask.as_ref().map(|mask| mask.ndim());
        let mut named_masks = Vec::new();
        for NamedArray { name, labels, is_sided } in &arrays.masks {
            named_masks.push(NamedChannels {
                name,
                is_sided: *is_sided,
                channels: channels(labels)?,
                rank: labels.ndim(),
            });
        }
        Ok(Self {
            named_masks,
            images: channels(&arrays.image)?,
            masks: mask_channels(&arrays.mask)?,
            lungs: mask_channels(&arrays.lungs)?,
            spacing: arrays.spacing,
            options,
            ranks: Ranks { image: arrays.image.ndim(), mask: mask_rank(&arrays.mask), lungs: mask_rank(&arrays.lungs) },
        })
    }

    pub fn all(arrays: &'a [SampleArrays], options: Options) -> PyResult<Vec<Self>> {
        arrays.iter().map(|arrays| Self::new(arrays, options)).collect()
    }

    pub fn channel_count(&self) -> usize {
        let named_counts = self.named_masks.iter().map(|mask| mask.channels.len());
        named_counts.fold(self.images.len().max(self.masks.len()).max(self.lungs.len()), usize::max)
    }

    pub fn shape(&self) -> [usize; 3] {
        self.images[0].shape()
    }

    /// One channel of each array. Where the image has too few, its first carries the masks' other channels.
    pub fn sample(&self, channel: usize) -> Result<Sample<'_>> {
        let image = self.images.get(channel).unwrap_or(&self.images[0]);
        let mut sample = Sample::new(image.borrowed())?.with_spacing(self.spacing)?;
        if let Some(mask) = self.masks.get(channel) {
            sample = sample.with_labels(mask.borrowed())?;
        }
        if let Some(lungs) = self.lungs.get(channel) {
            sample = sample.with_lungs(lungs.borrowed())?;
        }
        for NamedChannels { name, is_sided, channels, .. } in &self.named_masks {
            if let Some(mask) = channels.get(channel) {
                sample = sample
                    .with_named_mask(NamedMask { is_sided: *is_sided, ..NamedMask::new(*name, mask.borrowed()) })?;
            }
        }
        if let Some(Moments { mean, std }) = self.options.normalisation {
            let Extremes { min, max } = image.extremes()?;
            let in_hu = Scale::resolve(Extremes { min: min * std + mean, max: max * std + mean }, Some(true));
            sample.scale = in_hu.rescaled(std.recip(), -mean / std);
            if let Some(stated) = self.options.scale {
                sample.scale = Scale { floor: stated.min, ceiling: stated.max, ..sample.scale };
            }
        } else if let Some(stated) = self.options.scale {
            // The stated range stands for the whole scan's extremes, and the image for a subset of its values.
            let appearance = Appearance::of(image.values(), image.shape(), stated);
            let calibration = Scale::from_appearance(stated, appearance).calibration;
            sample.scale = Scale { floor: stated.min, ceiling: stated.max, calibration, padded: sample.scale.padded };
        }
        if let Some(axis) = self.options.left_right_axis {
            sample.laterality.axis = axis;
        }
        if self.options.noise_per_channel {
            sample.noise_stream = channel as u32;
        }
        sample.border = self.options.border;
        sample.fill_label = self.options.fill_label;
        Ok(sample)
    }

    /// Takes the first channel's result, and replays its random parameters on the other channels.
    pub fn finish(&self, pipeline: &Pipeline, first: Augmented, partners: &PartnerChannels) -> Result<Outcome> {
        let Augmented { sample, record } = first;
        let mut outcome = Outcome::new(self.ranks);
        for mask in &self.named_masks {
            outcome.expect_named_mask(mask.name, mask.rank);
        }
        if self.options.with_record {
            outcome.details = Some(Details::of(&record, &sample));
        }
        if self.options.with_soft_labels {
            outcome.soft_labels = sample.labels().map(Labels::to_soft);
        }
        outcome.push_channel(sample, true);
        for channel in 1..self.channel_count() {
            let replayed = pipeline.replay(&record, self.sample(channel)?, partners.of(channel))?;
            outcome.push_channel(replayed.sample, channel < self.images.len());
        }
        Ok(outcome)
    }
}

/// For each channel, the samples that a mix may take its partner from.
pub struct PartnerChannels<'a>(Vec<Vec<Sample<'a>>>);

impl<'a> PartnerChannels<'a> {
    pub fn new(partners: &'a [Item<'a>], channel_count: usize) -> Result<Self> {
        if partners.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let samples_of = |channel| partners.iter().map(|partner| partner.sample(channel)).collect();
        (0..channel_count).map(samples_of).collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, channel: usize) -> Option<&dyn Partners> {
        self.0.get(channel).map(|samples| samples as _)
    }
}
