use std::path::PathBuf;

use crate::console::Console;
use crate::options::{Copies, ReadFlags, Replace};

const DEFAULT_COPIES: usize = 4;

/// Draw a contact sheet that shows what a pipeline does to an image, or to a data set's training cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug preview ct.nii.gz --mask lungs.nii.gz -a \"dct(eta=0.05)\" -o sheet.png")]
pub struct Preview {
    #[command(flatten)]
    copies: Copies,
    /// Augmentation pipeline; `lungaug list` shows the steps [default: no augmentation]
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Option<String>,
    /// Output PNG file
    #[arg(short, long, value_name = "SHEET.png")]
    output: PathBuf,
    /// Index of the slice to show, from 0 [default: the one with the most labelled pixels, or the middle one]
    #[arg(long, value_name = "Z")]
    slice: Option<usize>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Preview {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let is_dataset = self.copies.is_dataset()?;
        let pipeline = self.augmentation.as_deref();
        let (inputs, mut augmentation) =
            self.copies.resolve(pipeline.unwrap_or("identity"), self.read_options.options())?;
        let destination = self.replace.at(self.output);
        let written = if is_dataset {
            lungaug::preview_dataset(&inputs.image, &inputs.read_options, &augmentation, &destination)?
        } else {
            augmentation.copies.get_or_insert(if pipeline.is_some() { DEFAULT_COPIES } else { 1 });
            lungaug::preview(&inputs, &augmentation, self.slice, &destination)?
        };
        console.written(&written)
    }
}
