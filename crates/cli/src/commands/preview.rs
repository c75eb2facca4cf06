use std::path::PathBuf;

use crate::console::Console;
use crate::options::{Copies, Replace};

const COPIES: usize = 4;

/// Draw a contact sheet of a pipeline's copies, with mask outlines and differences
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug preview ct.nii.gz --mask lungs.nii.gz -a \"dct(eta=0.05)\" -o sheet.png")]
pub struct Preview {
    #[command(flatten)]
    copies: Copies,
    /// The picture to write
    #[arg(short, long, value_name = "SHEET.png")]
    output: PathBuf,
    /// The slice to show, counted from 0 [default: the most labelled, or the middle one]
    #[arg(long, value_name = "Z")]
    slice: Option<usize>,
    #[command(flatten)]
    replace: Replace,
}

impl Preview {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (inputs, mut augmentation) = self.copies.resolve()?;
        augmentation.copies.get_or_insert(COPIES);
        console.written(&lungaug::preview(&inputs, &augmentation, self.slice, &self.replace.at(self.output))?)
    }
}
