//! Matches the classes of a data set to those of a model by their names.

use std::collections::BTreeMap;

use lungaug_core::{LabelScheme, Message, Remedy};
use lungaug_io::ReadOptions;

use super::mapped;

/// Extends the map in `options`, which hold a model's label names, so that each label that a data set `listed` under
/// one of those names becomes the model's label. The first `stated` entries of the map are the user's, and are kept.
///
/// Returns a message if a class that the model lacks has a label to which the model gives another name.
pub fn match_classes(options: &mut ReadOptions, listed: &BTreeMap<u8, String>, stated: usize) -> Option<Message> {
    let model = &options.scheme;
    let listed_scheme = LabelScheme { names: listed.clone(), ..LabelScheme::default() };
    let (by_user, from_training) = options.map.split_at(stated);
    let mut free_labels = (1..u8::MAX).filter(|label| !model.describes(*label) && !listed.contains_key(label));

    let mut by_name = Vec::new();
    let mut conflict = None;
    for (&value, name) in listed.iter().filter(|(value, _)| by_user.iter().all(|(from, _)| *from != i32::from(**value)))
    {
        match (model.label_of(name), model.names.get(&value)) {
            (Some(label), _) if label != value => by_name.push((value.into(), mapped(label, from_training))),
            // The model's class of this label is elsewhere in the data set, so this one is new to it.
            (None, Some(taken)) if listed_scheme.label_of(taken).is_some() => {
                by_name.extend(free_labels.next().map(|label| (value.into(), label)));
            }
            (None, Some(taken)) if value != 0 => {
                let text = format!(
                    "label {value} is `{name}` here, but `{taken}` to the model; if they are the same class, map the \
                     label to itself, and otherwise to another"
                );
                conflict
                    .get_or_insert(Message::with_remedy(text, Remedy::MapValue { value: value.into(), label: value }));
            }
            _ => {}
        }
    }
    options.map.splice(stated..stated, by_name);
    conflict
}
