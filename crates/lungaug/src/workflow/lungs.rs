//! `lungaug lungs`: reads scans, finds their lungs, and writes the masks.

use std::path::Path;

use lungaug_core::{LabelScheme, Voxels};
use lungaug_io::{Outputs, ReadOptions, Scan};
use lungaug_lung::LungMask;
pub use lungaug_lung::LungSummary;
use lungaug_models::{Hardware, Predictor};

use super::cohort::{Job, Listing, LoadedScan, ScanOutputs, ScanWorkflow};
use super::predict::report_slices;
use super::quantify::stack_of;
use super::segmentation::lung_names;
use super::{Destination, Outcome, Subjects};
use crate::{Error, Listener, Result};

/// The lungs of a scan in memory, 1 on the right and 2 on the left. A lung mask that the scan has is only given sides.
///
/// The roles that are `stated` replace those of the model.
pub fn find_lungs(
    scan: &Scan,
    model: Option<&mut Predictor>,
    stated: &LabelScheme,
    listener: Listener,
) -> Result<(Voxels<'static, u8>, LungSummary)> {
    let lungs = match model.filter(|_| scan.sample.lungs().is_none()) {
        Some(model) => model.segment_lungs(scan, stated, |progress| report_slices(progress, listener))?.0,
        None => LungMask::of(&scan.sample, &scan.space.geometry, None)?,
    };
    let mut summary = lungaug_lung::summarise(&scan.sample, &stack_of(scan), &lungs)?;
    summary.warnings.splice(..0, scan.warnings.iter().cloned());
    Ok((lungs.mask, summary))
}

/// Writes the lungs of a scan, or of each of a cohort. A destination without an image's extension is a folder.
pub fn lungs(
    subjects: &Subjects,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Outcome<LungSummary>> {
    let mut model = subjects.predictor(hardware)?;
    if model.as_ref().is_some_and(|model| model.run().lung_only) {
        let message = "the model has seen only lung, so it cannot tell where the lung ends; find the lungs without it";
        return Err(Error::usage(message));
    }
    let mut listing = Listing::of(subjects)?;
    let (outputs, file_name) = listing.map_outputs(destination)?;
    // The masks that a cohort lists are what these may be compared with, so they have no say in them.
    if !listing.is_single {
        for member in &mut listing.cohort.members {
            member.drop_labels();
            member.lungs = None;
        }
    }

    let workflow = &LungWorkflow { file_name, read_options: &listing.cohort.read_options };
    Job { workflow, listing: &listing, subjects, destination, listener }.run(outputs, model.as_mut())
}

struct LungWorkflow<'a> {
    /// The name that the user gave the mask, if the destination is no folder.
    file_name: Option<&'a Path>,
    read_options: &'a ReadOptions,
}

impl ScanWorkflow for LungWorkflow<'_> {
    const NAME: &'static str = "lungs";
    type Computed = (Voxels<'static, u8>, LungSummary);
    type Summary = LungSummary;
    type ForCohort = ();

    fn compute(
        &self,
        loaded: &LoadedScan,
        model: Option<&mut Predictor>,
        listener: Listener,
    ) -> Result<Self::Computed> {
        find_lungs(&loaded.scan, model, &self.read_options.scheme, listener)
    }

    fn write(
        &self,
        outputs: &Outputs,
        loaded: LoadedScan,
        (mask, summary): Self::Computed,
    ) -> Result<ScanOutputs<Self>> {
        let default_name = loaded.mask_name(&format!("{}_lungs", loaded.name), self.read_options);
        let name = self.file_name.unwrap_or(&default_name);
        let file = loaded.write_mask(outputs, name, mask, &lung_names(), self.read_options)?;
        Ok(ScanOutputs { summary, for_cohort: (), files: vec![file] })
    }
}
