use std::path::{Path, PathBuf};

use lungaug_core::Voxels;
use lungaug_io::{Scan, Values, Warning};
use lungaug_lung::{Error::NoLung, measure};
use lungaug_models::{Hardware, Predictor};
use serde::Serialize;

use super::cohort::{Listing, Turn};
use super::quantify::{Labelling, LungMask, stack_of};
use super::{Destination, MaskQuality, Outcome, Subjects};
use crate::{Error, Listener, Result};

/// What is known of the lungs of one scan.
#[derive(Clone, Debug, Serialize)]
pub struct LungSummary {
    /// Their volume, where the scan has a spacing and more than one slice.
    pub lung_ml: Option<f64>,
    /// Whether the volume is an estimate, since the slices have gaps.
    pub volume_is_estimate: bool,
    /// Where the mask comes from, and how far to trust it.
    pub lungs: MaskQuality,
    /// What a user should know about it.
    pub warnings: Vec<Warning>,
}

impl AsRef<[Warning]> for LungSummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The lungs of a scan in memory, 1 on the right and 2 on the left. A lung mask that the scan has is only given sides.
pub fn find_lungs(
    scan: &Scan,
    model: Option<&mut Predictor>,
    listener: Listener,
) -> Result<(Voxels<'static, u8>, LungSummary)> {
    let model = model.filter(|_| scan.sample.lungs().is_none());
    let mut labelling = model.map(|model| Labelling::predicted(model, scan, None, listener)).transpose()?;
    let LungMask { mask, quality, mut warnings } = LungMask::of(scan, labelling.as_mut())?;
    let stack = stack_of(scan);
    let lung_ml = match measure(&scan.sample, &mask, &mask, &[], &stack) {
        Err(NoLung) => {
            warnings.push(Warning::new("no_lung", "the image shows no lung, so the mask is empty"));
            stack.voxel_ml().map(|_| 0.0)
        }
        measures => measures?.regions[0].ml,
    };
    if !stack.has_sides() {
        let message = "the image does not say how it lies in the patient, so label 1 is the lung on the image's left";
        warnings.push(Warning::new("sides_unknown", message));
    }
    Ok((mask, LungSummary { lung_ml, volume_is_estimate: stack.has_gaps(), lungs: quality, warnings }))
}

/// Writes the lungs of a scan, or of each of a cohort. A destination without an image's ending is a folder.
pub fn lungs(
    subjects: &Subjects,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Outcome<LungSummary>> {
    let mut model = subjects.predictor(hardware)?;
    if model.as_ref().is_some_and(|model| model.run().lung_only) {
        let message = "the model has seen only lung, so it cannot tell where the lung ends; drop --model";
        return Err(Error::usage(message));
    }
    let mut listing = Listing::of(subjects)?;
    let (outputs, file) = listing.map_outputs(destination)?;
    // The masks that a cohort lists are what these may be compared with.
    for member in listing.cohort.members.iter_mut().filter(|_| !listing.is_single) {
        (member.label, member.lungs) = (None, None);
    }

    let read_options = &listing.cohort.read_options;
    let (results, files) = listing.each(model.as_mut(), listener, find_lungs, |turn: Turn, (mask, summary)| {
        let own = || PathBuf::from(format!("{}_lungs.{}", turn.name, turn.format(read_options).ending()));
        Ok((summary, turn.write_map(&outputs, &file.map_or_else(own, Path::to_owned), Values::U8(mask), read_options)?))
    })?;
    outputs.commit()?;
    Ok(Outcome { results, files })
}
