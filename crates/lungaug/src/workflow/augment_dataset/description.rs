//! The JSON files that describe an augmented data set to nnU-Net, to Decathlon readers and to lungaug.

use lungaug_dataset::{Case, DataSet, Folds, Layout, Split};
use serde_json::{Map, Value, json};

use super::listing::Entry;

/// nnU-Net trains this many folds, and splits at random for any that its file of splits lacks.
const NNUNET_FOLDS: usize = 5;

/// The new `dataset.json`, or `None` if it would be empty.
pub fn dataset_json(data: &DataSet, layout: Layout, entries: &[Entry]) -> Option<Value> {
    let mut names = data.scheme().names.clone();
    names.extend(data.scheme().ignored.iter().map(|&label| (label, "ignore".to_owned())));
    let labels: Map<_, _> = names.iter().map(|(label, name)| (name.clone(), json!(label))).collect();
    if !matches!(layout, Layout::Nnunet | Layout::Decathlon) {
        return (!labels.is_empty()).then(|| json!({ "labels": labels }));
    }

    // The source's other keys, such as its licence and its regions, are carried over.
    let source = lungaug_io::read_text(&data.path.join("dataset.json")).ok();
    let source: Option<Value> = source.and_then(|text| serde_json::from_str(&text).ok());
    let mut json = source.filter(Value::is_object).unwrap_or(json!({"channel_names": {"0": "CT"}, "labels": labels}));
    let (test, training): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.case.split == Split::Test);
    json["numTraining"] = training.len().into();
    if layout == Layout::Nnunet {
        json["file_ending"] = format!(".{}", entries.first()?.format.ending()).into();
        return Some(json);
    }
    let pair = |entry: &&Entry| {
        let label = entry.mask_file().unwrap_or_default();
        json!({"image": format!("./{}", entry.image_file()), "label": format!("./{label}")})
    };
    json["training"] = training.iter().map(pair).collect();
    json["numTest"] = test.len().into();
    json["test"] = test.iter().map(|entry| format!("./{}", entry.image_file())).collect();
    Some(json)
}

/// nnU-Net's `splits_final.json`, since its own folds would put copies of one scan on both sides. Fold 0 is the data
/// set's own split, and the others cross-validate over its training patients.
pub fn nnunet_splits(entries: &[Entry]) -> Value {
    let originals = entries.iter().filter(|entry| !entry.is_copy && entry.case.split == Split::Train);
    let training: Vec<Case> = originals.map(|entry| entry.case.clone()).collect();
    // With too few patients for all the other folds, some folds repeat.
    let folds = (2..NNUNET_FOLDS).rev().find_map(|count| Some((count, Folds::new(&training, count)?)));

    let split = |fold: usize| {
        let is_validation = |case: &Case| match &folds {
            Some((count, folds)) if fold > 0 => folds.fold_of(&case.patient) == Some((fold - 1) % count),
            _ => case.split == Split::Val,
        };
        let validation: Vec<&Entry> =
            entries.iter().filter(|entry| !entry.is_copy && is_validation(entry.case)).collect();
        let has_validation_pixels = |entry: &Entry| {
            is_validation(entry.case) || validation.iter().any(|other| entry.mixed_with.contains(&other.case.patient))
        };
        let training = entries.iter().filter(|entry| entry.case.split != Split::Test && !has_validation_pixels(entry));
        json!({
            "train": training.map(|entry| &entry.name).collect::<Vec<_>>(),
            "val": validation.iter().map(|entry| &entry.name).collect::<Vec<_>>(),
        })
    };
    (0..NNUNET_FOLDS).map(split).collect()
}
