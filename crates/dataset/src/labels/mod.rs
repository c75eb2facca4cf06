//! Completes the label scheme that the user states from what the masks hold.

mod cells;
mod matching;
mod sides;
mod sparse;
mod structures;
mod summary;
mod value_255;

use std::collections::BTreeSet;
use std::path::Path;

pub use cells::{cell_pairs, label_cells};
use lungaug_core::{Frame, LabelScheme, Voxels, Warning};
use lungaug_io::{Fault, ReadOptions, Scan, Segment, Unlabelled, read_segments};
pub use matching::match_classes;
use rayon::prelude::*;
pub use sides::mark_sided_labels;
use sparse::Pattern;
pub use structures::{Structure, join_binary_masks, join_repeated_images, merge_structures, structures_in};
pub use summary::{MaskSummary, summarise_masks};

use crate::Case;

/// What is inferred from all the masks of a data set together, besides its label scheme.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conventions {
    /// The left-right axis of most images that do not state their orientation, where sided labels show it.
    left_right_axis: Option<usize>,
    /// Whether most volumes are drawn on every slice, so that a lone drawn slice is a thin finding.
    is_mostly_complete: bool,
}

/// The label that `map` gives a value, or else the value itself.
pub fn mapped(value: u8, map: &[(i32, u8)]) -> u8 {
    map.iter().find(|(from, _)| *from == i32::from(value)).map_or(value, |(_, label)| *label)
}

/// Gives each name of a segment or structure one label in all masks: its own if they agree on it, and else in
/// alphabetical order.
pub fn name_segments(cases: &[Case], options: &mut ReadOptions) -> Result<(), Fault> {
    let masks: BTreeSet<&Path> = cases.iter().flat_map(Case::mask_files).collect();
    let mut segments: Vec<Segment> =
        masks.par_iter().flat_map_iter(|mask| read_segments(mask, &options.scheme)).collect();
    segments.sort_by_cached_key(|segment| segment.name.to_lowercase());
    let by_own_values = ReadOptions::default().naming(&segments)?.scheme;
    let all_agree = segments.iter().all(|segment| by_own_values.label_of(&segment.name) == Some(segment.label));
    options.adopt(segments.iter().map(|segment| (all_agree.then_some(segment.label), segment.name.as_str())))?;

    let structures: Vec<Structure> = cases.iter().flat_map(|case| case.scan_files().all_structures()).collect();
    structures::name_structures(&structures, options)
}

/// Completes the scheme in `options` from the [summaries](summarise_masks) of all masks.
pub fn resolve_scheme(cases: &[Case], options: &mut ReadOptions, warnings: &mut Vec<Warning>) -> Conventions {
    let summaries: Vec<&MaskSummary> = cases.iter().filter_map(|case| case.mask_summary.as_deref()).collect();
    let labels_by_mask: Vec<Vec<u8>> = summaries.iter().map(|summary| summary.labels()).collect();
    warnings.extend(value_255::resolve(options, &labels_by_mask));
    ignore_unlabelled_marker(options, &labels_by_mask);

    let found = sides::find(&summaries, &options.scheme);
    options.scheme.sides = found.labels;
    let volumes = summaries.iter().filter(|summary| !summary.shape.contains(&1));
    let complete = volumes.clone().filter(|summary| summary.is_complete).count();
    Conventions { left_right_axis: found.unoriented_axis, is_mostly_complete: 2 * complete > volumes.count() }
}

/// Ignores the label that marks undrawn slices and cells outside the lung, where the options produce either.
fn ignore_unlabelled_marker(options: &mut ReadOptions, labels_by_mask: &[Vec<u8>]) {
    let scheme = &mut options.scheme;
    let mut marker = scheme.unlabelled_marker();
    // Where 255 is a class, the marker must not fall on another label that occurs. Naming that label makes
    // `unlabelled_marker` skip it.
    while (2..255).contains(&marker)
        && !scheme.ignored.contains(&marker)
        && labels_by_mask.iter().any(|labels| labels.contains(&marker))
    {
        scheme.names.insert(marker, scheme.class(marker).name);
        marker = scheme.unlabelled_marker();
    }
    let is_in_use = options.cells > 0 || options.unlabelled == Some(Unlabelled::Ignore);
    if is_in_use && !options.scheme.ignored.contains(&marker) {
        options.scheme.ignored.push(marker);
    }
}

/// The scheme of one scan's label map, which is rewritten to follow it: 255 may become 1, and undrawn slices are marked.
pub fn resolve_labels(
    labels: &mut Voxels<u8>,
    frame: Frame,
    options: &ReadOptions,
) -> Result<(LabelScheme, Vec<Warning>), Fault> {
    let mut resolved = options.clone();
    let present = [labels.distinct()];
    let warning = value_255::resolve(&mut resolved, &present);
    // The labels have been through the options' own map already.
    let added_map = &resolved.map[options.map.len()..];
    if !added_map.is_empty() {
        *labels = labels.map(|label| mapped(label, added_map));
    }
    ignore_unlabelled_marker(&mut resolved, &present);
    sparse::mark_undrawn_slices(labels, frame, &resolved, Conventions::default())?;
    Ok((resolved.scheme, warning.into_iter().collect()))
}

/// Applies the one rule for 255 to a cohort's masks together, so that it means the same in each.
pub fn resolve_255_for(cases: &mut [Case], options: &mut ReadOptions) {
    summarise_masks(cases, options);
    let labels_by_mask: Vec<Vec<u8>> =
        cases.iter().filter_map(|case| Some(case.mask_summary.as_ref()?.labels())).collect();
    let mut resolved = options.clone();
    // Where the rule warns, each scan that holds 255 is left to say so itself.
    if value_255::resolve(&mut resolved, &labels_by_mask).is_none() {
        *options = resolved;
    }
}

/// Brings the masks of a case that was just read into line with its data set: undrawn slices, cells and sides.
pub fn apply_scheme(mut scan: Scan, options: &ReadOptions, conventions: Conventions) -> Result<Scan, Fault> {
    let frame = scan.sample.frame();
    let Some(mut labels) = scan.sample.labels().map(|labels| labels.hard().into_owned()) else { return Ok(scan) };
    sparse::mark_undrawn_slices(&mut labels, frame, options, conventions)?;
    if options.cells > 0 {
        label_cells(&mut labels, scan.sample.lungs(), frame, options.cells, &options.scheme)?;
    }
    scan.sample = scan.sample.with_labels(labels)?;
    sides::mark(&mut scan, options.scheme.sides.clone(), conventions.left_right_axis);
    Ok(scan)
}

/// Whether a mask is drawn on every slice that has something to draw.
fn is_complete(labels: &Voxels<u8>, frame: Frame) -> bool {
    matches!(sparse::pattern(labels, frame), Pattern::Complete)
}
