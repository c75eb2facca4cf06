//! The CSV: for each scan and region, a row for all its lung and one for each class.

use lungaug_io::csv_text;
use serde::Serialize;

use super::QuantifySummary;
use crate::workflow::Failure;

const HEADER: [&str; 13] = [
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
    "error",
];

pub fn table<'a>(scans: impl IntoIterator<Item = (&'a str, &'a QuantifySummary)>, failed: &[Failure]) -> Vec<u8> {
    let mut rows = vec![HEADER.map(String::from).to_vec()];
    for (name, summary) in scans {
        let marks = [
            word(summary.percent_of),
            summary.volume_is_estimate.to_string(),
            summary.lungs.doubtful.to_string(),
            String::new(),
        ];
        for region in &summary.regions {
            let mut add = |label: Option<u8>, class: &str, figures: [Option<f64>; 5]| {
                let names = [name, region.region, &label.map_or(String::new(), |label| label.to_string()), class]
                    .map(String::from);
                let figures = figures.map(|figure| figure.map_or(String::new(), |figure| format!("{figure:.3}")));
                rows.push([&names[..], &figures, &marks].concat());
            };
            add(None, "all lung", [region.ml, None, region.mean_hu, region.laa950_percent, region.perc15_hu]);
            if region.disease_percent.is_some() {
                add(None, "all disease", [None, region.disease_percent, None, None, None]);
            }
            region
                .classes
                .iter()
                .for_each(|class| add(Some(class.label), &class.name, [class.ml, class.percent, None, None, None]));
        }
    }
    for Failure { name, error } in failed {
        rows.push([vec![name.clone()], vec![String::new(); HEADER.len() - 2], vec![error.clone()]].concat());
    }
    csv_text(rows)
}

/// A variant as JSON spells it.
fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
