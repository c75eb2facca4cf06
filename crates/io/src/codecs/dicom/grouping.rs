//! Sorts the frames of many files into series: by identity, then by size and orientation, then by acquisition.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use dicom_dictionary_std::uids;

use super::header::Header;
use super::series::{SAME_POSITION_MM, Series, Slice};

/// A slice is compared with this many of the latest stacks of its series, which bounds the work on a strange folder.
const COMPARED_STACKS: usize = 64;
/// Shuffled instance numbers form shorter runs than this by chance.
const MIN_PASS_SLICES: usize = 5;

/// What the files of one series share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    number: Option<i64>,
    uid: String,
    /// The description and the kernel, which must tell series apart where an anonymiser has emptied the UID.
    stand_in: Option<[String; 2]>,
    patient: u64,
    /// Each segmentation is a series of its own.
    segmentation: Option<PathBuf>,
}

impl Identity {
    fn of(header: &Header) -> Self {
        Self {
            number: header.series_number,
            uid: header.series_uid.clone(),
            stand_in: header.series_uid.is_empty().then(|| [header.description.clone(), header.kernel.clone()]),
            patient: header.patient,
            segmentation: (!header.segments.is_empty()).then(|| header.path.clone()),
        }
    }
}

/// The series that these files hold. Scouts, segmentations and screen captures are left out if there is anything else.
pub fn group(headers: Vec<Header>) -> Vec<Series> {
    let mut by_identity = BTreeMap::<Identity, Vec<Slice>>::new();
    for header in headers {
        let header = Arc::new(header);
        let slices =
            header.frames.iter().enumerate().map(|(index, &frame)| Slice { header: header.clone(), index, frame });
        by_identity.entry(Identity::of(&header)).or_default().extend(slices);
    }
    let mut all = Vec::new();
    for mut slices in by_identity.into_values() {
        share_planes(&mut slices);
        let mut stacks = stacks(slices);
        // A lone picture in a stack's series shows where its slices were planned.
        keep_if_any(&mut stacks, |stack| stack.len() > 1);
        all.extend(stacks.into_iter().map(Series::new).flat_map(split_overlapping_passes));
    }
    let is_ct_stack = |series: &Series| series.slices.len() > 1 && series.header().class_uid == uids::CT_IMAGE_STORAGE;
    keep_if_any(&mut all, |series| !series.header().is_scout());
    keep_if_any(&mut all, |series| series.header().segments.is_empty());
    keep_if_any(&mut all, |series| series.slices.iter().any(Slice::is_placed) || is_ct_stack(series));
    all
}

fn keep_if_any<T>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) {
    if items.iter().any(&is_wanted) {
        items.retain(is_wanted);
    }
}

/// Gives slices that have lost their orientation or pixel spacing those of their series, so that they stay in its stack.
fn share_planes(slices: &mut [Slice]) {
    let is_complete = |slice: &Slice| slice.is_placed() && slice.frame.pixel_mm.is_some();
    let complete: Vec<&Slice> = slices.iter().filter(|slice| is_complete(slice) && !slice.header.is_scout()).collect();
    let Some(typical) = complete.get(complete.len() / 2).map(|&slice| slice.clone()) else { return };
    let is_secondary = |header: &Header| header.image_type.contains("SECONDARY");
    for Slice { header, frame, .. } in slices {
        let is_same_kind = header.storage.size == typical.header.storage.size
            && header.class_uid == typical.header.class_uid
            && is_secondary(header) == is_secondary(&typical.header);
        if is_same_kind && !header.is_scout() {
            frame.orientation = frame.orientation.or(typical.frame.orientation);
            frame.pixel_mm = frame.pixel_mm.or(typical.frame.pixel_mm);
        }
    }
}

/// Sorts slices by their size, orientation and pixel spacing.
fn stacks(slices: Vec<Slice>) -> Vec<Vec<Slice>> {
    let mut stacks: Vec<Vec<Slice>> = Vec::new();
    for slice in slices {
        match stacks.iter_mut().rev().take(COMPARED_STACKS).find(|stack| stack[0].stacks_with(&slice)) {
            Some(stack) => stack.push(slice),
            None => stacks.push(vec![slice]),
        }
    }
    stacks
}

/// Some slices of a series, with the range of heights that they cover.
struct Pass<'a> {
    slices: Vec<&'a Slice>,
    low: f64,
    high: f64,
}

impl<'a> Pass<'a> {
    fn new(series: &Series, slices: Vec<&'a Slice>) -> Self {
        let heights = || slices.iter().filter_map(|slice| series.height(slice));
        let low = heights().fold(f64::INFINITY, f64::min);
        let high = heights().fold(f64::NEG_INFINITY, f64::max);
        Self { slices, low, high }
    }

    /// Whether one reaches into the other. To share the slice at which they meet is not enough.
    fn overlaps(&self, other: &Self) -> bool {
        self.low < other.high - SAME_POSITION_MM && other.low < self.high - SAME_POSITION_MM
    }

    fn covers(&self, height: f64) -> bool {
        (self.low - SAME_POSITION_MM..=self.high + SAME_POSITION_MM).contains(&height)
    }
}

/// Passes that scan one range again, such as two phases of breath, become series of their own. Acquisitions that follow
/// each other, as those of a step-and-shoot scan do, stay together.
fn split_overlapping_passes(series: Series) -> Vec<Series> {
    if !series.header().segments.is_empty() || series.slices.iter().any(|slice| series.height(slice).is_none()) {
        return vec![series];
    }
    let coinciding: Vec<_> = series.slices.array_windows().filter(|[a, b]| series.coincide(a, b)).collect();
    let repeats = coinciding.iter().filter(|[a, b]| a.header.acquisition_number != b.header.acquisition_number).count();
    let mut passes = passes_by(&series, |slice| slice.header.acquisition_number);
    if !any_overlap(&passes) && 4 * repeats < series.slices.len() {
        let has_own_numbers = coinciding.is_empty() && series.slices.iter().all(|slice| slice.header.frames.len() == 1);
        match has_own_numbers.then(|| passes_by_instance_number(&series)).filter(|passes| any_overlap(passes)) {
            Some(found) if found.iter().all(|pass| pass.slices.len() >= MIN_PASS_SLICES) => passes = found,
            _ => return vec![series],
        }
    }
    let to_series = |(number, pass): (usize, Pass)| {
        let mut series = Series::new(pass.slices.into_iter().cloned().collect());
        series.pass = Some(number);
        series
    };
    (1..).zip(join_consecutive(passes)).map(to_series).collect()
}

fn passes_by<K: Ord>(series: &Series, mut key: impl FnMut(&Slice) -> K) -> Vec<Pass<'_>> {
    let mut groups = BTreeMap::<K, Vec<&Slice>>::new();
    for slice in &series.slices {
        groups.entry(key(slice)).or_default().push(slice);
    }
    groups.into_values().map(|slices| Pass::new(series, slices)).collect()
}

/// For passes with one acquisition number: each counts its instances from the start again, or after the last pass's.
fn passes_by_instance_number(series: &Series) -> Vec<Pass<'_>> {
    let mut occurrences = BTreeMap::<Option<i64>, usize>::new();
    let restarted = passes_by(series, |slice| {
        let count = occurrences.entry(slice.header.instance_number).or_default();
        *count += 1;
        *count
    });
    if restarted.len() > 1 {
        return restarted;
    }
    let mut slices: Vec<&Slice> = series.slices.iter().collect();
    slices.sort_by_key(|slice| slice.header.instance_number);
    let rises = |a: &Slice, b: &Slice| series.height(b) > series.height(a);
    let mut runs: Vec<Vec<&Slice>> = Vec::new();
    for slice in slices {
        match runs.last_mut() {
            Some(run) if run.len() == 1 || rises(run[0], run[1]) == rises(run[run.len() - 1], slice) => run.push(slice),
            _ => runs.push(vec![slice]),
        }
    }
    runs.into_iter().map(|run| Pass::new(series, run)).collect()
}

fn any_overlap(passes: &[Pass]) -> bool {
    let mut ordered: Vec<&Pass> = passes.iter().collect();
    ordered.sort_by(|a, b| a.low.total_cmp(&b.low).then(a.high.total_cmp(&b.high)));
    ordered.array_windows().any(|[a, b]| a.overlaps(b))
}

/// Joins each acquisition to the one before it, unless it scans some of that range again.
fn join_consecutive(acquisitions: Vec<Pass>) -> Vec<Pass> {
    let mut passes: Vec<Pass> = Vec::new();
    for next in acquisitions {
        let repeats = |last: &Pass| last.overlaps(&next) || last.covers(next.low) && last.covers(next.high);
        match passes.last_mut() {
            Some(last) if !repeats(last) => {
                last.low = last.low.min(next.low);
                last.high = last.high.max(next.high);
                last.slices.extend(next.slices);
            }
            _ => passes.push(next),
        }
    }
    passes
}
