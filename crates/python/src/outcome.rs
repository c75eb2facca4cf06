//! The output of a pipeline for one sample, on its way to a Python dict.

use lungaug::core::{Record, Sample, SoftLabels};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Joined, to_numpy};

/// The number of axes that each array was given with, and is returned with.
#[derive(Clone, Copy)]
pub struct Ranks {
    pub image: usize,
    pub mask: Option<usize>,
    pub lungs: Option<usize>,
}

/// What `record=True` adds.
#[derive(IntoPyObject)]
pub struct Details {
    record_json: String,
    spacing: Option<[f64; 3]>,
    origin_shift: [f64; 3],
}

impl Details {
    pub fn of(record: &Record, sample: &Sample) -> Self {
        Self {
            record_json: serde_json::to_string(record).expect("a record is plain data"),
            spacing: sample.frame().spacing,
            origin_shift: sample.origin_shift(),
        }
    }
}

/// The channels of a named mask, and the number of axes that it is returned with.
struct NamedOutput {
    name: String,
    rank: usize,
    channels: Option<Joined<u8>>,
}

/// The augmented arrays of all channels.
pub struct Outcome {
    pub image: Option<Joined<f32>>,
    pub mask: Option<Joined<u8>>,
    lungs: Option<Joined<u8>>,
    named_masks: Vec<NamedOutput>,
    pub soft_labels: Option<SoftLabels>,
    pub details: Option<Details>,
    ranks: Ranks,
}

impl Outcome {
    pub fn new(ranks: Ranks) -> Self {
        Self { image: None, mask: None, lungs: None, named_masks: Vec::new(), soft_labels: None, details: None, ranks }
    }

    /// Makes room for a named mask, before any channel is pushed.
    pub fn expect_named_mask(&mut self, name: &str, rank: usize) {
        self.named_masks.push(NamedOutput { name: name.to_owned(), rank, channels: None });
    }

    /// Appends a channel's arrays. An image that only carried the masks is left out.
    pub fn push_channel(&mut self, mut sample: Sample, keeps_image: bool) {
        for mask in sample.take_named_masks() {
            if let Some(output) = self.named_masks.iter_mut().find(|output| output.name == mask.name) {
                Joined::push(&mut output.channels, mask.labels);
            }
        }
        let (image, labels, lungs) = sample.into_parts();
        if keeps_image {
            Joined::push(&mut self.image, image);
        }
        if let Some(labels) = labels {
            Joined::push(&mut self.mask, labels.into_hard());
        }
        if let Some(lungs) = lungs {
            Joined::push(&mut self.lungs, lungs);
        }
    }

    /// A dict with a key for each part that is present.
    pub fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let dict = PyDict::new(py);
        if let Some(image) = self.image {
            dict.set_item(intern!(py, "image"), image.into_array(py, self.ranks.image))?;
        }
        if let Some((mask, rank)) = self.mask.zip(self.ranks.mask) {
            dict.set_item(intern!(py, "mask"), mask.into_array(py, rank))?;
        }
        if let Some((lungs, rank)) = self.lungs.zip(self.ranks.lungs) {
            dict.set_item("lungs", lungs.into_array(py, rank))?;
        }
        if !self.named_masks.is_empty() {
            let array = |output: NamedOutput| output.channels.map(|channels| channels.into_array(py, output.rank));
            dict.set_item("masks", self.named_masks.into_iter().map(array).collect::<Vec<_>>())?;
        }
        if let Some(soft_labels) = self.soft_labels {
            let planes = soft_labels.iter().map(|(label, fractions)| (label, to_numpy(py, fractions.borrowed())));
            dict.set_item("soft_labels", planes.collect::<Vec<_>>())?;
        }
        if let Some(details) = self.details {
            dict.set_item("details", details)?;
        }
        Ok(dict)
    }
}
