//! The CSV files with the scores of a study's single runs.

use lungaug_io::csv_text;
use lungaug_study::{ByMetric, Metric, RunScores, RunSpec};

use super::design::Design;

const RUN_HEADER: [&str; 4] = ["arm", "size", "fold", "seed"];
/// The metrics that are kept for each patient.
const PATIENT_METRICS: [Metric; 3] = [Metric::F1, Metric::Accuracy, Metric::MeanRecall];

/// The cells under [`RUN_HEADER`].
fn run_cells(design: &Design, RunSpec { arm, size, fold, seed }: RunSpec) -> Vec<String> {
    vec![design.study.arms[arm].name.clone(), size.to_string(), fold.to_string(), seed.to_string()]
}

fn score_cell(scores: &ByMetric, metric: Metric) -> String {
    scores.get(&metric).map_or(String::new(), f64::to_string)
}

/// A row of overall scores for each run.
pub fn runs(design: &Design, scores: &[RunScores]) -> Vec<u8> {
    let has_hardware = scores.iter().any(|run| run.trained_with.is_some());
    let mut header: Vec<String> = RUN_HEADER.into_iter().chain(["steps", "run"]).map(String::from).collect();
    for split in ["validation", "test"] {
        header.extend(Metric::ALL.map(|metric| format!("{split}_{}", metric.word())));
    }
    header.extend(has_hardware.then(|| "trained_with".into()));

    let mut rows = vec![header];
    for ((&spec, name), run) in design.grid.runs.iter().zip(&design.names).zip(scores) {
        let mut row = run_cells(design, spec);
        row.extend([run.steps.to_string(), format!("runs/{name}")]);
        for split in [&run.validation, &run.test] {
            row.extend(Metric::ALL.map(|metric| score_cell(&split.overall, metric)));
        }
        row.extend(has_hardware.then(|| run.trained_with.clone().unwrap_or_default()));
        rows.push(row);
    }
    csv_text(rows)
}

/// A row for each validation and test patient of each run.
pub fn patients(design: &Design, scores: &[RunScores]) -> Vec<u8> {
    let header = RUN_HEADER.into_iter().chain(["split", "patient"]).chain(PATIENT_METRICS.map(|metric| metric.word()));
    let mut rows = vec![header.map(String::from).collect()];
    for (&spec, run) in design.grid.runs.iter().zip(scores) {
        for (split, scores) in [("validation", &run.validation), ("test", &run.test)] {
            for (patient, scores) in &scores.patients {
                let mut row = run_cells(design, spec);
                row.extend([split.into(), patient.clone()]);
                row.extend(PATIENT_METRICS.map(|metric| score_cell(scores, metric)));
                rows.push(row);
            }
        }
    }
    csv_text(rows)
}
