use maud::html;

use crate::{Facts, Gallery, Layout, LegendEntry, Line, LinePlot, Page, Table, Tile, decimals};

const SIDE: usize = 360;

/// One point of a run's curves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validation {
    /// The steps before it.
    pub step: usize,
    /// The time since the command began.
    pub seconds: f64,
    /// The mean training loss since the last validation.
    pub train_loss: f64,
    /// The validation loss.
    pub val_loss: f64,
    /// The validation F1.
    pub val_f1: Option<f64>,
}

/// The page of a training run. A section with nothing to show is left out.
#[derive(Clone, Debug, Default)]
pub struct TrainingPage {
    /// The run's name.
    pub name: String,
    /// How it went, as names and values.
    pub summary: Vec<(String, String)>,
    /// The validations, in order.
    pub curve: Vec<Validation>,
    /// The settings, as names and values.
    pub plan: Vec<(String, String)>,
    /// Slices, each with its labels and then with its prediction.
    pub samples: Vec<[Tile; 2]>,
    /// The labels to draw on them.
    pub legend: Vec<LegendEntry>,
    /// The paragraph to paste into a paper. Blank lines part further ones, such as the citations.
    pub methods: String,
    /// What a reader should know before trusting the model.
    pub warnings: Vec<String>,
    /// What it was made from, as names and values.
    pub provenance: Vec<(String, String)>,
}

impl TrainingPage {
    /// The file's text.
    pub fn html(self) -> String {
        let line = |name: &str, value: fn(&Validation) -> Option<f64>| {
            let points = self.curve.iter().filter_map(|point| Some([point.step as f64, value(point)?])).collect();
            Line { name: name.into(), points, intervals: Vec::new() }
        };
        let plot = |title: &str, y_label: &str, lines| LinePlot {
            title: title.into(),
            x_label: "step".into(),
            y_label: y_label.into(),
            lines,
        };
        let losses = vec![line("training", |at| Some(at.train_loss)), line("validation", |at| Some(at.val_loss))];
        let f1 = line("validation", |at| at.val_f1);
        let row = |at: &Validation| {
            let losses = [at.train_loss, at.val_loss].map(|loss| decimals(loss, 4));
            [&[at.step.to_string(), decimals(at.seconds, 0)][..], &losses, &[decimals(at.val_f1, 3)]].concat()
        };
        let header = ["step", "seconds", "training loss", "validation loss", "validation F1"];
        let plan = Table::new(["setting", "value"], self.plan.into_iter().map(|(name, value)| vec![name, value]));
        let rows: Vec<Vec<Tile>> = self.samples.into_iter().map(Vec::from).collect();

        let body = html! {
            (Facts(self.summary))
            @if !self.curve.is_empty() {
                h2 { "Curves" }
                div.beside {
                    (plot("Loss", "loss", losses))
                    @if !f1.points.is_empty() { (plot("Validation F1", "F1", vec![f1])) }
                }
                details { summary { "The values" } (Table::new(header, self.curve.iter().map(row))) }
            }
            @if !rows.is_empty() {
                h2 { "Sample predictions" }
                (Gallery { rows, legend: self.legend, side: SIDE, layout: Layout::Paged(0) })
            }
            @if !plan.rows.is_empty() {
                h2 { "Plan" }
                (Table { naming_columns: 2, ..plan })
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
