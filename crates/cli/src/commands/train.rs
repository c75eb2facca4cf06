//! `lungaug train`.

use std::path::PathBuf;

use lungaug::core::counted;
use lungaug::models::Settings;
use lungaug::{CrossValidation, Listener, Part, TrainOptions, Trained, Training};

use super::evaluate;
use crate::console::{Console, score};
use crate::options::{Machine, Replace, positive};
use crate::recipe_flags::{RecipeFlags, set_given};
use crate::workers::{Invocation, WorkerFlags, remaining_text};

/// Train a segmentation network on a data set, and write a run folder
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug train index.csv --max-seconds 120 -o run\n  \
                        lungaug train index.csv --folds 5 --steps 2000 -o ensemble\n  \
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
    /// The augmentation pipeline, or auto for the planner's, instead of the recipe's
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Option<String>,
    /// The time limit, in seconds: for the whole command, or with --folds for the training of each fold
    #[arg(long, value_name = "S", conflicts_with = "steps", value_parser = positive)]
    max_seconds: Option<f64>,
    /// The seed of the initial weights, the data order and the augmentation [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Cross-validate over K folds by patient, instead of using the data set's split. RUN is then an ensemble
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Resume from the checkpoint in the run folder. Finished folds are kept
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    settings: RecipeFlags,
    #[command(flatten)]
    workers: WorkerFlags,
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

    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        let settings = self.settings()?;
        let hardware = self.workers.hardware(&self.machine, console)?;
        let destination = self.replace.at(self.output);
        let listener: Listener = &|progress| console.follow(progress);
        let mut part = self.workers.part(invocation)?;
        if let Part::Slurm(submission) = &mut part {
            // This command saves the design, and a task that starts late must not replace a newer one.
            submission.worker_arguments.retain(|argument| argument != "--force");
        }
        let options = TrainOptions { folds: self.folds, resume: self.resume, part };
        match lungaug::train_with(&self.dataset, options, &settings, &hardware, &destination, listener)? {
            Trained::Single(training) => console.result(&training, &training.warnings, || text(&training)),
            Trained::Folds(result) => console.result(&result, &result.evaluation.warnings, || folds_text(&result)),
            Trained::Remaining(remaining) => console.result(&remaining, &[], || remaining_text(&remaining, "folds")),
        }
    }
}

fn text(training: &Training) -> String {
    let Training { run, summary, seconds, .. } = training;
    let resumed = training.resumed_from.map_or(String::new(), |step| format!("resumed from step {step}\n"));
    let steps = counted(summary.steps, "steps");
    let early = if summary.stopped_early { ", and stopped early" } else { "" };
    let f1 = score(summary.kept.val_f1.map(f64::from));
    let hardware = summary.trained_with.as_deref().unwrap_or_default();
    format!(
        "{resumed}trained {steps} in {seconds:.1} s ({hardware}){early}\n\
         wrote {}, with the weights of step {} (validation F1 {f1})",
        run.display(),
        summary.kept.step
    )
}

fn folds_text(CrossValidation { run, folds, trained, seconds, evaluation }: &CrossValidation) -> String {
    let title = format!("trained {trained} of {} in {seconds:.1} s", counted(folds.len(), "folds"));
    format!(
        "\n{}\nout of fold, {}wrote {}, the ensemble of all folds",
        evaluate::titled(&title, lungaug::fold_table(folds)),
        evaluate::all(evaluation),
        run.display()
    )
}
