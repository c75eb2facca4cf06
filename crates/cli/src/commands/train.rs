use std::path::PathBuf;

use lungaug::models::Settings;

use crate::console::{Console, score};
use crate::options::{Machine, ReadingFlags, Replace, pair, positive};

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
    /// Train for this many steps, which repeats to the bit
    #[arg(long, value_name = "N", conflicts_with = "max_seconds", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// Finish the whole command within this time
    #[arg(long, value_name = "S", value_parser = positive)]
    max_seconds: Option<f64>,
    /// Seeds the weights, the order of the data and the augmentation [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The labels that are disease, such as 2,3
    #[arg(long, value_name = "LABELS")]
    disease: Option<String>,
    /// The labels that lie outside the lung
    #[arg(long, value_name = "LABELS")]
    outside: Option<String>,
    /// The labels that enter no loss and no score
    #[arg(long, value_name = "LABELS")]
    ignore: Option<String>,
    /// The labels to learn, such as 1,2,3 [default: all]
    #[arg(long, value_name = "LABELS")]
    classes: Option<String>,
    /// Draw this many pure ROIs of each class from the labelled slices, and train on those
    #[arg(long, value_name = "N")]
    rois_per_class: Option<u32>,
    /// Fine-tune: start from this run's network and weights
    #[arg(long, value_name = "RUN")]
    init: Option<String>,
    /// Go on from the checkpoint in the run folder
    #[arg(long)]
    resume: bool,
    /// The gigabytes that the data may take; the rest waits on disk [default: 4]
    #[arg(long, value_name = "GB", value_parser = positive)]
    memory: Option<f64>,
    /// Override any setting of the recipe, such as width=32
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair::<String, String>)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Train {
    fn settings(&self) -> lungaug::Result<Settings> {
        let mut settings = Settings::load(&self.recipe)?;
        let flags = [
            ("augmentation", self.augmentation.clone()),
            ("steps", self.steps.map(|steps| steps.to_string())),
            ("max_seconds", self.max_seconds.map(|seconds| seconds.to_string())),
            ("seed", self.seed.map(|seed| seed.to_string())),
            ("disease", self.disease.clone()),
            ("outside", self.outside.clone()),
            ("ignore", self.ignore.clone()),
            ("classes", self.classes.clone()),
            ("rois_per_class", self.rois_per_class.map(|count| count.to_string())),
            ("init", self.init.clone()),
            ("memory_gb", self.memory.map(|gigabytes| gigabytes.to_string())),
        ];
        let flags = flags.iter().filter_map(|(key, value)| Some((*key, value.as_ref()?)));
        flags
            .chain(self.set.iter().map(|(key, value)| (key.as_str(), value)))
            .try_for_each(|(key, value)| settings.set_text(key, value))?;
        settings.edit_reading(|reading| self.reading.adjust(reading))?;
        Ok(settings)
    }

    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (settings, hardware, destination) = (self.settings()?, self.machine.open()?, self.replace.at(self.output));
        let train = if self.resume { lungaug::resume } else { lungaug::train };
        let training = train(&self.dataset, &settings, &hardware, &destination, &|progress| console.follow(progress))?;
        console.result(&training, &training.warnings, || {
            let (summary, run) = (&training.summary, training.run.display());
            let early = if summary.stopped_early { ", and stopped early" } else { "" };
            let (step, f1) = (summary.kept.step, score(summary.kept.val_f1.map(f64::from)));
            let resumed = training.resumed_from.map_or(String::new(), |steps| format!("went on from step {steps}\n"));
            format!(
                "{resumed}trained {} steps in {:.1} s{early}\nwrote {run}, with the weights of step {step} (validation F1 {f1})",
                summary.steps, training.seconds
            )
        })
    }
}
