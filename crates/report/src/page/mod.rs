//! The layout that every page shares, and the parts that go into it.

mod gallery;
mod legend;
mod table;

pub use gallery::{Gallery, Layout};
pub use legend::LegendEntry;
use maud::{DOCTYPE, Html, html};
pub use table::{Facts, Table, decimals, mean_with_interval, with_interval};

/// The disclaimer at the top of every report.
pub const NOTICE: &str = "lungaug is a research tool, not a medical device. Do not use it to diagnose or treat anyone.";
/// The content security policy, which stops the browser from loading anything outside the file.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// One self-contained HTML page.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The heading, and the name of the browser's tab.
    pub title: String,
    /// What a reader should know before trusting the rest.
    pub warnings: Vec<String>,
    /// The sections, each under an `h2`. A `p.note` is small print, and a `div.beside` puts its children side by side.
    pub body: Html,
    /// The inputs behind the results, as names and values. The version of lungaug is added.
    pub provenance: Vec<(String, String)>,
}

impl Page {
    /// Renders the page as a self-contained HTML document.
    pub fn html(&self) -> String {
        let version = ("lungaug version".into(), env!("CARGO_PKG_VERSION").into());
        let provenance = Facts(self.provenance.iter().cloned().chain([version]).collect());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (self.title) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    header {
                        h1 { (self.title) }
                        p.notice { (NOTICE) }
                    }
                    main {
                        @if !self.warnings.is_empty() {
                            ul.warnings { @for warning in &self.warnings { li { strong { "Warning: " } (warning) } } }
                        }
                        (self.body)
                        h2 { "Provenance" }
                        (provenance)
                    }
                }
            }
        };
        page.into_string()
    }
}
