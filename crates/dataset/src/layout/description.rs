//! The label names in a `dataset.json`.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{LabelScheme, is_typo};
use lungaug_io::{At, Fault, Result, read_text};
use serde_json::Value;

use super::table::label_number;
use crate::file_names::child;

pub const FILE: &str = "dataset.json";

pub fn parse(description: &Path) -> Result<Value, Fault> {
    serde_json::from_str(&read_text(description)?)
        .map_err(|error| Fault::content(format!("it is not JSON ({error}); correct it")))
}

/// The names of the labels, as the `dataset.json` in a folder or beside a CSV lists them. Without one there are none.
pub fn listed_label_names(dataset: &Path) -> Result<BTreeMap<u8, String>> {
    let folder = if dataset.is_dir() { dataset } else { dataset.parent().unwrap_or(Path::new("")) };
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let Some(found) = child(folder, &[FILE]) else { return Ok(BTreeMap::new()) };
    let description = found.strip_prefix(".").unwrap_or(&found);
    parse(description).and_then(|json| label_names(&json)).at(description)
}

/// Adds listed names to a scheme, whose own names win. nnU-Net's `ignore` label is ignored.
pub fn add_names(scheme: &mut LabelScheme, listed: BTreeMap<u8, String>) {
    for (label, name) in listed {
        if name.eq_ignore_ascii_case("ignore") && !scheme.ignored.contains(&label) {
            scheme.ignored.push(label);
        }
        if scheme.label_of(&name).is_none() {
            scheme.names.entry(label).or_insert(name);
        }
    }
}

fn label_names(json: &Value) -> Result<BTreeMap<u8, String>, Fault> {
    const EXAMPLE: &str = r#""labels": {"background": 0, "lesion": 1}"#;
    let object = json.as_object().ok_or_else(|| Fault::content(format!("it is not an object; write {{{EXAMPLE}}}")))?;
    let key_of_labels = object.keys().find(|key| key.trim().eq_ignore_ascii_case("labels"));
    let Some(labels) = key_of_labels.map(|key| &object[key]) else {
        return match object.keys().find(|key| is_typo(&key.to_lowercase(), "labels")) {
            Some(key) => Err(Fault::content(format!("the key `{key}` looks like `labels`; spell it so"))),
            None => Ok(BTreeMap::new()),
        };
    };
    let entries =
        labels.as_object().ok_or_else(|| Fault::content(format!("`labels` is not an object; write {EXAMPLE}")))?;
    let mut names = BTreeMap::new();
    for (key, value) in entries {
        let Some((label, name)) = entry(key, value)? else { continue };
        if let Some(other) = names.insert(label, name.trim().to_owned()) {
            return Err(Fault::content(format!("label {label} is both `{other}` and `{name}`; give each its own")));
        }
    }
    Ok(names)
}

/// The label and the name of one entry. nnU-Net writes `"lesion": 1`, and the Decathlon `"1": "lesion"`. An nnU-Net
/// region of several labels gives `None`.
fn entry<'a>(key: &'a str, value: &'a Value) -> Result<Option<(u8, &'a str)>, Fault> {
    let number = |value: &Value| value.as_str().map_or_else(|| label_number(&value.to_string()), label_number);
    let by_name = |value: &Value| number(value).map(|label| (label, key));
    let found = match value.as_array().map(Vec::as_slice) {
        Some([only]) => by_name(only),
        Some(region @ [_, _, ..]) if region.iter().all(|label| number(label).is_some()) => return Ok(None),
        _ => by_name(value).or_else(|| label_number(key).zip(value.as_str())),
    };
    let fault = || Fault::content(format!("the label `{key}` is {value}; give it a whole number from 0 to 255"));
    found.map(Some).ok_or_else(fault)
}
