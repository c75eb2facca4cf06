//! `lungaug compare`.

use std::path::PathBuf;

use lungaug::study::{Arm, Metric, PairingUnit, Selection, Study, TrainingSize};
use lungaug::{Compared, Listener, Remaining, Workers};

use crate::console::Console;
use crate::options::{Machine, Replace, choice, positive};
use crate::recipe_flags::RecipeFlags;
use crate::workers::{HEADING as WORKERS, Invocation, WorkerFlags, remaining_text};

const EXAMPLES: &str = "Examples:
  lungaug compare index.csv -a identity -a dwt -a \"flip + affine\" --steps 1000 --sizes 5,10 -o study
  lungaug compare index.csv -a identity -a \"dose + kernel\" --steps 1000 --under scanners --select worst -o study
  lungaug compare study.toml --slurm --sbatch=--cpus-per-task=8 -o study";
const SCANNERS: &str = "Other scanners";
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
    /// Also score the test scans after this pipeline. `scanners` sweeps kernel, dose and slice thickness. May be repeated
    #[arg(long, value_name = "PIPELINE", help_heading = SCANNERS)]
    under: Vec<String>,
    /// Choose the best arm by its validation score on clean scans, or by its worst one with --under [default: clean]
    #[arg(long, value_parser = choice::<Selection>(), help_heading = SCANNERS)]
    select: Option<Selection>,
    /// Two reconstructions of one scan, with no labels: report how far each arm's predictions agree. May be repeated
    #[arg(long, num_args = 2, value_names = ["FIRST", "SECOND"], help_heading = SCANNERS)]
    reconstructions: Vec<PathBuf>,
    /// Estimate the time and, from the seeds that are finished, the smallest detectable difference. Train nothing
    #[arg(long, group = "part", help_heading = WORKERS)]
    dry_run: bool,
    /// With --dry-run, find how many seeds it takes to detect this difference in the primary metric, such as 0.02
    #[arg(long, value_name = "DIFFERENCE", value_parser = positive, requires = "dry_run", help_heading = WORKERS)]
    detect: Option<f64>,
    /// The number of runs to train in parallel [default: one for each GPU, or for each 8 threads]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = WORKERS)]
    jobs: Option<u16>,
    /// Let runs differ in device, executor or precision. The results say that they do
    #[arg(long, help_heading = WORKERS)]
    allow_mixed_hardware: bool,
    #[command(flatten)]
    workers: WorkerFlags,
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
        let (pairs, _) = self.reconstructions.as_chunks();
        Ok(Study {
            dataset: self.data.clone().unwrap_or(study.dataset),
            recipe: self.recipe.clone().unwrap_or(study.recipe),
            seeds: self.seeds.unwrap_or(study.seeds),
            sizes: if self.sizes.is_empty() { study.sizes } else { self.sizes.clone() },
            folds: self.folds.map_or(study.folds, |folds| (folds > 0).then_some(folds)),
            score: self.score.or(study.score),
            pair: self.pair.unwrap_or(study.pair),
            under: if self.under.is_empty() { study.under } else { self.under.clone() },
            select: self.select.unwrap_or(study.select),
            reconstructions: if pairs.is_empty() { study.reconstructions } else { pairs.to_vec() },
            ..study
        })
    }

    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        let study = self.study()?;
        let mut settings = lungaug::study_settings(&study)?;
        self.settings.apply(&mut settings)?;
        let hardware = self.machine.workers(console, self.jobs.map(usize::from), self.workers.computes_nothing())?;
        let workers = Workers { hardware, allow_mixed: self.allow_mixed_hardware };
        let destination = self.replace.at(self.output);
        let listener: Listener = &|progress| console.follow(progress);
        if self.dry_run {
            let estimate = lungaug::estimate_study(study, &settings, self.detect, &workers, &destination, listener)?;
            return console
                .result(&estimate, &estimate.warnings, || format!("{}\n\n{}", text(&estimate), power_text(&estimate)));
        }
        let mut worker_arguments = self.machine.arguments();
        worker_arguments.extend(self.allow_mixed_hardware.then(|| "--allow-mixed-hardware".into()));
        let part = self.workers.part_with(invocation, worker_arguments);
        let compared = lungaug::compare(study, &settings, &part, &workers, &destination, listener)?;
        console.result(&compared, &compared.warnings, || text(&compared))
    }
}

fn power_text(compared: &Compared) -> String {
    let advice = "To learn what difference it can detect, first run a pilot into the same folder, with --seeds 3. The \
                  full study, with --force, reuses its runs.";
    compared.power.as_ref().map_or(advice.into(), |power| power.table().aligned())
}

fn text(Compared { runs, pending, slurm, results, files, .. }: &Compared) -> String {
    let Some(results) = results else {
        return remaining_text(&Remaining { total: *runs, pending: *pending, slurm: slurm.clone() }, "runs");
    };
    let tables: String = [results.table(0)]
        .into_iter()
        .chain(results.contrast_table())
        .chain(results.perturbation_table())
        .chain(results.agreement_table())
        .chain(results.patient_table().filter(|table| table.rows.len() <= MAX_PATIENTS))
        .map(|table| table.aligned() + "\n")
        .collect();
    let sentences = [&results.notes[..], &results.caveats, &results.conclusions].concat().join("\n");
    let files: String = files.iter().map(|file| format!("wrote {}\n", file.display())).collect();
    format!("\n{tables}{sentences}\nThe pipeline of that arm:\n\n    {}\n\n{files}", results.best.pipeline_text())
}
