mod listing;
mod partners;

use std::path::Path;

use listing::{Entry, Listing};
use lungaug_core::{Augmented, HasRemedy, Record, Seed};
use lungaug_dataset::{Case, DataSet, Split};
use lungaug_io::{Outputs, ReadOptions};
pub(super) use partners::CasePartners;
use serde::Serialize;

use super::augment::{MOST_COPIES, record_file};
use super::copy_writer::CopyWriter;
use super::{AugmentOptions, Augmentation, Destination, Written, condensed};
use crate::error::in_file;
use crate::{Listener, Progress, Result};

const RECORD: &str = "record.json";

#[derive(Serialize)]
struct Drawn {
    image: String,
    source: String,
    record: Record,
}

/// Writes a new data set in the same layout: every original, and augmented copies of the training cases alone.
///
/// An `index.csv` puts each copy under its source's patient and fixes the split, so that no copy reaches validation.
/// Mixes take their partners from the training cases.
pub fn augment_dataset(
    dataset: &Path,
    read_options: &ReadOptions,
    augmentation: &Augmentation,
    destination: &Destination,
    options: AugmentOptions,
    listener: Listener,
) -> Result<Written> {
    let (count, seed) = (augmentation.count(MOST_COPIES)?, augmentation.seed.unwrap_or_else(Seed::entropy));
    let data = DataSet::open(dataset, read_options)?;
    let (cases, partners): (Vec<&Case>, _) =
        (data.cases.iter().collect(), CasePartners::new(&data, data.split(Split::Train)?));
    let listing = Listing::new(&data, options.format, augmentation.pipeline.mixes(), count);
    let outputs = Outputs::new(&destination.path, destination.replace, data.files())?;
    [listing::INDEX, RECORD].into_iter().try_for_each(|name| outputs.claim(name).map(drop))?;

    listener(Progress::Stage("augmenting", cases.len()));
    let memory_each = options.memory / 2 / rayon::current_num_threads();
    let work = |number: usize, scan: lungaug_io::Scan| -> Result<Vec<(Entry, Written, Option<Record>)>> {
        let (case, original) = (cases[number], listing.entry(number, None));
        let writer = CopyWriter::new(&outputs, &scan, original.format, &data.read_options)
            .map_err(|fault| data.blame(case, fault.at(&case.image)))?;
        let mut written = writer.write(&scan.sample, original.stems.clone())?;
        written.warnings.extend(scan.warnings.iter().cloned());
        let mut results = vec![(original, written, None)];
        if case.split == Split::Train {
            let draws = (Seed::new(seed).index(number as u64), memory_each);
            results.extend(augmentation.for_each_copy(&scan.sample, Some(&partners), draws, |copy, result| {
                let Augmented { sample, record } =
                    result.map_err(|error| data.blame(case, in_file(&case.image, error.to_message())))?;
                let entry = listing.entry(number, Some(copy));
                writer.write(&sample, entry.stems.clone()).map(|written| (entry, written, Some(record)))
            })?);
        }
        listener(Progress::Advanced);
        Ok(results)
    };

    let (mut entries, mut copies, mut all) =
        (Vec::new(), Vec::new(), Written { seed: Some(seed), ..Written::default() });
    for (number, results) in data.load_each(&cases, options.memory / 2, work) {
        for (entry, written, record) in results?? {
            copies.extend(record.map(|record| Drawn {
                image: entry.file(0),
                source: listing.entry(number, None).file(0),
                record,
            }));
            all.files.extend(written.files);
            all.warnings.extend(written.warnings);
            entries.push(entry);
        }
    }
    let record = record_file(seed, copies);
    let lists = listing
        .files(&entries)
        .into_iter()
        .chain([(RECORD, record)])
        .map(|(name, contents)| outputs.bytes(name, contents));
    all.files.splice(..0, lists.collect::<Result<Vec<_>, _>>()?);
    outputs.commit()?;
    Ok(Written { warnings: condensed(all.warnings), ..all })
}
