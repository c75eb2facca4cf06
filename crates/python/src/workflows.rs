//! `train`, `evaluate`, `compare` and `export`, on the same workflows as the commands.

use std::path::PathBuf;

use lungaug::core::Warning;
use lungaug::io::ReadOptions;
use lungaug::models::{Hardware, Settings};
use lungaug::{Destination, EvaluateOptions, Part, TrainOptions, Trained, Workers};
use pyo3::prelude::*;
use serde::Serialize;

use crate::errors::{data_set_exception, exception, value_error};
use crate::interrupt::{Pool, join_abandoned_threads};
use crate::progress::run_with_progress;
use crate::remedies::{warning_texts, with_data_set_help};
use crate::workflow_keywords::{CommonKeywords, EvaluateKeywords, StudyKeywords, override_settings, read_adjustment};

#[derive(IntoPyObject)]
pub struct Finished {
    /// What the command prints with `--json`.
    json: String,
    /// The HTML report, if the workflow wrote one.
    page: Option<String>,
    warnings: Vec<String>,
}

impl Finished {
    fn new(result: &impl Serialize, warnings: &[Warning], hardware: &[Hardware]) -> PyResult<Self> {
        let notices = hardware.iter().flat_map(|hardware| &hardware.notice);
        Ok(Self {
            json: serde_json::to_string(result).map_err(value_error)?,
            page: None,
            warnings: notices.chain(warnings).map(|text| with_data_set_help(text, text.remedy.as_ref())).collect(),
        })
    }

    /// Adds the report among the `files` that were written.
    fn with_page(self, files: &[PathBuf]) -> PyResult<Self> {
        let page = files.iter().find(|file| file.extension().is_some_and(|extension| extension == "html"));
        Ok(Self { page: page.map(std::fs::read_to_string).transpose()?, ..self })
    }
}

/// An interrupted workflow locks its folder until its last step has ended, so a new one waits for that.
fn pool_for_training(py: Python, threads: Option<usize>) -> PyResult<Pool> {
    join_abandoned_threads(py);
    Pool::new(py, threads)
}

#[pyfunction]
pub fn train(
    dataset: PathBuf,
    output: PathBuf,
    recipe: &str,
    overrides: &str,
    folds: Option<usize>,
    resume: bool,
    common: CommonKeywords,
) -> PyResult<Finished> {
    let mut settings = Settings::load(recipe).map_err(data_set_exception)?;
    override_settings(&mut settings, overrides, &common.data)?;
    let request = common.machine.into_request()?;
    let destination = Destination { path: output, replace: common.replace };
    let pool = pool_for_training(common.on_progress.py(), common.threads)?;
    run_with_progress(&pool, &common.on_progress, move |listener| {
        let hardware = Hardware::open(request).map_err(data_set_exception)?;
        let options = TrainOptions { folds, resume, part: Part::All };
        let trained = lungaug::train_with(&dataset, options, &settings, &hardware, &destination, listener);
        match trained.map_err(data_set_exception)? {
            Trained::Single(training) => Finished::new(&training, &training.warnings, &[hardware]),
            Trained::Folds(result) => Finished::new(&result, &result.evaluation.warnings, &[hardware]),
            Trained::Remaining(_) => unreachable!("all the work was asked for"),
        }
    })
}

#[pyfunction]
pub fn evaluate(
    run: PathBuf,
    dataset: PathBuf,
    output: Option<PathBuf>,
    keywords: EvaluateKeywords,
    common: CommonKeywords,
) -> PyResult<Finished> {
    let disease = keywords.disease.clone();
    let options = keywords.into_options()?;
    let adjust_reading = read_adjustment(&common.data)?;
    let adjust = move |read_options: &mut ReadOptions| {
        adjust_reading(read_options);
        if !disease.is_empty() {
            read_options.scheme.disease = disease;
        }
    };
    let request = common.machine.into_request()?;
    let replace = common.replace;
    let pool = Pool::new(common.on_progress.py(), common.threads)?;
    run_with_progress(&pool, &common.on_progress, move |listener| {
        // A notebook shows the report even if no files were asked for.
        let scratch = tempfile::tempdir()?;
        let path = output.clone().unwrap_or_else(|| scratch.path().to_owned());
        let options = EvaluateOptions { report: Some(Destination { path, replace }), ..options };
        let hardware = Hardware::open(request).map_err(data_set_exception)?;
        let mut evaluation =
            lungaug::evaluate(&run, &dataset, options, adjust, &hardware, listener).map_err(data_set_exception)?;
        let files = if output.is_some() { evaluation.files.clone() } else { std::mem::take(&mut evaluation.files) };
        Finished::new(&evaluation, &evaluation.warnings, &[hardware])?.with_page(&files)
    })
}

#[pyfunction]
pub fn compare(
    dataset: PathBuf,
    output: PathBuf,
    keywords: StudyKeywords,
    overrides: &str,
    common: CommonKeywords,
) -> PyResult<Finished> {
    let study = keywords.study(&dataset)?;
    let mut settings = lungaug::study_settings(&study).map_err(data_set_exception)?;
    override_settings(&mut settings, overrides, &common.data)?;
    let request = common.machine.into_request()?;
    let destination = Destination { path: output, replace: common.replace };
    let pool = pool_for_training(common.on_progress.py(), common.threads)?;
    run_with_progress(&pool, &common.on_progress, move |listener| {
        let hardware = Hardware::spread(request, keywords.jobs).map_err(data_set_exception)?;
        let workers = Workers { hardware, allow_mixed: keywords.allow_mixed_hardware };
        let compared = if keywords.dry_run {
            lungaug::estimate_study(study, &settings, keywords.detect, &workers, &destination, listener)
        } else {
            lungaug::compare(study, &settings, &Part::All, &workers, &destination, listener)
        };
        let compared = compared.map_err(data_set_exception)?;
        Finished::new(&compared, &compared.warnings, &workers.hardware)?.with_page(&compared.files)
    })
}

/// Gives the warnings.
#[pyfunction]
pub fn export(py: Python, run: PathBuf, path: PathBuf, replace: bool) -> PyResult<Vec<String>> {
    let destination = Destination { path, replace };
    let written = Pool::new(py, Some(1))?.run_to_end(|| lungaug::export(&run, &destination).map_err(exception))?;
    Ok(warning_texts(&written.warnings))
}
