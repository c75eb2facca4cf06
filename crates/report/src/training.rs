//! The report of a training run.

use maud::{Html, html};

use crate::{Facts, Gallery, Layout, LegendEntry, Line, LinePlot, Page, Table, Tile, decimals};

/// The longer edge of a sample image, in pixels.
const IMAGE_SIDE: usize = 360;

/// One point of a run's learning curves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validation {
    /// The number of training steps so far.
    pub step: usize,
    /// The wall-clock time since the start.
    pub seconds: f64,
    /// The mean training loss since the last validation.
    pub train_loss: f64,
    /// The validation loss.
    pub val_loss: f64,
    /// The mean validation F1 (Dice) of the foreground classes.
    pub val_f1: Option<f64>,
}

/// The report of a training run. A section with nothing to show is left out.
#[derive(Clone, Debug, Default)]
pub struct TrainingPage {
    /// The run's name.
    pub name: String,
    /// The outcome of the training, as names and values.
    pub summary: Vec<(String, String)>,
    /// The validation results, in order of steps.
    pub curve: Vec<Validation>,
    /// The training settings, as names and values.
    pub plan: Vec<(String, String)>,
    /// Sample slices, each once with its reference labels and once with its prediction.
    pub samples: Vec<[Tile; 2]>,
    /// The labels to draw on the samples.
    pub legend: Vec<LegendEntry>,
    /// The methods text for a paper. Blank lines separate its paragraphs.
    pub methods: String,
    /// What a reader should know before trusting the model.
    pub warnings: Vec<String>,
    /// The inputs of the run, as names and values.
    pub provenance: Vec<(String, String)>,
}

impl TrainingPage {
    /// Renders the page as a self-contained HTML document.
    pub fn html(self) -> String {
        let settings = self.plan.into_iter().map(|(name, value)| vec![name, value]);
        let plan = Table { naming_columns: 2, ..Table::new(["setting", "value"], settings) };
        let rows: Vec<Vec<Tile>> = self.samples.into_iter().map(Vec::from).collect();

        let body = html! {
            (Facts(self.summary))
            @if !self.curve.is_empty() {
                h2 { "Learning curves" }
                (learning_curves(&self.curve))
            }
            @if !rows.is_empty() {
                h2 { "Sample predictions" }
                (Gallery { rows, legend: self.legend, side: IMAGE_SIDE, layout: Layout::Paged(0) })
            }
            @if !plan.rows.is_empty() {
                h2 { "Training plan" }
                (plan)
            }
            @if !self.methods.is_empty() {
                h2 { "Methods" }
                div.copy { @for paragraph in self.methods.split("\n\n") { p { (paragraph) } } }
            }
        };
        let title = format!("Training run: {}", self.name);
        Page { title, warnings: self.warnings, body, provenance: self.provenance }.html()
    }
}

fn learning_curves(curve: &[Validation]) -> Html {
    let line = |name: &str, value: fn(&Validation) -> Option<f64>| {
        let points = curve.iter().filter_map(|point| Some([point.step as f64, value(point)?])).collect();
        Line { name: name.into(), points, intervals: Vec::new() }
    };
    let plot = |title: &str, y_label: &str, lines| LinePlot {
        title: title.into(),
        x_label: "training step".into(),
        y_label: y_label.into(),
        lines,
    };
    let training_loss = line("training", |point| Some(point.train_loss));
    let validation_loss = line("validation", |point| Some(point.val_loss));
    let f1 = line("validation", |point| point.val_f1);
    html! {
        div.beside {
            (plot("Loss", "loss", vec![training_loss, validation_loss]))
            @if !f1.points.is_empty() { (plot("Validation F1 (Dice)", "F1", vec![f1])) }
        }
        details { summary { "The curves as a table" } (curve_table(curve)) }
    }
}

fn curve_table(curve: &[Validation]) -> Table {
    let row = |point: &Validation| {
        vec![
            point.step.to_string(),
            decimals(point.seconds, 0),
            decimals(point.train_loss, 4),
            decimals(point.val_loss, 4),
            decimals(point.val_f1, 3),
        ]
    };
    Table::new(["step", "seconds", "training loss", "validation loss", "validation F1"], curve.iter().map(row))
}
