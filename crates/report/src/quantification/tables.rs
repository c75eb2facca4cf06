//! The tables of one scan's figures.

use lungaug_lung::{ClassFigures, Finding, RIND_MM, Region, RegionKind};
use maud::{Html, html};

use super::ScanReport;
use crate::{Table, decimals};

/// The headings of [`density_cells`], after that of the volume.
pub const DENSITY_HEADER: [&str; 8] = [
    "mass g",
    "mean HU",
    "LAA-950 %",
    "Perc15 HU",
    "normalised LAA-950 %",
    "normalised Perc15 HU",
    "LAA-856 %",
    "HAA %",
];

impl ScanReport {
    pub(super) fn findings_table(&self) -> Html {
        let row = |finding: &Finding| {
            let place = if finding.extrapulmonary { "outside the lung" } else { "lung finding" };
            let volumes = [finding.ml, finding.right_ml, finding.left_ml].map(|ml| decimals(ml, 1));
            [finding.name.clone(), place.into()].into_iter().chain(volumes).collect()
        };
        let header = ["finding", "role", self.volume_heading(), "right", "left"];
        html! {
            @if self.findings.iter().any(|finding| finding.ml.is_some()) {
                h2 { "Findings in the whole scan" }
                (Table { naming_columns: 2, ..Table::new(header, self.findings.iter().map(row)) })
            }
        }
    }

    pub(super) fn volume_and_density(&self) -> Html {
        let Some(whole) = self.regions.first().filter(|whole| whole.ml.or(whole.mean_hu).is_some()) else {
            return html! {};
        };
        let header = ["region", self.volume_heading()].into_iter().chain(DENSITY_HEADER);
        let rows = self.regions.iter().map(|region| [vec![title(region)], density_cells(region)].concat());
        let has = |kind: RegionKind| self.regions.iter().any(|region| region.kind == kind);
        html! {
            h2 { "Volume and density" }
            (Table::new(header, rows))
            p.note {
                "LAA-950 and LAA-856 are the lung below -950 and -856 HU, and HAA that from -600 to -250 HU. \
                 15% of the lung lies at or below Perc15."
                @if whole.normalised.is_some() {
                    " The normalised figures are those of the scan with its kernel brought to the reference."
                } @else {
                    " The kernel could not be normalised: that needs HU, a spacing, fine pixels and enough lung."
                }
                @if has(RegionKind::Third) { " The thirds are of equal volume." }
                @if has(RegionKind::Depth) { " The rind is the outer " (RIND_MM) " mm." }
            }
        }
    }

    /// The tables of each class's percent and millilitres, with a column for each region.
    pub(super) fn class_tables(&self) -> Html {
        let Some(whole) = self.regions.first().filter(|whole| !whole.classes.is_empty()) else { return html! {} };
        let header = || ["class".into()].into_iter().chain(self.regions.iter().map(title));
        let row = |name: &str, cell: &dyn Fn(&Region) -> Option<f64>| {
            [name.into()].into_iter().chain(self.regions.iter().map(|region| decimals(cell(region), 1))).collect()
        };
        let rows = |figure: fn(&ClassFigures) -> Option<f64>| {
            let classes = whole.classes.iter().enumerate();
            classes.map(move |(index, class)| row(&class.name, &|region| region.classes.get(index).and_then(figure)))
        };
        let disease = whole.disease_percent.map(|_| row("all disease", &|region| region.disease_percent));
        html! {
            h2 { "Classes in the lung" }
            h3 { "Percent of " (self.percent_of) }
            (Table::new(header(), rows(|class| class.percent).chain(disease)))
            @if whole.classes.iter().any(|class| class.ml.is_some()) {
                h3 { "Millilitres" @if self.volume_is_estimate { " (estimates)" } }
                (Table::new(header(), rows(|class| class.ml)))
            }
        }
    }

    fn volume_heading(&self) -> &'static str {
        if self.volume_is_estimate { "est. ml" } else { "ml" }
    }
}

fn title(Region { region, kind, .. }: &Region) -> String {
    match kind {
        RegionKind::Whole => "whole lung".into(),
        RegionKind::Third => format!("{region} third"),
        _ => region.clone(),
    }
}

/// A region's millilitres, and then the figures of [`DENSITY_HEADER`].
pub fn density_cells(region: &Region) -> Vec<String> {
    vec![
        decimals(region.ml, 0),
        decimals(region.mass_g, 0),
        decimals(region.mean_hu, 0),
        decimals(region.laa950_percent, 2),
        decimals(region.perc15_hu, 0),
        decimals(region.normalised.map(|normalised| normalised.laa950_percent), 2),
        decimals(region.normalised.map(|normalised| normalised.perc15_hu), 0),
        decimals(region.laa856_percent, 1),
        decimals(region.haa_percent, 1),
    ]
}
