//! Chooses between a training and a cross-validation, and between starting and resuming.

use std::path::Path;

use lungaug_models::{Hardware, Settings};

use super::cross_validation::cross_validate_part;
use super::{CrossValidation, Destination, Part, Remaining, Training};
use super::{cross_validate, holds_cross_validation, resume, resume_cross_validation, train};
use crate::{Error, Listener, Result};

/// What [`train_with`] does.
#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    /// The number of folds to cross-validate over, instead of using the data set's split.
    pub folds: Option<usize>,
    /// Whether to resume the training or the cross-validation that the folder holds.
    pub resume: bool,
    /// Which part of a cross-validation to do. Any but the whole resumes by itself.
    pub part: Part,
}

/// The result of [`train_with`].
#[derive(Clone, Debug)]
pub enum Trained {
    /// One model.
    Single(Box<Training>),
    /// A model for each fold.
    Folds(Box<CrossValidation>),
    /// Other workers have yet to finish their folds.
    Remaining(Remaining),
}

/// `lungaug train`: calls [`train`], [`resume`], [`cross_validate`] or [`resume_cross_validation`].
pub fn train_with(
    dataset: &Path,
    options: TrainOptions,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Trained> {
    let folds = options.folds;
    if !matches!(options.part, Part::All) {
        let folds = folds.ok_or_else(|| Error::usage("only a cross-validation can be shared; give the folds"))?;
        return cross_validate_part(dataset, folds, &options.part, settings, hardware, destination, listener);
    }
    Ok(if options.resume && (folds.is_some() || holds_cross_validation(&destination.path)) {
        Trained::Folds(resume_cross_validation(dataset, folds, settings, hardware, destination, listener)?.into())
    } else if let Some(folds) = folds {
        Trained::Folds(cross_validate(dataset, folds, settings, hardware, destination, listener)?.into())
    } else {
        let train = if options.resume { resume } else { train };
        Trained::Single(train(dataset, settings, hardware, destination, listener)?.into())
    })
}
