//! The report on a cohort: a table of all its scans, and a short section on each.

use lungaug_lung::Region;
use maud::{Html, html};

use super::{ScanReport, density_cells};
use crate::{Facts, Gallery, Layout, Page, Table, decimals};

/// A few small pictures of each scan keep the page of a large cohort light.
const PICTURES: usize = 3;
const PICTURE_SIDE: usize = 220;

/// The report on a cohort.
#[derive(Clone, Debug, Default)]
pub struct CohortReport {
    /// Its scans, in order.
    pub scans: Vec<CohortEntry>,
}

/// What the report shows of one scan. It keeps none of the scan's arrays.
#[derive(Clone, Debug)]
pub struct CohortEntry {
    name: String,
    whole: Region,
    warning_codes: Vec<&'static str>,
    section: Html,
}

impl CohortEntry {
    /// The entry of a scan whose own page is at the relative address `link`. A scan without figures has none.
    pub fn of(scan: &ScanReport, link: &str) -> Option<Self> {
        let whole = scan.regions.first()?.clone();
        let count = scan.slices.len().min(PICTURES);
        let row = (1..=count).map(|number| scan.slices[number * scan.slices.len() / (count + 1)].clone()).collect();
        let section = html! {
            h3 { a href=(link) { (scan.name) } }
            @for warning in &scan.warnings { p.note { (warning.message) } }
            (Gallery { rows: vec![row], legend: scan.legend.clone(), side: PICTURE_SIDE, layout: Layout::Stacked })
            details {
                summary { "Figures by region" }
                (scan.volume_and_density())
                (scan.class_tables())
                (Facts(scan.provenance.clone()))
            }
        };
        let warning_codes = scan.warnings.iter().map(|warning| warning.code).collect();
        Some(Self { name: scan.name.clone(), whole, warning_codes, section })
    }

    fn table_row(&self, class_names: &[&str]) -> Vec<String> {
        let mut cells = vec![self.name.clone(), self.warning_codes.join(", ").replace('_', " ")];
        cells.extend(density_cells(&self.whole));
        for name in class_names {
            let class = self.whole.classes.iter().find(|class| class.name == *name);
            cells.push(decimals(class.and_then(|class| class.percent), 1));
        }
        cells
    }
}

impl CohortReport {
    /// The page. `failed` are the name and the error of each scan that has no figures.
    pub fn page(&self, failed: &[(String, String)], provenance: Vec<(String, String)>) -> Page {
        let body = html! {
            h2 { "Whole lungs" }
            (self.table())
            @if !failed.is_empty() {
                h2 { "Scans that failed" }
                (Facts(failed.to_vec()))
            }
            h2 { "Scans" }
            @for scan in &self.scans { (scan.section) }
        };
        let mut warnings = Vec::new();
        if !failed.is_empty() {
            let total = failed.len() + self.scans.len();
            warnings.push(format!("{} of {total} scans failed; see the list under the table", failed.len()));
        }
        Page { title: "Lung quantification of a cohort".into(), warnings, body, provenance }
    }

    /// A row for each scan, with a column for each class that any scan has.
    fn table(&self) -> Table {
        let mut class_names: Vec<&str> = Vec::new();
        for class in self.scans.iter().flat_map(|scan| &scan.whole.classes) {
            if !class_names.contains(&class.name.as_str()) {
                class_names.push(&class.name);
            }
        }
        let mut header = ["scan", "warnings", "ml", "mean HU", "LAA-950 %", "Perc15 HU"].map(String::from).to_vec();
        header.extend(class_names.iter().map(|name| format!("{name} %")));
        let rows = self.scans.iter().map(|scan| scan.table_row(&class_names));
        Table { naming_columns: 2, ..Table::new(header, rows) }
    }
}
