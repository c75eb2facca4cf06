use std::path::PathBuf;

use lungaug::Phantoms;

use crate::console::Console;
use crate::options::Replace;

/// Write a synthetic data set of labelled chest CT, to try things on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug phantom --patients 24 -o cohort")]
pub struct Phantom {
    /// The folder to fill
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How many patients
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().patients as u16)]
    patients: u16,
    /// The slices of each
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().slices)]
    slices: usize,
    /// Their side in pixels
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().size)]
    size: usize,
    /// Which cohort
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    replace: Replace,
}

impl Phantom {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let cohort = Phantoms { patients: self.patients.into(), slices: self.slices, size: self.size, seed: self.seed };
        console
            .written(&lungaug::phantoms(cohort, &self.replace.at(self.output), &|progress| console.follow(progress))?)
    }
}
