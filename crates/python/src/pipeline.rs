//! Runs a pipeline on one sample, on copies of it, or on a batch.

use lungaug::core::{self, HasRemedy, Record, Seed};
use numpy::PyReadwriteArrayDyn;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::batch::{in_parallel, move_into_slot, slots};
use crate::errors::{exception, value_error};
use crate::interrupt::SignalPoller;
use crate::inverse::Inverse;
use crate::item::{Item, Options, PartnerChannels, PipelineKeywords, SampleArrays};
use crate::keywords::choice;
use crate::outcome::Outcome;
use crate::registry::parameter_value;
use crate::remedies::with_help;

/// The seed, the epoch and the index. It is a tuple because even the shortest call extracts it.
type SeedParts = (u64, u64, u64);

fn seed_of(parts: Option<SeedParts>) -> Seed {
    match parts {
        Some((seed, epoch, index)) => Seed::new(seed).epoch(epoch).index(index),
        None => Seed::new(Seed::entropy()),
    }
}

/// The arrays that receive a batch's results, where those are to be stacked.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct StackedOutputs<'py> {
    image: Option<PyReadwriteArrayDyn<'py, f32>>,
    mask: Option<PyReadwriteArrayDyn<'py, u8>>,
}

#[pyclass(frozen, module = "lungaug._native")]
pub struct Pipeline(core::Pipeline);

/// Runs `work` on a sample and its partners without the GIL.
fn without_gil<R: Send>(
    py: Python,
    sample: &SampleArrays,
    partners: &[SampleArrays],
    options: Options,
    work: impl FnOnce(&Item, &PartnerChannels) -> PyResult<R> + Send,
) -> PyResult<R> {
    let item = Item::new(sample, options)?;
    let partners = Item::all(partners, options)?;
    py.detach(|| work(&item, &PartnerChannels::new(&partners, item.channel_count()).map_err(exception)?))
}

impl Pipeline {
    fn apply_to(&self, item: &Item, partners: &PartnerChannels, seed: Option<SeedParts>) -> core::Result<Outcome> {
        let first_channel = self.0.apply(item.sample(0)?, partners.of(0), seed_of(seed))?;
        item.finish(&self.0, first_channel, partners)
    }

    fn replay_on(&self, item: &Item, partners: &PartnerChannels, record: &Record) -> core::Result<Outcome> {
        let first_channel = self.0.replay(record, item.sample(0)?, partners.of(0))?;
        item.finish(&self.0, first_channel, partners)
    }
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(exception)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        sample: SampleArrays,
        partners: Vec<SampleArrays>,
        seed: Option<SeedParts>,
        keywords: PipelineKeywords,
    ) -> PyResult<Bound<'py, PyDict>> {
        let outcome = without_gil(py, &sample, &partners, Options::new(keywords)?, |item, partners| {
            self.apply_to(item, partners, seed).map_err(exception)
        })?;
        outcome.into_dict(py)
    }

    /// The fast path of `apply`, for arguments as the user gave them. Gives `None` if they need the conversions in
    /// Python, which take longer than augmenting a small image.
    fn apply_unconverted<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
        spacing: Option<&Bound<'py, PyAny>>,
        partner: Option<&Bound<'py, PyAny>>,
        seed: Option<SeedParts>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let py = image.py();
        let Some(sample) = SampleArrays::unconverted(image, mask, spacing) else { return Ok(None) };
        let partner = match partner.map(|partner| sample.unconverted_partner(partner)) {
            Some(None) => return Ok(None),
            partner => partner.flatten(),
        };
        let outcome = without_gil(py, &sample, partner.as_slice(), Options::DEFAULT, |item, partners| {
            self.apply_to(item, partners, seed).map_err(exception)
        })?;
        outcome.into_dict(py).map(Some)
    }

    fn replay<'py>(
        &self,
        py: Python<'py>,
        sample: SampleArrays,
        partners: Vec<SampleArrays>,
        record: &str,
        keywords: PipelineKeywords,
    ) -> PyResult<Bound<'py, PyDict>> {
        let record = parse_record(record)?;
        let outcome = without_gil(py, &sample, &partners, Options::new(keywords)?, |item, partners| {
            self.replay_on(item, partners, &record).map_err(exception)
        })?;
        outcome.into_dict(py)
    }

    fn inverse(&self, py: Python, record: &str, interpolation: &str) -> PyResult<Inverse> {
        let record = parse_record(record)?;
        let interpolation = choice("interpolation", interpolation)?;
        let inverse = py.detach(|| self.0.inverse(&record)).map_err(exception)?;
        Ok(Inverse(inverse.with_interpolation(interpolation)))
    }

    /// The parameters of the first step.
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&'static str, Bound<'py, PyAny>)>> {
        self.0.parameters(0).map(|(name, value)| Ok((name, parameter_value(py, value)?))).collect()
    }

    fn copies<'py>(
        &self,
        py: Python<'py>,
        sample: SampleArrays,
        partners: Vec<SampleArrays>,
        seed: Option<SeedParts>,
        keywords: PipelineKeywords,
        count: usize,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let outcomes = without_gil(py, &sample, &partners, Options::new(keywords)?, |item, partners| {
            let mut signals = SignalPoller::new();
            let sample = item.sample(0).map_err(exception)?;
            let copies = self.0.copies(&sample, partners.of(0), count, seed_of(seed));
            let mut outcomes = Vec::new();
            for copy in copies.iter() {
                outcomes.push(copy.and_then(|copy| item.finish(&self.0, copy, partners)).map_err(exception)?);
                signals.poll()?;
            }
            Ok(outcomes)
        })?;
        outcomes.into_iter().map(|outcome| outcome.into_dict(py)).collect()
    }

    /// Mixes take their partners from the batch. An image or a mask that keeps its size is written into `stacked`, and
    /// is then missing from its dict.
    fn batch<'py>(
        &self,
        py: Python<'py>,
        samples: Vec<SampleArrays>,
        seeds: Vec<Option<SeedParts>>,
        keywords: PipelineKeywords,
        threads: usize,
        mut stacked: StackedOutputs,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let items = Item::all(&samples, Options::new(keywords)?)?;
        let image_slots = slots(stacked.image.as_mut().map(|array| array.as_slice_mut()).transpose()?, items.len());
        let mask_slots = slots(stacked.mask.as_mut().map(|array| array.as_slice_mut()).transpose()?, items.len());
        let jobs: Vec<_> = seeds.into_iter().zip(image_slots.zip(mask_slots)).collect();
        let outcomes = py.detach(|| {
            let channel_count = items.iter().map(Item::channel_count).max().unwrap_or(0);
            let partner_items = if self.0.mixes() { &items[..] } else { &[] };
            let partners = PartnerChannels::new(partner_items, channel_count).map_err(exception)?;
            in_parallel(jobs, threads, |index, (seed, (image_slot, mask_slot))| -> PyResult<Outcome> {
                let item = &items[index];
                let mut outcome = self.apply_to(item, &partners, seed).map_err(|error| item_error(index, &error))?;
                move_into_slot(&mut outcome.image, image_slot, item.shape());
                move_into_slot(&mut outcome.mask, mask_slot, item.shape());
                Ok(outcome)
            })
        })?;
        outcomes.into_iter().map(|outcome| outcome?.into_dict(py)).collect()
    }
}

fn parse_record(json: &str) -> PyResult<Record> {
    serde_json::from_str(json).map_err(|error| exception(core::Error::Record(error.to_string())))
}

fn item_error(index: usize, error: &core::Error) -> PyErr {
    value_error(with_help(format_args!("item {index} of the batch: {error}"), error.remedy().as_ref()))
}
