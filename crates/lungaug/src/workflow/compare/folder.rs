//! The folder of a study: its design, a folder for each run, and the results.

use std::path::{Path, PathBuf};

use lungaug_core::{Message, Remedy};
use lungaug_dataset::relative_path;
use lungaug_io::{At, Fault, Outputs};
use lungaug_models::Checkpoint;
use lungaug_study::{RunScores, Study, StudyResults};

use super::design::Design;
use super::{hardware, tables};
use crate::error::in_file;
use crate::workflow::path_text::shown_name;
use crate::{Destination, Result};

const DESIGN: &str = "study.toml";
const SCORES: &str = "scores.json";
const RESULTS: [&str; 6] = ["report.html", "results.md", "results.csv", "results.json", "runs.csv", "patients.csv"];

pub struct StudyFolder<'a> {
    path: PathBuf,
    design: &'a Design,
    /// Whether another study there may be replaced.
    replace: bool,
    /// The format of the runs' scores. A study keeps the one that it began with, so that all its runs are scored alike.
    pub scores_format: u32,
}

impl<'a> StudyFolder<'a> {
    /// The design that a folder holds, if it holds one that can be read.
    pub fn saved_design(destination: &Destination) -> Option<Study> {
        Study::open(&destination.path.join(DESIGN)).ok()
    }

    /// Checks that the folder is free, or holds this study, and creates nothing.
    pub fn claim(destination: &Destination, design: &'a Design) -> Result<Self> {
        let mut folder = Self {
            path: destination.path.clone(),
            design,
            replace: destination.replace,
            scores_format: RunScores::FORMAT,
        };
        let stored_formats = (0..design.names.len()).filter_map(|index| Some(folder.stored_scores(index)?.format));
        folder.scores_format = stored_formats.fold(RunScores::FORMAT, u32::min);
        folder.check_names(true)?;
        if !folder.replace {
            // The design is looked at last, since another worker on this study may save it at any moment.
            let free = folder.check_names(false);
            folder.unless_begun(free)?;
        } else if Study::open(&folder.path.join(DESIGN)).is_ok_and(|saved| saved.id.is_none()) {
            let message = "it is a hand-written study, which the saved design would replace";
            return Err(in_file(&folder.path.join(DESIGN), format!("{message}; choose another output")).into());
        }
        Ok(folder)
    }

    fn check_names(&self, replace: bool) -> Result<()> {
        let outputs = Outputs::new(&self.path, replace, self.design.data.files())?;
        for name in RESULTS.into_iter().chain([DESIGN]) {
            outputs.claim(name)?;
        }
        Ok(())
    }

    /// Whether the folder holds this study already. Another one there is an error.
    fn is_begun(&self) -> Result<bool> {
        let saved = Some(self.path.join(DESIGN)).filter(|file| file.exists());
        let id = saved.map(|file| Study::open(&file)).transpose()?.and_then(|saved| saved.id);
        if id.is_some() && id != self.design.study.id {
            let text = "it holds a study with other settings or data; choose another output, or replace its results, \
                        which keeps the runs that still apply";
            return Err(in_file(&self.path, Message::with_remedy(text, Remedy::Overwrite)).into());
        }
        Ok(id.is_some())
    }

    /// An existing file is no error if this same study wrote it.
    fn unless_begun(&self, outcome: Result<()>) -> Result<()> {
        if self.is_begun()? { Ok(()) } else { outcome }
    }

    fn write(folder: PathBuf, files: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Result<Vec<PathBuf>> {
        let outputs = Outputs::new(&folder, true, [])?;
        let paths =
            files.into_iter().map(|(name, contents)| outputs.bytes(name, contents)).collect::<Result<_, _>>()?;
        outputs.commit()?;
        Ok(paths)
    }

    /// Saves the design. The results of an earlier design are removed, so that they are not mistaken for this one's.
    pub fn save_design(&self) -> Result<()> {
        let save = || {
            let outputs = Outputs::new(&self.path, self.replace, [])?;
            outputs.bytes(DESIGN, self.design_to_save()?.to_toml()?)?;
            let stale = RESULTS.map(|name| self.path.join(name));
            for stale in stale.iter().filter(|file| self.replace && file.exists()) {
                std::fs::remove_file(stale).map_err(|error| Fault::from(error).at(stale))?;
            }
            Ok(outputs.commit()?)
        };
        if self.replace { save() } else { self.unless_begun(save()) }
    }

    /// The design with its paths relative to the folder, so that it names no folder above both, and moves with its data.
    fn design_to_save(&self) -> Result<Study> {
        let folder = std::path::absolute(&self.path).at(&self.path)?;
        let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
        let folder = existing.canonicalize().at(existing)?.join(folder.strip_prefix(existing).unwrap_or(&folder));
        // A CSV that is a link lists its files from where the link is.
        let relative = |path: &Path| {
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
                return path.canonicalize().at(path).map(|path| relative_path(&path, &folder));
            };
            parent.canonicalize().at(path).map(|parent| relative_path(&parent.join(name), &folder))
        };
        let mut study = self.design.study.clone();
        study.dataset = relative(&study.dataset)?.into();
        for scan in study.reconstructions.iter_mut().flatten() {
            *scan = relative(scan)?.into();
        }
        if let Some(init) = study.settings.get_mut("init")
            && let Some(run) = init.as_str().filter(|run| !run.is_empty())
        {
            *init = relative(Path::new(run))?.into();
        }
        Ok(study)
    }

    /// The subcommand and the arguments with which another process works on the saved design.
    pub fn worker_command(&self) -> Vec<String> {
        // A relative path may begin with a hyphen.
        let folder = Path::new(".").join(&self.path);
        vec!["compare".into(), folder.join(DESIGN).display().to_string(), format!("--output={}", folder.display())]
    }

    pub fn run(&self, index: usize) -> PathBuf {
        self.path.join("runs").join(&self.design.names[index])
    }

    fn stored_scores(&self, index: usize) -> Option<RunScores> {
        serde_json::from_slice(&std::fs::read(self.run(index).join(SCORES)).ok()?).ok()
    }

    /// A run is trained once it has scores that can be read.
    pub fn scores(&self, index: usize) -> Option<RunScores> {
        self.stored_scores(index).filter(|scores| scores.format == self.scores_format)
    }

    /// What each finished or interrupted run was trained with, where it recorded that.
    pub fn trained_with(&self) -> Vec<String> {
        let recorded = |index: usize| match self.scores(index) {
            Some(scores) => scores.trained_with,
            None => Checkpoint::open(&self.run(index).join(Checkpoint::FILE)).ok()?.trained_with().map(String::from),
        };
        (0..self.design.names.len()).filter_map(recorded).collect()
    }

    pub fn save_scores(&self, index: usize, scores: &RunScores) -> Result<()> {
        Self::write(self.run(index), [(SCORES, serde_json::to_vec(scores).expect("scores are plain data"))]).map(drop)
    }

    /// Whether a run is trained, and has all the scores that the design asks for.
    pub fn is_finished(&self, index: usize) -> bool {
        self.scores(index).is_some_and(|scores| self.design.is_complete(self.design.grid.runs[index], &scores))
    }

    pub fn pending(&self) -> Vec<usize> {
        (0..self.design.names.len()).filter(|&index| !self.is_finished(index)).collect()
    }

    /// Those of these runs that are not trained. The others lack only scores.
    pub fn untrained(&self, runs: &[usize]) -> Vec<usize> {
        runs.iter().copied().filter(|&index| self.scores(index).is_none()).collect()
    }

    /// The scores of the runs before the first that is not trained.
    pub fn leading_scores(&self) -> Vec<RunScores> {
        (0..self.design.names.len()).map_while(|index| self.scores(index)).collect()
    }

    pub fn write_results(&self) -> Result<(StudyResults, Vec<PathBuf>)> {
        // Another study may have been forced into the folder while the runs were trained.
        self.is_begun()?;
        let Design { study, grid, names, .. } = self.design;
        let scores = (0..names.len())
            .map(|index| self.scores(index).ok_or_else(|| Fault::Missing.at(self.run(index).join(SCORES))));
        let scores = scores.collect::<Result<Vec<_>, _>>()?;
        let mut results = StudyResults::new(study, grid, &scores)?;
        results.caveats.extend(hardware::caveat(&results));
        let settings =
            study.settings.iter().filter(|(key, _)| !["augmentation", "seed", "init"].contains(&key.as_str()));
        let provenance = vec![
            ("data set".into(), shown_name(&study.dataset)),
            ("runs".into(), names.len().to_string()),
            ("trained with".into(), results.hardware_text()),
            ("settings".into(), settings.map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")),
        ];
        let contents = [
            lungaug_report::study_page(&results, provenance).html().into_bytes(),
            results.markdown().into_bytes(),
            results.csv(),
            serde_json::to_vec_pretty(&results).expect("results are plain data"),
            tables::runs(self.design, &scores),
            tables::patients(self.design, &scores),
        ];
        Ok((results, Self::write(self.path.clone(), RESULTS.into_iter().zip(contents))?))
    }
}
