//! `lungaug compare`.

use std::path::PathBuf;

use lungaug::core::counted;
use lungaug::study::slurm::Submission;
use lungaug::study::{Arm, Metric, PairingUnit, Shard, Study, TrainingSize};
use lungaug::{Compared, Part, Workers};

use crate::console::Console;
use crate::options::{Machine, Replace, choice};
use crate::recipe_flags::RecipeFlags;

const EXAMPLES: &str = "Examples:
  lungaug compare index.csv -a identity -a dwt -a \"flip + affine\" --steps 1000 --sizes 5,10 -o study
  lungaug compare study.toml --slurm --sbatch=--cpus-per-task=8 -o study";
const WORKERS: &str = "Sharing the work";
/// A longer table by patient is left to the files.
const MAX_PATIENTS: usize = 20;

/// Train with each of several augmentation pipelines, and compare them statistically
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Compare {
    /// A data set, or a study's TOML file, which the options override
    input: PathBuf,
    /// The study's folder. Repeating the command resumes the study
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The augmentation pipeline of one arm, or auto for the planner's. The first is the baseline, and a lone one is compared with identity
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: Vec<String>,
    /// The data set of a study's TOML file
    #[arg(long, value_name = "DATASET")]
    data: Option<PathBuf>,
    /// The recipe that all arms share: auto, kayal, bae, or a TOML file [default: auto]
    #[arg(long)]
    recipe: Option<String>,
    /// The number of training seeds [default: 5]
    #[arg(long, value_name = "N")]
    seeds: Option<u32>,
    /// Sizes of the training set, such as 5,20 or 25%,100%: patients, or sampled ROIs per class [default: all]
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<TrainingSize>,
    /// Cross-validate over K folds by patient, instead of using the data set's split
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// The primary metric [default: f1, or accuracy for a model of ROIs]
    #[arg(long, value_parser = choice::<Metric>())]
    score: Option<Metric>,
    /// The unit of the paired tests [default: seeds]
    #[arg(long, value_parser = choice::<PairingUnit>())]
    pair: Option<PairingUnit>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    /// Estimate the time, and stop
    #[arg(long, group = "part", help_heading = WORKERS)]
    dry_run: bool,
    /// The number of runs to train in parallel [default: one for each GPU, or for each 8 threads]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = WORKERS)]
    jobs: Option<u16>,
    /// Train only shard I of N. The shard that ends last writes the results
    #[arg(long, value_name = "I/N", group = "part", help_heading = WORKERS)]
    shard: Option<Shard>,
    /// Train nothing, and write the results of the finished runs
    #[arg(long, group = "part", help_heading = WORKERS)]
    merge: bool,
    /// Submit the unfinished runs as a Slurm job array, with a job that merges them
    #[arg(long, group = "part", help_heading = WORKERS)]
    slurm: bool,
    /// One more argument for sbatch, such as --sbatch=--partition=gpu
    #[arg(long, value_name = "ARGUMENT", requires = "slurm", allow_hyphen_values = true, help_heading = WORKERS)]
    sbatch: Vec<String>,
    /// Let runs differ in device, executor or precision. The results say that they do
    #[arg(long, help_heading = WORKERS)]
    allow_mixed_hardware: bool,
    #[command(flatten)]
    settings: RecipeFlags,
}

impl Compare {
    fn study(&self) -> lungaug::Result<Study> {
        let mut study = Study::open_or_new(&self.input)?;
        if !self.augmentation.is_empty() {
            study.arms = self.augmentation.iter().map(Arm::new).collect();
        }
        if study.arms.is_empty() && study.file.is_none() {
            return Err(lungaug::Error::usage("a study needs arms; give each with -a, the baseline first"));
        }
        Ok(Study {
            dataset: self.data.clone().unwrap_or(study.dataset),
            recipe: self.recipe.clone().unwrap_or(study.recipe),
            seeds: self.seeds.unwrap_or(study.seeds),
            sizes: if self.sizes.is_empty() { study.sizes } else { self.sizes.clone() },
            folds: self.folds.map_or(study.folds, |folds| (folds > 0).then_some(folds)),
            score: self.score.or(study.score),
            pair: self.pair.unwrap_or(study.pair),
            ..study
        })
    }

    pub fn run(self, console: &Console, program: Vec<String>) -> anyhow::Result<()> {
        let study = self.study()?;
        let mut settings = lungaug::study_settings(&study)?;
        self.settings.apply(&mut settings)?;
        let part = match self.shard {
            Some(shard) => Part::Shard(shard),
            None if self.slurm => Part::Slurm(Submission {
                program,
                worker_arguments: self
                    .machine
                    .arguments()
                    .into_iter()
                    .chain(self.allow_mixed_hardware.then(|| "--allow-mixed-hardware".into()))
                    .collect(),
                sbatch_arguments: self.sbatch,
            }),
            None if self.merge => Part::Merge,
            None if self.dry_run => Part::Estimate,
            None => Part::All,
        };
        // The device that the jobs are to use need not be on the host that submits or merges them.
        let hardware = self.machine.workers(console, self.jobs.map(usize::from), self.slurm || self.merge)?;
        let workers = Workers { hardware, allow_mixed: self.allow_mixed_hardware };
        let destination = self.replace.at(self.output);
        let compared =
            lungaug::compare(study, &settings, &part, &workers, &destination, &|progress| console.follow(progress))?;
        console.result(&compared, &compared.warnings, || text(&compared))
    }
}

fn text(Compared { runs, pending, slurm, results, files, .. }: &Compared) -> String {
    match (slurm, results) {
        (Some(jobs), _) => {
            format!(
                "submitted job {} with {}, and job {} to merge the results",
                jobs.array,
                counted(jobs.tasks, "tasks"),
                jobs.merge
            )
        }
        (None, None) => format!("{} of {runs} not finished", counted(*pending, "runs")),
        (None, Some(results)) => {
            let tables: String = [results.table(0)]
                .into_iter()
                .chain(results.contrast_table())
                .chain(results.patient_table().filter(|table| table.rows.len() <= MAX_PATIENTS))
                .map(|table| table.aligned() + "\n")
                .collect();
            let sentences = [&results.notes[..], &results.caveats, &results.conclusions].concat().join("\n");
            let files: String = files.iter().map(|file| format!("wrote {}\n", file.display())).collect();
            format!(
                "\n{tables}{sentences}\nThe pipeline of that arm:\n\n    {}\n\n{files}",
                results.best.pipeline_text()
            )
        }
    }
}
