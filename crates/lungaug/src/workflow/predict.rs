//! `lungaug predict`: reads scans, labels them with a run, and writes the label maps.

use std::path::{Path, PathBuf};

use lungaug_core::HasRemedy;
use lungaug_io::{Format, Outputs, ReadOptions, Scan, SegmentationFormat, Values, Warning};
use lungaug_models::{Hardware, PredictError, Predictor, SliceProgress};
pub use lungaug_models::{Prediction, Probabilities};
use serde::{Deserialize, Serialize};

use super::cohort::{Job, Listing, LoadedScan, ScanOutputs, ScanWorkflow};
use super::{Destination, Outcome, Subjects};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

/// What there is to say of one scan's prediction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PredictSummary {
    /// What a user should know about it.
    pub warnings: Vec<Warning>,
}

impl AsRef<[Warning]> for PredictSummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

impl From<PredictError> for Error {
    fn from(error: PredictError) -> Self {
        match error {
            PredictError::Model(error) => Self::Model(error),
            PredictError::Lungs(error) => Self::Lungs(error),
            PredictError::Scratch(error) => Self::File(error),
            unsuitable_scan => Self::Model(lungaug_models::Error::Data(unsuitable_scan.to_message())),
        }
    }
}

/// [`Predictor::predict_scan`], with its progress reported to a listener.
pub fn predict_scan(
    scan: &Scan,
    predictor: &mut Predictor,
    scratch: Option<&Path>,
    listener: Listener,
) -> Result<Prediction> {
    Ok(predictor.predict_scan(scan, scratch, |progress| report_slices(progress, listener))?)
}

pub(super) fn report_slices(progress: SliceProgress, listener: Listener) {
    listener(if progress.done == 0 { Progress::Stage("predicting", progress.total) } else { Progress::Advanced });
}

/// Labels a scan with a run, or each of a cohort, on the scan's own grid. A destination without an image's extension is
/// a folder. Each class's probabilities go beside the labels, as NAME_pLABEL, and an ensemble's disagreement as
/// NAME_disagreement.
pub fn predict(
    subjects: &Subjects,
    with_probabilities: bool,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Outcome<PredictSummary>> {
    let mut predictor = subjects.predictor(hardware)?.ok_or_else(|| Error::usage("there is no model; give a run"))?;
    let mut listing = Listing::of(subjects)?;
    let (outputs, file_name) = listing.map_outputs(destination)?;
    let scratch = outputs.scratch().to_owned();
    let workflow = &PredictWorkflow {
        destination,
        file_name,
        scratch: with_probabilities.then_some(&scratch),
        classes: predictor.run().classes.classes.iter().map(|class| (class.label, class.name.clone())).collect(),
        read_options: &listing.cohort.read_options,
    };
    // The user knows the destination, and not the hidden folder in it that holds the temporary files.
    let blame_destination = |error: Error| match error {
        Error::File(error) if error.path == scratch => error.fault.at(&destination.path).into(),
        _ => error,
    };
    let job = Job { workflow, listing: &listing, subjects, destination, listener };
    job.run(outputs, Some(&mut predictor)).map_err(blame_destination)
}

struct PredictWorkflow<'a> {
    destination: &'a Destination,
    /// The name that the user gave the label map, if the destination is no folder.
    file_name: Option<&'a Path>,
    /// A folder for the probabilities' temporary files, if they were asked for.
    scratch: Option<&'a Path>,
    /// Each class's label and name.
    classes: Vec<(u8, String)>,
    read_options: &'a ReadOptions,
}

impl ScanWorkflow for PredictWorkflow<'_> {
    const NAME: &'static str = "predict";
    type Computed = Prediction;
    type Summary = PredictSummary;
    type ForCohort = ();

    fn options(&self) -> String {
        format!("probabilities: {}", self.scratch.is_some())
    }

    fn compute(&self, loaded: &LoadedScan, model: Option<&mut Predictor>, listener: Listener) -> Result<Prediction> {
        predict_scan(&loaded.scan, model.expect("every scan is given the model"), self.scratch, listener)
    }

    fn write(&self, outputs: &Outputs, loaded: LoadedScan, mut prediction: Prediction) -> Result<ScanOutputs<Self>> {
        let summary = PredictSummary { warnings: std::mem::take(&mut prediction.warnings) };
        Ok(ScanOutputs { summary, for_cohort: (), files: self.write_maps(outputs, &loaded, prediction)? })
    }
}

impl PredictWorkflow<'_> {
    fn write_maps(&self, outputs: &Outputs, loaded: &LoadedScan, prediction: Prediction) -> Result<Vec<PathBuf>> {
        let Prediction { labels, probabilities, disagreement, .. } = prediction;
        let default_name = loaded.mask_name(&format!("{}_labels", loaded.name), self.read_options);
        let name = self.file_name.unwrap_or(&default_name);
        let mut files = vec![loaded.write_mask(outputs, name, labels, &self.classes, self.read_options)?];

        let (stem, format) = match SegmentationFormat::split(name) {
            Some((stem, SegmentationFormat::Nrrd)) => (stem, Format::Nrrd),
            Some((stem, SegmentationFormat::Dicom)) => (stem, loaded.map_format(self.read_options)),
            None => Format::for_result_of(name),
        };
        let stem = if self.file_name.is_some() { &stem } else { loaded.name };
        if let Some(map) = disagreement {
            let name = format!("{stem}_disagreement.{}", format.ending());
            files.push(loaded.write_map(outputs, Path::new(&name), Values::U8(map), self.read_options)?);
        }
        let Some(mut probabilities) = probabilities else { return Ok(files) };
        // A PNG cannot hold floats.
        let format = if format == Format::Png { Format::Npy } else { format };
        for (class, (label, _)) in self.classes.iter().enumerate() {
            let name = format!("{stem}_p{label}.{}", format.ending());
            let map = probabilities.of(class).map_err(|error| in_file(&self.destination.path, error.to_string()))?;
            files.push(loaded.write_map(outputs, Path::new(&name), Values::F32(map), self.read_options)?);
        }
        Ok(files)
    }
}
