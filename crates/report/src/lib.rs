//! Pictures and pages for people, from plain arrays and results.
//!
//! A [`Page`] is one HTML file that loads nothing else. Its body is [`maud`] markup, which escapes every value, and
//! tables, plots and galleries go into it as values do.
//!
//! ```
//! use lungaug_report::{Page, Table};
//! use maud::html;
//!
//! let table = Table::new(["class", "share"], [vec!["<script>".into(), "12%".into()]]);
//! let page = Page { title: "Shares".into(), body: html! { h2 { "By class" } (table) }, ..Page::default() };
//! assert!(page.html().contains("&lt;script&gt;"));
//! ```

mod canvas;
mod evaluation;
mod page;
mod palette;
mod plot;
pub mod quantification;
mod sheet;
mod study;
mod tile;
mod training;

pub use evaluation::{EvaluationPage, Scored, WorstCase};
pub use maud;
pub use page::{Facts, Gallery, Layout, LegendEntry, NOTICE, Page, Table, decimals, mean_with_interval, with_interval};
pub use plot::{Histogram, IntervalPlot, IntervalRow, Line, LinePlot};
pub use sheet::Sheet;
pub use study::study_page;
pub use tile::{Tile, View};
pub use training::{TrainingPage, Validation};
