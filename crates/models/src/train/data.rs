//! From a data set to what training needs: reads and checks every case, plans from the fingerprints, and preprocesses
//! the cases.

use std::path::Path;
use std::time::Instant;

use lungaug_core::{Geometry, HasRemedy, Message, Remedy, Sample, Shape, Warning};
use lungaug_dataset::{Case, DataSet, Split, SplitRecord};
use lungaug_io::{Fault, Scan};
use rayon::prelude::*;

use super::preprocess::PreprocessedCase;
use super::{SampleStore, Trainer};
use crate::preprocessing::reorientation;
use crate::{CaseFingerprint, Error, Hardware, LeakCheck, Plan, Result, Run, Settings};

/// An image, its label map and its lung mask.
const BYTES_PER_VOXEL: usize = size_of::<f32>() + 2;

/// A data set that is ready to train on.
pub struct TrainingData {
    /// The complete recipe, with the classes and the preprocessing.
    pub plan: Plan,
    /// The training slices, ROIs or volumes.
    pub training: SampleStore,
    /// The validation slices, ROIs or volumes.
    pub validation: SampleStore,
    /// Anything doubtful about the data.
    pub warnings: Vec<Warning>,
}

/// What [`TrainingData::prepare`] reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum DataProgress {
    /// This many cases are about to be read and fingerprinted.
    Reading(usize),
    /// This many cases are about to be resampled.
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

    /// Prepares an open data set. Samples beyond the memory budget go to the system's temporary folder.
    pub fn new(data: &DataSet, settings: &Settings) -> Result<Self> {
        Self::prepare(data, settings, None, &std::env::temp_dir(), &|_| ())
    }

    /// Like [`new`](Self::new), but samples beyond the memory budget go to the folder `scratch`.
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
        // A quarter of the budget is for scans being read, a quarter for cached scans, and half for the samples.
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
            training: SampleStore::new(&plan, quarter / 2 * 3, scratch)?,
            validation: SampleStore::new(&plan, quarter / 2, scratch)?,
            plan,
            warnings,
        };
        reader.preprocess_into(&mut prepared, cached)?;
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
        for (class, holders) in self.plan.classes.classes.iter().zip(self.training.samples_by_class()) {
            let count = holders.len();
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
        for (split, store) in [("training", &self.training), ("validation", &self.validation)] {
            if store.is_empty() {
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

/// A scan before it is reoriented, since the plan decides how.
#[derive(Clone)]
struct StoredScan {
    sample: Sample<'static>,
    geometry: Geometry,
}

impl From<Scan> for StoredScan {
    fn from(scan: Scan) -> Self {
        Self { sample: scan.sample, geometry: scan.space.geometry }
    }
}

/// A sample in the axis order of a network with 2 or 3 `dimensions`.
fn reoriented<'a>(mut sample: Sample<'a>, geometry: &Geometry, dimensions: usize) -> Sample<'a> {
    let [to_network, _] = reorientation(geometry, sample.frame().shape, dimensions);
    let moved_axis = to_network.affine.linear[sample.laterality.axis].iter().position(|&step| step != 0.0);
    sample.laterality.axis = moved_axis.unwrap_or(2);
    to_network.resample(&mut sample);
    sample
}

/// What the first pass over the cases gives, in the order of the cases.
struct FirstPass {
    fingerprints: Vec<CaseFingerprint>,
    /// The scans, if they all fit in memory.
    cached: Option<Vec<StoredScan>>,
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
            let fingerprint = CaseFingerprint::of(&reoriented(scan.sample.borrowed(), &scan.space.geometry, 2), count);
            fingerprint.map(|fingerprint| (fingerprint, StoredScan::from(scan), warnings))
        };
        for (index, examined) in self.data.load_each(self.cases, self.memory, examine) {
            let (fingerprint, scan, case_warnings) = examined??;
            bytes += scan.sample.image().values().len() * BYTES_PER_VOXEL;
            fingerprints[index] = Some(fingerprint);
            cached[index] = (bytes <= self.memory).then_some(scan);
            warnings.extend(case_warnings);
            (self.progress)(DataProgress::CaseDone);
        }
        let fingerprints = fingerprints.into_iter().flatten().collect();
        Ok(FirstPass { fingerprints, cached: cached.into_iter().collect(), warnings })
    }

    /// Checks that every case has the model's kind of intensities and can be resampled, and that no image is in both splits.
    fn check(&self, fingerprints: &[CaseFingerprint], plan: &Plan) -> Result<()> {
        let mut leaks = LeakCheck::default();
        for (&case, fingerprint) in self.cases.iter().zip(fingerprints) {
            let located = |message: Message| self.data.locate_error(case, Fault::content(message).at(&case.image));
            plan.preprocessing.domain.check(fingerprint).map_err(|error| located(error.to_message()))?;
            let resampled = Shape(plan.preprocessing.resize(fingerprint.frame).frame.shape);
            if plan.is_3d() && resampled.checked_len().is_err() {
                let text = format!("it would be {resampled} at the target spacing; lower `zoom`, or raise `slice_mm`");
                return Err(located(text.into()).into());
            }
            leaks.check(self.data, case, fingerprint.image_hash)?;
        }
        Ok(())
    }

    /// Fills the training and validation stores from the `cached` scans, or else by reading every scan again.
    fn preprocess_into(&self, prepared: &mut TrainingData, cached: Option<Vec<StoredScan>>) -> Result<()> {
        let TrainingData { plan, training, validation, .. } = prepared;
        let plan = &*plan;
        (self.progress)(DataProgress::Preprocessing(self.cases.len()));
        let cases = self.cases;
        let is_training = |index: usize| cases[index].split == Split::Train;
        let models_scanner = plan.recipe.pipeline()?.scanner_steps().is_some();
        let preprocess = |index: usize, StoredScan { sample, geometry }| {
            let case = reoriented(sample, &geometry, plan.network.kind.dimensions());
            PreprocessedCase::new(case, plan, models_scanner && is_training(index))
        };
        let mut add = |index: usize, case: Result<PreprocessedCase>| -> Result<()> {
            let store = if is_training(index) { &mut *training } else { &mut *validation };
            store.push(case?, plan)?;
            (self.progress)(DataProgress::CaseDone);
            Ok(())
        };
        if let Some(scans) = cached {
            let mut preprocessed: Vec<_> =
                scans.into_par_iter().enumerate().map(|(index, scan)| Some(preprocess(index, scan))).collect();
            // In the order of reading, so that the memory budget changes no result.
            for index in DataSet::reading_order(cases).into_iter().flatten() {
                add(index, preprocessed[index].take().expect("each case is read once"))?;
            }
        } else {
            for (index, case) in self.data.load_each(cases, self.memory, |index, scan| preprocess(index, scan.into())) {
                add(index, case?)?;
            }
        }
        training.close(plan)?;
        validation.close(plan)
    }
}
