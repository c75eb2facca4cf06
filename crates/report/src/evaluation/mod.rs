//! The report of an evaluation.

mod confusion;
mod findings;
mod robustness;
mod tables;
mod worst;

pub use findings::{lesion_table, patient_table, volume_table};
use lungaug_metrics::{ClassAgreement, ClassBreakdown, ClassResult, Estimate, Scores};
use lungaug_study::PerturbedScores;
use maud::{Html, html};
pub use robustness::{agreement_table, perturbation_table};
pub use worst::WorstCase;

use crate::{AgreementPlot, IntervalPlot, IntervalRow, Page, Table};

/// With fewer patients than this, bootstrap intervals tend to be too narrow.
const FEW_PATIENTS: usize = 10;

/// What was scored against the reference.
#[derive(Clone, Debug)]
pub enum Scored {
    /// A model's predictions.
    Model,
    /// The out-of-fold predictions of a cross-validation, with a table of its folds.
    OutOfFold(Table),
    /// A second set of label maps.
    OtherMaps,
}

impl Scored {
    fn title(&self) -> &'static str {
        match self {
            Self::Model => "Evaluation of a model",
            Self::OutOfFold(_) => "Cross-validation",
            Self::OtherMaps => "Agreement of two sets of label maps",
        }
    }

    /// What the page calls the labels that are compared with the reference.
    fn noun(&self) -> &'static str {
        match self {
            Self::Model | Self::OutOfFold(_) => "prediction",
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
    /// A model's scores under perturbations.
    pub under: &'a [PerturbedScores],
    /// How far two sets of label maps agree.
    pub agreement: &'a [ClassAgreement],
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
            h2 { "Summary" }
            (tables::overall(scores))
            (intervals_note(scores))
            @if let Scored::OutOfFold(folds) = &self.scored {
                h2 { "Folds" }
                (folds)
                p.note {
                    "Each patient is scored once, by the model of the one fold that neither trained nor validated on "
                    "them. The ensemble of all folds has seen every patient, so only new patients can test it. Each "
                    "fold's folder holds the report of its training."
                }
            }
            @if let Some(table) = perturbation_table(scores, self.under) {
                h2 { "Under perturbations" }
                (table)
                p.note {
                    "Each perturbation was applied to the scans at their acquired resolution. The change is the mean "
                    "over patients, with its 95% t interval. The other sections are of the unperturbed scans."
                }
                (robustness::perturbation_plots(scores, self.under))
            }
            @if let Some(table) = agreement_table(self.agreement) {
                h2 { "Agreement, with neither as the truth" }
                (table)
                p.note {
                    "These are means over the patients who have the class in either map, with 95% t intervals. The "
                    "difference is the other map's volume minus the reference's, as a percentage of their mean."
                }
            }
            h2 { "Metrics pooled over all pixels" }
            (tables::classes(scores))
            p.note { "A dash marks an undefined value, such as the precision of a class that is never predicted." }
            @if let Some((side, cells)) = self.cell_side.zip(scores.cells.as_ref()) {
                h2 { "Metrics on grid cells of " (side) " by " (side) " pixels" }
                (tables::cells(scores, cells))
            }
            h2 { "Confusion matrix" }
            (confusion::matrix(scores, compared))
            h2 { "Means over patients" }
            (by_patient(scores, compared))
            h2 { "Volumes" }
            (volumes(scores, compared))
            @if let Some(table) = lesion_table(scores) {
                h2 { "Lesions" }
                (table)
                p.note {
                    "A lesion is a connected component of a class within one image. One in the reference is found if "
                    "the " (compared) " has the class in any of its voxels, and is otherwise missed. One in the "
                    (compared) " is false if it shares no voxel with the reference's."
                }
            }
            h2 { "Patients" }
            p.note { "The lowest mean Dice comes first. A class that neither map has in a patient has no row." }
            (patient_table(scores).folded())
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
    }
}

fn volumes(scores: &Scores, compared: &str) -> Html {
    let plot = |(index, class): (usize, &ClassResult)| {
        let agreement = class.volume?;
        let volumes = scores.by_patient.iter().filter_map(|patient| patient.classes[index].volumes());
        let present = volumes.filter(|volumes| volumes.is_present());
        Some(AgreementPlot {
            title: format!("Bland-Altman plot: {}", class.name),
            x_label: format!("mean of reference and {compared} (mL)"),
            y_label: format!("{compared} minus reference (mL)"),
            points: present.map(|volumes| [volumes.mean(), volumes.difference()]).collect(),
            bias: agreement.bias_ml.mean,
            limits: agreement.limits_ml,
        })
    };
    html! {
        @if let Some(table) = volume_table(scores) {
            (table)
            p.note {
                "The bias is the mean of the " (compared) " minus the reference, with its 95% t interval, over the "
                "patients who have the class in either. The limits of agreement lie 1.96 standard deviations from it."
            }
            div.beside { @for plot in scores.classes.iter().enumerate().filter_map(plot) { (plot) } }
        }
        @for note in scores.volume_notes() { p { (note) } }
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
        let Estimate { mean, interval, .. } = mean_of(class).filter(|_| !class.background)?;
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
