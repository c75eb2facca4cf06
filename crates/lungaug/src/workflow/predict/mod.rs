mod scan;

use std::path::Path;

use lungaug_io::{Format, Values, Warning};
use lungaug_models::Hardware;
pub(super) use scan::labels_of;
pub use scan::{Prediction, Probabilities, predict_scan};
use serde::Serialize;

use super::cohort::{Listing, Turn};
use super::{Destination, Outcome, Subjects};
use crate::error::in_file;
use crate::{Error, Listener, Result};

/// What there is to say of one scan's prediction.
#[derive(Clone, Debug, Serialize)]
pub struct PredictSummary {
    /// What a user should know about it.
    pub warnings: Vec<Warning>,
}

impl AsRef<[Warning]> for PredictSummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Labels a scan with a run, or each of a cohort, on the scan's own grid. A destination without an image's ending is a
/// folder. Each class's probabilities go beside the labels, as NAME_pLABEL.
pub fn predict(
    subjects: &Subjects,
    with_probabilities: bool,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Outcome<PredictSummary>> {
    let mut predictor = subjects.predictor(hardware)?.ok_or_else(|| Error::usage("there is no model; give a run"))?;
    let listing = Listing::of(subjects)?;
    let (outputs, file) = listing.map_outputs(destination)?;
    let read_options = &listing.cohort.read_options;
    let labels: Vec<u8> = predictor.run().classes.classes.iter().map(|class| class.label).collect();

    let write = |turn: Turn, Prediction { labels: map, probabilities, warnings }| {
        let own = format!("{}_labels.{}", turn.name, turn.format(read_options).ending());
        let name = file.unwrap_or(Path::new(&own));
        let mut files = vec![turn.write_map(&outputs, name, Values::U8(map), read_options)?];
        let (stem, format) = Format::for_result_of(name);
        let ending = if format == Format::Png { Format::Npy } else { format }.ending();
        if let Some(mut probabilities) = probabilities {
            for (class, label) in labels.iter().enumerate() {
                let name = format!("{}_p{label}.{ending}", if file.is_some() { &stem } else { turn.name });
                let map = probabilities.of(class).map_err(|error| in_file(&destination.path, error.to_string()))?;
                files.push(turn.write_map(&outputs, Path::new(&name), Values::F32(map), read_options)?);
            }
        }
        Ok((PredictSummary { warnings }, files))
    };
    let scratch = with_probabilities.then(|| outputs.scratch());
    let results = listing.each(
        Some(&mut predictor),
        listener,
        |scan, model, listener| predict_scan(scan, model.expect("it was given"), scratch, listener),
        write,
    );
    let (results, files) = results.map_err(|error| match error {
        Error::File(error) if error.path == outputs.scratch() => error.fault.at(&destination.path).into(),
        _ => error,
    })?;
    outputs.commit()?;
    Ok(Outcome { results, files: files.concat() })
}
