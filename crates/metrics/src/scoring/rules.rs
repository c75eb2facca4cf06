//! Which pixels are scored, and as which class.

use std::collections::BTreeMap;

use lungaug_core::{Class, LabelScheme, Role};

/// The number of values that a label can have.
pub(super) const LABEL_COUNT: usize = 256;

/// Which pixels are scored, and as which class. The default scores every pixel, with one class for each label.
#[derive(Clone, Debug, Default)]
pub struct ScoringRules {
    /// The classes that are known beforehand. Any other label that occurs becomes a class after them.
    pub classes: Vec<Class>,
    /// Names for the labels that belong to none of `classes`.
    pub names: BTreeMap<u8, String>,
    /// The reference labels whose pixels enter no score, like PyTorch's `ignore_index`.
    pub ignored: Vec<u8>,
    /// The ignored label that marks unannotated voxels. For HD95, such a voxel creates no surface.
    pub unlabelled: Option<u8>,
    /// The labels outside the lung. Like label 0, they get no HD95.
    pub outside: Vec<u8>,
    /// Whether only the lung is scored: a case's lung mask, or else its pixels whose reference label is not `outside`.
    pub inside_lung: bool,
    /// Whether to compute HD95, which takes longer than all other scores together.
    pub hd95: bool,
}

impl ScoringRules {
    /// The rules for label maps in which each label is a class. They ignore what `scheme` does, and `also_ignored`.
    pub fn for_scheme(scheme: &LabelScheme, also_ignored: &[u8]) -> Self {
        let ignored = [&scheme.ignored[..], also_ignored].concat();
        Self {
            names: scheme.names.clone(),
            unlabelled: Some(scheme.unlabelled_marker()).filter(|marker| ignored.contains(marker)),
            ignored,
            outside: vec![0],
            ..Self::default()
        }
    }

    /// These rules, adapted to a model with these classes.
    ///
    /// A `lung_only` model was trained on lung tissue alone. It is scored inside the lung, on its own classes only.
    pub fn for_model(mut self, classes: &[Class], lung_only: bool) -> Self {
        self.classes = classes.to_vec();
        let outside_classes = classes.iter().filter(|class| class.role == Some(Role::Outside));
        let outside: Vec<u8> = outside_classes.flat_map(|class| class.members.clone()).collect();
        if !outside.is_empty() {
            self.outside = outside;
        }
        if lung_only {
            self.inside_lung = true;
            let is_unknown = |label: &u8| !classes.iter().any(|class| class.members.contains(label));
            self.ignored.extend((0..=u8::MAX).filter(is_unknown));
        }
        self
    }

    /// A lookup table from each label to the label of its class. A label in no known class maps to itself.
    pub(super) fn class_labels(&self) -> [u8; LABEL_COUNT] {
        let mut class_labels = std::array::from_fn(|label| label as u8);
        for class in &self.classes {
            for &member in &class.members {
                class_labels[usize::from(member)] = class.label;
            }
        }
        class_labels
    }

    /// Whether HD95 is computed for the class with this label.
    pub(super) fn has_surface(&self, label: u8) -> bool {
        label != 0 && !self.outside.contains(&label)
    }
}
