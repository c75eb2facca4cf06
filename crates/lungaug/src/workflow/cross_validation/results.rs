//! Scores the out-of-fold masks of finished folds, and makes their folder an ensemble.

use std::collections::HashMap;
use std::path::Path;

use lungaug_core::{Voxels, Warning};
use lungaug_dataset::{Case, Split};
use lungaug_io::{Fault, ReadOptions, Scan, csv_text, read};
use lungaug_metrics::{Scores, t_estimate};
use lungaug_models::{Ensemble, Run, collapse_warning};
use lungaug_report::{Scored, Table, decimals};

use super::Fold;
use super::design::Design;
use super::folder::{EnsembleFolder, FOLD_TABLE, MASK_LIST, MASKS, fold_name};
use crate::error::in_file;
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::compare::distinct_hardware;
use crate::workflow::evaluate::{Report, case_name, reoriented_like};
use crate::workflow::path_text::shown_name;
use crate::{Destination, EvaluateOptions, Evaluation, LabelledCase, Listener, Progress, Result, Scorer};

/// Writes the scores and the tables, and last the description that makes the folder a run.
pub fn write(design: &Design, folder: &EnsembleFolder, listener: Listener) -> Result<(Vec<Fold>, Evaluation)> {
    let data = &design.data;
    let ensemble = Ensemble { members: (0..design.fold_count()).map(fold_name).collect(), split: None };
    let run = ensemble.clone().open(folder.path())?;
    let masks = mask_names(design, folder)?;
    let destination = Destination { path: folder.path().to_owned(), replace: true };
    let options = EvaluateOptions { report: Some(destination), ..Split::Test.into() };
    let scorer = Scorer::for_run(&run, data, &options);
    let mut report = Report::new(&scorer, &options, data.files())?;
    report.warnings = design.warnings();

    let cases: Vec<&Case> = design.tested.iter().map(|tested| design.case(tested)).collect();
    let measure = |index: usize, scan: Scan| -> Result<_> {
        let predicted = read_mask(&folder.path().join(MASKS).join(&masks[index]), &scan)?;
        let case = LabelledCase::new(data, cases[index], scan);
        Ok((scorer.measure(&case, &predicted)?, case, predicted))
    };
    listener(Progress::Stage("scoring", cases.len()));
    for (index, result) in data.load_each(&cases, DEFAULT_MEMORY / 4, measure) {
        let (measured, case, predicted) = result??;
        report.add(index, case, &predicted, measured);
        listener(Progress::Advanced);
    }
    let mut scores = report.scores()?;
    mark_folds(&mut scores, design);

    let folds = summarise_folds(design, &run, &scores);
    report.warnings.extend(fold_warnings(&folds));
    let provenance = vec![("run", shown_name(folder.path())), ("data set", shown_name(&data.path))];
    let mut evaluation = report.finish(scores, Scored::OutOfFold(fold_table(&folds)), provenance)?;

    let outputs = folder.outputs(design)?;
    evaluation.files.push(outputs.bytes(FOLD_TABLE, case_table(design, &masks))?);
    outputs.bytes(Run::DESCRIPTION, ensemble.to_json())?;
    outputs.commit()?;
    Ok((folds, evaluation))
}

/// The file name of each tested case's mask.
fn mask_names(design: &Design, folder: &EnsembleFolder) -> Result<Vec<String>> {
    let mut by_fold = Vec::new();
    for fold in 0..design.fold_count() {
        let names = folder.masks(design, fold).ok_or_else(|| Fault::Missing.at(folder.fold(fold).join(MASK_LIST)))?;
        by_fold.push(names.into_iter());
    }
    Ok(design.tested.iter().filter_map(|tested| by_fold[tested.fold].next()).collect())
}

/// Reads a mask that a fold wrote for `scan`. It has the scan's own voxel order, so its header is not needed.
fn read_mask(path: &Path, scan: &Scan) -> Result<Voxels<'static, u8>> {
    let values = read(path, &ReadOptions::default())?.voxels;
    if values.shape() != scan.sample.frame().shape {
        return Err(in_file(path, "it does not fit its scan; delete it, and resume to predict it again").into());
    }
    Ok(reoriented_like(&values.map(|value| value as u8), scan))
}

fn mark_folds(scores: &mut Scores, design: &Design) {
    let fold_of_patient: HashMap<&str, usize> =
        design.tested.iter().map(|tested| (design.case(tested).patient.as_str(), tested.fold)).collect();
    for breakdown in scores.by_patient.iter_mut().chain(&mut scores.by_case) {
        breakdown.fold = fold_of_patient.get(breakdown.patient.as_str()).copied();
    }
}

fn summarise_folds(design: &Design, ensemble: &Run, scores: &Scores) -> Vec<Fold> {
    let summarise = |(fold, member): (usize, &Run)| {
        let tested = scores.by_patient.iter().filter(|patient| patient.fold == Some(fold));
        let dice: Vec<f64> = tested.filter_map(|patient| patient.mean_dice).collect();
        let mean_dice = t_estimate(&dice).map(|estimate| estimate.mean);
        Fold { fold, patients: design.patients(fold), summary: member.summary.clone(), mean_dice }
    };
    ensemble.members().iter().enumerate().map(summarise).collect()
}

fn fold_warnings(folds: &[Fold]) -> Vec<Warning> {
    let collapse = |fold: &Fold| Some(collapse_warning(fold.summary.collapsed_to?).about(fold_name(fold.fold)));
    let mut warnings: Vec<Warning> = folds.iter().filter_map(collapse).collect();
    let hardware = distinct_hardware(folds.iter().flat_map(|fold| &fold.summary.trained_with));
    if hardware.len() > 1 {
        let message = format!("the folds were trained with {}", hardware.join(" and with "));
        warnings.push(Warning::new("mixed_hardware", message));
    }
    warnings
}

/// A row for each fold, as the report and the terminal show it.
pub fn fold_table(folds: &[Fold]) -> Table {
    let row = |Fold { fold, patients, summary, mean_dice }: &Fold| {
        vec![
            fold.to_string(),
            summary.trained_with.clone().unwrap_or_default(),
            patients.training_patients.len().to_string(),
            patients.validation_patients.len().to_string(),
            patients.test_patients.len().to_string(),
            summary.steps.to_string(),
            decimals(summary.kept.val_f1.map(f64::from), 3),
            decimals(*mean_dice, 3),
        ]
    };
    let header =
        ["fold", "trained with", "training patients", "validation", "test", "steps", "validation F1", "test mean Dice"];
    Table { naming_columns: 2, ..Table::new(header, folds.iter().map(row)) }
}

/// A CSV with each case's fold and mask.
fn case_table(design: &Design, masks: &[String]) -> Vec<u8> {
    let mut rows = vec![["case", "patient", "fold", "prediction"].map(String::from).to_vec()];
    for (tested, mask) in design.tested.iter().zip(masks) {
        let case = design.case(tested);
        let name = case_name(&design.data, case);
        rows.push(vec![name, case.patient.clone(), tested.fold.to_string(), format!("{MASKS}/{mask}")]);
    }
    csv_text(rows)
}
