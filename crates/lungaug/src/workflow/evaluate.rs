use std::path::Path;

use lungaug_io::{DataSet, Reading, Split, Warning};
use lungaug_metrics::{ClassScores, Confusion};
use lungaug_models::{Class, Classes, Hardware, Predictor, Run, fingerprint};
use serde::Serialize;

use super::condensed;
use super::train::{collapse_warning, oriented};
use crate::error::in_file;
use crate::{Listener, Progress, Result};

/// A model's scores on one split, pooled over pixels at the labels' own resolution.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The split.
    pub split: Split,
    /// How many images it has.
    pub cases: usize,
    /// The share of pixels that are right.
    pub accuracy: Option<f64>,
    /// The accuracy of calling everything the commonest class.
    pub majority_accuracy: Option<f64>,
    /// The mean of the classes' recalls.
    pub mean_recall: Option<f64>,
    /// The scores of each class.
    pub classes: Vec<ClassResult>,
    /// Pixels by true class (rows) and predicted class, in the order of `classes`.
    pub confusion: Vec<Vec<u64>>,
    /// What a user should know before trusting the scores.
    pub warnings: Vec<Warning>,
}

/// The scores of one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassResult {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its scores.
    #[serde(flatten)]
    pub scores: ClassScores,
}

/// Scores a run on one split of a data set. Outside the training split, an image that it was trained on is an error.
///
/// Masks are read as the training masks were, unless `adjust` changes that.
pub fn evaluate(
    run: &Path,
    dataset: &Path,
    split: Split,
    adjust: impl FnOnce(&mut Reading),
    hardware: &Hardware,
    listener: Listener,
) -> Result<Evaluation> {
    let mut run = Run::open(run)?;
    let mut reading = run.mask_reading();
    adjust(&mut reading);
    let data = DataSet::open(dataset, &reading)?;
    run.classes.ignored.extend(data.never_counted());
    let (cases, mut predictor) = (data.split(split)?, Predictor::new(&run, hardware)?);
    let (mut by_label, mut warnings) = (Confusion::new(256), Vec::new());
    listener(Progress::Stage("scoring", cases.len()));
    for (number, loaded) in data.load_each(&cases, super::USUAL_MEMORY / 4, |_, scan| oriented(scan)) {
        let (case, (sample, found)) = (cases[number], loaded?);
        let blame = |cause: String| data.blame(case, in_file(&case.image, cause));
        if split != Split::Train
            && fingerprint(sample.image()).is_some_and(|print| run.trained_on.binary_search(&print).is_ok())
        {
            return Err(blame(format!(
                "the model was trained on this image, so it cannot be scored as {split}; move it to the train split"
            ))
            .into());
        }
        let predicted = predictor.labels(&sample, || ()).map_err(|error| blame(error.to_string()))?;
        sample.labels().iter().for_each(|labels| by_label.add(labels.hard().values(), predicted.values()));
        warnings.extend(found);
        listener(Progress::Advanced);
    }

    let classes = with_unknown_labels(&run.classes, &by_label, &mut warnings);
    let indices = classes.indices();
    let confusion = by_label.merged(classes.classes.len(), |label| usize::from(indices[label]));
    warnings.extend(confusion.collapsed_to().map(|class| collapse_warning(classes.classes[class].label)));
    let result = |(index, class): (usize, Class)| ClassResult {
        label: class.label,
        name: class.name,
        scores: confusion.class(index),
    };
    Ok(Evaluation {
        split,
        cases: cases.len(),
        accuracy: confusion.accuracy(),
        majority_accuracy: confusion.majority_accuracy(),
        mean_recall: confusion.mean(|scores| scores.recall),
        classes: classes.classes.into_iter().enumerate().map(result).collect(),
        confusion: confusion.rows().map(<[u64]>::to_vec).collect(),
        warnings: condensed(warnings),
    })
}

/// Adds a class for each label that the model has never seen, so that its pixels count as errors.
fn with_unknown_labels(known: &Classes, by_label: &Confusion, warnings: &mut Vec<Warning>) -> Classes {
    let (mut classes, indices) = (known.clone(), known.indices());
    for label in
        (0..=u8::MAX).filter(|&label| indices[usize::from(label)] == Classes::NONE && !known.ignored.contains(&label))
    {
        if by_label.class(label.into()).pixels > 0 {
            classes.classes.push(Class { label, name: format!("label {label}"), role: None, members: vec![label] });
            warnings.push(Warning::new(
                "unknown_label",
                format!("the model never saw label {label}, so all its pixels count as errors"),
            ));
        }
    }
    classes
}
