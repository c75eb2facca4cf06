//! The role that the usual name of a class implies.

use crate::Role;

/// Parts of names, in lower case and without spaces.
const EXTRAPULMONARY: [&str; 11] = [
    "adenopathy",
    "effusion",
    "empyema",
    "haemothora",
    "hemothora",
    "hydrothora",
    "lymphnode",
    "pleuralfluid",
    "pleuralplaque",
    "pleuralthickening",
    "pneumothora",
];
const LUNG_DISEASE: [&str; 20] = [
    "atelecta",
    "cancer",
    "carcinoma",
    "consolidat",
    "covid",
    "emphysema",
    "fibros",
    "ggo",
    "groundglass",
    "gtv",
    "honeycomb",
    "infect",
    "lesion",
    "mass",
    "nodul",
    "opacit",
    "pneumonia",
    "reticul",
    "tumor",
    "tumour",
];
/// Starts of words that place a tumour or a lesion elsewhere.
const OTHER_SITES: [&str; 12] = [
    "adrenal",
    "bone",
    "breast",
    "chest",
    "hepat",
    "kidney",
    "liver",
    "mediastin",
    "pleura",
    "rib",
    "subcut",
    "thyroid",
];
/// A name of these words alone is healthy lung or a part of it, if it has one of [`LUNG`].
const LUNG: [&str; 6] = ["healthy", "lobe", "lung", "lungs", "normal", "parenchyma"];
const PLACES: [&str; 9] = ["l", "left", "lower", "middle", "other", "r", "right", "tissue", "upper"];

/// The role of a class with this name, if the name is a usual one and suggests only one.
pub fn role_by_name(name: &str) -> Option<Role> {
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let letters = words.concat();
    let has_word = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let has_part = |parts: &[&str]| parts.iter().any(|part| letters.contains(part));
    if has_word(&["no", "non", "not", "without"]) {
        return None;
    }
    let is_elsewhere = words.iter().any(|word| OTHER_SITES.iter().any(|site| word.starts_with(site)));
    let is_lung = has_word(&LUNG) && words.iter().all(|word| LUNG.contains(word) || PLACES.contains(word));
    match (has_part(&EXTRAPULMONARY) || has_word(&["node", "nodes"]), has_part(&LUNG_DISEASE)) {
        (true, false) => Some(Role::Extrapulmonary),
        (false, true) if !is_elsewhere => Some(Role::Disease),
        _ => is_lung.then_some(Role::Normal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_have_their_roles_and_others_have_none() {
        let names_by_role: [(_, &[&str]); 5] = [
            (Some(Role::Extrapulmonary), &["Pleural_Effusion", "pneumothorax left", "LymphNodes", "node 4R"]),
            (Some(Role::Disease), &["GTV-1", "ground glass", "lung nodule", "Tumour"]),
            (Some(Role::Normal), &["normal", "healthy lung", "Lung_L", "lung_upper_lobe_left"]),
            (None, &["label 1", "no effusion", "lung abnormality", "left", "lymphangitis", ""]),
            (None, &["mediastinal mass", "subcutaneous emphysema", "tumour and nodes"]),
        ];
        for (role, names) in names_by_role {
            for name in names {
                assert_eq!(role_by_name(name), role, "{name}");
            }
        }
    }
}
