//! Which classes enter a mean F1, in training, evaluation and studies alike.

use lungaug_core::{Class, Role};

/// Whether a class is background, which enters no mean: it lies outside the lung, or has label 0. A `lung_only` model
/// sees no background, so its label 0 is a class like any other.
pub fn is_background(class: &Class, lung_only: bool) -> bool {
    class.role == Some(Role::Outside) || class.label == 0 && !lung_only
}

/// The labels of the classes that a mean F1 is taken over, in the order of `classes`.
///
/// These are the disease classes and the findings outside the lung, if any class is disease. Otherwise they are all classes but the
/// [background](is_background).
pub fn foreground_labels(classes: &[Class], lung_only: bool) -> Vec<u8> {
    let has_disease = classes.iter().any(|class| class.role == Some(Role::Disease));
    let is_foreground = |class: &&Class| {
        if has_disease { class.is_disease() } else { !is_background(class, lung_only) }
    };
    classes.iter().filter(is_foreground).map(|class| class.label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Classes with the labels 0, 1, 2 and so on.
    fn classes(roles: &[Option<Role>]) -> Vec<Class> {
        let class = |(label, &role)| Class { label, name: format!("label {label}"), role, members: vec![label] };
        (0..).zip(roles).map(class).collect()
    }

    #[test]
    fn disease_classes_are_the_foreground_where_there_are_any() {
        let classes = classes(&[None, Some(Role::Normal), Some(Role::Disease), Some(Role::Disease)]);
        assert_eq!(foreground_labels(&classes, false), [2, 3]);
        assert_eq!(foreground_labels(&classes, true), [2, 3]);
    }

    #[test]
    fn label_0_is_background_unless_the_model_sees_only_lung() {
        let classes = classes(&[None, None, Some(Role::Outside)]);
        assert_eq!(foreground_labels(&classes, false), [1]);
        assert_eq!(foreground_labels(&classes, true), [0, 1]);
    }
}
