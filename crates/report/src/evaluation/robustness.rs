//! A model's scores under perturbations, and the agreement of two sets of label maps.

use lungaug_metrics::{ClassAgreement, ClassResult, Estimate, Scores, paired_t_test};
use lungaug_study::PerturbedScores;
use maud::{Html, html};

use crate::perturbed::{self, Series};
use crate::{Table, decimals, mean_with_interval, with_interval};

/// The classes of the reference, other than the background.
fn findings(scores: &Scores) -> impl Iterator<Item = &ClassResult> {
    scores.classes.iter().filter(|class| !class.background && class.dice.is_some())
}

fn mean_dice(scores: &Scores, label: u8) -> Option<Estimate> {
    scores.classes.iter().find(|class| class.label == label)?.dice
}

/// The mean over patients of their Dice in `perturbed` minus that in `clean`.
fn dice_change(clean: &Scores, perturbed: &Scores, label: u8) -> Option<Estimate> {
    let pairs = perturbed.by_patient.iter().zip(&clean.by_patient).filter_map(|(after, before)| {
        let [after, before] = [after, before].map(|patient| patient.classes.iter().find(|class| class.label == label));
        after?.dice.zip(before?.dice)
    });
    Some(paired_t_test(pairs)?.difference)
}

/// Each class's Dice and volume without a perturbation and under each, if there are any.
pub fn perturbation_table(clean: &Scores, under: &[PerturbedScores]) -> Option<Table> {
    let mut rows = Vec::new();
    for class in findings(clean) {
        let row = |perturbation: String, scores: &Scores, change: String| {
            let dice = mean_with_interval(mean_dice(scores, class.label), 3);
            vec![class.name.clone(), perturbation, dice, change, decimals(scores.volume_percent(&[class.label]), 1)]
        };
        rows.push(row("none".into(), clean, String::new()));
        for PerturbedScores { perturbation, scores } in under {
            rows.push(row(perturbation.name(), scores, mean_with_interval(dice_change(clean, scores, class.label), 3)));
        }
    }
    let header = ["class", "perturbation", "mean Dice", "change", perturbed::VOLUME];
    (!under.is_empty()).then(|| Table { naming_columns: 2, ..Table::new(header, rows) })
}

/// Each class's Dice and volume against the perturbations.
pub fn perturbation_plots(clean: &Scores, under: &[PerturbedScores]) -> Html {
    let perturbations: Vec<_> = under.iter().map(|entry| &entry.perturbation).collect();
    let plots = |figure: &str, value: fn(&Scores, u8) -> Option<Estimate>| {
        let series = |class: &ClassResult| Series {
            name: class.name.clone(),
            clean: value(clean, class.label),
            perturbed: under.iter().map(|entry| value(&entry.scores, class.label)).collect(),
        };
        perturbed::plots(figure, &perturbations, &Vec::from_iter(findings(clean).map(series)))
    };
    let volume =
        |scores: &Scores, label| Some(Estimate { mean: scores.volume_percent(&[label])?, interval: None, count: 1 });
    html! { (plots("mean Dice", mean_dice)) (plots(perturbed::VOLUME, volume)) }
}

/// How far two sets of label maps agree in each class, if there is any.
pub fn agreement_table(agreement: &[ClassAgreement]) -> Option<Table> {
    // With few patients, a t interval reaches beyond the values that are possible.
    let within = |estimate: Estimate, [least, most]: [f64; 2], digits| {
        with_interval(estimate.mean, estimate.interval.map(|ends| ends.map(|end| end.clamp(least, most))), digits)
    };
    let row = |class: &ClassAgreement| {
        vec![
            class.name.clone(),
            class.dice.count.to_string(),
            within(class.dice, [0.0, 1.0], 3),
            within(class.volume_difference_percent, [-200.0, 200.0], 1),
            within(class.absolute_volume_difference_percent, [0.0, 200.0], 1),
        ]
    };
    let header = ["class", "patients", "mean Dice", "volume difference, %", "absolute difference, %"];
    (!agreement.is_empty()).then(|| Table::new(header, agreement.iter().map(row)))
}
