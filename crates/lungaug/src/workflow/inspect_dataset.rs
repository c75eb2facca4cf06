use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use lungaug_core::{Frame, HasRemedy, Message, Remedy, SidedLabels, counted};
use lungaug_dataset::{Case, DataSet, Layout, PatientSource, Split, SplitSource};
use lungaug_io::{Outputs, ReadOptions, Scan, Warning};
use lungaug_models::image_hash;
use serde::Serialize;

use super::{Destination, USUAL_MEMORY, Written, condensed};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

const SPLITS: [Split; 3] = [Split::Train, Split::Val, Split::Test];

/// What a data set holds, and all that is wrong with it. Cases with a problem enter only the counts of cases.
#[derive(Clone, Debug, Serialize)]
pub struct DataSetInspection {
    /// How it is laid out.
    pub layout: Layout,
    /// How many images it lists.
    pub cases: usize,
    /// How many patients they belong to.
    pub patients: usize,
    /// Where the patients were taken from.
    pub patient_source: PatientSource,
    /// Whether the split, or its validation patients, were drawn because the data set states none.
    pub drawn_split: bool,
    /// The size of each split.
    pub splits: Vec<SplitSize>,
    /// Each size with how many images have it, the commonest first.
    pub sizes: Vec<([usize; 3], usize)>,
    /// The least and the greatest spacing along each axis, among the images that state one.
    pub spacing_range_zyx_mm: Option<[[f64; 3]; 2]>,
    /// How many images are in HU.
    pub in_hu: usize,
    /// How many are not.
    pub in_stored_values: usize,
    /// The labels that occur.
    pub labels: Vec<LabelShare>,
    /// The labels of one side of the patient, which flips swap.
    pub sided_labels: SidedLabels,
    /// What would stop training or scoring.
    pub problems: Vec<Message>,
    /// What is doubtful.
    pub warnings: Vec<Warning>,
}

/// The size of one split.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct SplitSize {
    pub split: Split,
    pub cases: usize,
    pub patients: usize,
}

/// How much of a data set has one label.
#[derive(Clone, Debug, Serialize)]
pub struct LabelShare {
    /// The label.
    pub label: u8,
    /// Its name, where it has one.
    pub name: Option<String>,
    /// How many images hold it.
    pub cases: usize,
    /// Its share of all voxels.
    pub share: f64,
    /// Its share in the training, validation and test splits.
    pub share_by_split: [f64; 3],
}

struct Facts {
    frame: Frame,
    is_hu: bool,
    counts: Vec<(u8, usize)>,
    image_hash: Option<u64>,
    warnings: Vec<Warning>,
}

fn facts(Scan { sample, warnings, .. }: Scan) -> Facts {
    let counts = (0..=u8::MAX)
        .zip(sample.labels().map_or([0; 256], |labels| labels.hard().histogram()))
        .filter(|(_, count)| *count > 0)
        .collect();
    Facts {
        frame: sample.frame(),
        is_hu: sample.scale.calibration.is_some(),
        counts,
        image_hash: image_hash(sample.image()),
        warnings,
    }
}

/// Reads every case of a data set, and goes on past those that cannot be read.
pub fn inspect_dataset(path: &Path, read_options: &ReadOptions, listener: Listener) -> Result<DataSetInspection> {
    let data = DataSet::list(path, read_options)?;
    let cases: Vec<&Case> = data.cases.iter().collect();
    let mut problems: Vec<Message> = data.problems.iter().map(HasRemedy::to_message).collect();
    problems
        .extend([Split::Train, Split::Val].into_iter().filter_map(|split| Some(data.split(split).err()?.to_message())));

    listener(Progress::Stage("reading", cases.len()));
    let (mut read, mut twins) = (Vec::new(), Twins::default());
    for (number, result) in data.load_each(&cases, USUAL_MEMORY, |_, scan| facts(scan)) {
        match result.and_then(|facts| twins.check(&data, cases[number], facts.image_hash).map(|()| facts)) {
            Ok(facts) => read.push((cases[number], facts)),
            Err(error) => problems.push(error.to_message()),
        }
        listener(Progress::Advanced);
    }
    let in_hu = read.iter().filter(|(_, facts)| facts.is_hu).count();
    let mut warnings = data.warnings.clone();
    warnings.extend(read.iter().flat_map(|(_, facts)| facts.warnings.clone()));
    if let Some((case, _)) = read.iter().find(|(case, facts)| in_hu > 0 && !facts.is_hu && case.class().is_none()) {
        let warning =
            Warning::new("mixed_units", "it does not seem to be in HU, as others are; say how its values become HU");
        warnings.push(warning.about(case.image.display()).with_remedy(Remedy::StateUnits));
    }

    let mut sizes = BTreeMap::<_, usize>::new();
    read.iter().for_each(|(_, facts)| *sizes.entry(facts.frame.shape).or_default() += 1);
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    sizes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let spacings = read.iter().filter_map(|(_, facts)| facts.frame.spacing).map(|spacing| [spacing; 2]);
    let widen = |[least, most]: [[f64; 3]; 2], [next, _]: [[f64; 3]; 2]| {
        [[0, 1, 2].map(|i| least[i].min(next[i])), [0, 1, 2].map(|i| most[i].max(next[i]))]
    };
    let size = |split| {
        let members: Vec<&Case> = cases.iter().copied().filter(|case| case.split == split).collect();
        SplitSize { split, cases: members.len(), patients: patients(&members) }
    };
    Ok(DataSetInspection {
        layout: data.layout,
        cases: cases.len(),
        patients: patients(&cases),
        patient_source: data.patient_source,
        drawn_split: data.split_source != SplitSource::Stated,
        splits: SPLITS.map(size).to_vec(),
        sizes,
        spacing_range_zyx_mm: spacings.reduce(widen),
        in_hu,
        in_stored_values: read.len() - in_hu,
        labels: label_shares(&read, &data.read_options),
        sided_labels: data.scheme().sides.clone(),
        problems,
        warnings: condensed(warnings),
    })
}

fn patients(cases: &[&Case]) -> usize {
    cases.iter().map(|case| &case.patient).collect::<BTreeSet<_>>().len()
}

fn label_shares(read: &[(&Case, Facts)], read_options: &ReadOptions) -> Vec<LabelShare> {
    let (mut by_label, mut totals) = (BTreeMap::<u8, (usize, [usize; 3])>::new(), [0; 3]);
    for (case, &(label, count)) in
        read.iter().flat_map(|(case, facts)| facts.counts.iter().map(move |count| (case, count)))
    {
        let (cases, voxels) = by_label.entry(label).or_default();
        *cases += 1;
        voxels[case.split as usize] += count;
        totals[case.split as usize] += count;
    }
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    let describe = |(label, (cases, voxels)): (u8, (usize, [usize; 3]))| LabelShare {
        label,
        name: read_options.scheme.names.get(&label).cloned(),
        cases,
        share: share(voxels.iter().sum(), totals.iter().sum()),
        share_by_split: [0, 1, 2].map(|split| share(voxels[split], totals[split])),
    };
    by_label.into_iter().map(describe).collect()
}

/// Finds one image under two names in two splits.
#[derive(Default)]
pub(super) struct Twins<'a>(HashMap<u64, &'a Case>);

impl<'a> Twins<'a> {
    pub fn check(&mut self, data: &DataSet, case: &'a Case, image_hash: Option<u64>) -> lungaug_io::Result<()> {
        let Some(first) =
            image_hash.map(|print| *self.0.entry(print).or_insert(case)).filter(|first| first.split != case.split)
        else {
            return Ok(());
        };
        Err(data.locate_error(
            case,
            in_file(
                &case.image,
                format!("a {} image ({}) has the same pixels; remove one of the two", first.split, first.place()),
            ),
        ))
    }
}

/// Writes a CSV of the scans under a folder, with the masks that can be matched to them by name.
pub fn draft(folder: &Path, destination: &Destination) -> Result<Written> {
    // This also keeps it from replacing one of the scans.
    if !destination.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv")) {
        let message = format!("{}: a draft is a CSV; end its name in .csv", destination.path.display());
        return Err(Error::usage(message));
    }
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [])?;
    let base = Path::new(".").join(destination.path.parent().unwrap_or(Path::new("")));
    let (csv, rows) = lungaug_dataset::draft(folder, &base)?;
    let files = vec![outputs.bytes(name, csv)?];
    outputs.commit()?;
    let scans = counted(rows, "scans");
    let advice = format!("the draft lists {scans}; check its `patient` column, and fill in any empty `label`");
    Ok(Written { files, seed: None, warnings: vec![Warning::new("draft", advice)] })
}
