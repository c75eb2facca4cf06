use std::path::PathBuf;

use crate::console::Console;
use crate::options::{ImageFlags, Machine, Replace};

/// Label an image with a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug predict run ct.nii.gz -o labels.nii.gz")]
pub struct Predict {
    /// The run folder
    run: PathBuf,
    /// An image, or a folder of DICOM files
    input: PathBuf,
    /// The label map to write, or a folder for it
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    images: ImageFlags,
}

impl Predict {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (destination, hardware) = (self.replace.at(self.output), self.machine.open()?);
        let mut reading = Default::default();
        self.images.adjust(&mut reading);
        console.written(&lungaug::predict(&self.run, &self.input, &reading, &destination, &hardware, &|progress| {
            console.follow(progress)
        })?)
    }
}
