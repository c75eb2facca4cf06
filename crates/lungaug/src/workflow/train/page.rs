//! A run's HTML page.

use std::collections::BTreeSet;
use std::path::Path;

use lungaug_core::{Class, Role, Sample, counted};
use lungaug_dataset::{DataSet, PatientSource, Split};
use lungaug_io::Warning;
use lungaug_metrics::{foreground_labels, is_background};
use lungaug_models::{CurvePoint, Hardware, Predictor, Run, TrainingData};
use lungaug_report::{LegendEntry, Tile, TrainingPage, Validation, Window, decimals};

use crate::Result;
use crate::workflow::path_text::shown_name;
use crate::workflow::preview::tile;

/// The number of sample predictions on the page.
const SLICES: usize = 4;
/// An ROI shows one class, so it takes more to show all.
const ROIS: usize = 12;

pub fn page(
    folder: &Path,
    data: &DataSet,
    prepared: &TrainingData,
    run: &Run,
    curve: &[CurvePoint],
    warnings: &[Warning],
    hardware: &Hardware,
) -> Result<String> {
    let kept = run.summary.kept;
    let summary = [
        ("steps", run.summary.steps.to_string()),
        ("step of the kept weights", kept.step.to_string()),
        ("validation loss", decimals(f64::from(kept.val_loss), 4)),
        ("validation F1", decimals(kept.val_f1.map(f64::from), 3)),
    ];
    let trained_with = run.summary.trained_with.clone().unwrap_or_default();
    let provenance = [("data set", shown_name(&data.path)), ("trained with", trained_with)];
    let point = |&CurvePoint { step, seconds, train_loss, val_loss, val_f1, .. }: &CurvePoint| {
        let [seconds, train_loss, val_loss] = [seconds, train_loss, val_loss].map(f64::from);
        Validation { step, seconds, train_loss, val_loss, val_f1: val_f1.map(f64::from) }
    };
    let is_drawn = |class: &&Class| !is_background(class, run.lung_only);
    let entry = |class: &Class| LegendEntry {
        label: class.label,
        name: class.name.clone(),
        hatched: class.role != Some(Role::Normal),
    };
    let page = TrainingPage {
        name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        summary: summary.map(|(name, value)| (name.into(), value)).into(),
        curve: curve.iter().map(point).collect(),
        plan: prepared.plan.rows().into_iter().map(|(label, value)| (label.into(), value)).collect(),
        samples: samples(run, prepared, hardware)?,
        legend: run.classes.classes.iter().filter(is_drawn).map(entry).collect(),
        methods: prepared.plan.methods(&data_sentence(data, prepared), &run.summary)?,
        warnings: warnings.iter().map(|Warning { message, .. }| message.clone()).collect(),
        provenance: provenance.map(|(name, value)| (name.into(), value)).into(),
    };
    Ok(page.html())
}

/// Evenly spaced validation samples, with their labels and with the prediction.
fn samples(run: &Run, prepared: &TrainingData, hardware: &Hardware) -> Result<Vec<[Tile; 2]>> {
    let run = run.at_own_resolution();
    let mut predictor = Predictor::new(&run, hardware)?;
    let examples = prepared.validation_examples(run.tile.map_or(SLICES, |_| ROIS))?;
    let classes = &run.classes.classes;
    let indices = run.classes.indices();
    let of_class = |label: u8| classes.get(usize::from(indices[usize::from(label)])).map_or(label, |class| class.label);
    let window = window_for(&examples, &run);
    let sample = |(number, example): (usize, &Sample)| {
        let z = most_labelled_slice(example, &run);
        let caption = window.caption(&format!("validation sample {}: labels", number + 1), example.scale);
        let mut truth = Tile { view: window.view(example.scale), ..tile(&example.slice(z), caption) };
        truth.labels = truth.labels.map(|labels| labels.map(of_class));
        let caption = format!("validation sample {}: prediction", number + 1);
        let labels = predictor.labels(example, || ()).ok().map(|labels| labels.slice(z).into_owned());
        let predicted = Tile { caption, labels, ..truth.clone() };
        [truth, predicted]
    };
    Ok(examples.iter().enumerate().map(sample).collect())
}

/// The window that shows the foreground of these samples.
fn window_for(samples: &[Sample], run: &Run) -> Window {
    let foreground = foreground_labels(&run.classes.classes, run.lung_only);
    let classes = run.classes.classes.iter().filter(|class| foreground.contains(&class.label));
    let members: Vec<u8> = classes.flat_map(|class| class.members.clone()).collect();
    let labelled: Vec<_> = samples.iter().filter_map(|sample| Some((sample, sample.labels()?.hard()))).collect();
    Window::for_finding(labelled.iter().map(|(sample, labels)| (sample.image(), sample.scale, labels)), &members)
}

/// The slice of a patch with the most voxels of classes other than the background.
fn most_labelled_slice(patch: &Sample, run: &Run) -> usize {
    let Some(labels) = patch.labels().map(|labels| labels.hard()) else { return 0 };
    let members = || run.classes.classes.iter().filter(|class| class.label != 0).flat_map(|class| &class.members);
    let voxels_in = |z: &usize| {
        let histogram = labels.slice(*z).histogram();
        members().map(|&label| histogram[usize::from(label)]).sum::<usize>()
    };
    (0..labels.shape()[0]).max_by_key(voxels_in).unwrap_or(0)
}

/// The sizes of the splits, for the methods paragraph.
fn data_sentence(data: &DataSet, prepared: &TrainingData) -> String {
    let size_of = |split: Split| {
        let cases = || data.cases.iter().filter(move |case| case.split == split);
        let images = counted(cases().count(), "images");
        let patients: BTreeSet<&str> = cases().map(|case| case.patient.as_str()).collect();
        if patients.is_empty() || matches!(data.patient_source, PatientSource::Unknown) {
            images
        } else {
            format!("{images} of {}", counted(patients.len(), "patients"))
        }
    };
    let [training, validation, test] = [Split::Train, Split::Val, Split::Test].map(size_of);
    let kind = prepared.plan.sample_kind();
    format!(
        "The data set was split into {training} for training, {validation} for validation and {test} for testing, \
         which gave {} training and {}.",
        prepared.training.len(),
        counted(prepared.validation.len(), &format!("validation {kind}"))
    )
}
