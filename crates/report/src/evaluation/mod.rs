//! The page of an evaluation.

mod confusion;
mod tables;
mod worst;

use lungaug_metrics::{ClassBreakdown, ClassResult, Estimate, Scores};
use maud::{Markup, html};
pub use worst::WorstCase;

use crate::{IntervalPlot, IntervalRow, Page};

/// With fewer patients than this, a bootstrap interval is plainly too narrow.
const FEW_PATIENTS: usize = 10;

/// What was scored against the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scored {
    /// A model's predictions.
    Model,
    /// A second set of label maps.
    OtherMaps,
}

/// The scores, the confusion matrix and the worst cases of an evaluation.
#[derive(Clone, Debug)]
pub struct EvaluationPage<'a> {
    /// What was scored.
    pub scored: Scored,
    /// The scores.
    pub scores: &'a Scores,
    /// The side of the cells that were scored, if any were.
    pub cell_side: Option<usize>,
    /// The cases to show, from the worst.
    pub worst: Vec<WorstCase>,
    /// What a reader should know before trusting the scores.
    pub warnings: Vec<String>,
    /// What they were made from, as names and values.
    pub provenance: Vec<(String, String)>,
}

impl EvaluationPage<'_> {
    /// The file's text.
    pub fn html(self) -> String {
        let (title, second) = match self.scored {
            Scored::Model => ("Evaluation of a model", "prediction"),
            Scored::OtherMaps => ("Agreement of two sets of label maps", "other map"),
        };
        let scores = self.scores;
        let body = html! {
            h2 { "All pixels together" }
            (tables::overall(scores))
            (intervals_note(scores))
            (tables::classes(scores))
            @if let Some((side, cells)) = self.cell_side.zip(scores.cells.as_ref()) {
                h2 { "Cells of " (side) " by " (side) " pixels" }
                (tables::cells(scores, cells))
            }
            h2 { "Confusion matrix" }
            (confusion::matrix(scores, second))
            h2 { "By patient" }
            (by_patient(scores, second))
            h2 { "Worst cases" }
            (worst::gallery(scores, self.worst, second))
        };
        Page { title: title.into(), warnings: self.warnings, body, provenance: self.provenance }.html()
    }
}

fn intervals_note(scores: &Scores) -> Markup {
    let (bootstrap, patients) = (scores.bootstrap, scores.by_patient.len());
    html! {
        @if bootstrap.resamples > 0 {
            p.note {
                @if patients < 2 {
                    "One patient gives no intervals."
                } @else {
                    "In brackets are 95% intervals, from " (bootstrap.resamples) " resamples of the patients with seed "
                    (bootstrap.seed) ". "
                    @if patients < FEW_PATIENTS { "With only " (patients) " patients, they are likely too narrow." }
                }
            }
        }
    }
}

fn by_patient(scores: &Scores, second: &str) -> Markup {
    html! {
        (tables::patient_means(scores))
        p.note {
            "Each patient weighs the same. Dice is over the patients whose reference has the class, and HD95 over the "
            "images in which both maps have it. Missed images have it only in the reference, and false alarms only in "
            "the " (second) "."
        }
        div.beside {
            (plot(scores, "Dice", |class| class.dice, |class| class.dice))
            @if scores.hd95_unit.is_some() {
                (plot(scores, &scores.hd95_heading(), |class| class.hd95, |class| class.hd95))
            }
        }
        (tables::patients(scores))
    }
}

fn plot(
    scores: &Scores,
    name: &str,
    overall: fn(&ClassResult) -> Option<Estimate>,
    of_patient: fn(&ClassBreakdown) -> Option<f64>,
) -> IntervalPlot {
    let row = |(index, class): (usize, &ClassResult)| {
        let Estimate { mean, interval, .. } = overall(class)?;
        let observations = scores.by_patient.iter().filter_map(|patient| of_patient(&patient.classes[index])).collect();
        Some(IntervalRow { name: class.name.clone(), value: mean, interval, observations })
    };
    let rows = scores.classes.iter().enumerate().filter_map(row).collect();
    IntervalPlot {
        title: format!("{name}: each patient in grey, and the mean"),
        x_label: name.into(),
        rows,
        reference: None,
    }
}
