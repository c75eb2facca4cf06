//! Scores the cases of a data set in memory, by the rules of `lungaug-metrics`.

use std::path::{Path, PathBuf};

use lungaug_core::warp::{Border, Mapping};
use lungaug_core::{Geometry, HasRemedy, LabelScheme, Pipeline, Sample, Seed, Voxels};
use lungaug_dataset::{Case, DataSet, Split, cell_pairs};
use lungaug_io::{Fault, Scan, Warning};
use lungaug_metrics::{Bootstrap, Maps, Measured, Scores, ScoringRules, VoxelVolumes};
use lungaug_models::{Predictor, Run, image_hash};
use xxhash_rust::xxh3::xxh3_64;

use super::EvaluateOptions;
use super::leaks::seen_by_ensemble;
use crate::Result;
use crate::error::in_file;
use crate::workflow::quantify::stack_of;
use crate::workflow::train::oriented;

/// A case of a data set in memory, ready to be predicted and scored any number of times.
#[derive(Clone, Debug)]
pub struct LabelledCase {
    /// The image's path within the data set. An ROI adds its line of the CSV.
    pub name: String,
    /// The patient's id, as the data set resolves it.
    pub patient: String,
    /// The image and its masks, reoriented so that the slices lie along z.
    pub sample: Sample<'static>,
    /// The warnings from reading its files.
    pub warnings: Vec<Warning>,
    pub(super) image: PathBuf,
    /// Where the file's own grid lies.
    geometry: Geometry,
    voxel_volumes: Option<VoxelVolumes>,
    /// Maps the sample back to the file's voxel order, because the grid of cells starts at the file's first voxel.
    to_stored: Mapping,
}

impl LabelledCase {
    /// Takes the scan that `data` loaded for `case`.
    pub fn new(data: &DataSet, case: &Case, scan: Scan) -> Self {
        let geometry = scan.space.geometry;
        let [to_slices, to_stored] = geometry.reorientation(scan.sample.frame().shape);
        let voxel_volumes = voxel_volumes(&scan, &to_slices);
        let (sample, warnings) = oriented(scan);
        let name = case_name(data, case);
        Self {
            name,
            patient: case.patient.clone(),
            sample,
            warnings,
            image: case.image.clone(),
            geometry,
            voxel_volumes,
            to_stored,
        }
    }

    /// The case after a pipeline. The random draws depend only on the case's name, so every model gets the same scan.
    pub fn perturbed(&self, pipeline: &Pipeline) -> lungaug_core::Result<Self> {
        let seed = Seed::new(xxh3_64(self.name.as_bytes()));
        let sample = pipeline.apply(self.sample.borrowed(), None, seed)?.sample.into_owned();
        if sample.frame() != self.sample.frame() {
            return Err(lungaug_core::Error::invalid("it changes the voxel grid; use steps that keep it"));
        }
        Ok(Self {
            name: self.name.clone(),
            patient: self.patient.clone(),
            sample,
            warnings: Vec::new(),
            image: self.image.clone(),
            geometry: self.geometry,
            voxel_volumes: self.voxel_volumes.clone(),
            to_stored: self.to_stored.clone(),
        })
    }

    /// A map on the grid of the sample, in the voxel order of the case's file.
    pub(in crate::workflow) fn as_stored(&self, map: &Voxels<u8>) -> Voxels<'static, u8> {
        self.to_stored.labels(map, Border::Air, 0)
    }

    /// A model's labels on the grid of the sample.
    fn predict(&self, predictor: &mut Predictor) -> lungaug_models::Result<Voxels<'static, u8>> {
        let stored_shape = self.to_stored.frame.shape;
        let [to_network, from_network] = predictor.run().reorientation(&self.geometry, stored_shape);
        if from_network.affine == self.to_stored.affine {
            return predictor.labels(&self.sample, || ());
        }
        // A 3D model takes a thick coronal or sagittal stack in another axis order than that of its slices.
        let mut sample = self.sample.borrowed();
        self.to_stored.resample(&mut sample);
        to_network.resample(&mut sample);
        let stored = from_network.labels(&predictor.labels(&sample, || ())?, Border::Air, 0);
        let [to_slices, _] = self.geometry.reorientation(stored_shape);
        Ok(to_slices.labels(&stored, Border::Air, 0))
    }

    /// Whether a run was trained on an image with the same pixels.
    pub(super) fn was_trained_on_by(&self, run: &Run) -> bool {
        image_hash(self.sample.image()).is_some_and(|hash| run.trained_on.binary_search(&hash).is_ok())
    }

    /// Calls `work` with this case's reference and lung mask beside a prediction.
    pub(in crate::workflow) fn with_maps<R>(&self, predicted: &Voxels<u8>, work: impl FnOnce(Maps) -> R) -> R {
        let truth = self.sample.labels().expect("a data set gives each case labels").hard();
        work(Maps {
            truth: &truth,
            predicted,
            lungs: self.sample.lungs(),
            spacing: self.sample.frame().spacing,
            voxel_volumes: self.voxel_volumes.as_ref(),
            is_roi: self.sample.is_roi(),
        })
    }
}

/// A map on a scan's grid, reoriented as a [`LabelledCase`] reorients the scan.
pub(in crate::workflow) fn reoriented_like(map: &Voxels<u8>, scan: &Scan) -> Voxels<'static, u8> {
    let [to_slices, _] = scan.space.geometry.reorientation(map.shape());
    to_slices.labels(map, Border::Air, 0)
}

/// The size of a scan's voxels, as `quantify` takes it, on the grid that `to_slices` maps the scan to.
fn voxel_volumes(scan: &Scan, to_slices: &Mapping) -> Option<VoxelVolumes> {
    let stack = stack_of(scan);
    let mut ml = stack.voxel_ml_by_slice()?;
    let steps_of_stored_z = to_slices.affine.linear[0];
    let axis = steps_of_stored_z.iter().position(|&step| step != 0.0)?;
    if steps_of_stored_z[axis] < 0.0 {
        ml.reverse();
    }
    Some(VoxelVolumes { axis, ml, is_estimate: stack.has_gaps() })
}

/// The [name](LabelledCase::name) of a case in reports.
pub(in crate::workflow) fn case_name(data: &DataSet, case: &Case) -> String {
    let root = if data.path.is_dir() { &data.path } else { data.path.parent().unwrap_or(Path::new("")) };
    // An empty root is a prefix of an absolute path too.
    let within_root = case.image.strip_prefix(root).ok().filter(|path| path.is_relative());
    let relative = within_root.or(case.image.file_name().map(Path::new));
    let path = relative.unwrap_or(&case.image).display();
    match case.roi.and(case.line) {
        Some(line) => format!("{path} (line {line})"),
        None => path.to_string(),
    }
}

/// Scores loaded cases. It reads and writes nothing.
#[derive(Clone, Debug)]
pub struct Scorer {
    /// Which pixels and classes are scored, and with which metrics.
    pub(in crate::workflow) rules: ScoringRules,
    /// The side of the grid cells to score, in pixels.
    pub(super) cell_side: Option<usize>,
    labels: LabelScheme,
    trained_on_cells: bool,
    dataset: PathBuf,
}

impl Scorer {
    /// A scorer for label maps in which each label is a class.
    pub fn new(data: &DataSet, options: &EvaluateOptions) -> Self {
        let cell_side = Some(data.read_options.cells).filter(|&side| side > 0);
        let rules = ScoringRules {
            inside_lung: options.inside_lung,
            // The border of a cell is not that of the lesion.
            hd95: options.hd95 && cell_side.is_none(),
            lesions: cell_side.is_none(),
            ..ScoringRules::for_scheme(data.scheme(), &options.ignore)
        };
        Self { rules, cell_side, labels: data.scheme().clone(), trained_on_cells: false, dataset: data.path.clone() }
    }

    /// A scorer for a run's predictions. `data` must have been opened with [`Run::mask_read_options`].
    pub fn for_run(run: &Run, data: &DataSet, options: &EvaluateOptions) -> Self {
        let ignore = [&run.classes.ignored[..], &options.ignore].concat();
        let scorer = Self::new(data, &EvaluateOptions { ignore, ..options.clone() });
        Self {
            rules: scorer.rules.for_model(&run.classes.classes, run.lung_only),
            trained_on_cells: run.mask_read_options().cells > 0,
            ..scorer
        }
    }

    /// Also scores grid cells with this side in pixels, or no cells.
    pub fn with_cells(self, cell_side: Option<usize>) -> Self {
        Self { cell_side: cell_side.filter(|&side| side > 0), ..self }
    }

    /// Leaves out HD95 and the lesions, which take most of the time.
    pub(in crate::workflow) fn overlap_only(self) -> Self {
        Self { rules: ScoringRules { hd95: false, lesions: false, ..self.rules }, ..self }
    }

    /// Predicts a case's labels and measures them. Outside the training split, a training image is an error.
    pub fn predict_and_measure(
        &self,
        predictor: &mut Predictor,
        case: &LabelledCase,
        split: Split,
    ) -> Result<(Voxels<'static, u8>, Measured), lungaug_io::Error> {
        if split != Split::Train && case.was_trained_on_by(predictor.run()) {
            let message = if predictor.run().is_ensemble() {
                seen_by_ensemble("image", split)
            } else {
                format!(
                    "the model was trained on this image, so it cannot be scored as {split}; move it to the train split"
                )
            };
            return Err(in_file(&case.image, message));
        }
        self.predict_and_measure_unchecked(predictor, case)
    }

    /// Likewise, without asking whether the model was trained on the image.
    pub(super) fn predict_and_measure_unchecked(
        &self,
        predictor: &mut Predictor,
        case: &LabelledCase,
    ) -> Result<(Voxels<'static, u8>, Measured), lungaug_io::Error> {
        let predicted = case.predict(predictor).map_err(|error| in_file(&case.image, error.to_message()))?;
        let measured = self.measure(case, &predicted)?;
        Ok((predicted, measured))
    }

    /// Measures a prediction on the grid of the case's [sample](LabelledCase::sample).
    pub fn measure(&self, case: &LabelledCase, predicted: &Voxels<u8>) -> Result<Measured, lungaug_io::Error> {
        case.with_maps(predicted, |maps| {
            if self.rules.lung_only {
                self.rules.check_lung_is_known(maps).map_err(|error| in_file(&case.image, error.to_message()))?;
            }
            let mut measured = self.rules.measure(case.name.clone(), case.patient.clone(), maps);
            if let Some(side) = self.cell_side {
                let cells = self.cell_labels(case, maps, side).map_err(|fault| fault.at(&case.image))?;
                self.rules.measure_cells(&mut measured, cells);
            }
            Ok(measured)
        })
    }

    /// The reference label and the predicted label of each grid cell.
    fn cell_labels(&self, case: &LabelledCase, maps: Maps, side: usize) -> Result<Vec<(u8, u8)>, Fault> {
        let truth = case.as_stored(maps.truth);
        let predicted = case.as_stored(maps.predicted);
        let lungs = maps.lungs.map(|lungs| case.as_stored(lungs));
        let by_majority = self.trained_on_cells;
        cell_pairs([&truth, &predicted], lungs.as_ref(), case.to_stored.frame, side, &self.labels, by_majority)
    }

    /// The scores of measured cases. It is an error if they would be meaningless.
    pub fn scores(&self, measured: &[Measured], bootstrap: Bootstrap) -> Result<Scores> {
        let scores = self.rules.summarise(measured, bootstrap);
        self.rules
            .check_scores(measured, &scores, &self.labels.disease)
            .map_err(|error| in_file(&self.dataset, error.to_message()))?;
        Ok(scores)
    }
}
