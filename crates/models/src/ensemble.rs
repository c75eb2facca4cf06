//! An ensemble: a folder of runs, such as the folds of a cross-validation, that predict together.

use std::path::{Component, Path};

use lungaug_core::Class;
use lungaug_dataset::SplitRecord;
use serde::{Deserialize, Serialize};

use crate::run::damaged;
use crate::{Classes, Error, Postprocessing, Result, Run};

/// The first format that has ensembles.
const FORMAT: u32 = 2;
/// Votes are counted in bytes.
const MAX_MEMBERS: usize = 255;

/// What an ensemble's folder holds as its [`Run::DESCRIPTION`]. [`Run::open`] reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    /// The names of the members' run folders, which lie in the ensemble's folder.
    pub members: Vec<String>,
    /// Which cases were in which split, if some were held out of every member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitRecord>,
}

impl Ensemble {
    /// The file that a cross-validation keeps in the folder from its start.
    pub const DESIGN: &str = "cross-validation.json";

    /// The contents of its file.
    pub fn to_json(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Stored<'a> {
            format: u32,
            version: &'a str,
            #[serde(flatten)]
            ensemble: &'a Ensemble,
        }
        let stored = Stored { format: FORMAT, version: env!("CARGO_PKG_VERSION"), ensemble: self };
        serde_json::to_vec_pretty(&stored).expect("an ensemble is plain data")
    }

    /// Opens each member in `folder`, and joins them into one run.
    pub fn open(self, folder: &Path) -> Result<Run> {
        let description = folder.join(Run::DESCRIPTION);
        let is_plain = |name: &String| Path::new(name).components().eq([Component::Normal(name.as_ref())]);
        if !(1..=MAX_MEMBERS).contains(&self.members.len()) || !self.members.iter().all(is_plain) {
            return Err(damaged(&description, format!("it must name 1 to {MAX_MEMBERS} folders beside it")));
        }
        let members: Vec<Run> =
            self.members.iter().map(|name| Run::open_single(&folder.join(name))).collect::<Result<_>>()?;

        let mut run = Run { weights: None, split: self.split, ..members[0].clone() };
        for (name, member) in self.members.iter().zip(&members).skip(1) {
            if member.lung_only != run.lung_only || !add_classes(&mut run.classes, &member.classes) {
                let message = format!(
                    "its classes are not those of {}, so they cannot predict together; train all members alike",
                    self.members[0]
                );
                return Err(Error::file(folder.join(name), message));
            }
            run.trained_on.extend(&member.trained_on);
        }
        run.trained_on.sort_unstable();
        run.trained_on.dedup();
        run.postprocessing =
            Postprocessing::shared_by(&members.iter().map(|member| &member.postprocessing).collect::<Vec<_>>());
        run.members = members;
        Ok(run)
    }
}

/// The index among `classes` of the one that shares a label with `class`.
pub(crate) fn matching_class(classes: &[Class], class: &Class) -> Option<usize> {
    classes.iter().position(|known| share_a_label(known, class))
}

fn share_a_label(first: &Class, second: &Class) -> bool {
    first.label == second.label || first.members.iter().any(|label| second.members.contains(label))
}

/// Adds the classes and labels that only `other` has, since a fold may have seen no example of a rare label.
///
/// Returns whether both group the labels alike.
fn add_classes(union: &mut Classes, other: &Classes) -> bool {
    let is_ambiguous =
        |class: &Class, among: &[Class]| among.iter().filter(|known| share_a_label(known, class)).count() > 1;
    if other.classes.iter().any(|class| is_ambiguous(class, &union.classes))
        || union.classes.iter().any(|class| is_ambiguous(class, &other.classes))
    {
        return false;
    }
    for class in &other.classes {
        match matching_class(&union.classes, class) {
            Some(index) => add_missing(&mut union.classes[index].members, &class.members),
            None => {
                let index = union.classes.partition_point(|known| known.label < class.label);
                union.classes.insert(index, class.clone());
            }
        }
    }
    add_missing(&mut union.ignored, &other.ignored);
    let is_learnt = |label: &u8| union.classes.iter().any(|class| class.members.contains(label));
    !union.ignored.iter().any(is_learnt)
}

fn add_missing(labels: &mut Vec<u8>, more: &[u8]) {
    for label in more {
        if !labels.contains(label) {
            labels.push(*label);
        }
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::LabelScheme;

    use super::*;

    fn classes(groups: &[&[u8]]) -> Classes {
        let class = |labels: &&[u8]| Class { members: labels.to_vec(), ..LabelScheme::default().class(labels[0]) };
        Classes { classes: groups.iter().map(class).collect(), ignored: Vec::new() }
    }

    #[test]
    fn the_union_has_the_labels_that_one_member_never_saw() {
        let mut union = classes(&[&[0], &[3]]);
        assert!(add_classes(&mut union, &classes(&[&[0], &[2], &[3]])));
        assert_eq!(union, classes(&[&[0], &[2], &[3]]));

        let mut binary = classes(&[&[0], &[3, 2]]);
        assert!(add_classes(&mut binary, &classes(&[&[0, 1], &[2, 3]])));
        assert_eq!(binary, classes(&[&[0, 1], &[3, 2]]));
    }

    #[test]
    fn members_that_group_labels_differently_have_no_union() {
        let [merged, apart] = [classes(&[&[0], &[1, 2]]), classes(&[&[0], &[1], &[2]])];
        assert!(!add_classes(&mut merged.clone(), &apart) && !add_classes(&mut apart.clone(), &merged));
        assert!(!add_classes(&mut apart.clone(), &Classes { ignored: vec![2], ..classes(&[&[0], &[1]]) }));
    }
}
