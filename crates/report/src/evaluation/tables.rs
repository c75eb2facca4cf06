//! The tables of an evaluation's report.

use lungaug_metrics::{CellClass, CellScores, ClassResult, Scores};
use maud::{Html, html};

use crate::{Facts, Table, decimals, mean_with_interval, with_interval};

fn facts<const N: usize>(facts: [(&str, String); N]) -> Facts {
    Facts(facts.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub fn overall(scores: &Scores) -> Facts {
    facts([
        ("images", scores.cases.to_string()),
        ("patients", scores.by_patient.len().to_string()),
        ("region scored", scores.region()),
        ("mean Dice of the foreground, over patients", mean_with_interval(scores.mean_dice, 3)),
        ("mean recall without the background", with_interval(scores.mean_recall, scores.mean_recall_interval, 3)),
        ("accuracy", with_interval(scores.accuracy, scores.accuracy_interval, 3)),
        ("accuracy of always predicting the majority class", decimals(scores.majority_accuracy, 3)),
        ("Cohen's kappa", with_interval(scores.kappa, scores.kappa_interval, 3)),
    ])
}

pub fn classes(scores: &Scores) -> Table {
    let row = |class: &ClassResult| {
        vec![
            class.name.clone(),
            class.label.to_string(),
            with_interval(class.scores.f1, class.f1_interval, 3),
            decimals(class.scores.precision, 3),
            with_interval(class.accuracy, class.accuracy_interval, 3),
            class.scores.pixels.to_string(),
        ]
    };
    Table::new(
        ["class", "label", "F1 (Dice)", "precision", "recall", "reference pixels"],
        scores.classes.iter().map(row),
    )
}

pub fn cells(scores: &Scores, cells: &CellScores) -> Html {
    let row = |(class, on_cells): (&ClassResult, &CellClass)| {
        vec![
            class.name.clone(),
            with_interval(on_cells.f1, on_cells.f1_interval, 3),
            decimals(on_cells.precision, 3),
            decimals(on_cells.recall, 3),
            on_cells.cells.to_string(),
        ]
    };
    let rows = scores.classes.iter().zip(&cells.classes).map(row);
    html! {
        (facts([
            ("accuracy", decimals(cells.accuracy, 3)),
            ("accuracy of always predicting the majority class", decimals(cells.majority_accuracy, 3)),
            ("Cohen's kappa", decimals(cells.kappa, 3)),
        ]))
        (Table::new(["class", "F1 (Dice)", "precision", "recall", "cells"], rows))
    }
}

pub fn patient_means(scores: &Scores) -> Table {
    let row = |class: &ClassResult| {
        vec![
            class.name.clone(),
            class.dice.map_or(0, |dice| dice.count).to_string(),
            mean_with_interval(class.dice, 3),
            mean_with_interval(class.hd95, 1),
            class.missed.to_string(),
            class.false_alarms.to_string(),
        ]
    };
    let header = ["class", "patients", "mean Dice", &scores.hd95_heading(), "missed images", "false-positive images"];
    Table::new(header, scores.classes.iter().filter(|class| !class.background).map(row))
}
