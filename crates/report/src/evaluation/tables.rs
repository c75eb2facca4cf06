use lungaug_metrics::{Breakdown, CellClass, CellScores, ClassResult, Scores};
use maud::{Markup, html};

use crate::{Facts, Table, decimals, mean_with_interval, with_interval};

const MOST_PATIENTS: usize = 30;

fn facts<const N: usize>(facts: [(&str, String); N]) -> Facts {
    Facts(facts.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub fn overall(scores: &Scores) -> Facts {
    facts([
        ("images", scores.cases.to_string()),
        ("patients", scores.by_patient.len().to_string()),
        ("scored", scores.region()),
        ("accuracy", with_interval(scores.accuracy, scores.accuracy_interval, 3)),
        ("accuracy of the commonest class alone", decimals(scores.majority_accuracy, 3)),
        ("mean recall", with_interval(scores.mean_recall, scores.mean_recall_interval, 3)),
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
    Table::new(["class", "label", "F1", "precision", "accuracy (recall)", "pixels"], scores.classes.iter().map(row))
}

pub fn cells(scores: &Scores, cells: &CellScores) -> Markup {
    let row = |(class, found): (&ClassResult, &CellClass)| {
        let (f1, rest) = (with_interval(found.f1, found.f1_interval, 3), [found.precision, found.recall]);
        [&[class.name.clone(), f1][..], &rest.map(|score| decimals(score, 3)), &[found.cells.to_string()]].concat()
    };
    html! {
        (facts([
            ("accuracy", decimals(cells.accuracy, 3)),
            ("accuracy of the commonest class alone", decimals(cells.majority_accuracy, 3)),
            ("Cohen's kappa", decimals(cells.kappa, 3)),
        ]))
        (Table::new(["class", "F1", "precision", "recall", "cells"], scores.classes.iter().zip(&cells.classes).map(row)))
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
    let header = ["class", "patients", "Dice", &scores.hd95_heading(), "missed images", "false alarms"];
    Table::new(header, scores.classes.iter().map(row))
}

/// Each patient's scores, from the lowest mean Dice up.
pub fn patients(scores: &Scores) -> Markup {
    let mut patients: Vec<&Breakdown> = scores.by_patient.iter().collect();
    patients.sort_by(|a, b| a.mean_dice.unwrap_or(f64::MAX).total_cmp(&b.mean_dice.unwrap_or(f64::MAX)));
    let with_hd95 = || scores.classes.iter().enumerate().filter(|(_, class)| class.hd95.is_some());
    let header = ["patient", "accuracy", "mean Dice"]
        .map(String::from)
        .into_iter()
        .chain(scores.classes.iter().map(|class| format!("Dice, {}", class.name)))
        .chain(with_hd95().map(|(_, class)| format!("{}, {}", scores.hd95_heading(), class.name)));
    let row = |patient: &&Breakdown| {
        let shares = [patient.accuracy, patient.mean_dice].into_iter().chain(patient.classes.iter().map(|c| c.dice));
        let distances = with_hd95().map(|(index, _)| decimals(patient.classes[index].hd95, 1));
        [patient.patient.clone()].into_iter().chain(shares.map(|share| decimals(share, 3))).chain(distances).collect()
    };
    html! {
        (Table::new(header, patients.iter().take(MOST_PATIENTS).map(row)))
        @if patients.len() > MOST_PATIENTS {
            p.note { "These are the " (MOST_PATIENTS) " lowest of " (patients.len()) ". patients.csv has them all." }
        }
    }
}
