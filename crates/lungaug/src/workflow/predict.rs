use std::path::Path;

use lungaug_core::warp::Border;
use lungaug_core::{Sample, Voxels};
use lungaug_io::{Format, Outputs, Reading, Scan, Values};
use lungaug_models::{Hardware, Predictor, Run};

use super::train::collapse_warning;
use super::{Destination, Written};
use crate::error::in_file;
use crate::{Listener, Progress, Result};

/// Labels an image with a run, on the image's own grid. A destination without an image's ending is a folder.
pub fn predict(
    run: &Path,
    input: &Path,
    reading: &Reading,
    destination: &Destination,
    hardware: &Hardware,
    listener: Listener,
) -> Result<Written> {
    let is_folder = destination.path.is_dir() || destination.path.extension().is_none();
    let (stem, format) = Format::for_result_of(input);
    let path = if is_folder {
        destination.path.join(format!("{stem}_labels.{}", format.ending()))
    } else {
        destination.path.clone()
    };
    let format = Format::for_output(&path)?;
    let (run, mut scan) = (Run::open(run)?, Scan::read(input, None, None, reading)?);
    let geometry = scan.geometry_of(&scan.sample, format, reading).map_err(|fault| fault.at(input))?;
    let (outputs, name) = Outputs::file(&path, destination.replace, [input])?;

    let labels =
        labels_of(&mut Predictor::new(&run, hardware)?, &scan, listener).map_err(|error| in_file(input, error))?;
    let files = vec![outputs.image(name, &Values::U8(labels), &geometry)?];
    outputs.commit()?;
    scan.warnings.extend(run.summary.collapsed_to.map(collapse_warning));
    Ok(Written { files, seed: None, warnings: scan.warnings })
}

pub(super) fn labels_of(predictor: &mut Predictor, scan: &Scan, listener: Listener) -> Result<Voxels<'static, u8>> {
    let [to_slices, back] = scan.space.geometry.reorientation(scan.sample.frame().shape);
    let mut oriented: Sample = scan.sample.borrowed();
    to_slices.resample(&mut oriented);
    listener(Progress::Stage("predicting", oriented.frame().shape[0]));
    Ok(back.labels(&predictor.labels(&oriented, || listener(Progress::Advanced))?, Border::Air, 0))
}
