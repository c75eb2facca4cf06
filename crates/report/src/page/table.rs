//! Tables, lists of facts, and the formatting of their numbers.

use lungaug_metrics::Estimate;
use maud::{Html, Output, ToHtml, html};

const UNFOLDED_ROWS: usize = 30;

/// A number with this many decimals, or a dash where there is none.
pub fn decimals(value: impl Into<Option<f64>>, digits: usize) -> String {
    value.into().map_or("\u{2013}".into(), |value| format!("{value:.digits$}"))
}

/// Like [`decimals`], with the interval in brackets where there is one.
pub fn with_interval(value: impl Into<Option<f64>>, interval: Option<[f64; 2]>, digits: usize) -> String {
    let ends = interval.map_or(String::new(), |[low, high]| format!(" [{low:.digits$}, {high:.digits$}]"));
    decimals(value, digits) + &ends
}

/// An estimate as [`with_interval`] writes it.
pub fn mean_with_interval(estimate: Option<Estimate>, digits: usize) -> String {
    with_interval(estimate.map(|estimate| estimate.mean), estimate.and_then(|estimate| estimate.interval), digits)
}

/// Rows of text under a header.
#[derive(Clone, Debug)]
pub struct Table {
    /// The heading of each column.
    pub header: Vec<String>,
    /// The cells of each row.
    pub rows: Vec<Vec<String>>,
    /// The number of leading columns that are row headers. They align left, and the numbers after them align right.
    pub naming_columns: usize,
}

impl Table {
    /// A table whose first column names its rows.
    pub fn new(header: impl IntoIterator<Item: Into<String>>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().collect(),
            naming_columns: 1,
        }
    }

    /// The table's first rows, and the others for the reader to unfold.
    pub fn folded(mut self) -> Html {
        let rest = self.split_off(UNFOLDED_ROWS);
        html! { (self) @if let Some(rest) = rest { details { summary { "The other rows" } (rest) } } }
    }

    /// Removes the rows after the first `count`, and returns them as a table if there were any.
    pub fn split_off(&mut self, count: usize) -> Option<Self> {
        let rows = self.rows.split_off(count.min(self.rows.len()));
        (!rows.is_empty()).then(|| Self { header: self.header.clone(), rows, naming_columns: self.naming_columns })
    }
}

impl ToHtml for Table {
    fn append_html_to(&self, output: &mut Output) {
        let is_name = |column: usize| column < self.naming_columns;
        html! {
            div.table { table {
                thead { tr {
                    @for (column, heading) in self.header.iter().enumerate() {
                        th.name[is_name(column)] scope="col" { (heading) }
                    }
                } }
                tbody { @for row in &self.rows { tr {
                    @for (column, cell) in row.iter().enumerate() {
                        @if is_name(column) { th.name scope="row" { (cell) } } @else { td { (cell) } }
                    }
                } } }
            } }
        }
        .append_html_to(output);
    }
}

/// Names with their values, shown as a definition list.
#[derive(Clone, Debug, Default)]
pub struct Facts(pub Vec<(String, String)>);

impl ToHtml for Facts {
    fn append_html_to(&self, output: &mut Output) {
        html! { dl { @for (name, value) in &self.0 { dt { (name) } dd { (value) } } } }.append_html_to(output);
    }
}
