//! The role that the usual name of a class implies.

use crate::Role;

/// Parts of names, in lower case and without spaces. The first role that has a match counts.
const NAME_PARTS: [(Role, &[&str]); 3] = [
    (
        Role::Extrapulmonary,
        &[
            "effusion",
            "pleuralfluid",
            "pleuralplaque",
            "pleuralthickening",
            "pneumothora",
            "hemothora",
            "haemothora",
            "hydrothora",
            "empyema",
            "lymphnode",
            "adenopathy",
        ],
    ),
    (
        Role::Disease,
        &[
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
        ],
    ),
    (Role::Normal, &["healthy", "normal"]),
];
/// A name of these words alone is a lung or a part of one.
const ANATOMY: [&str; 12] =
    ["lung", "lungs", "lobe", "parenchyma", "left", "right", "l", "r", "upper", "middle", "lower", "other"];

/// The role of a class with this name, if the name is a usual one.
pub fn role_by_name(name: &str) -> Option<Role> {
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let has_word = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    if has_word(&["no", "non", "not", "without", "abnormal", "unhealthy"]) {
        return None;
    }
    if has_word(&["node", "nodes"]) {
        return Some(Role::Extrapulmonary);
    }
    let letters = words.concat();
    let by_part = NAME_PARTS.iter().find(|(_, parts)| parts.iter().any(|part| letters.contains(part)));
    let is_anatomy = has_word(&ANATOMY[..4]) && words.iter().all(|word| ANATOMY.contains(word));
    by_part.map(|(role, _)| *role).or(is_anatomy.then_some(Role::Normal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_have_their_roles_and_others_have_none() {
        let names_by_role: [(_, &[&str]); 4] = [
            (Some(Role::Extrapulmonary), &["Pleural_Effusion", "pneumothorax left", "LymphNodes", "node 4R"]),
            (Some(Role::Disease), &["GTV-1", "ground glass", "lung nodule", "Tumour"]),
            (Some(Role::Normal), &["normal", "Lung_L", "lung_upper_lobe_left"]),
            (None, &["label 1", "no effusion", "abnormal", "left", "lymphangitis", ""]),
        ];
        for (role, names) in names_by_role {
            for name in names {
                assert_eq!(role_by_name(name), role, "{name}");
            }
        }
    }
}
