//! `lungaug export`.

use std::path::PathBuf;

use crate::console::Console;
use crate::options::Replace;

/// Write a run or an ensemble as an ONNX model, which runs without lungaug
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug export run -o model.onnx")]
pub struct Export {
    /// Run folder that `lungaug train` wrote
    run: PathBuf,
    /// The .onnx file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    replace: Replace,
}

impl Export {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        console.written(&lungaug::export(&self.run, &self.replace.at(self.output))?)
    }
}
