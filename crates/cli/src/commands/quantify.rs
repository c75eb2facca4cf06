use std::path::PathBuf;

use lungaug::lung::Region;
use lungaug::report::{NOTICE, decimals};
use lungaug::{Background, Basis, QuantifySummary, Results, Subjects};

use crate::console::Console;
use crate::options::{Machine, PredictFlags, ReadFlags, Replace, choice};

/// Measure the lungs and each class in them, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug quantify ct.nii.gz -o report\n  \
                        lungaug quantify ct.nii.gz --labels mask.nii.gz --names 1=fibrosis -o report\n  \
                        lungaug quantify scans --model run -o cohort")]
pub struct Quantify {
    /// An image, a folder of DICOM files, a folder of scans, or a CSV with `image` and optionally `label` and `lungs`
    input: PathBuf,
    /// The folder for the report, the summary, the table and the maps
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The run that labels the scans
    #[arg(long, value_name = "RUN", conflicts_with_all = ["labels", "background", "disease", "cells", "names", "map"])]
    model: Option<PathBuf>,
    /// The scan's label map
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The scan's lung mask [default: found from HU]
    #[arg(long, value_name = "FILE")]
    lungs: Option<PathBuf>,
    /// What 0 is in a label map: outside the lung, or healthy lung too [default: as the map shows]
    #[arg(long, value_parser = choice::<Background>())]
    background: Option<Background>,
    /// The labels of a label map that are disease, such as 2,3
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    disease: Vec<u8>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    predict: PredictFlags,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Quantify {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let Self { input, output, model, labels, lungs, background, disease, replace, machine, predict, read_options } =
            self;
        let mut read_options = read_options.options();
        read_options.scheme.disease = disease;
        let subjects = Subjects { input, model, predict: predict.options(), labels, lungs, background, read_options };
        let outcome = lungaug::quantify(&subjects, &machine.open(console)?, &replace.at(output), &|progress| {
            console.follow(progress)
        })?;
        console.result(&outcome, outcome.results.warnings(), || {
            let figures = match &outcome.results {
                Results::One(summary) => {
                    densities(summary.regions.iter().map(|region| (region.region, region))) + &classes(summary)
                }
                Results::Cohort(cohort) => {
                    densities(cohort.scans.iter().map(|scan| (&*scan.name, &scan.result.regions[0])))
                }
            };
            format!("{figures}\n{NOTICE}\nThe report is {}", outcome.files[0].display())
        })
    }
}

fn densities<'a>(regions: impl Iterator<Item = (&'a str, &'a Region)>) -> String {
    let row = |(name, region): (&'a str, &Region)| {
        let figures = [
            (region.ml, 0),
            (region.mean_hu, 0),
            (region.laa950_percent, 2),
            (region.perc15_hu, 0),
            (region.disease_percent, 1),
        ];
        (name, figures.map(|(figure, digits)| decimals(figure, digits)).to_vec())
    };
    aligned(&["ml", "mean HU", "LAA-950 %", "Perc15 HU", "disease %"], regions.map(row).collect())
}

fn classes(QuantifySummary { regions, percent_of, .. }: &QuantifySummary) -> String {
    let percents = |index: usize| regions.iter().map(|region| decimals(region.classes[index].percent, 1)).collect();
    let rows: Vec<_> =
        regions[0].classes.iter().enumerate().map(|(index, class)| (&*class.name, percents(index))).collect();
    let basis = match percent_of {
        _ if rows.is_empty() => return String::new(),
        Basis::Lung => "lung",
        Basis::LabelledSlices => "lung in the labelled slices",
        Basis::Cells => "cells",
    };
    format!("\npercent of {basis}\n{}", aligned(&regions.iter().map(|region| region.region).collect::<Vec<_>>(), rows))
}

fn aligned(header: &[&str], rows: Vec<(&str, Vec<String>)>) -> String {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let line = |(name, cells): (&str, Vec<String>)| {
        format!("{name:<width$}{}\n", cells.iter().map(|cell| format!("{cell:>11}")).collect::<String>())
    };
    [("", header.iter().map(|&heading| heading.into()).collect())].into_iter().chain(rows).map(line).collect()
}
