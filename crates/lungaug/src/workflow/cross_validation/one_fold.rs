//! Trains one fold, and writes the masks of its test cases.

use std::path::Path;
use std::time::Instant;

use lungaug_core::Warning;
use lungaug_dataset::{Case, Split};
use lungaug_io::{Scan, Values};
use lungaug_models::{Checkpoint, Hardware, Predictor, Run};

use super::design::{Design, TestedCase};
use super::folder::{EnsembleFolder, MASK_LIST, MASKS, fold_name};
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::cohort::map_format;
use crate::workflow::train::train_on;
use crate::{Destination, LabelledCase, Listener, Progress, Result, Scorer};

/// Does what is left of a fold, and returns the warnings of its training.
pub fn train_and_predict(
    design: &Design,
    fold: usize,
    folder: &EnsembleFolder,
    hardware: &Hardware,
    listener: Listener,
) -> Result<Vec<Warning>> {
    let path = folder.fold(fold);
    let checkpoint = path.join(Checkpoint::FILE);
    let mut warnings = Vec::new();
    // The checkpoint is removed last, so while it is there the run's other files may be incomplete.
    if checkpoint.exists() || !path.join(Run::DESCRIPTION).exists() {
        let resumed = checkpoint.exists().then(|| Checkpoint::open(&checkpoint)).transpose()?;
        let destination = Destination { path: path.clone(), replace: true };
        let data = design.data_of(fold);
        let settings = design.settings.for_device(hardware.device());
        let (training, _) = train_on(&data, &settings, resumed, hardware, &destination, Instant::now(), listener)?;
        warnings = training.warnings;
    }
    write_masks(design, fold, &Run::open(&path)?, folder, hardware, listener)?;
    Ok(warnings)
}

fn write_masks(
    design: &Design,
    fold: usize,
    run: &Run,
    folder: &EnsembleFolder,
    hardware: &Hardware,
    listener: Listener,
) -> Result<()> {
    let data = &design.data;
    let tested: Vec<&TestedCase> = design.tested_in(fold).collect();
    let cases: Vec<&Case> = tested.iter().map(|tested| design.case(tested)).collect();
    let scorer = Scorer::for_run(run, data, &Split::Test.into()).overlap_only();
    let mut predictor = Predictor::new(run, hardware)?;
    let outputs = folder.outputs(design)?;

    let load = |index: usize, scan: Scan| {
        let format = map_format(&scan, &cases[index].image, &data.read_options);
        let geometry = scan.geometry_of(&scan.sample, format, &data.read_options);
        (format, geometry, LabelledCase::new(data, cases[index], scan))
    };
    let mut names = vec![String::new(); cases.len()];
    listener(Progress::Stage("predicting", cases.len()));
    for (index, loaded) in data.load_each(&cases, DEFAULT_MEMORY / 4, load) {
        let (format, geometry, case) = loaded?;
        let locate = |error| data.locate_error(cases[index], error);
        let geometry = geometry.map_err(|fault| locate(fault.at(&cases[index].image)))?;
        // Measuring finds a case that cannot be scored now, and not after the last fold.
        let (mut predicted, _) = scorer.predict_and_measure(&mut predictor, &case, Split::Test).map_err(locate)?;
        if run.lung_only {
            predicted = case.with_maps(&predicted, |maps| scorer.rules.within_lung(maps, run.classes.outside_label()));
        }
        names[index] = format!("{}.{}", tested[index].mask_stem, format.ending());
        outputs.image(Path::new(MASKS).join(&names[index]), &Values::U8(case.as_stored(&predicted)), &geometry)?;
        listener(Progress::Advanced);
    }
    let list = serde_json::to_vec_pretty(&names).expect("names are plain data");
    outputs.bytes(Path::new(&fold_name(fold)).join(MASK_LIST), list)?;
    folder.check_still_holds(design)?;
    Ok(outputs.commit()?)
}
