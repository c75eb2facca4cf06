//! Draws a stratified split by patient. The seed is fixed, so that every command sees the same one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lungaug_core::Seed;

use crate::{Case, Split};

/// The fraction of patients that is held out for validation, and again for testing.
const HELD_OUT_FRACTION: f64 = 0.15;
/// The number of candidate splits times the number of patients is about this, which bounds the time of the search.
const SEARCH_EFFORT: usize = 200_000;

/// How many of this many patients are held out for one purpose.
pub fn held_out_count(patients: usize) -> usize {
    ((patients as f64 * HELD_OUT_FRACTION).round() as usize).max(1)
}

/// Moves some of the training patients to validation and, if `draws_test`, some to testing, so that each label has about
/// the same fraction in each split.
pub fn draw(cases: &mut [Case], draws_test: bool) {
    let (patients, counts) = label_counts_by_patient(cases);
    let held_out = held_out_count(patients.len());
    let validation = if patients.len() >= 2 { held_out } else { 0 };
    let test = if patients.len() >= 3 && draws_test { held_out } else { 0 };

    let order = most_balanced_order(&counts, validation, test);
    let split_at = |place: usize| if place < validation { Split::Val } else { Split::Test };
    let moved: HashMap<&str, Split> =
        (0..validation + test).map(|place| (patients[order[place]].as_str(), split_at(place))).collect();
    for case in cases.iter_mut().filter(|case| case.split == Split::Train) {
        case.split = moved.get(case.patient.to_lowercase().as_str()).copied().unwrap_or(Split::Train);
    }
}

/// The training patients in lower case and in order, and for each how many voxels or ROIs each label has.
fn label_counts_by_patient(cases: &[Case]) -> (Vec<String>, Vec<Vec<f64>>) {
    let mut by_patient = BTreeMap::<String, BTreeMap<u8, f64>>::new();
    for case in cases.iter().filter(|case| case.split == Split::Train && case.copy.is_none()) {
        let totals = by_patient.entry(case.patient.to_lowercase()).or_default();
        let of_whole_mask =
            case.mask_summary.iter().filter(|_| case.roi.is_none()).flat_map(|mask| &mask.stored_counts);
        for (label, count) in of_whole_mask.copied().chain(case.class().map(|label| (label, 1))) {
            *totals.entry(label).or_default() += count as f64;
        }
    }
    let labels: BTreeSet<u8> = by_patient.values().flat_map(|totals| totals.keys().copied()).collect();
    let row =
        |totals: &BTreeMap<u8, f64>| labels.iter().map(|label| totals.get(label).copied().unwrap_or(0.0)).collect();
    let counts = by_patient.values().map(row).collect();
    (by_patient.into_keys().collect(), counts)
}

/// The patients' indices: those for validation, then those for testing, then the rest.
fn most_balanced_order(counts: &[Vec<f64>], validation: usize, test: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..counts.len()).collect();
    let overall = label_fractions(counts, &order);
    let mut draws = Seed::new(0).draws();
    let mut best_order = order.clone();
    let mut least_imbalance = f64::INFINITY;
    for _ in 0..(SEARCH_EFFORT / counts.len().max(1)).clamp(10, 2000) {
        for place in 0..validation + test {
            order.swap(place, place + draws.below(counts.len() - place));
        }
        let parts = [&order[..validation], &order[validation..validation + test], &order[validation + test..]];
        // The squared relative error of each label's fraction, summed over the splits.
        let imbalance = (parts.into_iter().filter(|part| !part.is_empty()))
            .flat_map(|part| label_fractions(counts, part).into_iter().zip(&overall))
            .map(|(fraction, overall)| (fraction / overall - 1.0).powi(2))
            .sum();
        if imbalance < least_imbalance {
            least_imbalance = imbalance;
            best_order.clone_from(&order);
        }
    }
    best_order
}

/// Each label's fraction of what these patients hold.
fn label_fractions(counts: &[Vec<f64>], patients: &[usize]) -> Vec<f64> {
    let mut totals = vec![0.0; counts.first().map_or(0, Vec::len)];
    for &patient in patients {
        for (total, count) in totals.iter_mut().zip(&counts[patient]) {
            *total += count;
        }
    }
    let all = totals.iter().sum::<f64>().max(1.0);
    totals.into_iter().map(|total| total / all).collect()
}
