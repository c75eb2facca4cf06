//! The arguments of `lungaug quantify`, and the tables that it prints.

use std::path::PathBuf;

use lungaug::lung::{Finding, Region};
use lungaug::report::{NOTICE, decimals};
use lungaug::{Background, Basis, CohortResults, QuantifySummary, Results, Subjects};

use crate::console::Console;
use crate::options::{Machine, MaskFormat, PredictFlags, ReadFlags, Replace, RoleFlags, choice, pair};
use crate::workers::{Invocation, WorkerFlags, remaining_text};

/// Measure lung volume, density and the extent of each class, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug quantify ct.nii.gz -o report\n  \
                        lungaug quantify ct.nii.gz --labels mask.nii.gz --names 1=fibrosis -o report\n  \
                        lungaug quantify scans --model run -o cohort")]
pub struct Quantify {
    /// An image, a folder of DICOM files, a folder of scans, or a CSV with `image` and optionally `label`, `lungs` and `regions`
    input: PathBuf,
    /// Output folder for report.html, summary.json, regions.csv and the label maps
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A trained run whose model segments the scans
    #[arg(long, value_name = "RUN", conflicts_with_all = ["labels", "background", "cells", "names", "map"])]
    model: Option<PathBuf>,
    /// The scan's label map, in place of a model
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The scan's lung mask [default: segmented from HU]
    #[arg(long, value_name = "FILE")]
    lungs: Option<PathBuf>,
    /// A label map of regions, such as lobes, or a folder with a binary mask for each. Each region gets every figure
    #[arg(long, value_name = "FILE")]
    regions: Option<PathBuf>,
    /// The regions' names, such as 1=LUL,2=LLL [default: those of their segments or files]
    #[arg(long, value_name = "LABEL=NAME", value_delimiter = ',', value_parser = pair::<u8, String>)]
    region_names: Vec<(u8, String)>,
    /// Whether label 0 lies only outside the lung, or also covers healthy lung [default: inferred from how much lung the other labels cover]
    #[arg(long, value_parser = choice::<Background>())]
    background: Option<Background>,
    #[command(flatten)]
    roles: RoleFlags,
    #[command(flatten)]
    masks: MaskFormat,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    predict: PredictFlags,
    #[command(flatten)]
    read_options: ReadFlags,
    #[command(flatten)]
    workers: WorkerFlags,
}

impl Quantify {
    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        let mut read_options = self.read_options.options();
        self.roles.state(&mut read_options);
        let subjects = Subjects {
            input: self.input,
            model: self.model,
            predict: self.predict.options(),
            labels: self.labels,
            lungs: self.lungs,
            regions: self.regions,
            region_names: self.region_names.into_iter().collect(),
            format: self.masks.format,
            part: self.workers.part(invocation)?,
            background: self.background,
            read_options,
        };
        let hardware = self.workers.hardware(&self.machine, console)?;
        let destination = self.replace.at(self.output);
        let outcome = lungaug::quantify(&subjects, &hardware, &destination, &|progress| console.follow(progress))?;
        let finished = |tables: String| format!("{tables}\n{NOTICE}\nThe report is {}", outcome.files[0].display());
        console.result(&outcome, outcome.results.warnings(), || match &outcome.results {
            Results::One(summary) => finished(scan_tables(summary)),
            Results::Cohort(cohort) => finished(cohort_tables(cohort)),
            Results::Remaining(remaining) => remaining_text(remaining, "scans"),
        })
    }
}

/// A row of a printed table.
struct Row<'a> {
    name: &'a str,
    cells: Vec<String>,
}

/// The headings of a [`region_row`].
const HEADER: [&str; 7] = ["ml", "mean HU", "LAA-950 %", "Perc15 HU", "norm. LAA-950", "norm. Perc15", "disease %"];

/// The regions, the classes and the findings of one scan.
fn scan_tables(summary: &QuantifySummary) -> String {
    let rows = summary.regions.iter().map(|region| region_row(&region.region, region));
    let findings = summary.findings.iter().map(|finding| (finding.name.clone(), finding));
    [aligned(&HEADER, rows.collect()), class_table(summary), findings_table(findings), remarks(summary)].concat()
}

/// The whole lung and the findings of each scan.
fn cohort_tables(cohort: &CohortResults<QuantifySummary>) -> String {
    let rows = cohort.scans.iter().map(|scan| region_row(&scan.name, &scan.result.regions[0]));
    let findings = cohort.scans.iter().flat_map(|scan| {
        scan.result.findings.iter().map(|finding| (format!("{}: {}", scan.name, finding.name), finding))
    });
    aligned(&HEADER, rows.collect()) + &findings_table(findings)
}

/// The findings that have a volume, each under the name that comes with it.
fn findings_table<'a>(findings: impl Iterator<Item = (String, &'a Finding)>) -> String {
    let findings: Vec<_> = findings.filter(|(_, finding)| finding.ml.is_some()).collect();
    if findings.is_empty() {
        return String::new();
    }
    let rows = findings.iter().map(|(name, finding)| {
        let mut cells = [finding.ml, finding.right_ml, finding.left_ml].map(|ml| decimals(ml, 1)).to_vec();
        cells.push(if finding.extrapulmonary { "yes" } else { "no" }.into());
        Row { name, cells }
    });
    format!("\nfindings in the whole scan\n{}", aligned(&["ml", "right", "left", "extrapulmonary"], rows.collect()))
}

/// What the classes added to the lung, and the acquisition.
fn remarks(QuantifySummary { lungs, acquisition, .. }: &QuantifySummary) -> String {
    let remarks = [
        lungs.added_ml.filter(|&ml| ml >= 0.5).map(|ml| format!("{ml:.0} ml of the lung added by the classes")),
        acquisition.kernel.as_ref().map(|name| format!("kernel {name}")),
        acquisition.sharpness.map(|ratio| format!("sharpness {ratio:.2}")),
        acquisition.noise_hu.map(|hu| format!("noise {hu:.0} HU")),
        acquisition.slice_thickness_mm.map(|mm| format!("slices {mm} mm thick")),
    ];
    let remarks: Vec<String> = remarks.into_iter().flatten().collect();
    if remarks.is_empty() { String::new() } else { format!("\n{}\n", remarks.join(", ")) }
}

fn region_row<'a>(name: &'a str, region: &Region) -> Row<'a> {
    let cells = vec![
        decimals(region.ml, 0),
        decimals(region.mean_hu, 0),
        decimals(region.laa950_percent, 2),
        decimals(region.perc15_hu, 0),
        decimals(region.normalised.map(|normalised| normalised.laa950_percent), 2),
        decimals(region.normalised.map(|normalised| normalised.perc15_hu), 0),
        decimals(region.disease_percent, 1),
    ];
    Row { name, cells }
}

/// Each class's percent of each region, or nothing if there are no classes.
fn class_table(QuantifySummary { regions, percent_of, .. }: &QuantifySummary) -> String {
    let classes = &regions[0].classes;
    if classes.is_empty() {
        return String::new();
    }
    let basis = match percent_of {
        Basis::Lung => "lung",
        Basis::LabelledSlices => "lung in the labelled slices",
        Basis::Cells => "cells",
    };
    let header: Vec<&str> = regions.iter().map(|region| region.region.as_str()).collect();
    let percents = |index: usize| regions.iter().map(|region| decimals(region.classes[index].percent, 1)).collect();
    let rows = classes.iter().enumerate().map(|(index, class)| Row { name: &class.name, cells: percents(index) });
    format!("\npercent of {basis}\n{}", aligned(&header, rows.collect()))
}

fn aligned(header: &[&str], rows: Vec<Row>) -> String {
    let name_width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0);
    let widths = header.iter().map(|heading| heading.chars().count().max(8) + 2);
    let line = |Row { name, cells }: Row| {
        let cells: String = cells.iter().zip(widths.clone()).map(|(cell, width)| format!("{cell:>width$}")).collect();
        format!("{name:<name_width$}{cells}\n")
    };
    let header = Row { name: "", cells: header.iter().map(|&heading| heading.into()).collect() };
    [header].into_iter().chain(rows).map(line).collect()
}
