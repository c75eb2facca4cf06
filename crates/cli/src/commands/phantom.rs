use std::path::PathBuf;

use lungaug::{PhantomFinding, Phantoms};

use crate::console::Console;
use crate::options::Replace;

/// Write a synthetic data set of labelled chest CT, for trying out the other commands
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug phantom --patients 24 -o cohort\n  \
                        lungaug phantom --nodules --slices 48 --size 72 -o nodules")]
pub struct Phantom {
    /// Output folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Number of patients, with one scan each
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().patients as u16)]
    patients: u16,
    /// Number of slices in each scan
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().slices)]
    slices: usize,
    /// Height and width of a slice, in pixels
    #[arg(long, value_name = "N", default_value_t = Phantoms::default().size)]
    size: usize,
    /// Label nodules in place of diffuse disease. Only 3D context tells them from vessels, so ask for 48 slices or more
    #[arg(long)]
    nodules: bool,
    /// Label a pleural effusion in place of diffuse disease
    #[arg(long, conflicts_with = "nodules")]
    effusion: bool,
    /// Random seed: each seed gives different patients
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    replace: Replace,
}

impl Phantom {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let cohort = Phantoms {
            patients: self.patients.into(),
            slices: self.slices,
            size: self.size,
            finding: match (self.nodules, self.effusion) {
                (true, _) => PhantomFinding::Nodules,
                (_, true) => PhantomFinding::Effusion,
                _ => PhantomFinding::DiffuseDisease,
            },
            seed: self.seed,
        };
        let destination = self.replace.at(self.output);
        console.written(&lungaug::phantoms(cohort, &destination, &|progress| console.follow(progress))?)
    }
}
