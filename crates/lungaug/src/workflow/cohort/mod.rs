//! Takes a workflow through one scan, or through a cohort in which a scan that fails does not stop the rest.

mod results;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use lungaug_core::HasRemedy;
use lungaug_dataset::{Cohort, ScanFiles};
use lungaug_io::{Fault, Format, Outputs, ReadOptions, Scan, Values, Warning};
use lungaug_models::{Hardware, PredictOptions, Predictor, Run};
use rayon::prelude::*;
pub use results::{CohortResults, Failure, Named, Outcome, Results};

use super::{Background, Destination, condensed};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

/// The version of the layout of summaries.
pub(super) const FORMAT: u32 = 1;
/// A scan this small cannot keep the threads busy, and one for each thread takes little memory.
const SMALL_FILE_BYTES: u64 = 8 << 20;

/// The scans to work on, and what is known of them.
#[derive(Clone, Debug, Default)]
pub struct Subjects {
    /// One scan, a folder of scans, or a CSV that lists them.
    pub input: PathBuf,
    /// The run that labels them. It takes the place of any label map.
    pub model: Option<PathBuf>,
    /// How its network is passed over them.
    pub predict: PredictOptions,
    /// The label map of one scan.
    pub labels: Option<PathBuf>,
    /// The lung mask of one scan.
    pub lungs: Option<PathBuf>,
    /// What 0 means in the label maps. With none, each map shows it.
    pub background: Option<Background>,
    /// How the files are read.
    pub read_options: ReadOptions,
}

impl Subjects {
    pub(super) fn predictor(&self, hardware: &Hardware) -> Result<Option<Predictor<'static>>> {
        let Some(folder) = &self.model else { return Ok(None) };
        let mut predictor = Predictor::owning(Run::open(folder)?, hardware)?;
        predictor.set_options(self.predict)?;
        Ok(Some(predictor))
    }
}

/// The scans that an input stands for.
pub(super) struct Listing {
    pub cohort: Cohort,
    pub is_single: bool,
    path: PathBuf,
}

/// One scan that has been read.
pub(super) struct Turn<'a> {
    pub name: &'a str,
    pub member: &'a ScanFiles,
    pub scan: Scan,
}

impl Listing {
    pub fn of(subjects: &Subjects) -> Result<Self> {
        let Subjects { input, labels, lungs, read_options, .. } = subjects.clone();
        let listed = Cohort::open(&input, &read_options)?;
        if listed.is_some() && (labels.is_some() || lungs.is_some()) {
            let message = "--labels and --lungs go with one scan, and this is a cohort; list its masks in a CSV";
            return Err(Error::usage(message));
        }
        let (is_single, member) =
            (listed.is_none(), ScanFiles { label: labels, lungs, ..ScanFiles::new(input.clone()) });
        let mut cohort = listed.unwrap_or(Cohort { members: vec![member], read_options, problems: Vec::new() });
        if subjects.model.is_some() {
            cohort.members.iter_mut().for_each(|member| member.label = None);
        }
        Ok(Self { cohort, is_single, path: input })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.cohort.members.iter().flat_map(ScanFiles::files).chain([self.path.as_path()])
    }

    /// The outputs for a map of each scan, and the one file's name if the destination is no folder.
    pub fn map_outputs<'d>(
        &self,
        Destination { path, replace }: &'d Destination,
    ) -> Result<(Outputs, Option<&'d Path>)> {
        if path.is_dir() || path.extension().is_none() {
            Ok((Outputs::new(path, *replace, self.files())?, None))
        } else if self.is_single {
            Format::for_output(path)?;
            Ok(Outputs::file(path, *replace, self.files()).map(|(outputs, name)| (outputs, Some(name)))?)
        } else {
            Err(Error::usage("a cohort has a map for each scan; give -o a folder"))
        }
    }

    /// Hands each scan to `compute`, and what that gives to `write`. Only a failure to write stops a cohort.
    ///
    /// `write` gives a scan's result and whatever else is to be kept of it. Both come back in the cohort's order.
    pub fn each<'m, C, T: AsRef<[Warning]> + Send, Kept: Send>(
        &self,
        mut model: Option<&mut Predictor<'m>>,
        listener: Listener,
        compute: impl Fn(&Scan, Option<&mut Predictor<'m>>, Listener) -> Result<C> + Sync,
        write: impl Fn(Turn, C) -> Result<(T, Kept)> + Sync,
    ) -> Result<(Results<T>, Vec<Kept>)> {
        let Cohort { members, read_options, problems } = &self.cohort;
        let take_turn = |(member, name): &(&ScanFiles, String), model: Option<&mut Predictor<'m>>| -> Result<_> {
            let own_listener: Listener = if self.is_single { listener } else { &|_| () };
            let outcome = match member.read(read_options).map(|scan| (compute(&scan, model, own_listener), scan)) {
                Ok((Ok(computed), scan)) => Ok(write(Turn { name, member, scan }, computed)?),
                // The scan has been read, so what the system refused was a temporary file.
                Ok((Err(Error::File(error)), _)) if matches!(error.fault, Fault::System(_)) => return Err(error.into()),
                Ok((Err(error), _)) => Err(blame(member, error)),
                Err(error) => Err(error),
            };
            if !self.is_single {
                listener(Progress::Advanced);
            }
            Ok(outcome)
        };
        listener(Progress::Stage("scans", members.len()));
        let (named, mut outcomes) = (members.iter().zip(names(members)).collect::<Vec<_>>(), Vec::new());
        let has_model = model.is_some();
        for group in named.chunk_by(|a, b| !has_model && is_small(a.0) && is_small(b.0)) {
            outcomes.extend(match group {
                [alone] => vec![take_turn(alone, model.as_deref_mut())?],
                _ => group.par_iter().map(|each| take_turn(each, None)).collect::<Result<_>>()?,
            });
        }

        let unlisted = |error: &lungaug_io::Error| Failure { name: stem(&error.path), error: error.to_string() };
        let (mut scans, mut kept, mut failed) =
            (Vec::new(), Vec::new(), problems.iter().map(unlisted).collect::<Vec<_>>());
        for ((_, name), outcome) in named.into_iter().zip(outcomes) {
            match outcome {
                Ok((result, own)) if self.is_single => return Ok((Results::One(result), vec![own])),
                Ok((result, own)) => {
                    scans.push(Named { name, result });
                    kept.push(own);
                }
                Err(error) if self.is_single => return Err(error.into()),
                Err(error) => failed.push(Failure { name, error: error.to_string() }),
            }
        }
        if let (None, Some(first)) = (scans.first(), failed.first()) {
            return Err(
                in_file(&self.path, format!("none of its scans can be used; the first: {}", first.error)).into()
            );
        }
        let own = scans.iter().flat_map(|Named { name, result }| {
            result
                .as_ref()
                .iter()
                .map(move |warning| Warning::new(warning.code, format!("{name}: {}", warning.message)))
        });
        let failures = failed.iter().map(|failure| Warning::new("scan_failed", format!("left out {}", failure.error)));
        let warnings = failures.chain(condensed(own.collect())).collect();
        Ok((Results::Cohort(CohortResults { format: FORMAT, scans, failed, warnings }), kept))
    }
}

fn is_small(member: &ScanFiles) -> bool {
    // A header's size says nothing of the voxels beside it.
    let is_header = matches!(Format::split(&member.image), Some((_, Format::MetaImagePair | Format::NrrdPair)));
    !is_header && member.image.metadata().is_ok_and(|file| file.is_file() && file.len() < SMALL_FILE_BYTES)
}

fn blame(member: &ScanFiles, error: Error) -> lungaug_io::Error {
    let label = member.label.as_ref().filter(|_| matches!(error, Error::Labels(_)));
    in_file(label.unwrap_or(&member.image), error.to_message())
}

/// A file's name without its ending, in letters that are safe in a path and in a link.
fn stem(path: &Path) -> String {
    let safe = |letter: char| if letter.is_alphanumeric() || "-_.".contains(letter) { letter } else { '_' };
    let stem: String = Format::for_result_of(path).0.trim_start_matches('.').chars().map(safe).collect();
    if stem.is_empty() { "image".into() } else { stem }
}

/// Each scan's stem. Where several share one, its folder's goes before it, and then a number after it.
fn names(members: &[ScanFiles]) -> Vec<String> {
    let (mut counts, mut taken) = (HashMap::<_, usize>::new(), HashSet::new());
    members.iter().for_each(|member| *counts.entry(stem(&member.image).to_lowercase()).or_default() += 1);
    let name = |ScanFiles { image, .. }: &ScanFiles| {
        let folder = image.parent().filter(|folder| folder.file_name().is_some());
        let folder = folder.filter(|_| counts[&stem(image).to_lowercase()] > 1);
        let base = folder.map_or(String::new(), |folder| stem(folder) + "_") + &stem(image);
        let mut candidates = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}_{number}")));
        candidates.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    };
    members.iter().map(name).collect()
}

impl Turn<'_> {
    /// The format of the scan's maps: its own where that is written. Only .npy takes uneven gaps without falsifying them.
    pub fn format(&self, read_options: &ReadOptions) -> Format {
        let is_even = read_options.assume_even || self.scan.space.is_even();
        if is_even { Format::for_result_of(&self.member.image).1 } else { Format::Npy }
    }

    /// Writes a map on the scan's grid, in the format that `name` ends in.
    pub fn write_map(
        &self,
        outputs: &Outputs,
        name: &Path,
        map: Values,
        read_options: &ReadOptions,
    ) -> Result<PathBuf> {
        let geometry = self.scan.geometry_of(&self.scan.sample, Format::for_output(name)?, read_options);
        Ok(outputs.image(name, &map, &geometry.map_err(|fault| fault.at(&self.member.image))?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_header_is_no_small_scan() {
        let folder = tempfile::tempdir().unwrap();
        for (name, expected) in [("ct.nii.gz", true), ("ct.mha", true), ("ct.mhd", false), ("ct.nhdr", false)] {
            std::fs::write(folder.path().join(name), "a few bytes").unwrap();
            assert_eq!(is_small(&ScanFiles::new(folder.path().join(name))), expected, "{name}");
        }
    }
}
