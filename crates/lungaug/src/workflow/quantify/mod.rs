//! `lungaug quantify`: reads scans, measures them, and writes the summary, the table, the maps and the report.

mod pages;
mod pictures;
mod summary;
mod table;

use std::path::{Path, PathBuf};

use lungaug_io::{Outputs, ReadOptions};
use lungaug_lung::Acquisition;
pub use lungaug_lung::{Background, Basis, LungSource, MaskQuality};
use lungaug_models::{Hardware, Predictor};
use lungaug_report::quantification::{CohortEntry, CohortReport, ScanReport};
use serde::Serialize;
pub(super) use summary::stack_of;
pub use summary::{Provenance, Quantified, QuantifySummary, quantify_scan};

use super::cohort::{Job, Listing, LoadedScan, ScanOutputs, ScanWorkflow};
use super::path_text::shown_name;
use super::segmentation::lung_names;
use super::{CohortResults, Destination, Outcome, Subjects};
use crate::error::in_file;
use crate::{Listener, Result};

const SUMMARY: &str = "summary.json";
const TABLE: &str = "regions.csv";
pub(super) const REPORT: &str = "report.html";

/// Quantifies one scan or a cohort, and writes a summary, a table, the maps and a report.
///
/// Each scan of a cohort gets them in a folder of its own, and the cohort gets a summary, a table and a report of all.
pub fn quantify(
    subjects: &Subjects,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Outcome<QuantifySummary>> {
    let mut model = subjects.predictor(hardware)?;
    let listing = Listing::with_regions(subjects)?;
    let outputs = Outputs::new(&destination.path, destination.replace, listing.files())?;
    let workflow = &QuantifyWorkflow { subjects, listing: &listing };
    Job { workflow, listing: &listing, subjects, destination, listener }.run(outputs, model.as_mut())
}

struct QuantifyWorkflow<'a> {
    subjects: &'a Subjects,
    listing: &'a Listing,
}

impl ScanWorkflow for QuantifyWorkflow<'_> {
    const NAME: &'static str = "quantify";
    const COHORT_FILES: &'static [&'static str] = &[SUMMARY, TABLE, REPORT];
    type Computed = Quantified;
    type Summary = QuantifySummary;
    /// A scan's part of the cohort's report.
    type ForCohort = Option<CohortEntry>;

    fn compute(&self, loaded: &LoadedScan, model: Option<&mut Predictor>, listener: Listener) -> Result<Quantified> {
        let read_options = &self.listing.cohort.read_options;
        quantify_scan(&loaded.scan, model, read_options, self.subjects.background, loaded.regions.clone(), listener)
    }

    fn write(&self, outputs: &Outputs, loaded: LoadedScan, mut quantified: Quantified) -> Result<ScanOutputs<Self>> {
        let listing = self.listing;
        let provenance = &mut quantified.summary.provenance;
        provenance.image = Some(listing.folder.shown_path(&loaded.files.image));
        provenance.labels = loaded.files.label.as_deref().map(|path| listing.folder.shown_path(path));
        provenance.lungs = loaded.files.lungs.as_deref().map(|path| listing.folder.shown_path(path));
        provenance.regions = loaded.files.regions.as_deref().map(|path| listing.folder.shown_path(path));
        provenance.model = self.subjects.model.as_deref().map(shown_name);

        let summary = quantified.summary.clone();
        let report = pages::scan_report(loaded.name, &loaded.scan, &quantified);
        let folder = if listing.is_single { String::new() } else { format!("scans/{}/", loaded.name) };
        let for_cohort = if listing.is_single { None } else { CohortEntry::of(&report, &format!("{folder}{REPORT}")) };
        let files =
            write_scan(outputs, Path::new(&folder), &loaded, quantified, &report, &listing.cohort.read_options)?;
        Ok(ScanOutputs { summary, for_cohort, files })
    }

    fn write_cohort(
        &self,
        outputs: &Outputs,
        cohort: &mut CohortResults<QuantifySummary>,
        entries: Vec<Option<CohortEntry>>,
    ) -> Result<Vec<PathBuf>> {
        let acquisitions: Vec<&Acquisition> = cohort.scans.iter().map(|scan| &scan.result.acquisition).collect();
        let warnings = Vec::from_iter(Acquisition::differences(&acquisitions));
        cohort.warnings.extend(warnings.clone());
        let overview = CohortReport { scans: entries.into_iter().flatten().collect(), warnings };

        let table =
            table::regions_csv(cohort.scans.iter().map(|scan| (scan.name.as_str(), &scan.result)), &cohort.failed);
        let failed: Vec<_> =
            cohort.failed.iter().map(|failure| (failure.name.clone(), failure.error.clone())).collect();
        let mut provenance = vec![("cohort".into(), shown_name(&self.subjects.input))];
        provenance.extend(self.subjects.model.as_deref().map(|run| ("model".into(), shown_name(run))));
        let page = overview.page(&failed, provenance).html();
        write_figures(outputs, Path::new(""), cohort, &table, &page)
    }
}

fn write_scan(
    outputs: &Outputs,
    folder: &Path,
    loaded: &LoadedScan,
    Quantified { summary, lungs, labels, .. }: Quantified,
    report: &ScanReport,
    read_options: &ReadOptions,
) -> Result<Vec<PathBuf>> {
    let write_map = |(stem, map, names): (&str, _, Vec<_>)| {
        loaded.write_mask(outputs, &folder.join(loaded.mask_name(stem, read_options)), map, &names, read_options)
    };
    let classes = summary.regions[0].classes.iter().map(|class| (class.label, class.name.clone()));
    let outside = summary.findings.iter().filter(|finding| finding.extrapulmonary);
    let names = classes.chain(outside.map(|finding| (finding.label, finding.name.clone()))).collect();
    let maps = labels.map(|labels| ("labels", labels, names)).into_iter().chain([("lungs", lungs, lung_names())]);
    let (page, map_files) = rayon::join(|| report.page().html(), || maps.map(write_map).collect::<Result<Vec<_>>>());
    let table = table::regions_csv([(loaded.name, &summary)], &[]);
    let mut files = write_figures(outputs, folder, &summary, &table, &page)?;
    files.extend(map_files?);
    Ok(files)
}

/// Writes the report, the summary and the table, and gives their paths in that order.
fn write_figures(
    outputs: &Outputs,
    folder: &Path,
    summary: &impl Serialize,
    table: &[u8],
    page: &str,
) -> Result<Vec<PathBuf>> {
    let json = serde_json::to_vec_pretty(summary).map_err(|error| in_file(&folder.join(SUMMARY), error.to_string()))?;
    let write = |name: &str, bytes: &[u8]| outputs.bytes(folder.join(name), bytes);
    Ok(vec![write(REPORT, page.as_bytes())?, write(SUMMARY, &json)?, write(TABLE, table)?])
}
