//! `lungaug demo`: every workflow once, on synthetic scans.

use std::path::{Path, PathBuf};

use lungaug_dataset::{DataSet, Split};
use lungaug_io::{DataType, Fault, Outputs, Values};
use lungaug_models::{Hardware, Predictor, Run, Settings};
use lungaug_phantom::{Grid, patient};
use lungaug_report::{Sheet, Tile};
use serde::Serialize;

use super::preview::{TILE_SIDE, most_labelled_slice, tile};
use super::quantify::REPORT;
use super::{
    AugmentOptions, Augmentation, Destination, Evaluation, Inputs, Phantoms, Subjects, Training, augment, evaluate,
    phantoms, preview, quantify, train,
};
use crate::{Listener, Result};

/// A patient outside the data set, with slices close enough for a volume.
const NEW_SCAN: &str = "new_patient.nii.gz";
const NEW_SLICES: usize = 48;
const PIPELINE: &str = "dwt + flip + affine + elastic";

/// What the demo made. All of it rests on synthetic scans.
#[derive(Clone, Debug, Serialize)]
pub struct Demo {
    /// The cohort's CSV.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub dataset: PathBuf,
    /// The run and how its training went.
    pub training: Training,
    /// The scores on the test patients.
    pub evaluation: Evaluation,
    /// The pictures to look at.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub pictures: Vec<PathBuf>,
    /// The report on a new patient, as the model labels it.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub report: PathBuf,
}

/// Makes a phantom cohort, augments a scan, trains for `seconds`, scores, draws pictures and quantifies a new scan,
/// all in one folder.
pub fn demo(destination: &Destination, seconds: f64, hardware: &Hardware, listener: Listener) -> Result<Demo> {
    if !destination.replace && has_visible_files(&destination.path) {
        return Err(Fault::Exists.at(&destination.path).into());
    }
    let settings = training_settings(seconds)?;
    let dataset = phantoms(Phantoms::default(), &within(destination, "cohort"), listener)?.files.swap_remove(0);
    let mut pictures = augment_first_scan(&dataset, destination, listener)?;

    let training = train(&dataset, &settings, hardware, &within(destination, "run"), listener)?;
    let evaluation = evaluate(&training.run, &dataset, Split::Test, |_| (), hardware, listener)?;
    pictures.push(draw_predictions(&training.run, &dataset, hardware, &within(destination, "predictions.png"))?);

    let input = write_new_scan(&within(destination, NEW_SCAN))?;
    let subjects = Subjects { input, model: Some(training.run.clone()), ..Subjects::default() };
    let quantification = within(destination, "quantification");
    quantify(&subjects, hardware, &quantification, listener)?;
    Ok(Demo { dataset, training, evaluation, pictures, report: quantification.path.join(REPORT) })
}

/// What a killed command left behind is hidden, and is no reason to stop.
fn has_visible_files(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
}

fn within(folder: &Destination, name: &str) -> Destination {
    Destination { path: folder.path.join(name), ..folder.clone() }
}

/// The settings of a short training, checked before anything is written.
fn training_settings(seconds: f64) -> Result<Settings> {
    let mut settings = Settings::load("auto")?;
    settings.set("augmentation", PIPELINE)?;
    settings.set("max_seconds", seconds)?;
    settings.set("validations", 3)?;
    settings.set_text("outside", "0")?;
    settings.set_text("disease", "2,3,4,5,6")?;
    settings.draft()?;
    Ok(settings)
}

/// Writes augmented copies of the data set's first scan and two previews, and gives the previews' paths.
fn augment_first_scan(dataset: &Path, destination: &Destination, listener: Listener) -> Result<Vec<PathBuf>> {
    let first_in = |folder: &str| dataset.with_file_name(folder).join("phantom01.nii.gz");
    let inputs = Inputs { image: first_in("images"), mask: Some(first_in("labels")), ..Inputs::default() };
    let mut pictures = Vec::new();
    for (name, pipeline) in [("spectral.png", "dwt"), ("augmented.png", PIPELINE)] {
        let augmentation = Augmentation { pipeline: pipeline.parse()?, copies: Some(4), seed: Some(0) };
        pictures.extend(preview(&inputs, &augmentation, None, &within(destination, name))?.files);
        if pipeline == PIPELINE {
            augment(&inputs, &augmentation, &within(destination, "copies"), AugmentOptions::default(), listener)?;
        }
    }
    Ok(pictures)
}

fn write_new_scan(destination: &Destination) -> Result<PathBuf> {
    let scan = patient(0, 0, Grid::covering(NEW_SLICES, Phantoms::default().size));
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let path = outputs.image(name, &Values::lossless(&scan.image, DataType::I16), &scan.geometry)?;
    outputs.commit()?;
    Ok(path)
}

/// A contact sheet of one slice of each test patient, with the labels above the prediction.
fn draw_predictions(run: &Path, dataset: &Path, hardware: &Hardware, destination: &Destination) -> Result<PathBuf> {
    let run = Run::open(run)?;
    let data = DataSet::open(dataset, &Default::default())?;
    let mut predictor = Predictor::new(&run, hardware)?;
    let mut truths = Vec::new();
    let mut predictions = Vec::new();
    for (number, case) in (1..).zip(data.split(Split::Test)?) {
        let mut scan = data.load(case)?;
        scan.sample = scan.sample.slice(most_labelled_slice(&scan.sample));
        let truth = tile(&scan.sample, format!("test patient {number}: labels"));
        let labels = Some(predictor.predict_scan(&scan, None, |_| ())?.labels);
        predictions.push(Some(Tile { caption: format!("test patient {number}: prediction"), labels, ..truth.clone() }));
        truths.push(Some(truth));
    }
    let names = run.classes.classes.iter().map(|class| (class.label, class.name.clone())).collect();
    let sheet =
        Sheet { title: "Synthetic scans that the model has not seen".into(), rows: vec![truths, predictions], names };
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let path = outputs.bytes(name, sheet.png(TILE_SIDE))?;
    outputs.commit()?;
    Ok(path)
}
