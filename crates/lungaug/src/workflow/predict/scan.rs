//! A model's view of one scan in memory, however that is stored.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use lungaug_core::Voxels;
use lungaug_core::warp::{Border, Mapping};
use lungaug_io::{Fault, Scan, Warning};
use lungaug_models::{Predicted, Predictor, Run};

use crate::workflow::quantify::LungMask;
use crate::workflow::train::collapse_warning;
use crate::{Listener, Progress, Result};

/// An image of up to this many tiles along a side is itself an ROI, and too small to find the lungs in.
const MOST_ROI_TILES: usize = 2;

/// What a model makes of a scan, on the scan's own grid.
pub struct Prediction {
    /// Each voxel's label.
    pub labels: Voxels<'static, u8>,
    /// Each class's probabilities, if they were asked for.
    pub probabilities: Option<Probabilities>,
    /// What a user should know about it.
    pub warnings: Vec<Warning>,
}

/// The probabilities of each class. They wait in nameless files, so that memory holds one class at most.
pub struct Probabilities {
    files: Vec<File>,
    shape: [usize; 3],
    to_stored: Mapping,
}

impl Probabilities {
    /// Those of the class with this index.
    pub fn of(&mut self, class: usize) -> io::Result<Voxels<'static, f32>> {
        let (mut map, file) = (Voxels::filled(self.shape, 0.0), &mut self.files[class]);
        file.rewind()?;
        file.read_exact(bytemuck::cast_slice_mut(map.values_mut()))?;
        Ok(self.to_stored.image(&map, 0.0))
    }
}

/// Labels a scan. A model that has seen only lung labels the lung alone: the scan's mask, or else what HU show.
///
/// With a `scratch` folder, the probabilities are kept too.
pub fn predict_scan(
    scan: &Scan,
    predictor: &mut Predictor,
    scratch: Option<&Path>,
    listener: Listener,
) -> Result<Prediction> {
    let (lungs, mut warnings) = region(scan, predictor.run());
    warnings.extend(predictor.run().summary.collapsed_to.map(collapse_warning));
    let Some(scratch) = scratch else {
        let labels = labels_of(predictor, scan, lungs.as_ref(), None, listener)?;
        return Ok(Prediction { labels, probabilities: None, warnings });
    };
    let files = predictor.run().classes.classes.iter().map(|_| tempfile::tempfile_in(scratch));
    let mut files = files.collect::<io::Result<Vec<_>>>().map_err(|error| Fault::from(error).at(scratch))?;
    let mut written = Ok(());
    let mut keep = |class: usize, plane: &[f32]| {
        if written.is_ok() {
            written = files[class].write_all(bytemuck::cast_slice(plane));
        }
    };
    let labels = labels_of(predictor, scan, lungs.as_ref(), Some(&mut keep), listener)?;
    written.map_err(|error| Fault::from(error).at(scratch))?;
    let [to_slices, to_stored] = scan.space.geometry.reorientation(labels.shape());
    Ok(Prediction {
        labels,
        probabilities: Some(Probabilities { files, shape: to_slices.frame.shape, to_stored }),
        warnings,
    })
}

fn region(scan: &Scan, run: &Run) -> (Option<Voxels<'static, u8>>, Vec<Warning>) {
    let frame = scan.sample.frame();
    let is_roi =
        run.tile.is_some_and(|side| frame.plane().iter().all(|&axis| frame.shape[axis] <= MOST_ROI_TILES * side));
    let mut warnings = scan.warnings.clone();
    if !run.lung_only || is_roi && scan.sample.lungs().is_none() {
        return (None, warnings);
    }
    match LungMask::of(scan, None) {
        Ok(LungMask { mask, mut warnings, .. }) => {
            let message = "the model labels only lung, and the image shows none; give a mask with --lungs";
            warnings.extend(mask.values().iter().all(|&side| side == 0).then(|| Warning::new("no_lung", message)));
            (Some(mask), warnings)
        }
        Err(_) => {
            let message = "the model has seen only lung, and the lungs cannot be found in this image, so its labels \
                           outside them mean nothing; give a mask with --lungs";
            warnings.push(Warning::new("no_lung_mask", message));
            (None, warnings)
        }
    }
}

/// Hears of a class's probabilities in the next slice, as the network sees it.
type Planes<'a> = &'a mut dyn FnMut(usize, &[f32]);

/// The labels of a scan, or of a `region` of it.
pub(in crate::workflow) fn labels_of(
    predictor: &mut Predictor,
    scan: &Scan,
    region: Option<&Voxels<u8>>,
    mut planes: Option<Planes>,
    listener: Listener,
) -> Result<Voxels<'static, u8>> {
    let [to_slices, to_stored] = scan.space.geometry.reorientation(scan.sample.frame().shape);
    let (mut oriented, shape) = (scan.sample.borrowed(), to_slices.frame.shape);
    to_slices.resample(&mut oriented);
    let region = region.map(|region| to_slices.labels(region, Border::Air, 0));
    let mut labels = lungaug_core::memory::with_capacity(oriented.image().values().len());
    listener(Progress::Stage("predicting", shape[0]));
    predictor.each_slice(
        &oriented,
        region.as_ref(),
        planes.is_some(),
        |Predicted { labels: own, probabilities }| {
            labels.extend(own);
            for keep in planes.iter_mut() {
                probabilities.iter().enumerate().for_each(|(class, plane)| keep(class, plane));
            }
            listener(Progress::Advanced);
        },
    )?;
    Ok(to_stored.labels(&Voxels::new(shape, labels), Border::Air, 0))
}
