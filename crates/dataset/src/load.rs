//! Reads the cases of a data set, one at a time or in parallel within a memory budget.

use std::collections::HashMap;

use lungaug_core::Voxels;
use lungaug_io::{At, Result, Scan};
use rayon::prelude::*;

use crate::{Case, DataSet, labels};

/// Reading and working on a scan takes up to this many bytes for each of its voxels.
const BYTES_PER_VOXEL: usize = 16;
const MAX_SCANS_PER_THREAD: usize = 8;

/// The results of the cases that share one scan, each with its index.
struct LoadedScan<R> {
    voxels: usize,
    results: Vec<(usize, Result<R>)>,
}

impl DataSet {
    /// Reads a case with its labels.
    pub fn load(&self, case: &Case) -> Result<Scan> {
        self.read_scan(case)
            .and_then(|scan| case_of_own_scan(case, scan))
            .map_err(|error| self.locate_error(case, error))
    }

    /// Reads cases and hands each to `work`, in parallel while their scans fit in `memory` bytes. Yields the index of
    /// each among `cases` with its result, lazily. A scan with many ROIs is read once, and if that fails, only its
    /// first ROI is yielded, with the error.
    pub fn load_each<'a, R: Send + 'a>(
        &'a self,
        cases: &'a [&'a Case],
        memory: usize,
        work: impl Fn(usize, Scan) -> R + Sync + 'a,
    ) -> impl Iterator<Item = (usize, Result<R>)> + 'a {
        let groups = Self::reading_order(cases);
        let mut done = 0;
        let mut largest: Option<usize> = None;
        let batches = std::iter::from_fn(move || {
            // The first scan is read alone, since nothing is known yet of their size.
            let fitting = largest.map_or(1, |voxels| memory / (BYTES_PER_VOXEL * voxels.max(1)));
            let count = fitting.clamp(1, MAX_SCANS_PER_THREAD * rayon::current_num_threads());
            let batch = Some(&groups[done..groups.len().min(done + count)]).filter(|batch| !batch.is_empty())?;
            let loaded: Vec<_> = batch.par_iter().map(|indices| self.load_group(cases, indices, &work)).collect();
            done += batch.len();
            largest = largest.max(loaded.iter().map(|scan| scan.voxels).max());
            Some(loaded.into_iter().flat_map(|scan| scan.results))
        });
        batches.flatten()
    }

    /// The indices of `cases` in the order that [`load_each`](Self::load_each) yields them, grouped by scan.
    pub fn reading_order(cases: &[&Case]) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut group_of_scan = HashMap::new();
        for (index, case) in cases.iter().enumerate() {
            // Only ROIs are grouped, so the index makes the key of any other case unique.
            let own_group = case.roi.is_none().then_some(index);
            let scan = (&case.image, &case.series, case.mask_files(), &case.lungs, own_group);
            let group = *group_of_scan.entry(scan).or_insert(groups.len());
            groups.resize(groups.len().max(group + 1), Vec::new());
            groups[group].push(index);
        }
        groups
    }

    fn load_group<R>(&self, cases: &[&Case], indices: &[usize], work: &impl Fn(usize, Scan) -> R) -> LoadedScan<R> {
        let finish = |index: usize, scan: Result<Scan>| {
            (index, scan.map(|scan| work(index, scan)).map_err(|error| self.locate_error(cases[index], error)))
        };
        let scan = match self.read_scan(cases[indices[0]]) {
            Ok(scan) => scan,
            Err(error) => return LoadedScan { voxels: 0, results: vec![finish(indices[0], Err(error))] },
        };
        let voxels = scan.sample.image().values().len();
        let results = match *indices {
            [only] => vec![finish(only, case_of_own_scan(cases[only], scan))],
            _ => indices.iter().map(|&index| finish(index, case_of_shared_scan(cases[index], &scan))).collect(),
        };
        LoadedScan { voxels, results }
    }

    fn read_scan(&self, case: &Case) -> Result<Scan> {
        let scan = case.scan_files().read(&self.read_options)?;
        match case.mask_files().first() {
            Some(mask) => labels::apply_scheme(scan, &self.read_options, self.conventions).at(mask),
            None => Ok(scan),
        }
    }
}

/// A case from a scan that no other case needs, which saves a copy.
fn case_of_own_scan(case: &Case, scan: Scan) -> Result<Scan> {
    if case.roi.is_some() { case_of_shared_scan(case, &scan) } else { with_class_labels(case, scan) }
}

/// A case copied out of a scan.
fn case_of_shared_scan(case: &Case, scan: &Scan) -> Result<Scan> {
    let part = match case.roi {
        Some(roi) => roi.cut(scan).at(&case.image)?,
        None => scan.clone(),
    };
    with_class_labels(case, part)
}

/// Gives every pixel of an ROI its class.
fn with_class_labels(case: &Case, mut scan: Scan) -> Result<Scan> {
    if let Some(label) = case.class() {
        let labels = Voxels::filled(scan.sample.frame().shape, label);
        scan.sample = scan.sample.with_labels(labels).at(&case.image)?;
        scan.sample.mark_as_roi();
    }
    Ok(scan)
}
