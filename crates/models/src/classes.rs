//! Maps the labels of the masks to the classes of a model.

use lungaug_core::{Class, LabelScheme, Message, Remedy, same_name};
use serde::{Deserialize, Serialize};

use crate::{Error, Recipe, Result, Task};

/// How labels become a model's classes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes {
    /// The classes, in the order of the network's outputs.
    pub classes: Vec<Class>,
    /// The labels that enter no loss and no score.
    pub ignored: Vec<u8>,
}

impl Classes {
    /// The class index of a label that is ignored or unknown.
    pub const NONE: u8 = u8::MAX;

    /// `present` are the labels of the training and validation data that are not ignored.
    pub(crate) fn resolve(recipe: &Recipe, present: &[u8]) -> Result<Self> {
        if let Some(label) = recipe.classes.iter().find(|label| !present.contains(label)) {
            let text = format!("the data has the labels {present:?} and no {label}; choose classes among those");
            return Err(Error::setting(Message::with_remedy(text, Remedy::ChooseClasses)));
        }
        let is_chosen = |label: &u8| recipe.classes.is_empty() || recipe.classes.contains(label);
        let (learnt, left_out): (Vec<u8>, Vec<u8>) = present.iter().copied().partition(is_chosen);
        check_labels(recipe, &learnt)?;

        let scheme = recipe.full_read_options().scheme;
        let classes = match recipe.task {
            Task::Classes => learnt.iter().map(|&label| scheme.class(label)).collect(),
            Task::Binary => binary_classes(&scheme, &learnt),
        };
        Ok(Self { classes, ignored: [&recipe.ignore[..], &left_out].concat() })
    }

    /// Whether both have the same labels, under the same names where both name them.
    pub(crate) fn are_same_as(&self, other: &Self) -> bool {
        let is_named = |class: &Class| class.name != LabelScheme::default().class(class.label).name;
        let is_same = |(own, theirs): (&Class, &Class)| {
            own.label == theirs.label && (!is_named(own) || !is_named(theirs) || same_name(&own.name, &theirs.name))
        };
        self.classes.len() == other.classes.len() && self.classes.iter().zip(&other.classes).all(is_same)
    }

    /// For each label, the index of its class or [`NONE`](Self::NONE).
    pub fn indices(&self) -> [u8; 256] {
        let mut indices = [Self::NONE; 256];
        for (index, class) in (0..Self::NONE).zip(&self.classes) {
            for &label in &class.members {
                indices[usize::from(label)] = index;
            }
        }
        indices
    }

    /// The label of what lies outside the lung, for a model that has no class for it: 0 unless a class has that.
    pub fn outside_label(&self) -> u8 {
        if self.indices()[0] == Self::NONE { 0 } else { self.unused_label() }
    }

    /// A label that belongs to no class, to fill the pixels that warps and padding add.
    pub(crate) fn unused_label(&self) -> u8 {
        self.indices().iter().rposition(|&index| index == Self::NONE).map_or(Self::NONE, |label| label as u8)
    }
}

/// Checks that the labels to learn are enough for the task.
fn check_labels(recipe: &Recipe, labels: &[u8]) -> Result<()> {
    if !(2..=255).contains(&labels.len()) {
        return Err(Error::data(format!(
            "the masks hold the labels {labels:?}, and training needs 2 to 255; check the masks and `ignore`"
        )));
    }
    let diseased = labels.iter().filter(|label| recipe.disease.contains(label)).count();
    let is_usable = match recipe.task {
        Task::Binary => diseased > 0 && diseased < labels.len(),
        Task::Classes => diseased > 0 || recipe.disease.is_empty(),
    };
    if is_usable {
        return Ok(());
    }
    let text = format!("the masks hold the labels {labels:?}; say which of them are disease");
    Err(Error::setting(Message::with_remedy(text, Remedy::StateDisease(labels.last().copied()))))
}

/// The background class and the disease class. The latter includes disease labels that the data lacks.
fn binary_classes(scheme: &LabelScheme, labels: &[u8]) -> Vec<Class> {
    let (mut disease, other): (Vec<u8>, Vec<u8>) = labels.iter().partition(|label| scheme.disease.contains(label));
    disease.extend(scheme.disease.iter().filter(|label| !labels.contains(label)));
    vec![merged_class(scheme, other, "other"), merged_class(scheme, disease, "disease")]
}

/// One class of several labels. It has a role if they all share one, and a lone label keeps its own name.
fn merged_class(scheme: &LabelScheme, members: Vec<u8>, default_name: &str) -> Class {
    let label = members[0];
    let own_name = scheme.names.get(&label).filter(|_| members.len() == 1);
    let name = own_name.map_or(default_name, String::as_str).to_owned();
    let has_one_role = members.iter().all(|&member| scheme.role(member) == scheme.role(label));
    Class { label, name, role: scheme.role(label).filter(|_| has_one_role), members }
}
