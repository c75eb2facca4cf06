//! The report of a study.

use std::collections::BTreeMap;

use lungaug_core::counted;
use lungaug_metrics::Estimate;
use lungaug_study::{ArmResult, PerturbedResult, StudyResults, TextTable};
use maud::{Html, html};

use crate::perturbed::{self, Series};
use crate::plot::MAX_LINES;
use crate::{IntervalPlot, IntervalRow, Line, LinePlot, Page, Table};

/// The parameters that set the level of a noise, as they start in a pipeline's text.
const NOISE_PARAMETERS: [&str; 2] = ["eta=", "std="];

/// A study's results as a page. `provenance` holds names and values for its last section.
///
/// An arm appears in the plot against noise level only if its pipeline spells out `eta` or `std`.
pub fn study_page(results: &StudyResults, provenance: Vec<(String, String)>) -> Page {
    let primary = results.table(0);
    let arms = results.arms.iter().map(|arm| vec![arm.name.clone(), arm.pipeline_text()]);
    let (other_metrics, by_class): (Vec<usize>, Vec<usize>) =
        (1..results.comparisons.len()).partition(|&index| results.comparisons[index].class.is_none());

    let body = html! {
        @for note in &results.notes { p { (note) } }
        h2 { "Findings" }
        p.note { "Each arm of the study is one augmentation pipeline, and the first arm is the baseline." }
        @for sentence in &results.conclusions { p { (sentence) } }
        p { "The pipeline of that arm:" }
        div.copy { p { code { (results.best.pipeline_text()) } } }
        h2 { (primary.title) }
        (html_table(primary))
        p.note { (results.method()) }
        div.beside { (score_plot(results)) (difference_plot(results)) }
        div.beside {
            @for plot in size_plots(results) { (plot) }
            @for plot in noise_plots(results) { (plot) }
        }
        @if let Some(contrasts) = results.contrast_table() {
            h2 { (contrasts.title) }
            (html_table(contrasts))
        }
        @if let Some(table) = results.perturbation_table() {
            h2 { (table.title) }
            (perturbation_plots(results, &results.comparisons[0].subject(), |row| row.result.test))
            (perturbation_plots(results, perturbed::VOLUME, |row| row.volume_percent))
            (html_table(table).folded())
            p.note {
                "The change is from the same arm's score without a perturbation. The difference is from the baseline's "
                "score under the same one. The volume is that of the predicted foreground."
            }
        }
        @if let Some(table) = results.agreement_table() {
            h2 { (table.title) }
            (html_table(table))
            p.note {
                "Each model labelled both reconstructions, and its two label maps were compared with each other. The "
                "difference and its test are of Dice, paired by seeds. Agreement is not accuracy: a model can be wrong "
                "in both alike."
            }
        }
        @if let Some(patients) = results.patient_table() {
            h2 { (patients.title) }
            (html_table(patients).folded())
        }
        h2 { "Other metrics" }
        (collapsible_tables(results, &other_metrics))
        h2 { "Metrics by class" }
        (collapsible_tables(results, &by_class))
        h2 { "Arms" }
        (Table { naming_columns: 2, ..Table::new(["arm", "augmentation pipeline"], arms) })
    };
    Page { title: results.title.clone(), warnings: results.caveats.clone(), body, provenance }
}

fn html_table(TextTable { header, rows, .. }: TextTable) -> Table {
    Table { header, rows, naming_columns: 2 }
}

/// The tables of the comparisons with these indices.
fn collapsible_tables(results: &StudyResults, indices: &[usize]) -> Html {
    html! {
        @for &index in indices {
            @let table = results.table(index);
            details { summary { (table.title) } (html_table(table)) }
        }
    }
}

/// One figure of each arm, under each perturbation.
fn perturbation_plots(results: &StudyResults, figure: &str, value: fn(&PerturbedResult) -> Option<Estimate>) -> Html {
    let perturbations: Vec<_> = results.under.iter().filter_map(|entry| entry.perturbation.as_ref()).collect();
    let series = |(arm, clean): (usize, &PerturbedResult)| Series {
        name: clean.result.arm.clone(),
        clean: value(clean),
        perturbed: results.under[1..].iter().map(|entry| value(&entry.rows[arm])).collect(),
    };
    perturbed::plots(figure, &perturbations, &Vec::from_iter(results.under[0].rows.iter().enumerate().map(series)))
}

fn largest_size(results: &StudyResults) -> usize {
    results.sizes[results.sizes.len() - 1]
}

/// Each arm's row in the primary metric, at the largest training set size.
fn rows_at_largest_size(results: &StudyResults) -> impl Iterator<Item = &ArmResult> {
    results.comparisons[0].rows.iter().filter(|row| row.size == largest_size(results))
}

/// Each arm's test score, with the score of each seed, patient or case behind it.
fn score_plot(results: &StudyResults) -> IntervalPlot {
    let plot_row = |row: &ArmResult| {
        let test = row.test?;
        let observations = row.values.values().copied().collect();
        Some(IntervalRow { name: row.arm.clone(), value: test.mean, interval: test.interval, observations })
    };
    let metric = results.comparisons[0].subject();
    let size = counted(largest_size(results), &format!("training {}", results.size_unit));
    let unit = results.comparisons[0].unit.word();
    IntervalPlot {
        title: format!("Test {metric} with {size} (grey: single {unit})"),
        x_label: metric,
        rows: rows_at_largest_size(results).filter_map(plot_row).collect(),
        reference: None,
    }
}

/// Each arm's paired difference from the baseline.
fn difference_plot(results: &StudyResults) -> IntervalPlot {
    let plot_row = |row: &ArmResult| {
        let difference = row.versus_baseline?.test.difference;
        let name = row.arm.clone();
        Some(IntervalRow { name, value: difference.mean, interval: difference.interval, observations: Vec::new() })
    };
    let size = counted(largest_size(results), &format!("training {}", results.size_unit));
    IntervalPlot {
        title: format!("Difference from the baseline with {size}"),
        x_label: format!("difference in {}", results.comparisons[0].subject()),
        rows: rows_at_largest_size(results).filter_map(plot_row).collect(),
        reference: Some(0.0),
    }
}

/// Each arm's test score against the training set size, if there are several sizes. Every plot has the baseline.
fn size_plots(results: &StudyResults) -> Vec<LinePlot> {
    if results.sizes.len() < 2 {
        return Vec::new();
    }
    let arm_line = |name: &str| {
        let rows = results.comparisons[0].rows.iter().filter(|row| row.arm == name);
        Line::through(name, rows.map(|row| (row.size as f64, row.test)).collect())
    };
    let lines: Vec<Line> = results.arms.iter().map(|arm| arm_line(&arm.name)).collect();
    let (baseline, others) = lines.split_at(1);
    let x_label = format!("training {}", results.size_unit);
    let plot = |others: &[Line]| line_plot(results, "training set size", &x_label, [baseline, others].concat());
    others.chunks(MAX_LINES - 1).map(plot).collect()
}

/// The test score against the noise level. A line joins arms whose pipelines differ only in their first noise level.
fn noise_plots(results: &StudyResults) -> Vec<LinePlot> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (arm, row) in results.arms.iter().zip(rows_at_largest_size(results)) {
        if let Some(NoiseLevel { before, level, after }) = NoiseLevel::find(&arm.augmentation) {
            families.entry((before, after)).or_default().push((level, row.test));
        }
    }
    let mut lines = Vec::new();
    for ((before, _), members) in families {
        if members.len() > 1 {
            lines.push(Line::through(&format!("{before}\u{2026})"), members));
        }
    }
    let plot = |lines: &[Line]| {
        // A single line has no legend, so the axis names it.
        let x_label = match lines {
            [only] => format!("noise level in {}", only.name),
            _ => "noise level".into(),
        };
        line_plot(results, "noise level", &x_label, lines.to_vec())
    };
    lines.chunks(MAX_LINES).map(plot).collect()
}

/// A pipeline's text, split around the value of its first noise parameter.
struct NoiseLevel<'a> {
    before: &'a str,
    level: f64,
    after: &'a str,
}

impl<'a> NoiseLevel<'a> {
    fn find(pipeline: &'a str) -> Option<Self> {
        let start = NOISE_PARAMETERS.iter().filter_map(|key| Some(pipeline.find(key)? + key.len())).min()?;
        let (before, rest) = pipeline.split_at(start);
        let (level, after) = rest.split_at(rest.find([',', ')']).unwrap_or(rest.len()));
        Some(Self { before, level: level.parse().ok()?, after })
    }
}

fn line_plot(results: &StudyResults, variable: &str, x_label: &str, lines: Vec<Line>) -> LinePlot {
    let metric = results.comparisons[0].subject();
    LinePlot { title: format!("Test {metric} against {variable}"), x_label: x_label.into(), y_label: metric, lines }
}
