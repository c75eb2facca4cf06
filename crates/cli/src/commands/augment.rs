use std::path::{Path, PathBuf};

use lungaug::AugmentOptions;
use lungaug::io::Format;

use crate::console::Console;
use crate::options::{Copies, ReadFlags, Replace, positive};

/// Write augmented copies of an image or of a data set's training cases, and record their random parameters
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  lungaug augment ct.nii.gz --mask lungs.nii.gz -a \"dwt + affine\" --copies 5 -o copies"
)]
pub struct Augment {
    #[command(flatten)]
    copies: Copies,
    /// Augmentation pipeline, such as "dwt + flip + affine(degrees=-15..15)"; `lungaug list` shows the steps
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: String,
    /// Output folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Output file format, by its extension, such as nii.gz or npy [default: the input's]
    #[arg(long, value_name = "EXTENSION", value_parser = parse_format)]
    format: Option<Format>,
    /// Memory budget in gigabytes for the scans that are processed in parallel
    #[arg(long, value_name = "GB", default_value_t = 4.0, value_parser = positive)]
    memory: f64,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

fn parse_format(extension: &str) -> Result<Format, String> {
    Format::for_output(Path::new(&format!("copy.{extension}"))).map_err(|error| error.fault.to_string())
}

impl Augment {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let is_dataset = self.copies.is_dataset()?;
        let (inputs, augmentation) = self.copies.resolve(&self.augmentation, self.read_options.options())?;
        let destination = self.replace.at(self.output);
        let options = AugmentOptions { format: self.format, memory: (self.memory * 1e9) as usize };
        let listener: lungaug::Listener = &|progress| console.follow(progress);
        let written = if is_dataset {
            lungaug::augment_dataset(
                &inputs.image,
                &inputs.read_options,
                &augmentation,
                &destination,
                options,
                listener,
            )?
        } else {
            lungaug::augment(&inputs, &augmentation, &destination, options, listener)?
        };
        console.written(&written)
    }
}
