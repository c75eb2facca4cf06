//! What the values of a label map mean.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::SidedLabels;
use crate::usual_names::role_by_name;

/// Each label's name and role. It starts as what the user states, and `lungaug-dataset` completes it from the masks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelScheme {
    /// The names of labels. Named segments and classes get their labels from these.
    pub names: BTreeMap<u8, String>,
    /// The labels of findings in the lung.
    pub disease: Vec<u8>,
    /// The labels of findings outside the lung, such as an effusion. A label that is also disease has this role.
    pub extrapulmonary: Vec<u8>,
    /// The labels of the background outside the lung.
    pub outside: Vec<u8>,
    /// The labels that enter no loss, score or percentage.
    pub ignored: Vec<u8>,
    /// The labels that belong to one side of the patient.
    pub sides: SidedLabels,
}

/// What a label stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Not lung.
    Outside,
    /// Healthy lung.
    Normal,
    /// Diseased lung.
    Disease,
    /// A finding outside the lung, such as an effusion, a pneumothorax or a lymph node.
    Extrapulmonary,
}

/// One or more labels that are learnt, scored and measured as one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    /// The label that stands for it in predictions and tables.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its role, where the scheme states or implies one.
    pub role: Option<Role>,
    /// The labels of the data that count as this class.
    pub members: Vec<u8>,
}

impl Class {
    /// Whether it is stated to be disease, in the lung or outside it.
    pub fn is_disease(&self) -> bool {
        matches!(self.role, Some(Role::Disease | Role::Extrapulmonary))
    }

    /// The role that its name usually has, such as `effusion`, `tumour` or `normal`.
    pub fn usual_role(&self) -> Option<Role> {
        role_by_name(&self.name)
    }

    /// Whether it is a finding outside the lung. An effusion is one even where it is stated to be disease.
    pub fn is_extrapulmonary(&self) -> bool {
        self.role == Some(Role::Extrapulmonary) || self.usual_role() == Some(Role::Extrapulmonary)
    }
}

impl LabelScheme {
    /// The label with this name. See [`same_name`].
    pub fn label_of(&self, name: &str) -> Option<u8> {
        self.names.iter().find(|(_, known)| same_name(known, name)).map(|(label, _)| *label)
    }

    /// A label's role. Once disease is stated, the other labels are healthy lung, but 0 only if another is outside.
    pub fn role(&self, label: u8) -> Option<Role> {
        if self.extrapulmonary.contains(&label) {
            Some(Role::Extrapulmonary)
        } else if self.disease.contains(&label) {
            Some(Role::Disease)
        } else if self.outside.contains(&label) {
            Some(Role::Outside)
        } else {
            let may_be_lung = label != 0 || !self.outside.is_empty();
            (!self.disease.is_empty() && may_be_lung).then_some(Role::Normal)
        }
    }

    /// The class that holds this label alone.
    pub fn class(&self, label: u8) -> Class {
        let name = self.names.get(&label).cloned().unwrap_or_else(|| format!("label {label}"));
        Class { label, name, role: self.role(label), members: vec![label] }
    }

    /// Whether a label has a name or a role, and so is a class.
    pub fn describes(&self, label: u8) -> bool {
        let roles = [&self.disease, &self.extrapulmonary, &self.outside];
        self.names.contains_key(&label) || roles.iter().any(|labels| labels.contains(&label))
    }

    /// The label that marks what nobody labelled, such as undrawn slices: 255, or the highest free label where 255 is
    /// a class. It is among the [`ignored`](Self::ignored) labels wherever it is in use.
    pub fn unlabelled_marker(&self) -> u8 {
        let is_free = |label: &u8| self.ignored.contains(label) || !self.describes(*label);
        (1..=u8::MAX).rev().find(is_free).unwrap_or(u8::MAX)
    }
}

/// Whether two names are the same, whatever their letter case, spaces, hyphens and underscores.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace() && !"-_".contains(*c)).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}
