use std::path::PathBuf;

use crate::console::Console;
use crate::options::{Copies, ReadFlags, Replace};

const COPIES: usize = 4;

/// Draw a contact sheet of a pipeline's copies with outlines and differences, or of a data set by class
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug preview ct.nii.gz --mask lungs.nii.gz -a \"dct(eta=0.05)\" -o sheet.png")]
pub struct Preview {
    #[command(flatten)]
    copies: Copies,
    /// The pipeline; `lungaug list` shows the steps
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Option<String>,
    /// The picture to write
    #[arg(short, long, value_name = "SHEET.png")]
    output: PathBuf,
    /// The slice to show, counted from 0 [default: the most labelled, or the middle one]
    #[arg(long, value_name = "Z")]
    slice: Option<usize>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Preview {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (is_dataset, pipeline) = (self.copies.is_dataset()?, self.augmentation.as_deref());
        let (inputs, mut augmentation) =
            self.copies.resolve(pipeline.unwrap_or("identity"), self.read_options.options())?;
        if is_dataset {
            return console.written(&lungaug::preview_dataset(
                &inputs.image,
                &inputs.read_options,
                &augmentation,
                &self.replace.at(self.output),
            )?);
        }
        augmentation.copies.get_or_insert(if pipeline.is_some() { COPIES } else { 1 });
        console.written(&lungaug::preview(&inputs, &augmentation, self.slice, &self.replace.at(self.output))?)
    }
}
