//! The one rule for the value 255, which masks use for a class, for "white" and for "unlabelled".

use lungaug_core::{Remedy, Warning};
use lungaug_io::ReadOptions;

/// Pictures spread their classes over the grey levels, and label maps count up from 1. A value from here up is
/// taken as a grey level.
const LOWEST_GREY_LEVEL: u8 = 32;

/// Settles what 255 means, given the labels of each mask. The first of these that applies decides.
///
/// 1. If it is named, has a role or is ignored, that is kept. A value that is mapped to it is ignored.
/// 2. In masks that are black and white, it is label 1.
/// 3. Among other grey levels, such as 128, it is a class.
/// 4. Among small labels it is the customary "void" label, and is ignored.
pub fn resolve(options: &mut ReadOptions, labels_by_mask: &[Vec<u8>]) -> Option<Warning> {
    let scheme = &mut options.scheme;
    if scheme.describes(255) || scheme.ignored.contains(&255) {
        return None;
    }
    if options.map.iter().any(|&(_, label)| label == 255) {
        scheme.ignored.push(255);
        return None;
    }
    let all_labels = || labels_by_mask.iter().flatten().copied();
    if !all_labels().any(|label| label == 255) {
        return None;
    }
    if labels_by_mask.iter().all(|labels| matches!(labels[..], [] | [0] | [1 | 255] | [0, 1 | 255])) {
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
