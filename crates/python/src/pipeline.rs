use lungaug::core::{self, Record, Seed};
use numpy::PyReadwriteArrayDyn;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::batch::{in_parallel, settle, slots};
use crate::errors::value_error;
use crate::item::{Arrays, Item, OptionTuple, Options, Outcome, PartnerChannels};

/// The seed, the epoch and the index.
type SeedTuple = (u64, u64, u64);

fn seed_of(given: Option<SeedTuple>) -> Seed {
    given.map_or_else(|| Seed::new(Seed::entropy()), |(seed, epoch, index)| Seed::new(seed).epoch(epoch).index(index))
}

#[pyclass(frozen, module = "lungaug._native")]
pub struct Pipeline(core::Pipeline);

/// Runs `work` on an item and its partners without the GIL. Gives its result and the item's ranks.
fn detached<R: Send>(
    py: Python,
    (arrays, partners): (Arrays, Option<Vec<Arrays>>),
    options: Option<OptionTuple>,
    work: impl FnOnce(&Item, &PartnerChannels) -> core::Result<R> + Send,
) -> PyResult<(R, [usize; 3])> {
    let options = Options::new(options)?;
    let (item, partners) = (Item::new(&arrays, options)?, Item::all(partners.as_deref().unwrap_or_default(), options)?);
    let result = py.detach(|| work(&item, &PartnerChannels::new(&partners, item.channels())?));
    Ok((result.map_err(value_error)?, item.ranks))
}

impl Pipeline {
    fn apply_to(&self, item: &Item, partners: &PartnerChannels, seed: Seed) -> core::Result<Outcome> {
        item.finish(&self.0, self.0.apply(item.sample(0)?, partners.of(0), seed)?, partners)
    }
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(value_error)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        partners: Option<Vec<Arrays>>,
        seed: Option<SeedTuple>,
        options: Option<OptionTuple>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (outcome, ranks) =
            detached(py, (arrays, partners), options, |item, partners| self.apply_to(item, partners, seed_of(seed)))?;
        outcome.into_dict(py, ranks)
    }

    /// `apply` for arguments as the user gave them, or `None` if they need the conversions in Python. Those take longer
    /// than augmenting a small image.
    fn apply_usual<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
        spacing: Option<&Bound<'py, PyAny>>,
        partner: Option<&Bound<'py, PyAny>>,
        seed: Option<SeedTuple>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let usual = Arrays::usual(image, mask, spacing).and_then(|arrays| {
            let partners = partner.map_or(Some(None), |partner| Some(Some(vec![arrays.usual_partner(partner)?])))?;
            Some((arrays, partners))
        });
        usual.map(|(arrays, partners)| self.apply(image.py(), arrays, partners, seed, None)).transpose()
    }

    fn replay<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        partners: Option<Vec<Arrays>>,
        record: &str,
        options: Option<OptionTuple>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let record: Record =
            serde_json::from_str(record).map_err(|error| value_error(core::Error::Record(error.to_string())))?;
        let (outcome, ranks) = detached(py, (arrays, partners), options, |item, partners| {
            item.finish(&self.0, self.0.replay(&record, item.sample(0)?, partners.of(0))?, partners)
        })?;
        outcome.into_dict(py, ranks)
    }

    fn copies<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        partners: Option<Vec<Arrays>>,
        seed: Option<SeedTuple>,
        options: Option<OptionTuple>,
        count: usize,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let (outcomes, ranks) = detached(py, (arrays, partners), options, |item, partners| {
            let sample = item.sample(0)?;
            let copies = self.0.copies(&sample, partners.of(0), count, seed_of(seed));
            copies.iter().map(|copy| item.finish(&self.0, copy?, partners)).collect::<core::Result<Vec<_>>>()
        })?;
        outcomes.into_iter().map(|outcome| outcome.into_dict(py, ranks)).collect()
    }

    /// Mixes take their partners from the batch. An image or a mask that keeps its size is written into `stacked`, and
    /// is then missing from its dict.
    fn batch<'py>(
        &self,
        py: Python<'py>,
        batch: Vec<Arrays>,
        seeds: Vec<Option<SeedTuple>>,
        options: Option<OptionTuple>,
        threads: usize,
        mut stacked: (Option<PyReadwriteArrayDyn<f32>>, Option<PyReadwriteArrayDyn<u8>>),
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let items = Item::all(&batch, Options::new(options)?)?;
        let images = slots(stacked.0.as_mut().map(|array| array.as_slice_mut()).transpose()?, items.len());
        let masks = slots(stacked.1.as_mut().map(|array| array.as_slice_mut()).transpose()?, items.len());
        let jobs: Vec<_> = seeds.into_iter().zip(images.zip(masks)).collect();
        let outcomes = py.detach(|| {
            let channels = items.iter().map(Item::channels).max().unwrap_or(0);
            let partners =
                PartnerChannels::new(if self.0.mixes() { &items } else { &[] }, channels).map_err(value_error)?;
            let outcomes = in_parallel(jobs, threads, |index, (seed, (image, mask))| {
                let outcome = self.apply_to(&items[index], &partners, seed_of(seed));
                let mut outcome =
                    outcome.map_err(|error| value_error(format!("item {index} of the batch: {error}")))?;
                settle(&mut outcome.image, image, items[index].shape());
                settle(&mut outcome.mask, mask, items[index].shape());
                Ok(outcome)
            });
            outcomes.into_iter().collect::<PyResult<Vec<_>>>()
        })?;
        outcomes.into_iter().zip(&items).map(|(outcome, item)| outcome.into_dict(py, item.ranks)).collect()
    }
}
