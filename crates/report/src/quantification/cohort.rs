//! The report on a cohort: tables of all its scans, and a short section on each.

use lungaug_core::Warning;
use lungaug_lung::{Acquisition, Finding, Region};
use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::ScanReport;
use super::tables::{DENSITY_HEADER, density_cells};
use crate::{Facts, Gallery, Layout, Page, Table, decimals};

/// A few small pictures of each scan keep the page of a large cohort light.
const PICTURES: usize = 3;
const PICTURE_SIDE: usize = 220;

/// The report on a cohort.
#[derive(Clone, Debug, Default)]
pub struct CohortReport {
    /// Its scans, in order.
    pub scans: Vec<CohortEntry>,
    /// What a reader should know about the cohort as a whole.
    pub warnings: Vec<Warning>,
}

/// What the report shows of one scan. It keeps none of the scan's arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CohortEntry {
    name: String,
    whole: Region,
    findings: Vec<Finding>,
    acquisition: Acquisition,
    warning_codes: Vec<String>,
    /// Its part of the page, as HTML.
    section: String,
}

impl CohortEntry {
    /// The entry of a scan whose own page is at the relative address `link`. A scan without figures has none.
    pub fn of(scan: &ScanReport, link: &str) -> Option<Self> {
        let whole = scan.regions.first()?.clone();
        let count = scan.slices.len().min(PICTURES);
        let picture = |number: usize| scan.slices[number * scan.slices.len() / (count + 1)].first().cloned();
        let row: Vec<_> = (1..=count).filter_map(picture).collect();
        let shown: Vec<u8> = row.iter().flat_map(|tile| &tile.labels).flat_map(|labels| labels.distinct()).collect();
        let legend = scan.legend.iter().filter(|entry| shown.contains(&entry.label)).cloned().collect();
        let section = html! {
            h3 { a href=(link) { (scan.name) } }
            @for warning in &scan.warnings { p.note { (warning.message) } }
            (Gallery { rows: vec![row], legend, side: PICTURE_SIDE, layout: Layout::Stacked })
            details {
                summary { "Figures by region" }
                (scan.figures())
                (Facts(scan.provenance.clone()))
            }
        };
        Some(Self {
            name: scan.name.clone(),
            whole,
            findings: scan.findings.clone(),
            acquisition: scan.acquisition.clone(),
            warning_codes: scan.warnings.iter().map(|warning| warning.code.into()).collect(),
            section: section.into_string(),
        })
    }
}

impl CohortReport {
    /// The page. `failed` are the name and the error of each scan that has no figures.
    pub fn page(&self, failed: &[(String, String)], provenance: Vec<(String, String)>) -> Page {
        let class_percents = |scan: &CohortEntry| {
            scan.whole.classes.iter().map(|class| (format!("{} %", class.name), class.percent)).collect()
        };
        let finding_volumes = |scan: &CohortEntry| {
            scan.findings.iter().map(|finding| (format!("{} ml", finding.name), finding.ml)).collect()
        };
        let body = html! {
            h2 { "Whole lungs" }
            (self.density_table())
            @if let Some(table) = self.table_by_heading(finding_volumes) { h2 { "Findings in the whole scan" } (table) }
            @if let Some(table) = self.table_by_heading(class_percents) { h2 { "Classes in the lung" } (table) }
            h2 { "Acquisition" }
            (self.acquisition_table())
            @if !failed.is_empty() {
                h2 { "Scans that failed" }
                (Facts(failed.to_vec()))
            }
            h2 { "Scans" }
            @for scan in &self.scans { (Html::from_already_escaped(scan.section.clone())) }
        };
        let mut warnings: Vec<String> = self.warnings.iter().map(|warning| warning.message.clone()).collect();
        if !failed.is_empty() {
            let total = failed.len() + self.scans.len();
            warnings.push(format!("{} of {total} scans failed; see the list under the tables", failed.len()));
        }
        Page { title: "Lung quantification of a cohort".into(), warnings, body, provenance }
    }

    fn density_table(&self) -> Table {
        let row = |scan: &CohortEntry| {
            [vec![scan.name.clone(), scan.warning_codes.join(", ").replace('_', " ")], density_cells(&scan.whole)]
                .concat()
        };
        let header = ["scan", "warnings", "ml"].into_iter().chain(DENSITY_HEADER);
        Table { naming_columns: 2, ..Table::new(header, self.scans.iter().map(row)) }
    }

    fn acquisition_table(&self) -> Table {
        let row = |CohortEntry { name, acquisition, .. }: &CohortEntry| {
            vec![
                name.clone(),
                acquisition.kernel.clone().unwrap_or("not stated".into()),
                decimals(acquisition.sharpness, 2),
                decimals(acquisition.noise_hu, 0),
                decimals(acquisition.slice_thickness_mm, 2),
                decimals(acquisition.slice_spacing_mm, 2),
            ]
        };
        let header = ["scan", "kernel", "sharpness", "noise HU", "slice thickness mm", "slice spacing mm"];
        Table { naming_columns: 2, ..Table::new(header, self.scans.iter().map(row)) }
    }

    /// A row for each scan, with a column for each heading that `cells` gives for any scan. `None` if there is none.
    fn table_by_heading(&self, cells: impl Fn(&CohortEntry) -> Vec<(String, Option<f64>)>) -> Option<Table> {
        let cells_by_scan: Vec<_> = self.scans.iter().map(cells).collect();
        let mut headings: Vec<&str> = Vec::new();
        for (heading, _) in cells_by_scan.iter().flatten() {
            if !headings.contains(&heading.as_str()) {
                headings.push(heading);
            }
        }
        let row = |(scan, cells): (&CohortEntry, &Vec<(String, Option<f64>)>)| {
            let under = |heading: &&str| cells.iter().find(|(own, _)| own == heading).and_then(|(_, value)| *value);
            [scan.name.clone()].into_iter().chain(headings.iter().map(|heading| decimals(under(heading), 1))).collect()
        };
        let rows = self.scans.iter().zip(&cells_by_scan).map(row);
        (!headings.is_empty()).then(|| Table::new(["scan"].into_iter().chain(headings.clone()), rows))
    }
}
