use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lungaug_core::warp::{Border, Mapping};
use lungaug_core::{HasRemedy, Role, Sample, Voxels};
use lungaug_dataset::{Case, DataSet, Split};
use lungaug_io::{ReadOptions, Scan, Warning};
use lungaug_metrics::{Bootstrap, Maps, Measured, Scores, ScoringRules};
use lungaug_models::{Predictor, Run, image_hash};

use super::EvaluateOptions;
use crate::Result;
use crate::error::in_file;
use crate::workflow::train::oriented;

/// A case of a data set in memory, ready to be predicted and scored any number of times.
#[derive(Clone, Debug)]
pub struct LabelledCase {
    /// Its image's path within the data set, and its line if it is one of an image's ROIs.
    pub name: String,
    /// Whose it is. Where nothing says, an image is its own patient.
    pub patient: String,
    /// Its arrays, with the slices along z.
    pub sample: Sample<'static>,
    /// What a user should know about its files.
    pub warnings: Vec<Warning>,
    image: PathBuf,
    /// Cells start at the first voxel of the file, whichever way that is stored.
    to_stored: Mapping,
}

impl LabelledCase {
    /// From the scan that `data` loaded for `case`.
    pub fn new(data: &DataSet, case: &Case, scan: Scan) -> Self {
        let root = if data.path.is_dir() { &data.path } else { data.path.parent().unwrap_or(Path::new("")) };
        let within = case.image.strip_prefix(root).ok().or(case.image.file_name().map(Path::new));
        let path = within.unwrap_or(&case.image).display().to_string();
        let name = case.roi.and(case.line).map_or_else(|| path.clone(), |line| format!("{path} (line {line})"));
        let patient = case.patient.clone();
        let [_, to_stored] = scan.space.geometry.reorientation(scan.sample.frame().shape);
        let (sample, warnings) = oriented(scan);
        Self { name, patient, sample, warnings, image: case.image.clone(), to_stored }
    }

    pub(super) fn with_maps<R>(&self, predicted: &Voxels<u8>, work: impl FnOnce(Maps) -> R) -> R {
        let truth = self.sample.labels().expect("a data set gives each case labels").hard();
        let (lungs, spacing) = (self.sample.lungs(), self.sample.frame().spacing);
        work(Maps { truth: &truth, predicted, lungs, spacing, is_roi: self.sample.border == Border::Reflect })
    }
}

/// Scores loaded cases. It reads and writes nothing.
#[derive(Clone, Debug)]
pub struct Scorer {
    pub(in crate::workflow) scheme: ScoringRules,
    /// The side of the cells to score, or 0, and which labels are disease.
    pub(super) read_options: ReadOptions,
    lung_only: bool,
    learned_from_cells: bool,
    dataset: PathBuf,
}

impl Scorer {
    /// For maps in which each label is a class.
    pub fn new(data: &DataSet, options: &EvaluateOptions) -> Self {
        let ignored = [data.scheme().ignored.clone(), options.ignore.clone()].concat();
        let scheme = ScoringRules {
            classes: Vec::new(),
            names: data.scheme().names.clone(),
            unlabelled: Some(data.scheme().unlabelled_marker()).filter(|marker| ignored.contains(marker)),
            ignored,
            outside: vec![0],
            inside_lung: options.inside_lung,
            // A cell's edge is not the disease's.
            hd95: options.hd95 && data.read_options.cells == 0,
        };
        let (read_options, dataset) = (data.read_options.clone(), data.path.clone());
        Self { scheme, read_options, lung_only: false, learned_from_cells: false, dataset }
    }

    /// For a run's predictions on a data set that was opened with [its reading](Run::mask_read_options).
    pub fn for_run(run: &Run, data: &DataSet, options: &EvaluateOptions) -> Self {
        let ignore = [&run.classes.ignored[..], &options.ignore].concat();
        let mut scorer = Self::new(data, &EvaluateOptions { ignore, ..options.clone() });
        let (classes, scheme) = (&run.classes.classes, &mut scorer.scheme);
        scheme.classes = classes.clone();
        let outside = classes.iter().filter(|class| class.role == Some(Role::Outside));
        if let labels @ [_, ..] = &outside.flat_map(|class| class.members.clone()).collect::<Vec<_>>()[..] {
            scheme.outside = labels.to_vec();
        }
        if run.lung_only {
            scheme.inside_lung = true;
            scheme.ignored.extend((0..=u8::MAX).filter(|label| !classes.iter().any(|c| c.members.contains(label))));
        }
        Self { lung_only: run.lung_only, learned_from_cells: run.mask_read_options().cells > 0, ..scorer }
    }

    /// Also scores cells of this side, made from masks that were read as they are.
    pub fn with_cells(mut self, side: usize) -> Self {
        self.read_options.cells = side;
        self
    }

    /// Labels a case and measures that. Outside the training split, an image that the model was trained on is an error.
    pub fn predict_and_measure(
        &self,
        predictor: &mut Predictor,
        case: &LabelledCase,
        split: Split,
    ) -> Result<(Voxels<'static, u8>, Measured), lungaug_io::Error> {
        let is_known = |print| predictor.run().trained_on.binary_search(&print).is_ok();
        if split != Split::Train && image_hash(case.sample.image()).is_some_and(is_known) {
            let cause = format!("the model was trained on this image, so it cannot be scored as {split}");
            return Err(in_file(&case.image, format!("{cause}; move it to the train split")));
        }
        let predicted =
            predictor.labels(&case.sample, || ()).map_err(|error| in_file(&case.image, error.to_message()))?;
        self.measure(case, &predicted).map(|measured| (predicted, measured))
    }

    /// Measures a prediction on the grid of the case's [sample](LabelledCase::sample).
    pub fn measure(&self, case: &LabelledCase, predicted: &Voxels<u8>) -> Result<Measured, lungaug_io::Error> {
        case.with_maps(predicted, |maps| {
            if self.lung_only && !self.scheme.ignored.contains(&0) && maps.lungs.is_none() && !maps.is_roi {
                let cause = "the model has seen only lung and has a class 0, so the mask cannot say where the lung is";
                return Err(in_file(&case.image, format!("{cause}; add a `lungs` column")));
            }
            let mut measured = self.scheme.measure(case.name.clone(), case.patient.clone(), maps);
            if self.read_options.cells > 0 {
                let stored = |map: &Voxels<u8>| case.to_stored.labels(map, Border::Air, 0);
                let ([truth, predicted], lungs) = ([maps.truth, predicted].map(stored), maps.lungs.map(stored));
                let (frame, by_majority) = (case.to_stored.frame, self.learned_from_cells);
                let cells = lungaug_dataset::cell_pairs(
                    [&truth, &predicted],
                    lungs.as_ref(),
                    frame,
                    self.read_options.cells,
                    &self.read_options.scheme,
                    by_majority,
                );
                self.scheme.measure_cells(&mut measured, cells.map_err(|fault| fault.at(&case.image))?);
            }
            Ok(measured)
        })
    }

    /// The scores of measured cases. It is an error if they would mean nothing.
    pub fn scores(&self, measured: &[Measured], bootstrap: Bootstrap) -> Result<Scores> {
        let labels: BTreeSet<u8> = measured.iter().flat_map(|case| &case.pixels).map(|pair| pair.truth).collect();
        let scores = self.scheme.summarise(measured, bootstrap);
        // Inside masks that mark nothing but disease, no false alarm could ever be counted.
        let lung_is_by_labels = scores.left_out_labels.contains(&0) && !self.scheme.ignored.contains(&0);
        let marks_no_lung =
            labels.len() == 1 || labels.iter().all(|label| self.read_options.scheme.disease.contains(label));
        let cause = match () {
            () if labels.is_empty() => format!(
                "no pixel is left to score, with the labels {:?} left out; check the masks, --map and --ignore",
                scores.left_out_labels
            ),
            () if lung_is_by_labels && marks_no_lung => format!(
                "the masks hold only {:?} besides 0, which does not tell healthy lung from disease; \
                 give lung masks, or drop --inside-lung",
                Vec::from_iter(labels)
            ),
            () => return Ok(scores),
        };
        Err(in_file(&self.dataset, cause).into())
    }
}
