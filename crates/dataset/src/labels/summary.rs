//! A few numbers about each mask, from which the label scheme and a stratified split follow without the images.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lungaug_core::{Frame, Geometry, Voxels};
use lungaug_io::{Mask, ReadOptions, Space, read_grid};
use rayon::prelude::*;

use super::{is_complete, mapped, merge_structures};
use crate::{Case, Target};

/// The fraction of a label's voxels that a [`Spread`] leaves out at each end.
const TAIL_FRACTION: f64 = 0.05;

/// What one mask holds, on the grid of its own file.
#[derive(Clone, Debug, PartialEq)]
pub struct MaskSummary {
    pub(crate) shape: [usize; 3],
    /// How many voxels each value has as the file stores it, so that mapping values changes no split.
    pub(crate) stored_counts: Vec<(u8, usize)>,
    /// Where each label lies, after the mapping.
    pub(super) extents: BTreeMap<u8, LabelExtent>,
    pub(super) geometry: Geometry,
    /// Whether it is drawn on every slice that has something to draw.
    pub(super) is_complete: bool,
}

/// Where one label lies in a mask.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LabelExtent {
    pub voxels: usize,
    /// Along z, y and x.
    pub spreads: [Spread; 3],
}

/// The interval that holds the bulk of a label along one axis, in fractions of that axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub start: f64,
    pub end: f64,
}

impl Spread {
    /// `profile` is the label's number of voxels at each index of the axis.
    fn of(profile: &[usize]) -> Self {
        let tail = (TAIL_FRACTION * profile.iter().sum::<usize>() as f64) as usize;
        let fraction_in_tail = |counts: &mut dyn Iterator<Item = &usize>| {
            let running_totals = counts.scan(0, |total, count| {
                *total += count;
                Some(*total)
            });
            running_totals.take_while(|&total| total <= tail).count() as f64 / profile.len() as f64
        };
        Self { start: fraction_in_tail(&mut profile.iter()), end: 1.0 - fraction_in_tail(&mut profile.iter().rev()) }
    }

    pub fn length(self) -> f64 {
        self.end - self.start
    }
}

impl MaskSummary {
    pub(super) fn of(labels: &Voxels<u8>, geometry: Geometry) -> Self {
        let extents = extents(labels);
        Self {
            shape: labels.shape(),
            stored_counts: extents.iter().map(|(label, extent)| (*label, extent.voxels)).collect(),
            extents,
            geometry,
            is_complete: is_complete(labels, Frame { shape: labels.shape(), spacing: geometry.spacing }),
        }
    }

    /// The labels that it holds, in ascending order.
    pub fn labels(&self) -> Vec<u8> {
        self.extents.keys().copied().collect()
    }
}

fn extents(labels: &Voxels<u8>) -> BTreeMap<u8, LabelExtent> {
    let [depth, height, width] = labels.shape();
    // For each label, its voxels at each z, y and x.
    let mut profiles: Vec<Option<[Vec<usize>; 3]>> = vec![None; 256];
    for (index, row) in labels.values().chunks(width).enumerate() {
        let is_background = row.iter().fold(0, |any, label| any | label) == 0;
        let mut start = 0;
        while start < width {
            let label = row[start];
            let len = if is_background { width } else { row[start..].iter().take_while(|&&own| own == label).count() };
            let [along_z, along_y, along_x] =
                profiles[usize::from(label)].get_or_insert_with(|| [depth, height, width].map(|len| vec![0; len]));
            along_z[index / height] += len;
            along_y[index % height] += len;
            // Nothing uses the extent of the background, so this pass is saved.
            if label != 0 {
                for count in &mut along_x[start..start + len] {
                    *count += 1;
                }
            }
            start += len;
        }
    }
    let extent = |profiles: [Vec<usize>; 3]| LabelExtent {
        voxels: profiles[0].iter().sum(),
        spreads: profiles.map(|profile| Spread::of(&profile)),
    };
    (0..=u8::MAX).zip(profiles).filter_map(|(label, profiles)| Some((label, extent(profiles?)))).collect()
}

/// Reads each mask once. One that cannot be read gets no summary here, and is reported when its case is loaded.
pub fn summarise_masks(cases: &mut [Case], options: &ReadOptions) {
    let first_cases: HashMap<&Target, &Case> =
        cases.iter().filter(|case| case.class().is_none()).map(|case| (&case.target, case)).collect();
    let summarised = |(target, case): (&Target, &Case)| Some((target.clone(), Arc::new(summarise(case, options)?)));
    let summaries: HashMap<Target, Arc<MaskSummary>> = first_cases.into_par_iter().filter_map(summarised).collect();
    for case in cases {
        case.mask_summary = summaries.get(&case.target).cloned();
    }
}

fn summarise(case: &Case, options: &ReadOptions) -> Option<MaskSummary> {
    let unmapped = ReadOptions { map: Vec::new(), ..options.clone() };
    let (stored, space) = match read_on_own_grid(case, &unmapped) {
        Some(stored) => stored,
        // Values above 255 become labels only through the map.
        None => return read_on_own_grid(case, options).map(|(labels, space)| MaskSummary::of(&labels, space.geometry)),
    };
    let summary = MaskSummary::of(&stored, space.geometry);
    if options.map.is_empty() {
        return Some(summary);
    }
    let table: [u8; 256] = std::array::from_fn(|value| mapped(value as u8, &options.map));
    let labels = stored.map(|value| table[usize::from(value)]);
    Some(MaskSummary { stored_counts: summary.stored_counts, ..MaskSummary::of(&labels, space.geometry) })
}

fn read_on_own_grid(case: &Case, options: &ReadOptions) -> Option<(Voxels<'static, u8>, Space)> {
    let files = case.scan_files();
    let structures = files.all_structures();
    let first_file = structures.first().map(|structure| &structure.path).or(files.label.as_ref())?;
    let mask = Mask::read(first_file).ok()?;
    let Some(first) = mask.image() else {
        // Contours have no grid but their image's.
        let of_image = ReadOptions { series: files.series.clone().or(options.series.clone()), ..options.clone() };
        let (shape, space) = read_grid(&files.image, &of_image).ok()?;
        return Some((mask.on_grid(shape, &space, options).ok()?.labels, space));
    };
    let labels = if structures.is_empty() {
        first.labels(options).ok()?
    } else {
        merge_structures(&structures, first.voxels.shape(), &first.space, options).ok()?.0
    };
    Some((labels, first.space.clone()))
}
