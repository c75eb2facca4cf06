use std::path::PathBuf;

use lungaug::ConvertOptions;

use crate::console::Console;
use crate::options::{ReadFlags, Replace};

/// Write an image in another format, with its values and geometry kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug convert ct.nii.gz slice.png --slice 64 --add 1024")]
pub struct Convert {
    /// An image, a mask, an RT structure set, or a folder of DICOM files
    input: PathBuf,
    /// The output file, whose extension sets the format. A .seg.nrrd or a .dcm (DICOM SEG) holds a mask with its names
    output: PathBuf,
    /// Keep only this slice, counted from 0
    #[arg(long, value_name = "Z")]
    slice: Option<usize>,
    /// Offset to add to every value, such as 1024 for a PNG, which cannot hold negative HU
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    add: i32,
    /// Treat the input as a mask, and write it on the voxel grid of this image
    #[arg(long, value_name = "IMAGE")]
    like: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Convert {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let options = ConvertOptions {
            slice: self.slice,
            add: self.add as f32,
            like: self.like,
            read_options: self.read_options.options(),
        };
        console.written(&lungaug::convert(&self.input, &self.replace.at(self.output), &options)?)
    }
}
