//! Augments a whole data set into a new one of the same layout.

mod description;
mod listing;
mod partners;
mod record;

use std::path::Path;

use listing::{Entry, Listing};
use lungaug_core::{Augmented, Record, Seed};
use lungaug_dataset::{AUGMENTATION_RECORD, Case, DataSet, Split};
use lungaug_io::{Outputs, ReadOptions, Scan};
pub(super) use partners::CasePartners;

use super::augment::MAX_COPIES;
use super::copy_writer::CopyWriter;
use super::stale::StaleFiles;
use super::{AugmentOptions, Augmentation, Destination, Written, condense_warnings};
use crate::{Listener, Progress, Result};

/// An original or a copy that has been written.
struct WrittenCase<'a> {
    entry: Entry<'a>,
    written: Written,
    /// The random parameters of a copy. An original has none.
    record: Option<Record>,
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
    let count = augmentation.count(MAX_COPIES)?;
    let seed = augmentation.seed.unwrap_or_else(Seed::entropy);
    let mut data = DataSet::open(dataset, read_options)?;
    // Binary masks of 0 and 255 are written as they were, for other tools that expect 255.
    data.read_options.map.clone_from(&read_options.map);
    let cases: Vec<&Case> = data.cases.iter().collect();
    let partners = CasePartners::new(&data, data.split(Split::Train)?);
    let listing = Listing::new(&data, options.format, augmentation.pipeline.mixes(), count);
    let outputs = Outputs::new(&destination.path, destination.replace, data.files())?;
    for name in [listing::INDEX, AUGMENTATION_RECORD] {
        outputs.claim(name)?;
    }

    let memory_per_thread = options.memory / 2 / rayon::current_num_threads();
    let write_case = |index: usize, scan: Scan| -> Result<Vec<WrittenCase>> {
        let case = cases[index];
        let original = listing.entry(index, None);
        let writer = CopyWriter::new(&outputs, &scan, original.format, &data.read_options)
            .map_err(|fault| data.locate_error(case, fault.at(&case.image)))?;
        let mut written = writer.write(&scan.sample, original.stems.clone())?;
        written.warnings.extend(scan.warnings.iter().cloned());
        let mut results = vec![WrittenCase { entry: original, written, record: None }];
        if case.split == Split::Train {
            let case_seed = Seed::new(seed).index(index as u64);
            let write_copy = |copy: usize, result: lungaug_core::Result<Augmented>| {
                let Augmented { sample, record } = result.map_err(|error| partners.pipeline_error(case, &error))?;
                let entry = listing.entry(index, Some(copy));
                let written = writer.write(&sample, entry.stems.clone())?;
                Ok(WrittenCase { entry, written, record: Some(record) })
            };
            results.extend(augmentation.for_each_copy(
                &scan.sample,
                Some(&partners),
                case_seed,
                memory_per_thread,
                write_copy,
            )?);
        }
        listener(Progress::Advanced);
        Ok(results)
    };

    listener(Progress::Stage("augmenting", cases.len()));
    let mut entries = Vec::new();
    let mut copies = Vec::new();
    let mut all = Written { seed: Some(seed), warnings: data.warnings.clone(), ..Written::default() };
    for (index, results) in data.load_each(&cases, options.memory / 2, write_case) {
        for WrittenCase { mut entry, written, record } in results?? {
            if let Some(record) = record {
                entry.mixed_with.extend(partners.patients_in(&record));
                copies.push(record::CopyRecord {
                    image: entry.image_file(),
                    source: listing.entry(index, None).image_file(),
                    record,
                });
            }
            all.files.extend(written.files);
            all.warnings.extend(written.warnings);
            entries.push(entry);
        }
    }

    let mut descriptions = listing.files(&entries);
    descriptions.push((AUGMENTATION_RECORD, record::contents(seed, copies, &entries)));
    // The CSV and the JSON files are reported before the images.
    let description_paths = descriptions.into_iter().map(|(name, contents)| outputs.bytes(name, contents));
    all.files.splice(..0, description_paths.collect::<Result<Vec<_>, _>>()?);
    let stale = StaleFiles::among(record::earlier_files(&destination.path, &entries), &all.files, data.files());
    outputs.commit()?;
    stale.remove()?;
    Ok(Written { warnings: condense_warnings(all.warnings), ..all })
}
