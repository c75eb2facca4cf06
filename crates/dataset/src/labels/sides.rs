//! Finds the labels of the patient's left and right, which a flip must swap: by their names, or else by where they lie.

use std::collections::{BTreeMap, BTreeSet};

use lungaug_core::{Geometry, LabelScheme, SidedLabels, Voxels, Warning};
use lungaug_io::Scan;

use super::summary::{LabelExtent, MaskSummary, Spread};

/// Two labels are a pair by their shape if they are mirror images in this fraction of the masks that hold either.
const MIN_MIRRORED_FRACTION: f64 = 0.6;
/// A lung spans at least these fractions of the image, from left to right and from front to back.
const MIN_LUNG_WIDTH: f64 = 0.06;
const MIN_LUNG_DEPTH: f64 = 0.15;
/// The larger lung has at most this many times the voxels of the smaller.
const MAX_SIZE_RATIO: f64 = 3.0;
/// The least intersection over union of the two lungs' extents along each other axis.
const MIN_ALIGNMENT: f64 = 0.55;
/// A label that keeps to one side in fewer masks than this may do so by chance.
const MIN_ONE_SIDED_MASKS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Left,
    Right,
}

pub struct FoundSides {
    pub labels: SidedLabels,
    /// The axis along which a pair lies in most masks that do not state their orientation.
    pub unoriented_axis: Option<usize>,
}

/// The sided labels of some masks.
pub fn find(masks: &[&MaskSummary], scheme: &LabelScheme) -> FoundSides {
    let mut labels = by_names(scheme);
    let is_undecided = |label: &u8| {
        let has_side = labels.pairs.as_flattened().contains(label) || labels.unpaired.contains(label);
        *label != 0 && !has_side && !scheme.ignored.contains(label)
    };
    let present: BTreeSet<u8> = masks.iter().flat_map(|mask| mask.labels()).collect();
    let undecided: Vec<u8> = present.into_iter().filter(is_undecided).collect();

    let all_pairs = undecided.iter().flat_map(|&a| undecided.iter().filter(move |&&b| a < b).map(move |&b| [a, b]));
    let mirrored: Vec<[u8; 2]> = all_pairs.filter(|&pair| is_mirrored_in_most(masks, pair)).collect();
    let has_one_partner = |label: &u8| mirrored.iter().filter(|pair| pair.contains(label)).count() == 1;
    // In a few masks, two findings with names of their own may mirror each other by chance.
    let is_certain =
        |label: &u8| has_one_partner(label) && (masks.len() >= MIN_ONE_SIDED_MASKS || !scheme.describes(*label));
    let pairs: Vec<[u8; 2]> = mirrored.iter().copied().filter(|pair| pair.iter().all(is_certain)).collect();

    let mut sided: BTreeSet<u8> = mirrored.iter().flatten().copied().collect();
    let one_sided: BTreeMap<u8, Side> =
        undecided.iter().filter_map(|&label| Some((label, usual_side(masks, label)?))).collect();
    // Where only one side has labels, a flip contradicts nothing.
    if one_sided.values().collect::<BTreeSet<_>>().len() == 2 {
        sided.extend(one_sided.keys());
    }
    labels.unpaired.extend(sided.into_iter().filter(|label| !pairs.as_flattened().contains(label)));
    labels.pairs.extend(pairs);

    let unoriented = masks.iter().filter(|mask| mask.geometry.direction.is_none());
    let candidate_pairs = [&labels.pairs[..], &mirrored].concat();
    let axes: Vec<usize> = unoriented.filter_map(|mask| axis_between(mask, &candidate_pairs)).collect();
    let unoriented_axis = axes.iter().copied().max_by_key(|axis| axes.iter().filter(|own| *own == axis).count());
    FoundSides { labels, unoriented_axis }
}

/// Tells a scan's sample which labels a flip swaps, and along which axis.
pub fn mark(scan: &mut Scan, labels: SidedLabels, unoriented_axis: Option<usize>) {
    let geometry = scan.space.geometry;
    let sample = &mut scan.sample;
    let lungs = sample.lungs().filter(|lungs| lungs.distinct().len() > 2).map(|lungs| MaskSummary::of(lungs, geometry));
    let lung_pairs = lungs.iter().flat_map(|lungs| find(&[lungs], &LabelScheme::default()).labels.pairs).collect();
    sample.laterality.lungs = SidedLabels { pairs: lung_pairs, unpaired: Vec::new() };

    if geometry.direction.is_none() {
        let label_map = sample.labels().filter(|_| !labels.pairs.is_empty()).map(|map| map.hard());
        let by_labels = label_map.and_then(|map| axis_in(&map, geometry, &labels.pairs));
        let by_lungs = || axis_between(lungs.as_ref()?, &sample.laterality.lungs.pairs);
        sample.laterality.axis = by_labels.or_else(by_lungs).or(unoriented_axis).unwrap_or(sample.laterality.axis);
    }
    sample.laterality.labels = labels;
}

/// Finds the sided labels of one scan, so that flips swap them. The warning says which they are.
pub fn mark_sided_labels(scan: &mut Scan, scheme: &LabelScheme) -> Option<Warning> {
    let summary = MaskSummary::of(&scan.sample.labels()?.hard(), scan.space.geometry);
    let mut scheme = scheme.clone();
    scheme.names.extend(scan.names.iter().cloned());
    let found = find(&[&summary], &scheme);
    let message = format!("the labels {:?} are taken as left and right, and a flip swaps them", found.labels.pairs);
    let is_inferred = found.labels.pairs != by_names(&scheme).pairs;
    mark(scan, found.labels, found.unoriented_axis);
    is_inferred.then(|| Warning::new("left_right_labels", message))
}

/// Pairs names that differ only in their side, such as `lung_left` and `Right Lung`.
fn by_names(scheme: &LabelScheme) -> SidedLabels {
    let mut by_structure = BTreeMap::<Vec<String>, Vec<(SidedName, u8)>>::new();
    for (&label, name) in scheme.names.iter().filter(|(label, _)| !scheme.ignored.contains(label)) {
        if let Some(sided) = SidedName::of(name) {
            by_structure.entry(sided.structure.clone()).or_default().push((sided, label));
        }
    }
    let mut labels = SidedLabels::default();
    for group in by_structure.into_values() {
        match &group[..] {
            [(first, a), (second, b)] if first.side != second.side => labels.pairs.push([*a, *b]),
            _ => labels.unpaired.extend(group.iter().filter(|(name, _)| name.is_certain).map(|(_, label)| label)),
        }
    }
    labels
}

struct SidedName {
    side: Side,
    /// The other words of the name, in alphabetical order.
    structure: Vec<String>,
    /// A lone `l` or `r` means a side only where the other one occurs too.
    is_certain: bool,
}

impl SidedName {
    fn of(name: &str) -> Option<Self> {
        let mut words = words_of(name);
        let side_of = |word: &str| match word {
            "left" | "lt" | "l" | "lul" | "lll" => Some(Side::Left),
            "right" | "rt" | "r" | "rul" | "rml" | "rll" => Some(Side::Right),
            _ => None,
        };
        let sides: Vec<_> =
            words.iter().enumerate().filter_map(|(index, word)| Some((index, side_of(word)?))).collect();
        let [(index, side)] = sides[..] else { return None };
        let side_word = words.remove(index);
        // The abbreviation of a lobe holds its side and its name.
        if side_word.len() == 3 {
            words.push(side_word[1..].to_owned());
        }
        words.sort();
        Some(Self { side, structure: words, is_certain: side_word.len() > 2 })
    }
}

/// The lower-case words of a name, which punctuation or a capital letter separates.
fn words_of(name: &str) -> Vec<String> {
    let characters: Vec<char> = name.chars().collect();
    let pieces = characters.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase())).map(String::from_iter);
    let spaced = pieces.collect::<Vec<_>>().join(" ").to_lowercase();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The axes that may run from left to right.
fn candidate_axes(mask: &MaskSummary) -> Vec<usize> {
    mask.geometry.left_right_axis().map_or(vec![2, 1], |axis| vec![axis])
}

/// The distance between two spreads, which is negative where they overlap.
fn gap(a: Spread, b: Spread) -> f64 {
    (a.start - b.end).max(b.start - a.end)
}

fn is_mirrored_in_most(masks: &[&MaskSummary], [a, b]: [u8; 2]) -> bool {
    let mut with_either = 0;
    let mut mirrored = 0;
    for mask in masks {
        match (mask.extents.get(&a), mask.extents.get(&b)) {
            (None, None) => continue,
            (Some(a), Some(b)) => {
                mirrored += usize::from(candidate_axes(mask).into_iter().any(|axis| look_like_lungs(a, b, axis)));
            }
            _ => {}
        }
        with_either += 1;
    }
    mirrored as f64 >= MIN_MIRRORED_FRACTION * with_either as f64
}

/// Whether two labels are large, of like size, side by side along `axis`, and level with each other along the others.
fn look_like_lungs(a: &LabelExtent, b: &LabelExtent, axis: usize) -> bool {
    let are_alike = a.voxels.max(b.voxels) as f64 <= MAX_SIZE_RATIO * a.voxels.min(b.voxels) as f64;
    let are_side_by_side = gap(a.spreads[axis], b.spreads[axis]) >= 0.0;
    let are_wide = a.spreads[axis].length().min(b.spreads[axis].length()) >= MIN_LUNG_WIDTH;
    let are_deep_and_level = (0..3).filter(|&other| other != axis).all(|other| {
        let [a, b] = [a.spreads[other], b.spreads[other]];
        let shared = a.end.min(b.end) - a.start.max(b.start);
        let covered = a.end.max(b.end) - a.start.min(b.start);
        shared >= MIN_LUNG_DEPTH && shared >= MIN_ALIGNMENT * covered
    });
    are_alike && are_side_by_side && are_wide && are_deep_and_level
}

/// The side of the image that a label lies on in every one of many masks.
fn usual_side(masks: &[&MaskSummary], label: u8) -> Option<Side> {
    let side_in = |mask: &MaskSummary, extent: &LabelExtent| {
        let axis = mask.geometry.left_right_axis().unwrap_or(2);
        let counts_leftwards = mask.geometry.direction.is_none_or(|direction| direction[axis][0] > 0.0);
        let middle = (extent.spreads[axis].start + extent.spreads[axis].end) / 2.0;
        let keeps_to_one_side = (middle - 0.5).abs() > extent.spreads[axis].length() / 4.0;
        keeps_to_one_side.then_some(if (middle > 0.5) == counts_leftwards { Side::Left } else { Side::Right })
    };
    let sides: Vec<Option<Side>> =
        masks.iter().filter_map(|mask| Some(side_in(mask, mask.extents.get(&label)?))).collect();
    // The slices of one finding all lie on its side, so it takes most of the data set to show a rule.
    let is_common = sides.len() >= MIN_ONE_SIDED_MASKS && 2 * sides.len() > masks.len();
    sides.first().copied().flatten().filter(|_| is_common && sides.iter().all(|side| *side == sides[0]))
}

fn axis_in(labels: &Voxels<u8>, geometry: Geometry, pairs: &[[u8; 2]]) -> Option<usize> {
    axis_between(&MaskSummary::of(labels, geometry), pairs)
}

/// The axis that separates the two labels of a pair. It uses the first of `pairs` whose labels are both in the mask.
fn axis_between(mask: &MaskSummary, pairs: &[[u8; 2]]) -> Option<usize> {
    let (a, b) = pairs.iter().find_map(|[a, b]| mask.extents.get(a).zip(mask.extents.get(b)))?;
    let gap_along = |axis: usize| gap(a.spreads[axis], b.spreads[axis]);
    let widest = (0..3).max_by(|&first, &second| gap_along(first).total_cmp(&gap_along(second)))?;
    (gap_along(widest) >= 0.0).then_some(widest)
}
