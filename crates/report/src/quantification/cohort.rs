use lungaug_lung::Region;
use maud::{Markup, html};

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
    marks: String,
    section: Markup,
}

impl CohortEntry {
    /// Of a scan with figures, whose own page is at the relative address `link`.
    pub fn of(scan: &ScanReport, link: &str) -> Option<Self> {
        let count = scan.slices.len().min(PICTURES);
        let row = (1..=count).map(|number| scan.slices[number * scan.slices.len() / (count + 1)].clone()).collect();
        let section = html! {
            h3 { a href=(link) { (scan.name) } }
            @for warning in &scan.warnings { p.note { (warning) } }
            (Gallery { rows: vec![row], legend: scan.legend.clone(), side: PICTURE_SIDE, layout: Layout::Stacked })
            details { summary { "Figures by region" } (scan.lungs()) (scan.classes()) (Facts(scan.provenance.clone())) }
        };
        let marks = [(scan.is_doubtful, "doubtful"), (scan.volume_is_estimate, "estimate")];
        let marks = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect::<Vec<_>>().join(", ");
        let entry = |whole: &Region| Self { name: scan.name.clone(), whole: whole.clone(), marks, section };
        scan.regions.first().map(entry)
    }
}

impl CohortReport {
    /// The page. `failed` are the name and the error of each scan that has no figures.
    pub fn page(&self, failed: &[[String; 2]], provenance: Vec<(String, String)>) -> Page {
        let mut classes: Vec<&str> = Vec::new();
        for class in self.scans.iter().flat_map(|scan| &scan.whole.classes) {
            classes.extend((!classes.contains(&class.name.as_str())).then_some(class.name.as_str()));
        }
        let row = |CohortEntry { name, whole, marks, .. }: &CohortEntry| {
            let percent =
                |name: &&str| whole.classes.iter().find(|class| class.name == *name).and_then(|class| class.percent);
            let shares = classes.iter().map(|name| decimals(percent(name), 1)).collect();
            [vec![name.clone(), marks.clone()], density_cells(whole), shares].concat()
        };
        let header = ["scan", "note", "ml", "mean HU", "LAA-950 %", "Perc15 HU"].map(String::from);
        let header = header.into_iter().chain(classes.iter().map(|name| format!("{name} %")));
        let body = html! {
            h2 { "Whole lungs" }
            (Table { naming_columns: 2, ..Table::new(header, self.scans.iter().map(row)) })
            @if !failed.is_empty() {
                h2 { "Scans that failed" }
                (Facts(failed.iter().map(|[name, error]| (name.clone(), error.clone())).collect()))
            }
            h2 { "Scans" }
            @for scan in &self.scans { (scan.section) }
        };
        let (failures, total) = (failed.len(), failed.len() + self.scans.len());
        let warnings =
            (failures > 0).then(|| format!("{failures} of {total} scans failed; see the list under the table"));
        Page {
            title: "Lung quantification of a cohort".into(),
            warnings: warnings.into_iter().collect(),
            body,
            provenance,
        }
    }
}
