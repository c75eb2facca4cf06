//! The arguments of `lungaug demo`, and what it prints.

use std::path::PathBuf;

use crate::console::Console;
use crate::options::{Machine, Replace};

/// Make a synthetic cohort, augment it, train, evaluate, and quantify a scan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug demo -o demo")]
pub struct Demo {
    /// Output folder
    #[arg(short, long, value_name = "DIR", default_value = "demo")]
    output: PathBuf,
    /// Training time in seconds
    #[arg(long, value_name = "S", default_value_t = 30.0)]
    seconds: f64,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
}

impl Demo {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let destination = self.replace.at(self.output);
        let hardware = self.machine.open(console)?;
        let demo = lungaug::demo(&destination, self.seconds, &hardware, &|progress| console.follow(progress))?;
        console.result(&demo, &demo.evaluation.warnings, || describe(&demo))
    }
}

fn describe(demo: &lungaug::Demo) -> String {
    let scores = super::evaluate::table(&demo.evaluation);
    let dataset = demo.dataset.display();
    let run = demo.training.run.display();
    let to_view = demo.pictures.iter().chain([&demo.report]);
    let to_view: String = to_view.map(|path| format!("  {}\n", path.display())).collect();
    format!(
        "\n{scores}\nThe scans are synthetic, so these scores say nothing about patients.\n\
         The data set is {dataset} and the model is in {run}. Look at:\n{to_view}"
    )
}
