//! From a scan in any axis order to labels on that scan's grid, within the lungs if the model has seen only lung.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use lungaug_core::warp::{Border, Mapping};
use lungaug_core::{Frame, HasRemedy, LabelScheme, Remedy, Role, Voxels, Warning};
use lungaug_io::{At, Scan};
use lungaug_lung::{Labelling, LungMask, ModelClasses};

use super::{Predictor, SlicePrediction};
use crate::{Error, Run};

/// An image of more than this many patches along a side is no ROI.
const MAX_ROI_PATCHES: usize = 2;
/// Nor is one that is larger than a patch and may show a whole chest: this wide or, without a spacing, this many pixels.
const CHEST_MM: f64 = 200.0;
const CHEST_PIXELS: usize = 256;
/// A 3D model misses the context between slices that are further apart than this, and than this many of its own.
const MAX_GAP_MM: f64 = 5.5;
const MAX_GAP_RATIO: f64 = 2.5;

/// Why a scan cannot be labelled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PredictError {
    /// The scan does not suit the model, or the device failed.
    #[error(transparent)]
    Model(#[from] Error),
    /// The lungs cannot be found.
    #[error(transparent)]
    Lungs(#[from] lungaug_lung::Error),
    /// The model labels only lung, and the lungs cannot be found for this reason.
    #[error("the model has seen only lung, so it needs a lung mask, and none can be found in the image: {0}")]
    NoLungMask(lungaug_lung::Error),
    /// The temporary files of the probabilities cannot be written.
    #[error(transparent)]
    Scratch(#[from] lungaug_io::Error),
}

impl HasRemedy for PredictError {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Model(error) => error.remedy(),
            Self::Lungs(error) | Self::NoLungMask(error) => error.remedy(),
            Self::Scratch(error) => error.remedy(),
        }
    }
}

/// How far the prediction of a scan has got. It is reported before the first slice, and after each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceProgress {
    /// The slices that are finished.
    pub done: usize,
    /// All the slices.
    pub total: usize,
}

/// The prediction for a scan, on the scan's own grid.
pub struct Prediction {
    /// Each voxel's label.
    pub labels: Voxels<'static, u8>,
    /// Each class's probabilities, if they were asked for.
    pub probabilities: Option<Probabilities>,
    /// For each voxel, the percentage of an ensemble's members that prefer another class than the ensemble does, if it
    /// was [asked for](crate::PredictOptions::disagreement).
    pub disagreement: Option<Voxels<'static, u8>>,
    /// What a user should know about the scan and the prediction.
    pub warnings: Vec<Warning>,
}

/// The probabilities of each class. They are kept in temporary files, so that memory holds one class at most.
pub struct Probabilities {
    files: Vec<File>,
    /// The shape of what the files hold, which is in the network's axis order.
    shape: [usize; 3],
    to_stored: Mapping,
}

impl Probabilities {
    fn create(scan: &Scan, run: &Run, scratch: &Path) -> io::Result<Self> {
        let files = run.classes.classes.iter().map(|_| tempfile::tempfile_in(scratch)).collect::<io::Result<_>>()?;
        let [to_slices, to_stored] = reorientation(scan, run);
        Ok(Self { files, shape: to_slices.frame.shape, to_stored })
    }

    fn append_slice(&mut self, planes: &[Vec<f32>]) -> io::Result<()> {
        for (file, plane) in self.files.iter_mut().zip(planes) {
            file.write_all(bytemuck::cast_slice(plane))?;
        }
        Ok(())
    }

    /// Reads those of the class with this index.
    pub fn of(&mut self, class: usize) -> io::Result<Voxels<'static, f32>> {
        let mut map = Voxels::filled(self.shape, 0.0);
        let file = &mut self.files[class];
        file.rewind()?;
        file.read_exact(bytemuck::cast_slice_mut(map.values_mut()))?;
        Ok(self.to_stored.image(&map, 0.0))
    }
}

impl Predictor<'_> {
    /// Labels a scan as `lungaug predict` does. With a `scratch` folder, the probabilities are kept too.
    ///
    /// A model that has seen only lung labels the lung alone: the scan's lung mask, or else the one found from HU.
    pub fn predict_scan(
        &mut self,
        scan: &Scan,
        scratch: Option<&Path>,
        progress: impl FnMut(SliceProgress),
    ) -> Result<Prediction, PredictError> {
        let lungs = lungs_to_label(scan, self.run())?;
        let mut warnings = scan.warnings.clone();
        if let Some(lungs) = &lungs {
            warnings.extend_from_slice(&lungs.warnings);
            if lungs.is_empty() {
                let message = "the model labels only lung, and the image shows none; supply a lung mask if it has some";
                warnings.push(Warning::new("no_lung", message).with_remedy(Remedy::SupplyLungs));
            }
        }
        warnings.extend(model_warnings(scan, self.run()));
        let region = lungs.as_ref().map(|lungs| &lungs.mask);

        let create = |folder: &Path| Probabilities::create(scan, self.run(), folder).at(folder);
        let mut probabilities = scratch.map(create).transpose()?;
        let mut written = Ok(());
        let mut disagreement = Vec::new();
        let keep_maps = |slice: &SlicePrediction| {
            if let Some(probabilities) = probabilities.as_mut().filter(|_| written.is_ok()) {
                written = probabilities.append_slice(&slice.probabilities);
            }
            disagreement.extend_from_slice(&slice.disagreement);
        };
        let labels = self.labels_on_stored_grid(scan, region, scratch.is_some(), keep_maps, progress)?;
        if let Some(folder) = scratch {
            written.at(folder)?;
        }
        let disagreement = self.options.disagreement.then(|| {
            let [to_slices, to_stored] = reorientation(scan, self.run());
            to_stored.labels(&Voxels::new(to_slices.frame.shape, disagreement), Border::Air, 0)
        });
        Ok(Prediction { labels, probabilities, disagreement, warnings })
    }

    /// The lungs of a scan and the model's classes, ready for [`lungaug_lung::quantify`].
    ///
    /// The model extends the lung mask, unless it has seen only lung. Then it labels only what the mask holds. The
    /// roles that are `stated` as disease or extrapulmonary replace those of the run.
    pub fn segment_lungs(
        &mut self,
        scan: &Scan,
        stated: &LabelScheme,
        progress: impl FnMut(SliceProgress),
    ) -> Result<(LungMask, Labelling), PredictError> {
        let geometry = &scan.space.geometry;
        if self.run().lung_only {
            let mut lungs = LungMask::of(&scan.sample, geometry, None)?;
            let labelling = self.labelling(scan, stated, Some(&lungs.mask), progress)?;
            lungs.exclude_extrapulmonary(&labelling);
            return Ok((lungs, labelling));
        }
        let mut labelling = self.labelling(scan, stated, None, progress)?;
        let lungs = LungMask::of(&scan.sample, geometry, Some(&mut labelling))?;
        Ok((lungs, labelling))
    }

    fn labelling(
        &mut self,
        scan: &Scan,
        stated: &LabelScheme,
        region: Option<&Voxels<u8>>,
        progress: impl FnMut(SliceProgress),
    ) -> Result<Labelling, PredictError> {
        let map = self.labels_on_stored_grid(scan, region, false, |_| (), progress)?;
        let run = self.run();
        let mut classes = run.classes.classes.clone();
        for class in &mut classes {
            let stated_role = stated.role(class.label).filter(|&role| role != Role::Normal);
            class.role = stated_role.or(class.role);
        }
        let model = ModelClasses {
            classes: &classes,
            is_lung_only: run.lung_only,
            outside_label: run.classes.outside_label(),
            cell_side: Some(run.mask_read_options().cells).filter(|&side| side > 0),
        };
        let mut labelling = Labelling::predicted(map, model)?;
        labelling.add_warnings(model_warnings(scan, run));
        Ok(labelling)
    }

    /// Brings the scan and `region` into the network's axis order, and the labels back. `watch` sees each slice.
    fn labels_on_stored_grid(
        &mut self,
        scan: &Scan,
        region: Option<&Voxels<u8>>,
        with_probabilities: bool,
        mut watch: impl FnMut(&SlicePrediction),
        mut progress: impl FnMut(SliceProgress),
    ) -> Result<Voxels<'static, u8>, Error> {
        let [to_slices, to_stored] = reorientation(scan, self.run());
        let mut sample = scan.sample.borrowed();
        to_slices.resample(&mut sample);
        let region = region.map(|region| to_slices.labels(region, Border::Air, 0));

        let mut state = SliceProgress { done: 0, total: to_slices.frame.shape[0] };
        progress(state);
        let labels = self.labels_within(&sample, region.as_ref(), with_probabilities, |slice| {
            watch(slice);
            state.done += 1;
            progress(state);
        })?;
        Ok(to_stored.labels(&labels, Border::Air, 0))
    }
}

/// The maps from a scan's stored axis order to the network's, and back.
fn reorientation(scan: &Scan, run: &Run) -> [Mapping; 2] {
    run.reorientation(&scan.space.geometry, scan.sample.frame().shape)
}

/// What a user should know before trusting a run's labels for a scan.
fn model_warnings(scan: &Scan, run: &Run) -> impl Iterator<Item = Warning> + use<> {
    let [to_slices, _] = reorientation(scan, run);
    let lacks_context = run.members().iter().find_map(|member| missing_context(to_slices.frame, member));
    let lacks_context = lacks_context.map(|cause| {
        let message = format!("{cause}, so the 3D model's labels may be wrong; use a 2D model for such images");
        Warning::new("no_3d_context", message)
    });
    run.collapse_warning().into_iter().chain(lacks_context)
}

/// Why a scan cannot show a 3D model the neighbouring slices that it relies on, if it cannot.
fn missing_context(frame: Frame, run: &Run) -> Option<String> {
    run.patch_size?;
    if frame.shape[0] == 1 {
        return Some("it is a single slice".into());
    }
    let [gap, ..] = frame.spacing?;
    let trained = run.preprocessing.slice_mm?;
    let is_sparse = gap > MAX_GAP_MM.max(MAX_GAP_RATIO * trained);
    is_sparse.then(|| format!("its slices are {gap:.1} mm apart, and those of the training {trained:.1} mm"))
}

/// The lungs, if the model may label nothing else. An ROI is all lung, unless it comes with a mask.
fn lungs_to_label(scan: &Scan, run: &Run) -> Result<Option<LungMask>, PredictError> {
    let is_roi = run.tile.is_some_and(|patch_size| is_roi(scan.sample.frame(), patch_size));
    if !run.lung_only || is_roi && scan.sample.lungs().is_none() {
        return Ok(None);
    }
    LungMask::of(&scan.sample, &scan.space.geometry, None).map(Some).map_err(PredictError::NoLungMask)
}

/// Whether an image is a region of interest like those that a model of ROIs was trained on.
fn is_roi(frame: Frame, patch_size: usize) -> bool {
    frame.plane().into_iter().all(|axis| {
        let pixels = frame.shape[axis];
        let may_span_chest = match frame.spacing {
            Some(spacing) => pixels as f64 * spacing[axis] >= CHEST_MM,
            None => pixels >= CHEST_PIXELS,
        };
        pixels <= patch_size || pixels <= MAX_ROI_PATCHES * patch_size && !may_span_chest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_slice_of_two_patches_is_no_roi() {
        let square = |pixels, mm: Option<f64>| Frame { shape: [1, pixels, pixels], spacing: mm.map(|mm| [mm; 3]) };
        assert!(is_roi(square(40, Some(0.7)), 20) && is_roi(square(40, None), 20) && is_roi(square(256, None), 256));
        assert!(!is_roi(square(41, Some(0.7)), 20));
        assert!(!is_roi(square(512, Some(0.7)), 256) && !is_roi(square(512, None), 256));
    }
}
