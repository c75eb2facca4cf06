//! The report of an evaluation.

mod confusion;
mod tables;
mod worst;

use lungaug_metrics::{ClassBreakdown, ClassResult, Estimate, Scores};
use maud::{Html, html};
pub use worst::WorstCase;

use crate::{IntervalPlot, IntervalRow, Page};

/// With fewer patients than this, bootstrap intervals tend to be too narrow.
const FEW_PATIENTS: usize = 10;

/// What was scored against the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scored {
    /// A model's predictions.
    Model,
    /// A second set of label maps.
    OtherMaps,
}

impl Scored {
    fn title(self) -> &'static str {
        match self {
            Self::Model => "Evaluation of a model",
            Self::OtherMaps => "Agreement of two sets of label maps",
        }
    }

    /// What the page calls the labels that are compared with the reference.
    fn noun(self) -> &'static str {
        match self {
            Self::Model => "prediction",
            Self::OtherMaps => "other map",
        }
    }
}

/// The scores, the confusion matrix and the worst cases of an evaluation.
#[derive(Clone, Debug)]
pub struct EvaluationPage<'a> {
    /// What was scored.
    pub scored: Scored,
    /// The scores to report.
    pub scores: &'a Scores,
    /// The side in pixels of the grid cells, if cells were scored.
    pub cell_side: Option<usize>,
    /// The cases to show, the worst first.
    pub worst: Vec<WorstCase>,
    /// What a reader should know before trusting the scores.
    pub warnings: Vec<String>,
    /// The inputs of the evaluation, as names and values.
    pub provenance: Vec<(String, String)>,
}

impl EvaluationPage<'_> {
    /// Renders the page as a self-contained HTML document.
    pub fn html(self) -> String {
        let compared = self.scored.noun();
        let scores = self.scores;
        let body = html! {
            h2 { "Metrics pooled over all pixels" }
            (tables::overall(scores))
            (intervals_note(scores))
            (tables::classes(scores))
            p.note { "A dash marks an undefined value, such as the precision of a class that is never predicted." }
            @if let Some((side, cells)) = self.cell_side.zip(scores.cells.as_ref()) {
                h2 { "Metrics on grid cells of " (side) " by " (side) " pixels" }
                (tables::cells(scores, cells))
            }
            h2 { "Confusion matrix" }
            (confusion::matrix(scores, compared))
            h2 { "Metrics by patient" }
            (by_patient(scores, compared))
            h2 { "Worst cases" }
            (worst::gallery(scores, self.worst, compared))
        };
        Page { title: self.scored.title().into(), warnings: self.warnings, body, provenance: self.provenance }.html()
    }
}

fn intervals_note(scores: &Scores) -> Html {
    let bootstrap = scores.bootstrap;
    let patients = scores.by_patient.len();
    html! {
        @if bootstrap.resamples > 0 {
            p.note {
                @if patients < 2 {
                    "Confidence intervals need at least two patients."
                } @else {
                    "Brackets give 95% bootstrap confidence intervals, from " (bootstrap.resamples)
                    " resamples of the patients with seed " (bootstrap.seed) ". "
                    @if patients < FEW_PATIENTS { "With only " (patients) " patients, they are likely too narrow." }
                }
            }
        }
    }
}

fn by_patient(scores: &Scores, compared: &str) -> Html {
    html! {
        (tables::patient_means(scores))
        p.note {
            "Dice is computed for each patient whose reference has the class, and then averaged with equal weights. "
            "HD95, the 95th percentile Hausdorff distance, is computed on images in which both maps have the class. "
            "A missed image has the class only in the reference, and a false-positive image only in the " (compared) "."
        }
        div.beside {
            (patient_plot(scores, "Dice", |class| class.dice, |class| class.dice))
            @if scores.hd95_unit.is_some() {
                (patient_plot(scores, &scores.hd95_heading(), |class| class.hd95, |class| class.hd95))
            }
        }
        (tables::patients(scores))
    }
}

/// One metric for each class: its mean over the patients, and each patient's value.
fn patient_plot(
    scores: &Scores,
    metric: &str,
    mean_of: fn(&ClassResult) -> Option<Estimate>,
    value_of: fn(&ClassBreakdown) -> Option<f64>,
) -> IntervalPlot {
    let row = |(index, class): (usize, &ClassResult)| {
        let Estimate { mean, interval, .. } = mean_of(class)?;
        let observations = scores.by_patient.iter().filter_map(|patient| value_of(&patient.classes[index])).collect();
        Some(IntervalRow { name: class.name.clone(), value: mean, interval, observations })
    };
    IntervalPlot {
        title: format!("Mean {metric} (grey: single patients)"),
        x_label: metric.into(),
        rows: scores.classes.iter().enumerate().filter_map(row).collect(),
        reference: None,
    }
}
