//! The arguments of `lungaug lungs`, and what it prints.

use std::path::PathBuf;

use lungaug::core::counted;
use lungaug::{Outcome, Results, Subjects};

use crate::console::Console;
use crate::options::{ImageFlags, Machine, MaskFormat, PredictFlags, Replace, RoleFlags};
use crate::workers::{Invocation, WorkerFlags, remaining_text};

/// Segment the lungs in CT, with no model needed: label 1 is the right lung, 2 the left
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug lungs ct.nii.gz -o lungs.nii.gz")]
pub struct Lungs {
    /// An image, a folder of DICOM files, a folder of scans, or a CSV with an `image` column
    input: PathBuf,
    /// The mask to write, or a folder for the masks. A .seg.nrrd or a .dcm (DICOM SEG) holds names
    #[arg(short, long, value_name = "MASK")]
    output: PathBuf,
    /// A run trained on whole slices. Its prediction extends the mask, or replaces it if the image is not in HU
    #[arg(long, value_name = "RUN")]
    model: Option<PathBuf>,
    /// An existing lung mask, which is only split into right and left
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    lungs: Option<PathBuf>,
    #[command(flatten)]
    roles: RoleFlags,
    #[command(flatten)]
    masks: MaskFormat,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    predict: PredictFlags,
    #[command(flatten)]
    images: ImageFlags,
    #[command(flatten)]
    workers: WorkerFlags,
}

impl Lungs {
    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        let mut subjects = Subjects {
            input: self.input,
            model: self.model,
            predict: self.predict.options(),
            lungs: self.lungs,
            format: self.masks.format,
            part: self.workers.part(invocation)?,
            ..Subjects::default()
        };
        self.images.adjust(&mut subjects.read_options);
        self.roles.state(&mut subjects.read_options);
        let hardware = self.workers.hardware(&self.machine, console)?;
        let destination = self.replace.at(self.output);
        let outcome = lungaug::lungs(&subjects, &hardware, &destination, &|progress| console.follow(progress))?;
        let Outcome { results, files } = &outcome;
        console.result(&outcome, results.warnings(), || match results {
            Results::One(lungs) => {
                let about = if lungs.volume_is_estimate { "about " } else { "" };
                let volume = lungs.lung_ml.map_or(String::new(), |ml| format!("{about}{ml:.0} ml of lung\n"));
                format!("{volume}wrote {}", files[0].display())
            }
            Results::Remaining(remaining) => remaining_text(remaining, "scans"),
            Results::Cohort(cohort) => {
                let masks = counted(files.len(), "masks");
                let failed = counted(cohort.failed.len(), "scans");
                format!("wrote {masks} in {}; {failed} failed", destination.path.display())
            }
        })
    }
}
