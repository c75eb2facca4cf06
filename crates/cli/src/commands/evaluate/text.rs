//! An evaluation as tables for a terminal.

use std::ops::Range;

use lungaug::Evaluation;
use lungaug::metrics::{CellClass, ClassResult, Scores};
use lungaug::report::{
    Table, agreement_table, lesion_table, mean_with_interval, patient_table, perturbation_table, volume_table,
    with_interval,
};

use crate::console::score;

/// The most rows of the table by patient.
const MAX_PATIENT_ROWS: usize = 20;

/// Every table of an evaluation, and the files that were written.
pub fn all(evaluation: &Evaluation) -> String {
    let scores = &evaluation.scores;
    let mut sections = vec![table(evaluation), by_patient(scores)];
    sections.extend(volumes(scores));
    sections.extend(lesion_table(scores).map(|table| titled("lesions (connected components)", table)));
    sections.push(patients(scores));
    sections.extend(cells(evaluation));
    sections.push(confusion(scores));
    sections.extend(perturbation_table(scores, &evaluation.under).map(|table| titled("under perturbations", table)));
    let agreement = agreement_table(&evaluation.agreement);
    sections
        .extend(agreement.map(|table| titled("agreement, over the patients who have the class in either map", table)));
    if !evaluation.files.is_empty() {
        sections.push(evaluation.files.iter().map(|file| format!("wrote {}\n", file.display())).collect());
    }
    sections.join("\n")
}

/// A table with a row for each class: its label, its name, and the columns that `values` returns for it, if any.
fn by_class<const N: usize>(
    scores: &Scores,
    header: [&str; N],
    values: impl Fn(usize, &ClassResult) -> Option<[String; N]>,
) -> String {
    let mut rows: Vec<Vec<String>> = vec![["label", "name"].into_iter().chain(header).map(String::from).collect()];
    for (index, class) in scores.classes.iter().enumerate() {
        if let Some(values) = values(index, class) {
            rows.push([class.label.to_string(), class.name.clone()].into_iter().chain(values).collect());
        }
    }
    aligned(&rows, 1..2)
}

/// A table of the report, under a title.
pub fn titled(title: &str, Table { header, mut rows, naming_columns }: Table) -> String {
    rows.insert(0, header);
    format!("{title}\n{}", aligned(&rows, 0..naming_columns))
}

/// Pads each column to its widest entry. Names are aligned left, and everything else right.
fn aligned(rows: &[Vec<String>], name_columns: Range<usize>) -> String {
    let pad = |(column, text): (usize, &String)| {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        if name_columns.contains(&column) { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ") + "\n").collect()
}

/// The scores that are pooled over the pixels of all images, and the summary figures.
pub fn table(evaluation: &Evaluation) -> String {
    let scores = &evaluation.scores;
    let split = evaluation.split.map_or(String::new(), |split| format!("split: {split}, "));
    let classes = by_class(scores, ["F1", "precision", "accuracy (recall)", "pixels"], |_, class| {
        let f1 = with_interval(class.scores.f1, class.f1_interval, 3);
        Some([f1, score(class.scores.precision), score(class.accuracy), class.scores.pixels.to_string()])
    });
    let accuracy = with_interval(scores.accuracy, scores.accuracy_interval, 3);
    let mean_dice = mean_with_interval(scores.mean_dice, 3);
    let majority = score(scores.majority_accuracy);
    let mean_recall = with_interval(scores.mean_recall, scores.mean_recall_interval, 3);
    let kappa = with_interval(scores.kappa, scores.kappa_interval, 3);
    format!(
        "{split}images: {}, patients: {}, scored: {}\n\n{classes}\n\
         mean Dice of the foreground, over patients {mean_dice}\n\
         mean recall without the background {mean_recall}\n\
         accuracy {accuracy} (always predicting the majority class: {majority})\n\
         Cohen's kappa {kappa}\n",
        scores.cases,
        scores.by_patient.len(),
        scores.region(),
    )
}

fn by_patient(scores: &Scores) -> String {
    let header = ["mean Dice", &scores.hd95_heading(), "missed images", "false-positive images"];
    let classes = by_class(scores, header, |_, class| {
        let dice = mean_with_interval(class.dice, 3);
        let hd95 = mean_with_interval(class.hd95, 1);
        (!class.background).then(|| [dice, hd95, class.missed.to_string(), class.false_alarms.to_string()])
    });
    let has_intervals = scores.accuracy_interval.is_some();
    let note = if has_intervals { " (all brackets are 95% confidence intervals)" } else { "" };
    format!("means over patients{note}\n{classes}")
}

fn volumes(scores: &Scores) -> Option<String> {
    let table = volume_table(scores).map(|table| titled("volumes (the bias is predicted minus reference)", table));
    let text: String = table.into_iter().chain(scores.volume_notes().into_iter().map(|note| note + "\n")).collect();
    (!text.is_empty()).then_some(text)
}

fn patients(scores: &Scores) -> String {
    let mut table = patient_table(scores);
    let rest = table.split_off(MAX_PATIENT_ROWS);
    let more = rest.map(|rest| format!("and {} more, which --json and patients.csv hold\n", rest.rows.len()));
    titled("patients, from the lowest mean Dice", table) + &more.unwrap_or_default()
}

fn cells(evaluation: &Evaluation) -> Option<String> {
    let side = evaluation.cell_side?;
    let cells = evaluation.scores.cells.as_ref()?;
    let classes = by_class(&evaluation.scores, ["F1", "precision", "recall", "cells"], |index, _| {
        let CellClass { f1, f1_interval, precision, recall, cells, .. } = cells.classes[index];
        Some([with_interval(f1, f1_interval, 3), score(precision), score(recall), cells.to_string()])
    });
    Some(format!("grid cells of {side}x{side} pixels\n{classes}"))
}

fn confusion(scores: &Scores) -> String {
    let header: String = scores.classes.iter().map(|class| format!("{:>12}", class.label)).collect();
    let mut text =
        format!("confusion matrix: pixels by true label (rows) and predicted label (columns)\n     {header}\n");
    for (class, counts) in scores.classes.iter().zip(&scores.confusion) {
        let counts: String = counts.iter().map(|count| format!("{count:>12}")).collect();
        text += &format!("{:>5}{counts}\n", class.label);
    }
    text
}
