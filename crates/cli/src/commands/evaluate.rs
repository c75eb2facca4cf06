mod text;

use std::path::PathBuf;

use lungaug::dataset::Split;
use lungaug::io::ReadOptions;
use lungaug::metrics::Bootstrap;
use lungaug::{EvaluateOptions, MapFiles};
pub use text::table;

use crate::console::Console;
use crate::options::{Machine, PredictFlags, ReadFlags, Replace, pair};

const EXAMPLES: &str = "Examples:
  lungaug evaluate run index.csv --split val -o scores
  lungaug evaluate --maps reader1/ reader2/ --images ct/ -o agreement";
const TWO_MAPS: &str = "Comparing label maps";

/// Score a run on one split of a data set, or one set of label maps against another
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Evaluate {
    /// The run folder
    #[arg(required_unless_present = "maps")]
    run: Option<PathBuf>,
    /// The data set
    #[arg(required_unless_present = "maps")]
    dataset: Option<PathBuf>,
    /// train, val or test
    #[arg(long, default_value = "test")]
    split: Split,
    /// A folder for an HTML report, and the scores as JSON and CSV
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    /// Score only the lung: the lung masks, or else what is not labelled 0 or outside
    #[arg(long)]
    inside_lung: bool,
    /// True labels whose pixels enter no score
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    ignore: Vec<u8>,
    /// The labels that make a cell diseased [default: the run's]
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    disease: Vec<u8>,
    /// Do not measure HD95
    #[arg(long)]
    no_hd95: bool,
    /// How often patients are resampled for the intervals, or 0 for none
    #[arg(long, value_name = "N", default_value_t = Bootstrap::default().resamples as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=100_000))]
    resamples: u32,
    /// The seed of that resampling
    #[arg(long, value_name = "N", default_value_t = Bootstrap::default().seed)]
    seed: u64,
    #[command(flatten)]
    machine: Machine,
    /// Score OTHER against REFERENCE, with no run: two files, or two folders paired by name
    #[arg(long, num_args = 2, value_names = ["REFERENCE", "OTHER"], help_heading = TWO_MAPS)]
    #[arg(action = clap::ArgAction::Set, conflicts_with_all = ["run", "dataset", "split"])]
    maps: Vec<PathBuf>,
    /// Their images, to place both on and to show in the report
    #[arg(long, value_name = "PATH", conflicts_with = "run", help_heading = TWO_MAPS)]
    images: Option<PathBuf>,
    /// Their lung masks, to score inside
    #[arg(long, value_name = "PATH", conflicts_with = "run", help_heading = TWO_MAPS)]
    lungs: Option<PathBuf>,
    /// Like --map, for OTHER alone
    #[arg(long, value_name = "VALUE=LABEL", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(value_parser = pair::<i32, u8>, conflicts_with = "run", help_heading = TWO_MAPS)]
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
        let evaluation = match (self.run.zip(self.dataset), <[PathBuf; 2]>::try_from(self.maps)) {
            (Some((run, dataset)), _) => {
                let hardware = self.machine.open(console)?;
                lungaug::evaluate(&run, &dataset, options, adjust, &hardware, &|progress| console.follow(progress))?
            }
            (None, maps) => {
                let [reference, other] = maps.expect("clap asks for a run or for two maps");
                let (images, lungs, other_map) = (self.images, self.lungs, self.map_other);
                let mut files = MapFiles { reference, other, images, lungs, other_map, ..MapFiles::default() };
                adjust(&mut files.read_options);
                lungaug::evaluate_maps(&files, &options, &|progress| console.follow(progress))?
            }
        };
        console.result(&evaluation, &evaluation.warnings, || text::all(&evaluation))
    }
}
