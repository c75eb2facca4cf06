use std::collections::HashMap;

use lungaug_core::Voxels;
use lungaug_core::warp::Border;
use rayon::prelude::*;

use crate::sparse::settle_empty_slices;
use crate::{Case, DataSet, Target, label_cells};
use lungaug_io::{At, Fault, ReadOptions, Result, Scan};

/// Reading and working on a scan takes up to this many bytes for each of its voxels.
const BYTES_A_VOXEL: usize = 16;

impl DataSet {
    /// Reads a case with its labels.
    pub fn load(&self, case: &Case) -> Result<Scan> {
        self.read_scan(case).and_then(|scan| self.cut(case, scan)).map_err(|error| self.blame(case, error))
    }

    /// Reads cases and hands each to `work`, side by side while their scans fit in `memory` bytes. Gives the number of
    /// each among `cases` with the result, as they are needed. A scan with many ROIs is read once.
    pub fn load_each<'a, R: Send + 'a>(
        &'a self,
        cases: &'a [&'a Case],
        memory: usize,
        work: impl Fn(usize, Scan) -> R + Sync + 'a,
    ) -> impl Iterator<Item = (usize, Result<R>)> + 'a {
        let groups = Self::reading_order(cases);
        let load_group = move |numbers: &Vec<usize>| -> (usize, Vec<(usize, Result<R>)>) {
            let finish = |number: usize, scan: Result<Scan>| {
                (number, scan.map(|scan| work(number, scan)).map_err(|error| self.blame(cases[number], error)))
            };
            match self.read_scan(cases[numbers[0]]) {
                Err(error) => (0, vec![finish(numbers[0], Err(error))]),
                Ok(scan) if numbers.len() == 1 => {
                    (scan.sample.image().values().len(), vec![finish(numbers[0], self.cut(cases[numbers[0]], scan))])
                }
                Ok(scan) => {
                    let roi = |&number: &usize| {
                        finish(
                            number,
                            self.cut_roi(cases[number], &scan).and_then(|roi| label_whole(cases[number], roi)),
                        )
                    };
                    (scan.sample.image().values().len(), numbers.iter().map(roi).collect())
                }
            }
        };
        // The first scan is read alone, since nothing is known yet of their size.
        let (mut done, mut largest) = (0, None::<usize>);
        let batches = std::iter::from_fn(move || {
            let count = largest.map_or(1, |voxels| {
                (memory / (BYTES_A_VOXEL * voxels.max(1))).clamp(1, 8 * rayon::current_num_threads())
            });
            let batch = Some(&groups[done..groups.len().min(done + count)]).filter(|batch| !batch.is_empty())?;
            let (sizes, results): (Vec<_>, Vec<_>) = batch.par_iter().map(&load_group).unzip();
            (done, largest) = (done + batch.len(), largest.max(sizes.into_iter().max()));
            Some(results.into_iter().flatten())
        });
        batches.flatten()
    }

    /// The numbers of `cases` in the order that [`load_each`](Self::load_each) gives them, with the ROIs of a scan together.
    pub fn reading_order(cases: &[&Case]) -> Vec<Vec<usize>> {
        let (mut groups, mut group_of) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (number, case) in cases.iter().enumerate() {
            let key = (&case.image, &case.series, case.mask(), &case.lungs, case.roi.is_none().then_some(number));
            let group = *group_of.entry(key).or_insert(groups.len());
            groups.resize(groups.len().max(group + 1), Vec::new());
            groups[group].push(number);
        }
        groups
    }

    fn read_scan(&self, case: &Case) -> Result<Scan> {
        let read_options = ReadOptions {
            series: case.series.clone().or(self.read_options.series.clone()),
            ..self.read_options.clone()
        };
        let mut scan = Scan::read(&case.image, case.mask(), case.lungs.as_deref(), &read_options)?;
        if let Some((path, labels)) = case.mask().zip(scan.sample.labels()) {
            let (mut labels, frame) = (labels.hard().into_owned(), scan.sample.frame());
            settle_empty_slices(&mut labels, frame, read_options.unlabelled, read_options.scheme.unlabelled_marker())
                .at(path)?;
            if read_options.cells > 0 {
                label_cells(&mut labels, scan.sample.lungs(), frame, read_options.cells, &read_options.scheme)
                    .at(path)?;
            }
            scan.sample = scan.sample.with_labels(labels).at(path)?;
        }
        Ok(scan)
    }

    fn cut(&self, case: &Case, scan: Scan) -> Result<Scan> {
        label_whole(case, if case.roi.is_some() { self.cut_roi(case, &scan)? } else { scan })
    }

    fn cut_roi(&self, case: &Case, scan: &Scan) -> Result<Scan> {
        case.roi.ok_or_else(|| Fault::content("it is no ROI")).and_then(|roi| roi.cut(scan)).at(&case.image)
    }
}

fn label_whole(case: &Case, mut scan: Scan) -> Result<Scan> {
    if let Target::Class(label) = case.target {
        let labels = Voxels::filled(scan.sample.frame().shape, label);
        scan.sample = scan.sample.with_labels(labels).at(&case.image)?;
        scan.sample.border = Border::Reflect;
    }
    Ok(scan)
}
