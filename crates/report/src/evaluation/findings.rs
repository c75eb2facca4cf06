//! The tables of volumes, lesions and patients, which the page and the terminal both show.

use lungaug_metrics::{Breakdown, ClassBreakdown, ClassResult, LesionCounts, Scores, VolumeAgreement};

use crate::{Table, decimals};

const LESION_HEADER: [&str; 3] = ["found", "missed", "false"];

/// The decimals that show about three digits of a class's usual volume.
fn volume_decimals(agreement: Option<VolumeAgreement>) -> usize {
    match agreement.map_or(0.0, |agreement| agreement.mean_ml.max(agreement.mean_predicted_ml)) {
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    }
}

fn lesion_cells(lesions: Option<LesionCounts>) -> [String; 3] {
    match lesions {
        Some(LesionCounts { found, missed, false_positives }) => {
            [found, missed, false_positives].map(|count| count.to_string())
        }
        None => [(); 3].map(|()| decimals(None, 0)),
    }
}

/// The Bland-Altman figures of each class, if any volume is known.
pub fn volume_table(scores: &Scores) -> Option<Table> {
    let row = |class: &ClassResult| {
        let VolumeAgreement { mean_ml, mean_predicted_ml, bias_ml, limits_ml } = class.volume?;
        let digits = volume_decimals(class.volume);
        let interval = bias_ml.interval.map(|[low, high]| format!(" [{low:+.digits$}, {high:+.digits$}]"));
        let limits = limits_ml.map(|[low, high]| format!("{low:+.digits$} to {high:+.digits$}"));
        Some(vec![
            class.name.clone(),
            bias_ml.count.to_string(),
            decimals(mean_ml, digits),
            decimals(mean_predicted_ml, digits),
            format!("{:+.digits$}{}", bias_ml.mean, interval.unwrap_or_default()),
            limits.unwrap_or_else(|| decimals(None, 0)),
        ])
    };
    let header = ["class", "patients", "mean mL", "mean predicted mL", "bias (mL)", "95% limits of agreement (mL)"];
    Some(Table::new(header, scores.classes.iter().filter_map(row))).filter(|table| !table.rows.is_empty())
}

/// The lesions of each foreground class, if any were counted.
pub fn lesion_table(scores: &Scores) -> Option<Table> {
    let row = |class: &ClassResult| {
        let LesionCounts { found, missed, false_positives } = class.lesions?;
        let sensitivity = (found + missed > 0).then(|| found as f64 / (found + missed) as f64);
        let mut cells = vec![class.name.clone()];
        cells.extend(lesion_cells(class.lesions));
        cells.extend([decimals(sensitivity, 3), decimals(false_positives as f64 / scores.cases as f64, 2)]);
        Some(cells)
    };
    let header = ["class"].into_iter().chain(LESION_HEADER).chain(["sensitivity", "false per image"]);
    Some(Table::new(header, scores.classes.iter().filter_map(row))).filter(|table| !table.rows.is_empty())
}

/// A row for each class that a patient has in either map, without the background. The lowest mean Dice comes first.
pub fn patient_table(scores: &Scores) -> Table {
    let mut patients: Vec<&Breakdown> = scores.by_patient.iter().collect();
    let sort_key = |patient: &Breakdown| patient.mean_dice.unwrap_or(f64::MAX);
    patients.sort_by(|a, b| sort_key(a).total_cmp(&sort_key(b)));

    let has_folds = patients.iter().any(|patient| patient.fold.is_some());
    let has_hd95 = scores.hd95_unit.is_some();
    let has_volumes = scores.classes.iter().any(|class| class.volume.is_some());
    let has_lesions = scores.classes.iter().any(|class| class.lesions.is_some());
    let hd95_heading = scores.hd95_heading();
    let [found, missed, false_positives] = LESION_HEADER;
    let columns = [
        ("patient", true),
        ("class", true),
        ("fold", has_folds),
        ("Dice", true),
        (&hd95_heading, has_hd95),
        ("mL", has_volumes),
        ("predicted mL", has_volumes),
        (&format!("lesions {found}"), has_lesions),
        (missed, has_lesions),
        (false_positives, has_lesions),
    ];
    let row = |patient: &Breakdown, class: &ClassResult, result: &ClassBreakdown| {
        let digits = volume_decimals(class.volume);
        let cells = [
            patient.patient.clone(),
            class.name.clone(),
            patient.fold.map_or(String::new(), |fold| fold.to_string()),
            decimals(result.dice, 3),
            decimals(result.hd95, 1),
            decimals(result.ml, digits),
            decimals(result.predicted_ml, digits),
        ];
        let cells = cells.into_iter().chain(lesion_cells(result.lesions)).zip(&columns);
        cells.filter(|(_, (_, is_shown))| *is_shown).map(|(cell, _)| cell).collect()
    };

    let mut rows = Vec::new();
    for patient in patients {
        for (class, result) in scores.classes.iter().zip(&patient.classes) {
            if !class.background && result.pixels + result.predicted_pixels > 0 {
                rows.push(row(patient, class, result));
            }
        }
    }
    let header = columns.iter().filter(|(_, is_shown)| *is_shown).map(|(heading, _)| *heading);
    Table { naming_columns: 2, ..Table::new(header, rows) }
}
