mod labelling;
mod mask;
mod pages;
mod summary;
mod table;

use std::path::{Path, PathBuf};

pub use labelling::Background;
pub(super) use labelling::Labelling;
use lungaug_io::{Outputs, ReadOptions, Scan, Values};
use lungaug_models::{Hardware, Predictor};
use lungaug_report::quantification::{CohortEntry, CohortReport, ScanReport};
pub(super) use mask::LungMask;
pub use mask::{LungSource, MaskQuality};
use serde::Serialize;
pub(super) use summary::stack_of;
pub use summary::{Basis, Provenance, Quantified, QuantifySummary, quantify_scan};

use super::cohort::{Listing, Turn};
use super::{Destination, Outcome, Results, Subjects};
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
    let (mut model, listing) = (subjects.predictor(hardware)?, Listing::of(subjects)?);
    let outputs = Outputs::new(&destination.path, destination.replace, listing.files())?;
    [SUMMARY, TABLE, REPORT].into_iter().try_for_each(|name| outputs.claim(name).map(drop))?;
    let read_options = &listing.cohort.read_options;

    let compute = |scan: &Scan, model: Option<&mut Predictor>, listener: Listener| {
        quantify_scan(scan, model, read_options, subjects.background, listener)
    };
    let (results, kept) = listing.each(model.as_mut(), listener, compute, |turn, mut quantified| {
        let from = &mut quantified.summary.provenance;
        (from.image, from.model) = (Some(turn.member.image.clone()), subjects.model.clone());
        (from.labels, from.lungs) = (turn.member.label.clone(), turn.member.lungs.clone());
        let report = pages::report(turn.name, &turn.scan, &quantified);
        let folder = if listing.is_single { String::new() } else { format!("scans/{}/", turn.name) };
        let entry = (!listing.is_single).then(|| CohortEntry::of(&report, &format!("{folder}{REPORT}"))).flatten();
        let summary = quantified.summary.clone();
        Ok((summary, (write_scan(&outputs, Path::new(&folder), &turn, quantified, &report, read_options)?, entry)))
    })?;
    let (files, entries): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    let (mut files, overview) = (files.concat(), CohortReport { scans: entries.into_iter().flatten().collect() });

    if let Results::Cohort(cohort) = &results {
        let table = table::table(cohort.scans.iter().map(|scan| (scan.name.as_str(), &scan.result)), &cohort.failed);
        let failed: Vec<_> =
            cohort.failed.iter().map(|failure| [failure.name.clone(), failure.error.clone()]).collect();
        let paths = [("cohort", Some(&subjects.input)), ("model", subjects.model.as_ref())].into_iter();
        let provenance =
            paths.filter_map(|(name, path)| Some((name.into(), super::path_text::shown_name(path?)))).collect();
        let own = write_figures(&outputs, Path::new(""), cohort, table, overview.page(&failed, provenance).html())?;
        files.splice(..0, own);
    }
    outputs.commit()?;
    Ok(Outcome { results, files })
}

fn write_scan(
    outputs: &Outputs,
    folder: &Path,
    turn: &Turn,
    Quantified { summary, lungs, labels, .. }: Quantified,
    report: &ScanReport,
    read_options: &ReadOptions,
) -> Result<Vec<PathBuf>> {
    let write_maps = || -> Result<Vec<PathBuf>> {
        let path = |name: &str| folder.join(format!("{name}.{}", turn.format(read_options).ending()));
        let maps = labels.map(|labels| ("labels", labels)).into_iter().chain([("lungs", lungs)]);
        maps.map(|(name, map)| turn.write_map(outputs, &path(name), Values::U8(map), read_options)).collect()
    };
    let (page, maps) = rayon::join(|| report.page().html(), write_maps);
    let table = table::table([(turn.name, &summary)], &[]);
    Ok(write_figures(outputs, folder, &summary, table, page)?.into_iter().chain(maps?).collect())
}

fn write_figures(
    outputs: &Outputs,
    folder: &Path,
    summary: &impl Serialize,
    table: Vec<u8>,
    page: String,
) -> Result<[PathBuf; 3]> {
    let json = serde_json::to_vec_pretty(summary).map_err(|error| in_file(&folder.join(SUMMARY), error.to_string()))?;
    let write = |name: &str, bytes: &[u8]| outputs.bytes(folder.join(name), bytes);
    Ok([write(REPORT, page.as_bytes())?, write(SUMMARY, &json)?, write(TABLE, &table)?])
}
