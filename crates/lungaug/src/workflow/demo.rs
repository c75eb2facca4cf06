use std::path::{Path, PathBuf};

use lungaug_dataset::{DataSet, Split};
use lungaug_io::{DataType, Fault, Outputs, Values};
use lungaug_models::{Hardware, Predictor, Run, Settings};
use lungaug_phantom::{Grid, patient};

use lungaug_report::{Sheet, Tile};
use serde::Serialize;

use super::preview::{TILE_SIDE, fullest_slice, tile};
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
    /// The training.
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
    // What a killed command left is hidden, and is no reason to stop.
    let mut entries = destination.path.read_dir().into_iter().flatten().flatten();
    if !destination.replace && entries.any(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        return Err(Fault::Exists.at(&destination.path).into());
    }
    let within = |name: &str| Destination { path: destination.path.join(name), ..destination.clone() };
    let mut settings = Settings::load("auto")?;
    settings.set("augmentation", PIPELINE)?;
    settings.set("max_seconds", seconds)?;
    settings.set("validations", 3)?;
    settings.set_text("outside", "0")?;
    settings.set_text("disease", "2,3,4,5,6")?;
    settings.draft()?;

    let dataset = phantoms(Phantoms::default(), &within("cohort"), listener)?.files.swap_remove(0);
    let [image, mask] = ["images", "labels"].map(|folder| dataset.with_file_name(folder).join("phantom01.nii.gz"));
    let inputs = Inputs { image, mask: Some(mask), ..Inputs::default() };
    let mut pictures = Vec::new();
    for (name, pipeline) in [("spectral.png", "dwt"), ("augmented.png", PIPELINE)] {
        let augmentation = Augmentation { pipeline: pipeline.parse()?, copies: Some(4), seed: Some(0) };
        pictures.extend(preview(&inputs, &augmentation, None, &within(name))?.files);
        if pipeline == PIPELINE {
            augment(&inputs, &augmentation, &within("copies"), AugmentOptions::default(), listener)?;
        }
    }

    let training = train(&dataset, &settings, hardware, &within("run"), listener)?;
    let evaluation = evaluate(&training.run, &dataset, Split::Test, |_| (), hardware, listener)?;
    pictures.push(draw_predictions(&training.run, &dataset, hardware, &within("predictions.png"))?);
    let input = write_new_scan(&within(NEW_SCAN))?;
    let (subjects, folder) =
        (Subjects { input, model: Some(training.run.clone()), ..Subjects::default() }, within("quantification"));
    quantify(&subjects, hardware, &folder, listener)?;
    Ok(Demo { dataset, training, evaluation, pictures, report: folder.path.join(REPORT) })
}

fn write_new_scan(destination: &Destination) -> Result<PathBuf> {
    let scan = patient(0, 0, Grid::covering(NEW_SLICES, Phantoms::default().size));
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let path = outputs.image(name, &Values::lossless(&scan.image, DataType::I16), &scan.geometry)?;
    outputs.commit()?;
    Ok(path)
}

fn draw_predictions(run: &Path, dataset: &Path, hardware: &Hardware, destination: &Destination) -> Result<PathBuf> {
    let (run, data) = (Run::open(run)?, DataSet::open(dataset, &Default::default())?);
    let (mut predictor, mut rows) = (Predictor::new(&run, hardware)?, vec![Vec::new(); 2]);
    for (number, case) in (1..).zip(data.split(Split::Test)?) {
        let mut scan = data.load(case)?;
        scan.sample = scan.sample.slice(fullest_slice(&scan.sample));
        let truth = tile(&scan.sample, format!("test patient {number}: labels"));
        let labels = Some(predictor.predict_scan(&scan, None, |_| ())?.labels);
        rows[1].push(Some(Tile { caption: format!("test patient {number}: prediction"), labels, ..truth.clone() }));
        rows[0].push(Some(truth));
    }
    let names = run.classes.classes.iter().map(|class| (class.label, class.name.clone())).collect();
    let sheet = Sheet { title: "Synthetic scans that the model has not seen".into(), rows, names };
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let path = outputs.bytes(name, sheet.png(TILE_SIDE))?;
    outputs.commit()?;
    Ok(path)
}
