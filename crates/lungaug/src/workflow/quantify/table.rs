//! `regions.csv`: for each scan and region, a row for all its lung and one for each class, and then the findings.

use lungaug_io::csv_text;
use lungaug_lung::{Finding, Region};
use serde::Serialize;

use super::QuantifySummary;
use crate::workflow::Failure;

const HEADER: [&str; 26] = [
    "scan",
    "region",
    "label",
    "class",
    "ml",
    "percent",
    "mean_hu",
    "laa950_percent",
    "perc15_hu",
    "percent_of",
    "volume_is_estimate",
    "doubtful_lungs",
    "warning_codes",
    "warnings",
    "error",
    "normalised_laa950_percent",
    "normalised_perc15_hu",
    "laa856_percent",
    "haa_percent",
    "mass_g",
    "extrapulmonary",
    "added_lung_ml",
    "kernel",
    "sharpness",
    "noise_hu",
    "slice_thickness_mm",
];

/// The cells that differ between the rows of one scan.
#[derive(Default)]
struct RowCells<'a> {
    region: &'a str,
    label: Option<u8>,
    class: &'a str,
    ml: Option<f64>,
    percent: Option<f64>,
    /// In the row for all the lung of a region.
    densities: Option<&'a Region>,
    /// In the rows of a finding.
    extrapulmonary: Option<bool>,
}

/// The table of some named scans, and after them a row for each that failed.
pub fn regions_csv<'a>(scans: impl IntoIterator<Item = (&'a str, &'a QuantifySummary)>, failed: &[Failure]) -> Vec<u8> {
    let mut rows = vec![HEADER.map(String::from).to_vec()];
    for (name, summary) in scans {
        rows.extend(scan_rows(name, summary));
    }
    for failure in failed {
        let cell = |heading: &str| match heading {
            "scan" => failure.name.clone(),
            "error" => failure.error.clone(),
            _ => String::new(),
        };
        rows.push(HEADER.map(cell).to_vec());
    }
    csv_text(rows)
}

/// Every row has the codes of the scan's warnings, so that it can be filtered by them. The first has their text too.
fn scan_rows(name: &str, summary: &QuantifySummary) -> Vec<Vec<String>> {
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code).collect();
    let messages: Vec<&str> = summary.warnings.iter().map(|warning| warning.message.as_str()).collect();
    let number = |figure: Option<f64>| figure.map_or(String::new(), |figure| format!("{figure:.3}"));
    let row = |(index, figures): (usize, RowCells)| {
        let density = |figure: fn(&Region) -> Option<f64>| number(figures.densities.and_then(figure));
        let cells: [String; HEADER.len()] = [
            name.into(),
            figures.region.into(),
            figures.label.map_or(String::new(), |label| label.to_string()),
            figures.class.into(),
            number(figures.ml),
            number(figures.percent),
            density(|region| region.mean_hu),
            density(|region| region.laa950_percent),
            density(|region| region.perc15_hu),
            json_word(summary.percent_of),
            summary.volume_is_estimate.to_string(),
            summary.lungs.doubtful.to_string(),
            codes.join(" "),
            if index == 0 { messages.join(" | ") } else { String::new() },
            String::new(),
            density(|region| Some(region.normalised?.laa950_percent)),
            density(|region| Some(region.normalised?.perc15_hu)),
            density(|region| region.laa856_percent),
            density(|region| region.haa_percent),
            density(|region| region.mass_g),
            figures.extrapulmonary.map_or(String::new(), |is_outside| is_outside.to_string()),
            number(summary.lungs.added_ml),
            summary.acquisition.kernel.clone().unwrap_or_default(),
            number(summary.acquisition.sharpness),
            number(summary.acquisition.noise_hu),
            number(summary.acquisition.slice_thickness_mm),
        ];
        cells.to_vec()
    };
    let findings = summary.findings.iter().flat_map(finding_figures);
    summary.regions.iter().flat_map(region_figures).chain(findings).enumerate().map(row).collect()
}

fn region_figures(region: &Region) -> Vec<RowCells<'_>> {
    let row = |class| RowCells { region: &region.region, class, ..RowCells::default() };
    let mut rows = vec![RowCells { ml: region.ml, densities: Some(region), ..row("all lung") }];
    if region.disease_percent.is_some() {
        rows.push(RowCells { percent: region.disease_percent, ..row("all disease") });
    }
    for class in &region.classes {
        rows.push(RowCells { label: Some(class.label), ml: class.ml, percent: class.percent, ..row(&class.name) });
    }
    rows
}

fn finding_figures(finding: &Finding) -> impl Iterator<Item = RowCells<'_>> {
    let volumes = [("whole scan", finding.ml), ("patient right", finding.right_ml), ("patient left", finding.left_ml)];
    volumes.into_iter().filter(|(_, ml)| ml.is_some()).map(|(region, ml)| RowCells {
        region,
        label: Some(finding.label),
        class: &finding.name,
        ml,
        extrapulmonary: Some(finding.extrapulmonary),
        ..RowCells::default()
    })
}

/// A variant as JSON spells it.
fn json_word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
