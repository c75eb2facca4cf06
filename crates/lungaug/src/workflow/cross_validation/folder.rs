//! The folder of a cross-validation: its design, a run folder for each fold, the out-of-fold masks and the results.

use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Message, Remedy};
use lungaug_io::{Fault, FolderLock, Outputs, read_text};
use lungaug_models::{Checkpoint, Ensemble, Run};

use super::design::{Design, SavedDesign};
use crate::error::in_file;
use crate::workflow::evaluate::Report;
use crate::workflow::train::PAGE;
use crate::{Destination, Part, Result};

/// The folder of the out-of-fold masks.
pub const MASKS: &str = "predictions";
/// Says which fold tested each case, and where its mask is.
pub const FOLD_TABLE: &str = "folds.csv";
/// In a fold's folder, the names of its masks. It marks the fold as finished.
pub const MASK_LIST: &str = "predictions.json";
const FOLD_PREFIX: &str = "fold-";

/// The name of a fold's run folder.
pub fn fold_name(fold: usize) -> String {
    format!("{FOLD_PREFIX}{fold}")
}

/// What a cross-validation writes beside its subfolders. Its description comes first, since that marks it as finished.
fn top_level_files() -> impl Iterator<Item = &'static str> {
    [Run::DESCRIPTION, Ensemble::DESIGN, FOLD_TABLE].into_iter().chain(Report::FILES)
}

fn single_run_files() -> impl Iterator<Item = &'static str> {
    Run::FILES.into_iter().chain([PAGE, Checkpoint::FILE])
}

/// The masks that the fold in `fold_folder` lists, if it is finished.
fn listed_masks(fold_folder: &Path) -> Option<Vec<String>> {
    let names: Vec<String> = serde_json::from_slice(&std::fs::read(fold_folder.join(MASK_LIST)).ok()?).ok()?;
    names.iter().all(|name| Path::new(name).file_name() == Some(name.as_ref())).then_some(names)
}

fn fold_folders(folder: &Path) -> Vec<PathBuf> {
    let is_fold = |path: &PathBuf| {
        let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(FOLD_PREFIX));
        path.is_dir() && number.is_some_and(|number| number.parse::<usize>().is_ok())
    };
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_fold).collect()
}

/// The files that a cross-validation has written in `folder`, if it holds one.
pub fn earlier_files(folder: &Path) -> Vec<PathBuf> {
    if !folder.join(Ensemble::DESIGN).exists() {
        return Vec::new();
    }
    let mut files: Vec<PathBuf> = top_level_files().map(|name| folder.join(name)).collect();
    for fold in fold_folders(folder) {
        files.extend(listed_masks(&fold).into_iter().flatten().map(|name| folder.join(MASKS).join(name)));
        files.extend(single_run_files().chain([MASK_LIST]).map(|name| fold.join(name)));
    }
    files.retain(|file| file.is_file());
    files
}

/// Removes files, and the subfolders of `folder` that this leaves empty.
pub fn remove_files(folder: &Path, files: &[PathBuf]) -> Result<()> {
    for file in files {
        match std::fs::remove_file(file) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(Fault::from(error).at(file).into());
            }
            _ => {}
        }
        if let Some(parent) = file.parent().filter(|&parent| parent != folder) {
            // It fails, as it should, while anything else is in it.
            let _ = std::fs::remove_dir(parent);
        }
    }
    Ok(())
}

pub struct EnsembleFolder {
    destination: Destination,
    _lock: Option<FolderLock>,
}

impl EnsembleFolder {
    /// Keeps other trainings out of the folder. A new one is removed again if nothing is written to it.
    pub fn lock(destination: &Destination) -> Result<Self> {
        Outputs::new(&destination.path, destination.replace, [])?;
        Ok(Self { destination: destination.clone(), _lock: Some(FolderLock::take(&destination.path)?) })
    }

    /// For one of several workers, each of which locks only the fold that it trains. Saves the design, unless one of
    /// the others has. A merge needs that to be so.
    pub fn for_shard(destination: &Destination, design: &Design, part: &Part) -> Result<Self> {
        Outputs::new(&destination.path, destination.replace, [])?;
        let folder = Self { destination: destination.clone(), _lock: None };
        let _lock = FolderLock::wait_for(folder.path())?;
        if !(super::holds_cross_validation(folder.path()) && design.matches(&folder.saved_design()?)) {
            if matches!(part, Part::Merge) {
                let text = "it holds no cross-validation with these settings and data; give those that it began with";
                return Err(in_file(folder.path(), text).into());
            }
            folder.check_is_free()?;
            folder.begin(design)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.destination.path
    }

    pub fn fold(&self, fold: usize) -> PathBuf {
        self.path().join(fold_name(fold))
    }

    /// Outputs that may replace anything but the design's inputs.
    pub fn outputs(&self, design: &Design) -> Result<Outputs> {
        let settings_files = design.settings.files();
        Ok(Outputs::new(self.path(), true, design.data.files().chain(settings_files.iter().map(PathBuf::as_path)))?)
    }

    /// Checks that a new cross-validation would replace nothing unasked.
    pub fn check_is_free(&self) -> Result<()> {
        if self.destination.replace {
            return Ok(());
        }
        let holds = |name: &str| self.path().join(name).exists();
        if !holds(Run::DESCRIPTION) && holds(Ensemble::DESIGN) {
            let text = "it holds an unfinished cross-validation; resume it, replace it, or choose another output";
            return Err(in_file(self.path(), Message::with_remedy(text, Remedy::ResumeOrOverwrite)).into());
        }
        let names = top_level_files().chain(single_run_files()).chain([MASKS]);
        match names.map(|name| self.path().join(name)).chain(fold_folders(self.path())).find(|path| path.exists()) {
            Some(taken) => Err(Fault::Exists.at(taken).into()),
            None => Ok(()),
        }
    }

    /// Saves the design. What an earlier training wrote is removed, so that none of it counts as this one's.
    pub fn begin(&self, design: &Design) -> Result<()> {
        // A shard of the earlier one locks only the fold that it trains.
        for fold in fold_folders(self.path()) {
            FolderLock::take(&fold)?;
        }
        let mut in_the_way = earlier_files(self.path());
        in_the_way.extend(top_level_files().chain(single_run_files()).map(|name| self.path().join(name)));
        for fold in 0..design.fold_count() {
            in_the_way.extend(single_run_files().chain([MASK_LIST]).map(|name| self.fold(fold).join(name)));
        }
        let outputs = self.outputs(design)?;
        for file in &in_the_way {
            outputs.claim(file.strip_prefix(self.path()).expect("it was joined to the folder"))?;
        }
        outputs.bytes(Ensemble::DESIGN, serde_json::to_vec_pretty(&design.to_saved()).expect("it is plain data"))?;
        remove_files(self.path(), &in_the_way)?;
        Ok(outputs.commit()?)
    }

    /// Fails if another cross-validation has replaced this one, which a shard's locks do not prevent.
    pub fn check_still_holds(&self, design: &Design) -> Result<()> {
        if design.matches(&self.saved_design()?) {
            return Ok(());
        }
        Err(in_file(self.path(), "another cross-validation has replaced this one; give each its own output").into())
    }

    /// Removes the design if no fold has saved anything, so that a failure at the start leaves nothing to resume.
    pub fn abandon_if_empty(&self) {
        if fold_folders(self.path()).is_empty() {
            let _ = std::fs::remove_file(self.path().join(Ensemble::DESIGN));
        }
    }

    pub fn saved_design(&self) -> Result<SavedDesign> {
        let path = self.path().join(Ensemble::DESIGN);
        let damaged = |error: serde_json::Error| {
            in_file(&path, format!("it is damaged ({error}); copy it again, or start again"))
        };
        let text = read_text(&path).map_err(|fault| in_file(&path, fault.to_message()))?;
        let json: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
        if json["format"].as_u64().is_some_and(|format| format > SavedDesign::FORMAT.into()) {
            return Err(in_file(&path, "it comes from a newer lungaug; upgrade to resume it").into());
        }
        Ok(serde_json::from_str(&text).map_err(damaged)?)
    }

    /// The file name of the mask of each case that a fold tests, once the fold is finished.
    pub fn masks(&self, design: &Design, fold: usize) -> Option<Vec<String>> {
        let names = listed_masks(&self.fold(fold))?;
        let is_complete = self.fold(fold).join(Run::DESCRIPTION).exists()
            && names.len() == design.tested_in(fold).count()
            && names.iter().all(|name| self.path().join(MASKS).join(name).exists());
        is_complete.then_some(names)
    }

    pub fn pending(&self, design: &Design) -> Vec<usize> {
        (0..design.fold_count()).filter(|&fold| self.masks(design, fold).is_none()).collect()
    }
}
