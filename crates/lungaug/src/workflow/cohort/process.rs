//! Takes one scan, or each unfinished scan of a cohort, through a workflow, and commits the outputs.

use std::path::PathBuf;

use lungaug_core::{HasRemedy, Message};
use lungaug_dataset::ScanFiles;
use lungaug_io::{Fault, Format, Outputs, ReadOptions, Warning};
use lungaug_models::{Predictor, Run};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::finished_scans::{FinishedScans, Record};
use super::naming::safe_stem;
use super::{CohortResults, FORMAT, Failure, Listing, LoadedScan, Named, Outcome, Results, Subjects};
use crate::error::in_file;
use crate::workflow::part::unfinished;
use crate::workflow::{Destination, Part, Remaining, condense_warnings};
use crate::{Error, Listener, Progress, Result};

/// Scans this small are processed in parallel: one alone cannot keep the threads busy, and each takes little memory.
const SMALL_FILE_BYTES: u64 = 8 << 20;
/// By default a task on Slurm gets this many scans, since each task lists the cohort and loads the model.
const SCANS_PER_TASK: usize = 20;

/// What a command does with each scan.
pub trait ScanWorkflow: Sync {
    /// The command's name.
    const NAME: &'static str;
    /// The files that it writes for a whole cohort.
    const COHORT_FILES: &'static [&'static str] = &[];
    /// What is computed of a scan, with its arrays.
    type Computed;
    /// A scan's result.
    type Summary: AsRef<[Warning]> + Serialize + DeserializeOwned + Send;
    /// What else the cohort's own files need of a scan.
    type ForCohort: Serialize + DeserializeOwned + Send;

    /// Its options that change a result, other than those of the [`Subjects`].
    fn options(&self) -> String {
        String::new()
    }

    /// An error here leaves the scan out of a cohort.
    fn compute(&self, scan: &LoadedScan, model: Option<&mut Predictor>, listener: Listener) -> Result<Self::Computed>;

    /// An error here stops a cohort.
    fn write(&self, outputs: &Outputs, scan: LoadedScan, computed: Self::Computed) -> Result<ScanOutputs<Self>>;

    /// Writes the cohort's own files, and returns their paths.
    fn write_cohort(
        &self,
        _: &Outputs,
        _: &mut CohortResults<Self::Summary>,
        _: Vec<Self::ForCohort>,
    ) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
}

/// What is left of a scan once its outputs are written.
pub struct ScanOutputs<W: ScanWorkflow + ?Sized> {
    pub summary: W::Summary,
    pub for_cohort: W::ForCohort,
    pub files: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
enum ScanOutcome<Summary, ForCohort> {
    Done(Summary, ForCohort),
    /// The error's text, and the warning that it becomes.
    Failed(String, Warning),
}

type ScanRecord<W> = Record<ScanOutcome<<W as ScanWorkflow>::Summary, <W as ScanWorkflow>::ForCohort>>;

/// A workflow with its scans and its destination.
pub struct Job<'a, W> {
    pub workflow: &'a W,
    pub listing: &'a Listing,
    pub subjects: &'a Subjects,
    pub destination: &'a Destination,
    pub listener: Listener<'a>,
}

impl<W: ScanWorkflow> Job<'_, W> {
    /// Processes the scans, and commits `outputs` if that finishes them.
    pub fn run(self, outputs: Outputs, model: Option<&mut Predictor>) -> Result<Outcome<W::Summary>> {
        let listing = self.listing;
        let read_options = listing.shared_read_options()?;
        let names = listing.folder.output_names(&listing.cohort.members);
        if listing.is_single {
            self.claim_cohort_files(&outputs)?;
            let (scan, computed) = self.compute(0, &names[0], &read_options, model, self.listener)??;
            let ScanOutputs { summary, files, .. } = self.workflow.write(&outputs, scan, computed)?;
            outputs.commit()?;
            return Ok(Outcome { results: Results::One(summary), files });
        }

        let Subjects { predict, region_names, background, format, model: run, part, .. } = self.subjects;
        let weights = model.as_ref().map(|model| model.run().digest());
        let description = run.as_ref().and_then(|folder| std::fs::read(folder.join(Run::DESCRIPTION)).ok());
        let options = (self.workflow.options(), predict, region_names, background, format, &read_options);
        let settings = format!("{:?}", (options, weights, description));
        let finished = FinishedScans::new(&self.destination.path, W::NAME, &settings);
        let is_fresh = matches!(part, Part::All) && !finished.exists();
        let cohort = CohortJob { job: self, read_options, names, finished };
        // Only a failure of the system, such as a full disk, is worth resuming from.
        cohort.run(outputs, model).inspect_err(|error| {
            if is_fresh && !is_system_failure(error) {
                cohort.finished.remove();
            }
        })
    }

    fn claim_cohort_files(&self, outputs: &Outputs) -> Result<()> {
        W::COHORT_FILES.iter().try_for_each(|name| Ok(outputs.claim(name).map(drop)?))
    }

    /// Reads and computes the scan with this index. The inner error is a fault of that scan alone.
    fn compute<'s>(
        &'s self,
        index: usize,
        name: &'s str,
        read_options: &ReadOptions,
        model: Option<&mut Predictor>,
        listener: Listener,
    ) -> Result<Result<(LoadedScan<'s>, W::Computed), lungaug_io::Error>> {
        let files = &self.listing.cohort.members[index];
        let scan = match self.listing.load(name, files, read_options) {
            Ok(scan) => scan,
            Err(error) => return Ok(Err(error)),
        };
        match self.workflow.compute(&scan, model, listener) {
            Ok(computed) => Ok(Ok((scan, computed))),
            // The scan has been read, so what the system refused was a temporary file.
            Err(error) if is_system_failure(&error) => Err(error),
            Err(error) => Ok(Err(with_file(files, error))),
        }
    }
}

/// A job on a cohort.
struct CohortJob<'a, W> {
    job: Job<'a, W>,
    read_options: ReadOptions,
    /// The name of each scan's outputs.
    names: Vec<String>,
    finished: FinishedScans,
}

/// A scan that this call has processed or found finished.
struct Processed<W: ScanWorkflow> {
    record: ScanRecord<W>,
    /// The error as a terminal shows it, if the scan failed in this call.
    error: Option<Message>,
}

impl<W: ScanWorkflow> CohortJob<'_, W> {
    fn run(&self, outputs: Outputs, model: Option<&mut Predictor>) -> Result<Outcome<W::Summary>> {
        let part = &self.job.subjects.part;
        let total = self.names.len();
        let is_sharded = !matches!(part, Part::All);
        let remaining = |pending, slurm| Outcome {
            results: Results::Remaining(Remaining { total, pending, slurm }),
            files: Vec::new(),
        };
        if let Some(jobs) = part.already_queued(&self.job.destination.path)? {
            return Ok(remaining(total, Some(jobs)));
        }
        {
            // Another worker may be merging, and its files are not in the way.
            let _lock = is_sharded.then(|| self.finished.lock()).transpose()?;
            let retries = self.job.destination.replace && !matches!(part, Part::Merge);
            match self.finished.merged_failures(|| self.keys()).filter(|_| is_sharded) {
                Some(failures) if failures > 0 && retries => self.finished.forget_merge()?,
                Some(_) => return Ok(remaining(0, None)),
                None => {}
            }
            self.job.claim_cohort_files(&outputs)?;
        }

        let mut scans: Vec<Option<Processed<W>>> = (0..total).map(|_| None).collect();
        let mut own = Vec::new();
        for index in part.covered(total) {
            // A scan that failed is tried again.
            scans[index] = self.load(index).filter(|scan| matches!(scan.record.outcome, ScanOutcome::Done(..)));
            if scans[index].is_none() {
                self.finished.discard(&self.names[index])?;
                own.push(index);
            }
        }
        if let Part::Slurm(submission) = part
            && !own.is_empty()
        {
            let jobs = submission.submit(&self.job.destination.path, &own, total.div_ceil(SCANS_PER_TASK))?;
            return Ok(remaining(own.len(), Some(jobs)));
        }
        for (index, scan) in own.iter().zip(self.process(&own, &outputs, model)?) {
            scans[*index] = Some(scan);
        }

        let _lock = is_sharded.then(|| self.finished.lock()).transpose()?;
        if is_sharded && self.finished.merged_failures(|| self.keys()).is_some() {
            return Ok(remaining(0, None));
        }
        let pending = self.add_others(&mut scans);
        if let Some(&first) = pending.first() {
            let error = || unfinished(&self.job.destination.path, pending.len(), total, "scans", &self.names[first]);
            return if matches!(part, Part::Merge) { Err(error()) } else { Ok(remaining(pending.len(), None)) };
        }
        let (cohort, files) = self.merge(scans.into_iter().flatten(), outputs)?;
        if is_sharded {
            self.finished.mark_merged(&self.keys(), &files, cohort.failed.len())?;
        } else {
            self.finished.remove();
        }
        Ok(Outcome { results: Results::Cohort(cohort), files })
    }

    fn key(&self, index: usize) -> u64 {
        self.finished.key(&self.names[index], &self.job.listing.cohort.members[index])
    }

    fn keys(&self) -> Vec<u64> {
        (0..self.names.len()).map(|index| self.key(index)).collect()
    }

    fn load(&self, index: usize) -> Option<Processed<W>> {
        let name = Some(&self.names[index]).filter(|name| self.finished.has_record(name))?;
        Some(Processed { record: self.finished.load(name, self.key(index))?, error: None })
    }

    /// Loads the scans of other workers, and returns the unfinished ones. While any has no record, none is loaded.
    fn add_others(&self, scans: &mut [Option<Processed<W>>]) -> Vec<usize> {
        let mut others: Vec<usize> = (0..scans.len()).filter(|&index| scans[index].is_none()).collect();
        if others.iter().all(|&index| self.finished.has_record(&self.names[index])) {
            for &index in &others {
                scans[index] = self.load(index);
            }
            others.retain(|&index| scans[index].is_none());
        } else {
            others.retain(|&index| !self.finished.has_record(&self.names[index]));
        }
        others
    }

    fn process(
        &self,
        indices: &[usize],
        outputs: &Outputs,
        mut model: Option<&mut Predictor>,
    ) -> Result<Vec<Processed<W>>> {
        (self.job.listener)(Progress::Stage("scans", indices.len()));
        let has_model = model.is_some();
        let runs_in_parallel = |index: &usize| !has_model && is_small(&self.job.listing.cohort.members[*index]);
        let mut scans = Vec::new();
        for group in indices.chunk_by(|a, b| runs_in_parallel(a) && runs_in_parallel(b)) {
            if let [alone] = *group {
                scans.push(self.process_one(alone, outputs, model.as_deref_mut())?);
            } else {
                let in_parallel = group.par_iter().map(|&index| self.process_one(index, outputs, None));
                scans.extend(in_parallel.collect::<Result<Vec<_>>>()?);
            }
        }
        Ok(scans)
    }

    fn process_one(&self, index: usize, outputs: &Outputs, model: Option<&mut Predictor>) -> Result<Processed<W>> {
        let name = &self.names[index];
        let folder = self.finished.folder_of(name);
        // The user knows the destination, and not the hidden folder in it.
        let in_destination = |error: Error| match error {
            Error::File(lungaug_io::Error { path, fault }) => {
                let moved = path.strip_prefix(&folder).map(|name| self.job.destination.path.join(name));
                fault.at(moved.unwrap_or(path)).into()
            }
            _ => error,
        };
        let process = || {
            let key = self.key(index);
            // A cohort's progress counts scans, and not their slices.
            let (scan, computed) = match self.job.compute(index, name, &self.read_options, model, &|_| ())? {
                Ok(computed) => computed,
                Err(error) => return self.record_failure(name, key, &error),
            };
            let scan_outputs = self.finished.begin(name)?;
            let ScanOutputs { summary, for_cohort, files } = self.job.workflow.write(&scan_outputs, scan, computed)?;
            let names: Vec<PathBuf> =
                files.iter().filter_map(|file| Some(file.strip_prefix(&folder).ok()?.into())).collect();
            for name in &names {
                outputs.claim(name)?;
            }
            let record = FinishedScans::save(scan_outputs, key, names, ScanOutcome::Done(summary, for_cohort))?;
            Ok(Processed { record, error: None })
        };
        let processed = process().map_err(in_destination);
        (self.job.listener)(Progress::Advanced);
        processed
    }

    /// Only other workers need a failure on disk.
    fn record_failure(&self, name: &str, key: u64, error: &lungaug_io::Error) -> Result<Processed<W>> {
        let outcome = ScanOutcome::Failed(self.job.listing.folder.shown_error(error), self.failure_warning(error));
        let record = match self.job.subjects.part {
            Part::All => Record::without_files(key, outcome),
            _ => FinishedScans::save(self.finished.begin(name)?, key, Vec::new(), outcome)?,
        };
        Ok(Processed { record, error: Some(error.to_message()) })
    }

    fn failure_warning(&self, error: &lungaug_io::Error) -> Warning {
        let folder = &self.job.listing.folder;
        let mut warning = Warning::new("scan_failed", format!("left out: {}", folder.shown_fault(&error.fault)));
        warning.remedy = error.remedy();
        folder.shown_warning(warning.about(error.path.display()))
    }

    /// Moves all scans' outputs into the destination, with the cohort's own. It is an error if every scan failed.
    fn merge(
        &self,
        scans: impl Iterator<Item = Processed<W>>,
        outputs: Outputs,
    ) -> Result<(CohortResults<W::Summary>, Vec<PathBuf>)> {
        let listing = self.job.listing;
        let mut cohort = CohortResults { format: FORMAT, scans: Vec::new(), failed: Vec::new(), warnings: Vec::new() };
        let mut first_error = listing.cohort.problems.first().map(HasRemedy::to_message);
        for error in &listing.cohort.problems {
            cohort.failed.push(Failure { name: safe_stem(&error.path), error: listing.folder.shown_error(error) });
            cohort.warnings.push(self.failure_warning(error));
        }

        let mut for_cohort_files = Vec::new();
        let mut scan_files = Vec::new();
        let mut scan_warnings = Vec::new();
        for (name, Processed { record, error: message }) in self.names.iter().zip(scans) {
            for (file, _) in &record.files {
                scan_files.push(outputs.adopt(file, &self.finished.folder_of(name).join(file))?);
            }
            match record.outcome {
                ScanOutcome::Done(result, for_cohort) => {
                    scan_warnings.extend(result.as_ref().iter().map(|warning| warning.clone().about(name)));
                    cohort.scans.push(Named { name: name.clone(), result });
                    for_cohort_files.push(for_cohort);
                }
                ScanOutcome::Failed(error, warning) => {
                    first_error.get_or_insert(message.unwrap_or_else(|| error.clone().into()));
                    cohort.failed.push(Failure { name: name.clone(), error });
                    cohort.warnings.push(warning);
                }
            }
        }
        if let Some(Message { text, remedy }) = first_error.filter(|_| cohort.scans.is_empty()) {
            let text = format!("none of its scans can be used; the first: {text}");
            return Err(in_file(&listing.input, Message { text, remedy }).into());
        }
        cohort.warnings.extend(condense_warnings(scan_warnings));

        let mut files = self.job.workflow.write_cohort(&outputs, &mut cohort, for_cohort_files)?;
        files.extend(scan_files);
        outputs.commit()?;
        Ok((cohort, files))
    }
}

fn is_system_failure(error: &Error) -> bool {
    matches!(error, Error::File(error) if matches!(error.fault, Fault::System(_)))
}

fn is_small(member: &ScanFiles) -> bool {
    // A header's size says nothing of the voxels beside it.
    let is_header = matches!(Format::split(&member.image), Some((_, Format::MetaImagePair | Format::NrrdPair)));
    !is_header && member.image.metadata().is_ok_and(|file| file.is_file() && file.len() < SMALL_FILE_BYTES)
}

/// Attributes an error from processing a scan to its label map or its image.
fn with_file(files: &ScanFiles, error: Error) -> lungaug_io::Error {
    let concerns_labels = match &error {
        Error::Labels(_) => true,
        Error::Lungs(error) => error.concerns_labels(),
        _ => false,
    };
    let label_file = files.label.as_ref().filter(|_| concerns_labels);
    in_file(label_file.unwrap_or(&files.image), error.to_message())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_detached_header_does_not_count_as_a_small_scan() {
        let folder = tempfile::tempdir().unwrap();
        for (name, expected) in [("ct.nii.gz", true), ("ct.mha", true), ("ct.mhd", false), ("ct.nhdr", false)] {
            std::fs::write(folder.path().join(name), "a few bytes").unwrap();
            assert_eq!(is_small(&ScanFiles::new(folder.path().join(name))), expected, "{name}");
        }
    }
}
