use std::path::{Path, PathBuf};

use lungaug::AugmentOptions;
use lungaug::io::Format;

use crate::console::Console;
use crate::options::{Copies, ReadFlags, Replace, positive};

/// Write augmented copies of an image or of a data set's training cases, with a record of what was drawn
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  lungaug augment ct.nii.gz --mask lungs.nii.gz -a \"dwt + affine\" --copies 5 -o copies"
)]
pub struct Augment {
    #[command(flatten)]
    copies: Copies,
    /// The pipeline, such as "dwt + flip + affine(degrees=-15..15)"; `lungaug list` shows the steps
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: String,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The ending of the files to write, such as nii.gz or npy [default: the input's]
    #[arg(long, value_name = "ENDING", value_parser = format)]
    format: Option<Format>,
    /// The gigabytes that scans may take when they are worked on side by side
    #[arg(long, value_name = "GB", default_value_t = 4.0, value_parser = positive)]
    memory: f64,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

fn format(ending: &str) -> Result<Format, String> {
    Format::for_output(Path::new(&format!("copy.{ending}"))).map_err(|error| error.fault.to_string())
}

impl Augment {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let is_dataset = self.copies.is_dataset()?;
        let (inputs, augmentation) = self.copies.resolve(&self.augmentation, self.read_options.options())?;
        let (destination, options) = (
            self.replace.at(self.output),
            AugmentOptions { format: self.format, memory: (self.memory * 1e9) as usize },
        );
        let listener: lungaug::Listener = &|progress| console.follow(progress);
        console.written(&match is_dataset {
            true => lungaug::augment_dataset(
                &inputs.image,
                &inputs.read_options,
                &augmentation,
                &destination,
                options,
                listener,
            )?,
            false => lungaug::augment(&inputs, &augmentation, &destination, options, listener)?,
        })
    }
}
