//! `inspect` on a data set: its contents and problems, and a draft CSV for a folder of scans.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lungaug_core::{Frame, HasRemedy, Message, Remedy, SidedLabels, counted};
use lungaug_dataset::{Case, DataSet, Layout, PatientSource, Split, SplitSource};
use lungaug_io::{Outputs, ReadOptions, Scan, Warning};
use lungaug_models::{LeakCheck, image_hash};
use serde::Serialize;

use super::{DEFAULT_MEMORY, Destination, Written, condense_warnings};
use crate::{Error, Listener, Progress, Result};

const SPLITS: [Split; 3] = [Split::Train, Split::Val, Split::Test];

/// A summary of a data set, with all its problems. A case with a problem counts only towards the sizes of the splits.
#[derive(Clone, Debug, Serialize)]
pub struct DataSetInspection {
    /// The layout of its files.
    pub layout: Layout,
    /// The number of images.
    pub cases: usize,
    /// The number of patients.
    pub patients: usize,
    /// Where the patient ids come from.
    pub patient_source: PatientSource,
    /// Whether the split, or its validation patients, were drawn at random because the data set states none.
    pub drawn_split: bool,
    /// The size of each split.
    pub splits: Vec<SplitSize>,
    /// Each image shape (z, y, x) with its number of images, the most frequent first.
    pub sizes: Vec<([usize; 3], usize)>,
    /// The minimum and the maximum voxel spacing along each axis, among the images that state one.
    pub spacing_range_zyx_mm: Option<[[f64; 3]; 2]>,
    /// The number of images in HU.
    pub in_hu: usize,
    /// The number of images in other or unknown units.
    pub in_stored_values: usize,
    /// The labels that occur.
    pub labels: Vec<LabelFrequency>,
    /// The left and right labels, which a flip swaps.
    pub sided_labels: SidedLabels,
    /// The errors that would stop training or evaluation.
    pub problems: Vec<Message>,
    /// Warnings about the data set and its files.
    pub warnings: Vec<Warning>,
}

/// The size of one split.
#[derive(Clone, Debug, Serialize)]
pub struct SplitSize {
    /// The split.
    pub split: Split,
    /// The number of its images.
    pub cases: usize,
    /// The number of its patients.
    pub patients: usize,
}

/// How often one label occurs in a data set.
#[derive(Clone, Debug, Serialize)]
pub struct LabelFrequency {
    /// The label.
    pub label: u8,
    /// Its name, where it has one.
    pub name: Option<String>,
    /// The number of images that contain it.
    pub cases: usize,
    /// The fraction of all voxels that have it.
    pub share: f64,
    /// That fraction in the training, validation and test splits.
    pub share_by_split: [f64; 3],
}

/// What is kept of a case once it has been read.
struct CaseSummary {
    frame: Frame,
    is_hu: bool,
    /// The number of voxels of each label that occurs.
    label_counts: Vec<(u8, usize)>,
    image_hash: Option<u64>,
    warnings: Vec<Warning>,
}

impl CaseSummary {
    fn of(Scan { sample, warnings, .. }: Scan) -> Self {
        let histogram = sample.labels().map_or([0; 256], |labels| labels.hard().histogram());
        Self {
            frame: sample.frame(),
            is_hu: sample.scale.calibration.is_some(),
            label_counts: (0..=u8::MAX).zip(histogram).filter(|(_, count)| *count > 0).collect(),
            image_hash: image_hash(sample.image()),
            warnings,
        }
    }
}

/// Reads every case of a data set and summarises them. A case that cannot be read is listed as a problem.
pub fn inspect_dataset(path: &Path, read_options: &ReadOptions, listener: Listener) -> Result<DataSetInspection> {
    let data = DataSet::list(path, read_options)?;
    let cases: Vec<&Case> = data.cases.iter().collect();
    let mut problems: Vec<Message> = data.problems.iter().map(HasRemedy::to_message).collect();
    for required in [Split::Train, Split::Val] {
        problems.extend(data.split(required).err().map(|error| error.to_message()));
    }

    listener(Progress::Stage("reading", cases.len()));
    let mut summaries = Vec::new();
    let mut duplicates = LeakCheck::default();
    for (index, loaded) in data.load_each(&cases, DEFAULT_MEMORY, |_, scan| CaseSummary::of(scan)) {
        let case = cases[index];
        match loaded.and_then(|summary| duplicates.check(&data, case, summary.image_hash).map(|()| summary)) {
            Ok(summary) => summaries.push((case, summary)),
            Err(error) => problems.push(error.to_message()),
        }
        listener(Progress::Advanced);
    }

    let mut warnings = data.warnings.clone();
    warnings.extend(summaries.iter().flat_map(|(_, summary)| summary.warnings.clone()));
    warnings.extend(mixed_units_warning(&summaries));
    let in_hu = summaries.iter().filter(|(_, summary)| summary.is_hu).count();
    Ok(DataSetInspection {
        layout: data.layout,
        cases: cases.len(),
        patients: patient_count(&cases),
        patient_source: data.patient_source,
        drawn_split: data.split_source != SplitSource::Stated,
        splits: SPLITS.map(|split| split_size(&cases, split)).to_vec(),
        sizes: shape_counts(&summaries),
        spacing_range_zyx_mm: spacing_range(&summaries),
        in_hu,
        in_stored_values: summaries.len() - in_hu,
        labels: label_frequencies(&summaries, &data.read_options),
        sided_labels: data.scheme().sides.clone(),
        problems,
        warnings: condense_warnings(warnings),
    })
}

/// Names the first scan that is not in HU, if others are.
fn mixed_units_warning(summaries: &[(&Case, CaseSummary)]) -> Option<Warning> {
    if !summaries.iter().any(|(_, summary)| summary.is_hu) {
        return None;
    }
    let (case, _) = summaries.iter().find(|(case, summary)| !summary.is_hu && case.class().is_none())?;
    let message = "it does not seem to be in HU, as others are; say how its values become HU";
    Some(Warning::new("mixed_units", message).about(case.image.display()).with_remedy(Remedy::StateUnits))
}

fn patient_count(cases: &[&Case]) -> usize {
    cases.iter().map(|case| &case.patient).collect::<BTreeSet<_>>().len()
}

fn split_size(cases: &[&Case], split: Split) -> SplitSize {
    let members: Vec<&Case> = cases.iter().copied().filter(|case| case.split == split).collect();
    SplitSize { split, cases: members.len(), patients: patient_count(&members) }
}

/// Each image shape with its number of images, the most frequent first.
fn shape_counts(summaries: &[(&Case, CaseSummary)]) -> Vec<([usize; 3], usize)> {
    let mut counts = BTreeMap::<[usize; 3], usize>::new();
    for (_, summary) in summaries {
        *counts.entry(summary.frame.shape).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
}

/// The minimum and the maximum spacing along each axis.
fn spacing_range(summaries: &[(&Case, CaseSummary)]) -> Option<[[f64; 3]; 2]> {
    let mut spacings = summaries.iter().filter_map(|(_, summary)| summary.frame.spacing);
    let mut min = spacings.next()?;
    let mut max = min;
    for spacing in spacings {
        min = std::array::from_fn(|axis| min[axis].min(spacing[axis]));
        max = std::array::from_fn(|axis| max[axis].max(spacing[axis]));
    }
    Some([min, max])
}

fn label_frequencies(summaries: &[(&Case, CaseSummary)], read_options: &ReadOptions) -> Vec<LabelFrequency> {
    #[derive(Default)]
    struct Counts {
        cases: usize,
        voxels_by_split: [usize; 3],
    }
    let mut by_label = BTreeMap::<u8, Counts>::new();
    let mut totals_by_split = [0; 3];
    for (case, summary) in summaries {
        for &(label, voxels) in &summary.label_counts {
            let counts = by_label.entry(label).or_default();
            counts.cases += 1;
            counts.voxels_by_split[case.split as usize] += voxels;
            totals_by_split[case.split as usize] += voxels;
        }
    }
    let fraction = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    let frequency = |(label, counts): (u8, Counts)| LabelFrequency {
        label,
        name: read_options.scheme.names.get(&label).cloned(),
        cases: counts.cases,
        share: fraction(counts.voxels_by_split.iter().sum(), totals_by_split.iter().sum()),
        share_by_split: std::array::from_fn(|split| fraction(counts.voxels_by_split[split], totals_by_split[split])),
    };
    by_label.into_iter().map(frequency).collect()
}

/// Writes a CSV of the scans under a folder, with the masks that can be matched to them by name or by UID.
pub fn draft(folder: &Path, destination: &Destination) -> Result<Written> {
    // This also keeps it from replacing one of the scans.
    if !destination.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
        let message = format!("{}: a draft is a CSV; end its name in .csv", destination.path.display());
        return Err(Error::usage(message));
    }
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let base = Path::new(".").join(destination.path.parent().unwrap_or(Path::new("")));
    let (csv, scan_count) = lungaug_dataset::draft(folder, &base)?;
    let files = vec![outputs.bytes(name, csv)?];
    outputs.commit()?;
    let scans = counted(scan_count, "scans");
    let advice = format!("the draft lists {scans}; check its `patient` column, and fill in any empty `label`");
    Ok(Written { files, seed: None, warnings: vec![Warning::new("draft", advice)] })
}
