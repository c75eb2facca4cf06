use std::path::PathBuf;

use crate::console::Console;
use crate::options::{Machine, Replace};

/// Make a synthetic cohort, augment it, train, score, and quantify a scan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug demo -o demo")]
pub struct Demo {
    /// The folder to fill
    #[arg(short, long, value_name = "DIR", default_value = "demo")]
    output: PathBuf,
    /// How long to train
    #[arg(long, value_name = "S", default_value_t = 30.0)]
    seconds: f64,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
}

impl Demo {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let demo =
            lungaug::demo(&self.replace.at(self.output), self.seconds, &self.machine.open(console)?, &|progress| {
                console.follow(progress)
            })?;
        console.result(&demo, &demo.evaluation.warnings, || {
            let pictures: String = demo
                .pictures
                .iter()
                .chain([&demo.report])
                .map(|picture| format!("  {}\n", picture.display()))
                .collect();
            let (dataset, run, scores) =
                (demo.dataset.display(), demo.training.run.display(), super::evaluate::table(&demo.evaluation));
            format!(
                "\n{scores}\nThe scans are synthetic, so these scores say nothing about patients.\n\
                     The data set is {dataset} and the model is in {run}. Look at:\n{pictures}"
            )
        })
    }
}
