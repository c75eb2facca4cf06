mod text;

use std::path::PathBuf;

use lungaug::dataset::Split;
use lungaug::io::ReadOptions;
use lungaug::metrics::Bootstrap;
use lungaug::study::Perturbation;
use lungaug::{EvaluateOptions, MapFiles};
pub use text::{all, table, titled};

use crate::console::Console;
use crate::options::{Machine, PredictFlags, ReadFlags, Replace, pair};

const EXAMPLES: &str = "Examples:
  lungaug evaluate run index.csv --split val -o scores
  lungaug evaluate run index.csv --under scanners --under \"dose(share=0.25) + kernel(sharpness=3)\" -o robustness
  lungaug evaluate --maps reader1/ reader2/ --images ct/ -o agreement";
const MAPS_HEADING: &str = "Comparing label maps";

/// Compute Dice, HD95, volumes and lesion counts for a run on a data set, or for two sets of label maps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Evaluate {
    /// Run folder that `lungaug train` wrote
    #[arg(required_unless_present = "maps")]
    run: Option<PathBuf>,
    /// Data set: a CSV, or a folder in a known layout
    #[arg(required_unless_present = "maps")]
    dataset: Option<PathBuf>,
    /// Split to score: train, val or test
    #[arg(long, default_value = "test")]
    split: Split,
    /// Also score the scans after this pipeline. `scanners` sweeps kernel, dose and slice thickness. May be repeated
    #[arg(long, value_name = "PIPELINE")]
    under: Vec<String>,
    /// Output folder for an HTML report, and for the scores as JSON and CSV
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    /// Score only pixels in the lung masks or, without those, pixels not labelled as background
    #[arg(long)]
    inside_lung: bool,
    /// Reference labels to leave out of every metric, like PyTorch's ignore_index
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    ignore: Vec<u8>,
    /// Labels that make a grid cell count as diseased, for --cells [default: the run's]
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    disease: Vec<u8>,
    /// Skip the 95th percentile Hausdorff distance (HD95), the slowest metric
    #[arg(long)]
    no_hd95: bool,
    /// Number of bootstrap resamples of the patients for the 95% confidence intervals, or 0 for none
    #[arg(long, value_name = "N", default_value_t = Bootstrap::default().resamples as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=100_000))]
    resamples: u32,
    /// Random seed of the bootstrap
    #[arg(long, value_name = "N", default_value_t = Bootstrap::default().seed)]
    seed: u64,
    #[command(flatten)]
    machine: Machine,
    /// Score OTHER against REFERENCE, with no run: two files, or two folders paired by name
    #[arg(long, num_args = 2, value_names = ["REFERENCE", "OTHER"], help_heading = MAPS_HEADING)]
    #[arg(action = clap::ArgAction::Set, conflicts_with_all = ["run", "dataset", "split", "under"])]
    maps: Vec<PathBuf>,
    /// Images of the label maps: both maps are placed on their grid, and the report shows them
    #[arg(long, value_name = "PATH", conflicts_with = "run", help_heading = MAPS_HEADING)]
    images: Option<PathBuf>,
    /// Lung masks of the label maps: only pixels inside them are scored
    #[arg(long, value_name = "PATH", conflicts_with = "run", help_heading = MAPS_HEADING)]
    lungs: Option<PathBuf>,
    /// Remap values to labels as --map does, but only in OTHER
    #[arg(long, value_name = "VALUE=LABEL", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(value_parser = pair::<i32, u8>, conflicts_with = "run", help_heading = MAPS_HEADING)]
    map_other: Vec<(i32, u8)>,
    #[command(flatten)]
    predict: PredictFlags,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Evaluate {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let options = EvaluateOptions {
            split: self.split,
            predict: self.predict.options(),
            under: Perturbation::parse_all(&self.under).map_err(lungaug::Error::from)?,
            inside_lung: self.inside_lung,
            ignore: self.ignore,
            hd95: !self.no_hd95,
            bootstrap: Bootstrap { resamples: self.resamples as usize, seed: self.seed },
            report: self.output.map(|folder| self.replace.at(folder)),
        };
        let adjust = |read_options: &mut ReadOptions| {
            self.read_options.adjust(read_options);
            if !self.disease.is_empty() {
                read_options.scheme.disease.clone_from(&self.disease);
            }
        };
        let listener: lungaug::Listener = &|progress| console.follow(progress);
        let evaluation = if let Some((run, dataset)) = self.run.zip(self.dataset) {
            let hardware = self.machine.open(console)?;
            lungaug::evaluate(&run, &dataset, options, adjust, &hardware, listener)?
        } else {
            let [reference, other] = <[PathBuf; 2]>::try_from(self.maps).expect("clap requires a run or two maps");
            let mut files = MapFiles {
                reference,
                other,
                images: self.images,
                lungs: self.lungs,
                other_map: self.map_other,
                ..MapFiles::default()
            };
            adjust(&mut files.read_options);
            lungaug::evaluate_maps(&files, &options, listener)?
        };
        console.result(&evaluation, &evaluation.warnings, || text::all(&evaluation))
    }
}
