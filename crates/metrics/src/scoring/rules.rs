//! Which pixels are scored, and as which class.

use std::collections::{BTreeMap, BTreeSet};

use lungaug_core::{Class, LabelScheme, Role};

use crate::{foreground_labels, is_background};

/// The number of values that a label can have.
pub(super) const LABEL_COUNT: usize = 256;

/// Which pixels are scored, and as which class. The default scores every pixel, with one class for each label.
#[derive(Clone, Debug, Default)]
pub struct ScoringRules {
    /// The classes that are known beforehand. Any other label that occurs becomes a class after them.
    pub classes: Vec<Class>,
    /// Names for the labels that belong to none of `classes`.
    pub names: BTreeMap<u8, String>,
    /// Which of those labels are disease.
    pub disease: Vec<u8>,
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
    /// Whether to count the lesions of each foreground class.
    pub lesions: bool,
    /// Whether the classes are those of a model that has seen only lung, so that label 0 is no background.
    pub lung_only: bool,
}

impl ScoringRules {
    /// The rules for label maps in which each label is a class. They ignore what `scheme` does, and `also_ignored`.
    pub fn for_scheme(scheme: &LabelScheme, also_ignored: &[u8]) -> Self {
        let ignored = [&scheme.ignored[..], also_ignored].concat();
        Self {
            names: scheme.names.clone(),
            disease: scheme.disease.clone(),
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
        self.lung_only = lung_only;
        // The model's classes have their own roles.
        self.disease.clear();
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

    /// The known classes, then a class for each of `labels` that belongs to none of them.
    pub(super) fn classes_with(&self, labels: impl IntoIterator<Item = u8>) -> Vec<Class> {
        let is_unknown = |label: &u8| !self.classes.iter().any(|class| class.members.contains(label));
        let own_class = |label: u8| {
            let name = self.names.get(&label).cloned().unwrap_or_else(|| format!("label {label}"));
            Class { label, name, role: self.disease.contains(&label).then_some(Role::Disease), members: vec![label] }
        };
        self.classes.iter().cloned().chain(labels.into_iter().filter(is_unknown).map(own_class)).collect()
    }

    /// The labels of the [foreground](foreground_labels) classes among the known ones and `labels`. Which these are
    /// does not depend on the labels that a case happens to hold.
    pub fn foreground(&self, labels: impl IntoIterator<Item = u8>) -> Vec<u8> {
        let labels: BTreeSet<u8> = labels.into_iter().chain(self.disease.iter().copied()).collect();
        foreground_labels(&self.classes_with(labels), self.lung_only)
    }

    pub(super) fn is_background(&self, class: &Class) -> bool {
        is_background(class, self.lung_only)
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
