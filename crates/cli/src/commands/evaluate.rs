use std::path::PathBuf;

use lungaug::io::Split;
use lungaug::{ClassResult, Evaluation};

use crate::console::{Console, score};
use crate::options::{Machine, ReadingFlags};

/// Score a run on one split of a data set
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug evaluate run index.csv --split val")]
pub struct Evaluate {
    /// The run folder
    run: PathBuf,
    /// The data set
    dataset: PathBuf,
    /// train, val or test
    #[arg(long, default_value = "test")]
    split: Split,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Evaluate {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let evaluation = lungaug::evaluate(
            &self.run,
            &self.dataset,
            self.split,
            |reading| self.reading.adjust(reading),
            &self.machine.open()?,
            &|progress| console.follow(progress),
        )?;
        console.result(&evaluation, &evaluation.warnings, || table(&evaluation) + &confusion(&evaluation))
    }
}

pub fn table(evaluation: &Evaluation) -> String {
    let width = evaluation.classes.iter().map(|class| class.name.chars().count()).fold(4, usize::max);
    let row = |ClassResult { label, name, scores }: &ClassResult| {
        let [f1, precision, recall] = [scores.f1, scores.precision, scores.recall].map(score);
        format!("{label:>5}  {name:<width$}  {f1:>5}  {precision:>9}  {recall:>6}  {:>11}\n", scores.pixels)
    };
    let [accuracy, majority, recall] =
        [evaluation.accuracy, evaluation.majority_accuracy, evaluation.mean_recall].map(score);
    format!(
        "{} split, {} images\n\nlabel  {:<width$}     F1  precision  recall       pixels\n{}\n\
         accuracy {accuracy} (the commonest class alone: {majority}), mean recall {recall}\n",
        evaluation.split,
        evaluation.cases,
        "name",
        evaluation.classes.iter().map(row).collect::<String>(),
    )
}

fn confusion(evaluation: &Evaluation) -> String {
    let labels = || evaluation.classes.iter().map(|class| class.label);
    let header: String = labels().map(|label| format!("{label:>12}")).collect();
    let row = |(label, counts): (u8, &Vec<u64>)| {
        format!("{label:>5}{}\n", counts.iter().map(|count| format!("{count:>12}")).collect::<String>())
    };
    format!(
        "\npixels by true label (rows) and predicted label\n     {header}\n{}",
        labels().zip(&evaluation.confusion).map(row).collect::<String>()
    )
}
