//! Completes the label scheme that the user states from the masks.

use lungaug_core::{Frame, LabelScheme, Remedy, Voxels, Warning};
use lungaug_io::{Fault, ReadOptions, Unlabelled};

use crate::sparse::settle_empty_slices;

/// Pictures spread their classes over the grey levels, and label maps count up from 1. No list of labels gets this far.
const LOWEST_GREY_LEVEL: u8 = 32;

/// The scheme of one scan's label map, which is rewritten to follow it: 255 may become 1, and undrawn slices are marked.
pub fn resolve_labels(
    labels: &mut Voxels<u8>,
    frame: Frame,
    options: &ReadOptions,
) -> Result<(LabelScheme, Vec<Warning>), Fault> {
    let mut resolved = options.clone();
    let warning = resolve_255(&mut resolved, &[labels.distinct()]);
    if resolved.map != options.map {
        *labels = labels.map(|label| label.min(1));
    }
    ignore_marker(&mut resolved);
    settle_empty_slices(labels, frame, options.unlabelled, resolved.scheme.unlabelled_marker())?;
    Ok((resolved.scheme, warning.into_iter().collect()))
}

/// The one rule for 255, given the labels of each mask. The first of these that applies decides.
///
/// 1. If it is named, has a role or is ignored, that stands. So does mapping a value to it, which ignores the value.
/// 2. In masks that are black and white, it is label 1.
/// 3. Among other grey levels, such as 128, it is a class.
/// 4. Among small labels it is the customary "void" label, and is ignored.
pub(crate) fn resolve_255(options: &mut ReadOptions, masks: &[Vec<u8>]) -> Option<Warning> {
    let scheme = &mut options.scheme;
    if scheme.describes(255) || scheme.ignored.contains(&255) {
        return None;
    }
    if options.map.iter().any(|&(_, label)| label == 255) {
        scheme.ignored.push(255);
        return None;
    }
    let all_labels = || masks.iter().flatten().copied();
    if !all_labels().any(|label| label == 255) {
        return None;
    }
    if masks.iter().all(|labels| matches!(labels[..], [] | [0] | [1 | 255] | [0, 1 | 255])) {
        options.map.push((255, 1));
        return None;
    }
    if all_labels().any(|label| (LOWEST_GREY_LEVEL..255).contains(&label)) {
        scheme.names.insert(255, scheme.class(255).name);
        return None;
    }
    scheme.ignored.push(255);
    let message = "255 beside small labels marks unlabelled pixels, so it is ignored; if it is a class, give it a name";
    Some(Warning::new("ignored_255", message).with_remedy(Remedy::NameLabel(255)))
}

/// Ignores the label that marks undrawn slices and cells outside the lung, where the options produce either.
pub(crate) fn ignore_marker(options: &mut ReadOptions) {
    let marker = options.scheme.unlabelled_marker();
    let is_in_use = options.cells > 0 || options.unlabelled == Some(Unlabelled::Ignore);
    if is_in_use && !options.scheme.ignored.contains(&marker) {
        options.scheme.ignored.push(marker);
    }
}
