//! The arguments of `lungaug predict`.

use std::path::PathBuf;

use lungaug::models::PredictOptions;
use lungaug::{Results, Subjects, Written};

use crate::console::Console;
use crate::options::{ImageFlags, Machine, MaskFormat, PredictFlags, Replace};
use crate::workers::{Invocation, WorkerFlags, remaining_text};

/// Segment an image, or every image in a folder, with a trained model
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug predict run ct.nii.gz -o labels.nii.gz\n  \
                        lungaug predict run scans --flips --probabilities -o found")]
pub struct Predict {
    /// Run folder that `lungaug train` wrote: one model, or an ensemble of folds
    run: PathBuf,
    /// An image, a folder of DICOM files, a folder of scans, or a CSV with `image` and optionally `lungs`
    input: PathBuf,
    /// The label map to write, or a folder for the maps. A .seg.nrrd or a .dcm (DICOM SEG) holds names
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The lung mask, for a model that was trained on lung tissue alone [default: segmented from HU]
    #[arg(long, value_name = "FILE")]
    lungs: Option<PathBuf>,
    /// Also write each class's probability map, with _p and the label added to the output's name
    #[arg(long)]
    probabilities: bool,
    /// For an ensemble, also write the percentage of its members that disagree at each voxel, with _disagreement added to the output's name
    #[arg(long)]
    disagreement: bool,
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

impl Predict {
    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        let destination = self.replace.at(self.output);
        let hardware = self.workers.hardware(&self.machine, console)?;
        let mut subjects = Subjects {
            input: self.input,
            model: Some(self.run),
            predict: PredictOptions { disagreement: self.disagreement, ..self.predict.options() },
            lungs: self.lungs,
            format: self.masks.format,
            part: self.workers.part(invocation)?,
            ..Subjects::default()
        };
        self.images.adjust(&mut subjects.read_options);
        let outcome = lungaug::predict(&subjects, self.probabilities, &hardware, &destination, &|progress| {
            console.follow(progress)
        })?;
        if let Results::Remaining(remaining) = &outcome.results {
            return console.result(remaining, &[], || remaining_text(remaining, "scans"));
        }
        console.written(&Written { warnings: outcome.results.warnings().to_vec(), files: outcome.files, seed: None })
    }
}
