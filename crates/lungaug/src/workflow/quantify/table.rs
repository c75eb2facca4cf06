//! `regions.csv`: for each scan and region, a row for all its lung and one for each class.

use lungaug_io::csv_text;
use lungaug_lung::Region;
use serde::Serialize;

use super::QuantifySummary;
use crate::workflow::Failure;

const HEADER: [&str; 15] = [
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
];

/// The cells that differ between the rows of one region.
#[derive(Default)]
struct Figures<'a> {
    label: Option<u8>,
    class: &'a str,
    ml: Option<f64>,
    percent: Option<f64>,
    mean_hu: Option<f64>,
    laa950_percent: Option<f64>,
    perc15_hu: Option<f64>,
}

/// The table of some named scans, and after them a row for each that failed.
pub fn regions_csv<'a>(scans: impl IntoIterator<Item = (&'a str, &'a QuantifySummary)>, failed: &[Failure]) -> Vec<u8> {
    let mut rows = vec![HEADER.map(String::from).to_vec()];
    for (name, summary) in scans {
        rows.extend(scan_rows(name, summary));
    }
    for failure in failed {
        let mut row = vec![String::new(); HEADER.len()];
        row[0] = failure.name.clone();
        row[HEADER.len() - 1] = failure.error.clone();
        rows.push(row);
    }
    csv_text(rows)
}

/// Every row has the codes of the scan's warnings, so that it can be filtered by them. The first has their text too.
fn scan_rows(name: &str, summary: &QuantifySummary) -> Vec<Vec<String>> {
    let codes: Vec<&str> = summary.warnings.iter().map(|warning| warning.code).collect();
    let messages: Vec<&str> = summary.warnings.iter().map(|warning| warning.message.as_str()).collect();
    let number = |figure: Option<f64>| figure.map_or(String::new(), |figure| format!("{figure:.3}"));
    let mut rows = Vec::new();
    for region in &summary.regions {
        for figures in region_figures(region) {
            let cells: [String; HEADER.len()] = [
                name.into(),
                region.region.into(),
                figures.label.map_or(String::new(), |label| label.to_string()),
                figures.class.into(),
                number(figures.ml),
                number(figures.percent),
                number(figures.mean_hu),
                number(figures.laa950_percent),
                number(figures.perc15_hu),
                json_word(summary.percent_of),
                summary.volume_is_estimate.to_string(),
                summary.lungs.doubtful.to_string(),
                codes.join(" "),
                if rows.is_empty() { messages.join(" | ") } else { String::new() },
                String::new(),
            ];
            rows.push(cells.to_vec());
        }
    }
    rows
}

fn region_figures(region: &Region) -> Vec<Figures<'_>> {
    let &Region { ml, mean_hu, laa950_percent, perc15_hu, disease_percent, .. } = region;
    let mut rows = vec![Figures { class: "all lung", ml, mean_hu, laa950_percent, perc15_hu, ..Figures::default() }];
    if disease_percent.is_some() {
        rows.push(Figures { class: "all disease", percent: disease_percent, ..Figures::default() });
    }
    rows.extend(region.classes.iter().map(|class| Figures {
        label: Some(class.label),
        class: &class.name,
        ml: class.ml,
        percent: class.percent,
        ..Figures::default()
    }));
    rows
}

/// A variant as JSON spells it.
fn json_word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
