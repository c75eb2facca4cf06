//! HTML reports, SVG plots and PNG contact sheets, made from plain arrays and results.
//!
//! A [`Page`] is one self-contained HTML file. Its body is [`maud`] markup, which escapes every value. Tables, plots
//! and galleries are spliced into it like any other value.
//!
//! ```
//! use lungaug_report::maud::html;
//! use lungaug_report::{Line, LinePlot, Page, Table};
//!
//! let table = Table::new(["threshold", "lung volume"], [vec!["< -950 HU".into(), "12%".into()]]);
//! let loss = Line { name: "training".into(), points: vec![[0.0, 0.9], [100.0, 0.4]], ..Line::default() };
//! let plot = LinePlot { title: "Loss".into(), x_label: "step".into(), y_label: "loss".into(), lines: vec![loss] };
//!
//! let page = Page { title: "Results".into(), body: html! { h2 { "Scan 1" } (table) (plot) }, ..Page::default() };
//! let text = page.html();
//! assert!(text.contains("&lt; -950 HU") && text.contains("<svg"));
//! ```

mod canvas;
mod evaluation;
mod page;
mod palette;
mod perturbed;
mod plot;
pub mod quantification;
mod sheet;
mod study;
mod tile;
mod training;
mod window;

pub use evaluation::{
    EvaluationPage, Scored, WorstCase, agreement_table, lesion_table, patient_table, perturbation_table, volume_table,
};
pub use maud;
pub use page::{Facts, Gallery, Layout, LegendEntry, NOTICE, Page, Table, decimals, mean_with_interval, with_interval};
pub use palette::label as label_colour;
pub use plot::{AgreementPlot, Histogram, IntervalPlot, IntervalRow, Line, LinePlot};
pub use sheet::Sheet;
pub use study::study_page;
pub use tile::{Tile, View};
pub use training::{TrainingPage, Validation};
pub use window::Window;
