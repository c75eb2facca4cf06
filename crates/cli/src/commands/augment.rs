use std::path::{Path, PathBuf};

use lungaug::AugmentOptions;
use lungaug::io::Format;

use crate::console::Console;
use crate::options::{Copies, Replace};

/// Write augmented copies of an image and its mask, with a record of what was drawn
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  lungaug augment ct.nii.gz --mask lungs.nii.gz -a \"dwt + affine\" --copies 5 -o copies"
)]
pub struct Augment {
    #[command(flatten)]
    copies: Copies,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The ending of the files to write, such as nii.gz or npy [default: the input's]
    #[arg(long, value_name = "ENDING", value_parser = format)]
    format: Option<Format>,
    #[command(flatten)]
    replace: Replace,
}

fn format(ending: &str) -> Result<Format, String> {
    Format::for_output(Path::new(&format!("copy.{ending}"))).map_err(|error| error.fault.to_string())
}

impl Augment {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let ((inputs, augmentation), options) = (self.copies.resolve()?, AugmentOptions { format: self.format });
        console.written(&lungaug::augment(
            &inputs,
            &augmentation,
            &self.replace.at(self.output),
            options,
            &|progress| console.follow(progress),
        )?)
    }
}
