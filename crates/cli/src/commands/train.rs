use std::path::PathBuf;

use lungaug::core::counted;
use lungaug::models::Settings;

use crate::console::{Console, score};
use crate::options::{Machine, Replace, positive};
use crate::recipe_flags::{RecipeFlags, set_given};

/// Train a network on a data set, and write a run folder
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
    /// auto, kayal, bae, or a TOML file
    #[arg(long, default_value = "auto")]
    recipe: String,
    /// The pipeline, instead of the recipe's
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Option<String>,
    /// Finish the whole command within this time
    #[arg(long, value_name = "S", conflicts_with = "steps", value_parser = positive)]
    max_seconds: Option<f64>,
    /// Seeds the weights, the order of the data and the augmentation [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Go on from the checkpoint in the run folder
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
        let (settings, hardware, destination) =
            (self.settings()?, self.machine.open(console)?, self.replace.at(self.output));
        let train = if self.resume { lungaug::resume } else { lungaug::train };
        let training = train(&self.dataset, &settings, &hardware, &destination, &|progress| console.follow(progress))?;
        console.result(&training, &training.warnings, || {
            let (summary, run) = (&training.summary, training.run.display());
            let early = if summary.stopped_early { ", and stopped early" } else { "" };
            let (step, f1) = (summary.kept.step, score(summary.kept.val_f1.map(f64::from)));
            let resumed = training.resumed_from.map_or(String::new(), |steps| format!("went on from step {steps}\n"));
            format!(
                "{resumed}trained {} in {:.1} s{early}\nwrote {run}, with the weights of step {step} (validation F1 {f1})",
                counted(summary.steps, "steps"), training.seconds
            )
        })
    }
}
