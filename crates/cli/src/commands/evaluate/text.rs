//! An evaluation as tables for a terminal.

use lungaug::Evaluation;
use lungaug::metrics::{CellClass, ClassResult, Scores};
use lungaug::report::{mean_with_interval, with_interval};

use crate::console::score;

pub fn all(evaluation: &Evaluation) -> String {
    let scores = &evaluation.scores;
    let files = evaluation.files.iter().map(|file| format!("wrote {}\n", file.display())).collect();
    let parts = [table(evaluation), by_patient(scores), cells(evaluation), confusion(scores), files];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A row for each class, led by its label and name, with the other columns aligned right.
fn by_class<const N: usize>(
    scores: &Scores,
    header: [&str; N],
    cells: impl Fn(usize, &ClassResult) -> [String; N],
) -> String {
    let row = |(index, class): (usize, &ClassResult)| {
        [class.label.to_string(), class.name.clone()].into_iter().chain(cells(index, class)).collect()
    };
    let header = ["label", "name"].into_iter().chain(header).map(String::from).collect();
    let rows: Vec<Vec<String>> = [header].into_iter().chain(scores.classes.iter().enumerate().map(row)).collect();
    let widths: Vec<usize> =
        (0..N + 2).map(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max)).collect();
    let cell = |(column, (text, &width)): (usize, (&String, &usize))| match column {
        1 => format!("{text:<width$}"),
        _ => format!("{text:>width$}"),
    };
    rows.iter().map(|row| row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ") + "\n").collect()
}

pub fn table(evaluation: &Evaluation) -> String {
    let scores = &evaluation.scores;
    let classes = by_class(scores, ["F1", "precision", "accuracy (recall)", "pixels"], |_, class| {
        let (f1, pooled) = (with_interval(class.scores.f1, class.f1_interval, 3), class.scores);
        [f1, score(pooled.precision), score(class.accuracy), pooled.pixels.to_string()]
    });
    format!(
        "{}images: {}, patients: {}, scored: {}\n\n{classes}\n\
         accuracy {} (the commonest class alone: {})\nmean recall {}\nkappa {}\n",
        evaluation.split.map_or(String::new(), |split| format!("split: {split}, ")),
        scores.cases,
        scores.by_patient.len(),
        scores.region(),
        with_interval(scores.accuracy, scores.accuracy_interval, 3),
        score(scores.majority_accuracy),
        with_interval(scores.mean_recall, scores.mean_recall_interval, 3),
        with_interval(scores.kappa, scores.kappa_interval, 3),
    )
}

fn by_patient(scores: &Scores) -> String {
    let classes = by_class(scores, ["Dice", &scores.hd95_heading(), "missed images", "false alarms"], |_, class| {
        let [missed, false_alarms] = [class.missed, class.false_alarms].map(|count| count.to_string());
        [mean_with_interval(class.dice, 3), mean_with_interval(class.hd95, 1), missed, false_alarms]
    });
    let note = scores.accuracy_interval.map_or("", |_| " (all brackets are 95% intervals from resampling them)");
    format!("means over patients{note}\n{classes}")
}

fn cells(evaluation: &Evaluation) -> String {
    let Some((side, cells)) = evaluation.cell_side.zip(evaluation.scores.cells.as_ref()) else { return String::new() };
    let classes = by_class(&evaluation.scores, ["F1", "precision", "recall", "cells"], |index, _| {
        let CellClass { f1, f1_interval, precision, recall, cells, .. } = cells.classes[index];
        [with_interval(f1, f1_interval, 3), score(precision), score(recall), cells.to_string()]
    });
    format!("cells of {side}x{side}\n{classes}")
}

fn confusion(scores: &Scores) -> String {
    let labels = || scores.classes.iter().map(|class| class.label);
    let header: String = labels().map(|label| format!("{label:>12}")).collect();
    let row = |(label, counts): (u8, &Vec<u64>)| {
        format!("{label:>5}{}\n", counts.iter().map(|count| format!("{count:>12}")).collect::<String>())
    };
    format!(
        "pixels by true label (rows) and predicted label\n     {header}\n{}",
        labels().zip(&scores.confusion).map(row).collect::<String>()
    )
}
