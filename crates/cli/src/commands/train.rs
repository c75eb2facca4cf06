//! `lungaug train`.

use std::path::PathBuf;

use lungaug::Training;
use lungaug::core::counted;
use lungaug::models::Settings;

use crate::console::{Console, score};
use crate::options::{Machine, Replace, positive};
use crate::recipe_flags::{RecipeFlags, set_given};

/// Train a segmentation network on a data set, and write a run folder
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug train index.csv --max-seconds 120 -o run\n  \
                        lungaug train index.csv --recipe kayal --disease 2 -a dct --set width=16 -o run\n  \
                        lungaug train index.csv --recipe bae --classes 1,2,3 --rois-per-class 80 -o run")]
pub struct Train {
    /// A CSV of images and labels, or a folder: images/ beside labels/, one for each class, nnU-Net's or the Decathlon's
    dataset: PathBuf,
    /// The run folder to write
    #[arg(short, long, value_name = "RUN")]
    output: PathBuf,
    /// The training recipe: auto, kayal, bae, or a TOML file
    #[arg(long, default_value = "auto")]
    recipe: String,
    /// The augmentation pipeline, instead of the recipe's
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Option<String>,
    /// The time limit for the whole command, in seconds
    #[arg(long, value_name = "S", conflicts_with = "steps", value_parser = positive)]
    max_seconds: Option<f64>,
    /// The seed of the initial weights, the data order and the augmentation [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Resume from the checkpoint in the run folder
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    settings: RecipeFlags,
}

impl Train {
    fn settings(&self) -> lungaug::Result<Settings> {
        let mut settings = Settings::load(&self.recipe)?;
        let flags = [
            ("augmentation", self.augmentation.clone()),
            ("max_seconds", self.max_seconds.map(|seconds| seconds.to_string())),
            ("seed", self.seed.map(|seed| seed.to_string())),
        ];
        set_given(&mut settings, flags)?;
        self.settings.apply(&mut settings).map(|()| settings)
    }

    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let settings = self.settings()?;
        let hardware = self.machine.open(console)?;
        let destination = self.replace.at(self.output);
        let train = if self.resume { lungaug::resume } else { lungaug::train };
        let training = train(&self.dataset, &settings, &hardware, &destination, &|progress| console.follow(progress))?;
        console.result(&training, &training.warnings, || text(&training))
    }
}

fn text(training: &Training) -> String {
    let Training { run, summary, seconds, .. } = training;
    let resumed = training.resumed_from.map_or(String::new(), |step| format!("resumed from step {step}\n"));
    let steps = counted(summary.steps, "steps");
    let early = if summary.stopped_early { ", and stopped early" } else { "" };
    let f1 = score(summary.kept.val_f1.map(f64::from));
    format!(
        "{resumed}trained {steps} in {seconds:.1} s{early}\nwrote {}, with the weights of step {} (validation F1 {f1})",
        run.display(),
        summary.kept.step
    )
}
