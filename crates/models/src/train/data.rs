//! From a data set to what training needs: reads and checks every case, plans from the fingerprints, and preprocesses
//! the slices.

use std::path::Path;
use std::time::Instant;

use lungaug_core::{HasRemedy, Message, Remedy, Sample, Warning};
use lungaug_dataset::{Case, DataSet, Split, SplitRecord};
use lungaug_io::{Fault, Scan};
use rayon::prelude::*;

use super::{SliceStore, Trainer};
use crate::{CaseFingerprint, Error, Hardware, LeakCheck, Plan, Result, Run, Settings};

/// An image, its label map and its lung mask.
const BYTES_PER_VOXEL: usize = size_of::<f32>() + 2;

/// A data set that is ready to train on.
pub struct TrainingData {
    /// The complete recipe, with the classes and the preprocessing.
    pub plan: Plan,
    /// The training slices or ROIs.
    pub training: SliceStore,
    /// The validation slices or ROIs.
    pub validation: SliceStore,
    /// Anything doubtful about the data.
    pub warnings: Vec<Warning>,
}

/// What [`TrainingData::prepare`] reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum DataProgress {
    /// This many cases are about to be read and fingerprinted.
    Reading(usize),
    /// This many cases are about to be resampled and sliced.
    Preprocessing(usize),
    /// One case of the current stage is done.
    CaseDone,
}

impl TrainingData {
    /// Opens the data set at `path`, which is a CSV or a folder, and prepares it.
    pub fn open(path: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        let data = DataSet::open(path.as_ref(), &settings.draft()?.full_read_options())?;
        Self::new(&data, settings)
    }

    /// Prepares an open data set. Slices beyond the memory budget go to the system's temporary folder.
    pub fn new(data: &DataSet, settings: &Settings) -> Result<Self> {
        Self::prepare(data, settings, None, &std::env::temp_dir(), &|_| ())
    }

    /// Like [`new`](Self::new), but slices beyond the memory budget go to the folder `scratch`.
    ///
    /// With the plan of a `resumed` training, that plan is used, and the data must be what it was made from.
    pub fn prepare(
        data: &DataSet,
        settings: &Settings,
        resumed: Option<&Plan>,
        scratch: &Path,
        progress: &dyn Fn(DataProgress),
    ) -> Result<Self> {
        let memory_gb = match resumed {
            Some(plan) => plan.recipe.memory_gb,
            None => settings.draft()?.memory_gb,
        };
        // A quarter of the budget is for scans being read, a quarter for cached scans, and half for the slices.
        let quarter = (memory_gb * 1e9 / 4.0) as usize;
        let mut cases = data.split(Split::Train)?;
        let training_count = cases.len();
        cases.extend(data.split(Split::Val)?);
        let reader = CaseReader { data, cases: &cases, memory: quarter, progress };

        let FirstPass { fingerprints, cached, warnings } = reader.fingerprint()?;
        let (training, validation) = fingerprints.split_at(training_count);
        let plan = match resumed {
            Some(plan) => check_same_data(data, plan, training, validation).map(|()| plan.clone())?,
            None => plan_for(data, settings, training, validation)?,
        };
        reader.check(&fingerprints, &plan)?;

        let mut prepared = Self {
            training: SliceStore::new(&plan, quarter / 2 * 3, scratch)?,
            validation: SliceStore::new(&plan, quarter / 2, scratch)?,
            plan,
            warnings,
        };
        reader.slice_into(&mut prepared, cached)?;
        prepared.check_roi_counts(data)?;
        prepared.check_not_empty()?;
        Ok(prepared)
    }

    /// The number of classes, which is the number of channels of a batch's targets.
    pub fn class_count(&self) -> usize {
        self.plan.classes.classes.len()
    }

    /// Trains the planned network to the end. A [`Trainer`] also gives progress, checkpoints and the learning curve.
    pub fn train(&self, hardware: &Hardware) -> Result<Run> {
        let trainer = Trainer::new(self, hardware, Instant::now(), None)?;
        let (run, _curve) = trainer.finish(|_| (), |_| Ok::<(), Error>(()))?;
        Ok(run)
    }

    /// A class with no sampled ROI is an error, and one with too few is a warning.
    fn check_roi_counts(&mut self, data: &DataSet) -> Result<()> {
        let Some(wanted) = self.plan.sampled_rois_per_class() else { return Ok(()) };
        let side = self.plan.recipe.roi_size;
        let mut shortfalls = Vec::new();
        for (class, count) in self.plan.classes.classes.iter().zip(self.training.class_counts()) {
            let name = &class.name;
            if count == 0 {
                let text = format!(
                    "no square of {side}x{side} in the training masks is pure {name}; leave that class out, or lower \
                     `roi_size`"
                );
                return Err(Fault::content(Message::with_remedy(text, Remedy::ChooseClasses)).at(&data.path).into());
            }
            if count < wanted {
                shortfalls.push(format!("{count} of {name}"));
            }
        }
        if !shortfalls.is_empty() {
            let message = format!("the training masks hold fewer than {wanted} pure ROIs: {}", shortfalls.join(", "));
            self.warnings.push(Warning::new("few_rois", message));
        }
        Ok(())
    }

    fn check_not_empty(&self) -> Result<()> {
        for (split, slices) in [("training", &self.training), ("validation", &self.validation)] {
            if slices.is_empty() {
                let cause = if self.plan.draws_rois { "hold no pure ROI" } else { "hold nothing but ignored pixels" };
                return Err(Error::data(format!("the {split} masks {cause}; check them, `classes` and `ignore`")));
            }
        }
        Ok(())
    }
}

/// Plans from the settings, together with the label names, ignored labels and read options that the data set states.
fn plan_for(
    data: &DataSet,
    settings: &Settings,
    training: &[CaseFingerprint],
    validation: &[CaseFingerprint],
) -> Result<Plan> {
    let mut ignored = data.scheme().ignored.clone();
    ignored.sort_unstable();
    ignored.dedup();
    let mut completed = settings.clone();
    completed.edit_read_options(|read_options| *read_options = data.read_options.clone())?;
    completed.set("ignore", ignored)?;

    let mut plan = completed.plan(training, validation)?;
    plan.asked = settings.clone();
    plan.split = Some(SplitRecord::of(data));
    Ok(plan)
}

fn check_same_data(
    data: &DataSet,
    plan: &Plan,
    training: &[CaseFingerprint],
    validation: &[CaseFingerprint],
) -> Result<()> {
    if plan.data == [training, validation].map(CaseFingerprint::digest) {
        return Ok(());
    }
    let text = "its scans, masks or splits are not those that the run began with; give those, or replace the run";
    Err(Fault::content(Message::with_remedy(text, Remedy::Overwrite)).at(&data.path).into())
}

/// A scan's sample in the standard orientation, with its slices along z.
fn reoriented(mut scan: Scan) -> Sample<'static> {
    scan.space.geometry.reorient(&mut scan.sample);
    scan.sample
}

/// What the first pass over the cases gives, in the order of the cases.
struct FirstPass {
    fingerprints: Vec<CaseFingerprint>,
    /// The scans, if they all fit in memory.
    cached: Option<Vec<Sample<'static>>>,
    warnings: Vec<Warning>,
}

/// Makes the two passes over the training and validation cases.
struct CaseReader<'a> {
    data: &'a DataSet,
    cases: &'a [&'a Case],
    /// The bytes for scans that are being read, and as many again for cached scans.
    memory: usize,
    progress: &'a dyn Fn(DataProgress),
}

impl CaseReader<'_> {
    fn fingerprint(&self) -> Result<FirstPass> {
        let count = self.cases.len();
        (self.progress)(DataProgress::Reading(count));
        let mut fingerprints = vec![None; count];
        let mut cached = vec![None; count];
        let mut warnings = self.data.warnings.clone();
        let mut bytes = 0;
        let examine = |_, mut scan: Scan| {
            let warnings = std::mem::take(&mut scan.warnings);
            let sample = reoriented(scan);
            CaseFingerprint::of(&sample, count).map(|fingerprint| (fingerprint, sample, warnings))
        };
        for (index, examined) in self.data.load_each(self.cases, self.memory, examine) {
            let (fingerprint, sample, case_warnings) = examined??;
            bytes += sample.image().values().len() * BYTES_PER_VOXEL;
            fingerprints[index] = Some(fingerprint);
            cached[index] = (bytes <= self.memory).then_some(sample);
            warnings.extend(case_warnings);
            (self.progress)(DataProgress::CaseDone);
        }
        let fingerprints = fingerprints.into_iter().flatten().collect();
        Ok(FirstPass { fingerprints, cached: cached.into_iter().collect(), warnings })
    }

    /// Checks that every case has the model's kind of intensities, and that no image is in both splits.
    fn check(&self, fingerprints: &[CaseFingerprint], plan: &Plan) -> Result<()> {
        let mut leaks = LeakCheck::default();
        for (&case, fingerprint) in self.cases.iter().zip(fingerprints) {
            if let Err(error) = plan.preprocessing.domain.check(fingerprint) {
                return Err(self.data.locate_error(case, Fault::content(error.to_message()).at(&case.image)).into());
            }
            leaks.check(self.data, case, fingerprint.image_hash)?;
        }
        Ok(())
    }

    /// Fills the training and validation slices from the `cached` scans, or else by reading every scan again.
    fn slice_into(&self, prepared: &mut TrainingData, cached: Option<Vec<Sample<'static>>>) -> Result<()> {
        let TrainingData { plan, training, validation, .. } = prepared;
        let plan = &*plan;
        (self.progress)(DataProgress::Preprocessing(self.cases.len()));
        let mut add = |index: usize, slices: Vec<Sample<'static>>| -> Result<()> {
            let store = if self.cases[index].split == Split::Train { &mut *training } else { &mut *validation };
            for slice in slices {
                store.push(slice, plan)?;
            }
            (self.progress)(DataProgress::CaseDone);
            Ok(())
        };
        if let Some(samples) = cached {
            let mut sliced: Vec<_> = samples.into_par_iter().map(|sample| plan.slices(&sample)).collect();
            // In the order of reading, so that the memory budget changes no result.
            for index in DataSet::reading_order(self.cases).into_iter().flatten() {
                add(index, std::mem::take(&mut sliced[index]))?;
            }
        } else {
            for (index, slices) in
                self.data.load_each(self.cases, self.memory, |_, scan| plan.slices(&reoriented(scan)))
            {
                add(index, slices?)?;
            }
        }
        training.close(plan)?;
        validation.close(plan)
    }
}
