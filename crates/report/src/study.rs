//! The page of a study.

use std::collections::BTreeMap;

use lungaug_core::counted;
use lungaug_study::{Comparison, Results, Row, TextTable};
use maud::{Markup, html};

use crate::{IntervalPlot, IntervalRow, Line, LinePlot, Page, Table};

/// A plot has colours for this many lines.
const MOST_LINES: usize = 6;
/// The parameters that set how strong a noise is.
const NOISE_LEVELS: [&str; 2] = ["eta=", "std="];

/// A study's results as a page. Each arm's pipeline must have its parameters spelt out.
pub fn study_page(results: &Results, provenance: Vec<(String, String)>) -> Page {
    let (main, largest) = (&results.comparisons[0], results.sizes[results.sizes.len() - 1]);
    let at_largest: Vec<&Row> = main.rows.iter().filter(|row| row.size == largest).collect();
    let (score, at) = (main.subject(), format!("with {}", counted(largest, results.size_unit)));
    let of_arm = |row: &&Row| {
        let observations = row.values.values().copied().collect();
        Some(IntervalRow { name: row.arm.clone(), value: row.test?.mean, interval: row.test?.interval, observations })
    };
    let of_difference = |row: &&Row| {
        let found = row.versus_baseline?.test.difference;
        Some(IntervalRow {
            name: row.arm.clone(),
            value: found.mean,
            interval: found.interval,
            observations: Vec::new(),
        })
    };
    let intervals = |title: String, x_label: String, rows, reference| IntervalPlot { title, x_label, rows, reference };
    let lines = |title: &str, x_label: &str, lines: &[Line]| LinePlot {
        title: format!("Test {score} against {title}"),
        x_label: x_label.into(),
        y_label: score.clone(),
        lines: lines.to_vec(),
    };
    let (by_size, by_noise) = (by_size(results, main), by_noise(results, &at_largest));
    let arms = Table::new(
        ["arm", "pipeline"],
        results.arms.iter().map(|arm| vec![arm.name.clone(), arm.augmentation.clone()]),
    );
    let (whole, classes): (Vec<usize>, Vec<usize>) =
        (1..results.comparisons.len()).partition(|&index| results.comparisons[index].class.is_none());

    let body = html! {
        @for note in &results.notes { p { (note) } }
        h2 { "Findings" }
        @for sentence in &results.conclusions { p { (sentence) } }
        p { "The pipeline of that arm:" }
        div.copy { p { code { (results.best.augmentation) } } }
        h2 { (results.table(0).title) }
        (table(results.table(0)))
        p.note { (results.method()) }
        div.beside {
            (intervals(format!("Test {score} {at}"), score.clone(), at_largest.iter().filter_map(of_arm).collect(), None))
            (intervals(format!("Difference from the baseline {at}"), format!("difference in {score}"), at_largest.iter().filter_map(of_difference).collect(), Some(0.0)))
        }
        div.beside {
            @for part in by_size.get(1..).unwrap_or_default().chunks(MOST_LINES - 1) {
                (lines("training size", results.size_unit, &[&by_size[..1], part].concat()))
            }
            @for part in by_noise.chunks(MOST_LINES) { (lines("noise level", "noise level", part)) }
        }
        @if let Some(contrasts) = results.contrast_table() { h2 { (contrasts.title) } (table(contrasts)) }
        @for (heading, indices) in [("Other scores", whole), ("By class", classes)] {
            h2 { (heading) }
            @for own in indices.into_iter().map(|index| results.table(index)) { details { summary { (own.title) } (table(own)) } }
        }
        h2 { "Arms" }
        (Table { naming_columns: 2, ..arms })
    };
    Page { title: results.title.clone(), warnings: Vec::new(), body, provenance }
}

fn table(TextTable { header, rows, .. }: TextTable) -> Markup {
    html! { (Table { header, rows, naming_columns: 2 }) }
}

fn line<'a>(name: &str, rows: impl Iterator<Item = (f64, &'a Row)>) -> Line {
    let mut found: Vec<_> = rows.filter_map(|(x, row)| Some(([x, row.test?.mean], row.test?.interval))).collect();
    found.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let (points, intervals) = found.into_iter().unzip();
    Line { name: name.into(), points, intervals }
}

/// A line for each arm, the baseline first, if there are several sizes.
fn by_size(results: &Results, main: &Comparison) -> Vec<Line> {
    let of_arm =
        |name: &str| line(name, main.rows.iter().filter(|row| row.arm == name).map(|row| (row.size as f64, row)));
    results.arms.iter().filter(|_| results.sizes.len() > 1).map(|arm| of_arm(&arm.name)).collect()
}

/// A line for each set of arms whose pipelines differ in nothing but their first level of noise.
fn by_noise(results: &Results, rows: &[&Row]) -> Vec<Line> {
    let mut families = BTreeMap::<_, Vec<(f64, &Row)>>::new();
    for (arm, &row) in results.arms.iter().zip(rows) {
        let start = NOISE_LEVELS.iter().filter_map(|key| Some(arm.augmentation.find(key)? + key.len())).min();
        let Some((before, rest)) = start.map(|start| arm.augmentation.split_at(start)) else { continue };
        let (level, after) = rest.split_at(rest.find([',', ')']).unwrap_or(rest.len()));
        families.entry((before, after)).or_default().extend(level.parse().ok().map(|level| (level, row)));
    }
    let family =
        |((before, _), members): ((&str, &str), Vec<_>)| line(&format!("{before}\u{2026})"), members.into_iter());
    families.into_iter().filter(|(_, members)| members.len() > 1).map(family).collect()
}
