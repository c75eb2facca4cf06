use lungaug_core::{Class, LabelScheme, same_name};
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
            return Err(Error::setting(format!("the data has the labels {present:?} and no {label}; check --classes")));
        }
        let is_chosen = |label: &u8| recipe.classes.is_empty() || recipe.classes.contains(label);
        let (counted, left_out): (Vec<u8>, Vec<u8>) = present.iter().copied().partition(is_chosen);
        if !(2..=255).contains(&counted.len()) {
            let message = format!(
                "the masks hold the labels {counted:?}, and training needs 2 to 255; check the masks and `ignore`"
            );
            return Err(Error::data(message));
        }
        let (disease, rest): (Vec<u8>, Vec<u8>) = counted.iter().partition(|label| recipe.disease.contains(label));
        let needs_both = recipe.task == Task::Binary && (disease.is_empty() || rest.is_empty());
        if needs_both || disease.is_empty() && !recipe.disease.is_empty() {
            let example = counted[counted.len() - 1];
            let message = format!(
                "the masks hold the labels {counted:?}; say which of them are disease, as in --disease {example}"
            );
            return Err(Error::setting(message));
        }
        let scheme = recipe.full_read_options().scheme;
        let role = |label: u8| scheme.role(label);
        let class = |members: Vec<u8>, unnamed: String| {
            let (label, is_single) = (members[0], members.len() == 1);
            let name = recipe.names.get(&label.to_string()).filter(|_| is_single).cloned().unwrap_or(unnamed);
            Class {
                label,
                name,
                role: role(label).filter(|_| members.iter().all(|&other| role(other) == role(label))),
                members,
            }
        };
        let classes = match recipe.task {
            Task::Classes => counted.iter().map(|&label| class(vec![label], format!("label {label}"))).collect(),
            Task::Binary => {
                let unseen = recipe.disease.iter().filter(|label| !disease.contains(label));
                vec![
                    class(rest, "other".into()),
                    class(disease.iter().chain(unseen).copied().collect(), "disease".into()),
                ]
            }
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
            class.members.iter().for_each(|&label| indices[usize::from(label)] = index);
        }
        indices
    }

    /// The label of what lies outside the lung, for a model that has no class for it: 0 unless a class has that.
    pub fn outside_label(&self) -> u8 {
        if self.indices()[0] == Self::NONE { 0 } else { self.unused_label() }
    }

    /// A label of no class, for pixels that warps and padding bring in.
    pub(crate) fn unused_label(&self) -> u8 {
        self.indices().iter().rposition(|&index| index == Self::NONE).map_or(Self::NONE, |label| label as u8)
    }
}
