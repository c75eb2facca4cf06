//! Test-time augmentation: the flips that logits are averaged over.
//!
//! A left-right flip makes a left lung look like a right one. Its logits are therefore swapped between the classes of
//! each left-right pair, and where that is impossible the flip is left out.

use lungaug_core::{Class, Laterality, SidedLabels};

/// Along which axes of a slice the network sees a patch flipped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flip {
    pub y: bool,
    pub x: bool,
}

impl Flip {
    pub const NONE: Self = Self { y: false, x: false };
    const ALL: [Self; 4] =
        [Self::NONE, Self { y: false, x: true }, Self { y: true, x: false }, Self { y: true, x: true }];

    /// Whether it flips an axis of the volume: 1 for y or 2 for x.
    fn flips_axis(self, axis: usize) -> bool {
        [false, self.y, self.x].get(axis) == Some(&true)
    }
}

/// The flips of each patch, and how their logits return to the classes of the unflipped patch.
pub struct TestTimeAugmentation {
    pub flips: Vec<Flip>,
    left_right_axis: usize,
    /// The indices of classes that are each other's mirror image.
    class_pairs: Vec<[usize; 2]>,
}

impl TestTimeAugmentation {
    /// One pass, with no flip.
    pub fn none() -> Self {
        Self { flips: vec![Flip::NONE], left_right_axis: Laterality::default().axis, class_pairs: Vec::new() }
    }

    /// Every flip whose result can be mapped back to `classes`.
    pub fn new(classes: &[Class], laterality: &Laterality) -> Self {
        let class_pairs = class_pairs(classes, &laterality.labels);
        let is_usable = |flip: &Flip| class_pairs.is_some() || !flip.flips_axis(laterality.axis);
        let flips = Flip::ALL.into_iter().filter(is_usable).collect();
        Self { flips, left_right_axis: laterality.axis, class_pairs: class_pairs.unwrap_or_default() }
    }

    /// Undoes what `flip` did to the sides. `logits` has the patch's plane for each output of the network.
    pub fn restore_sides(&self, flip: Flip, logits: &mut [&mut [f32]]) {
        if !flip.flips_axis(self.left_right_axis) {
            return;
        }
        for &pair in &self.class_pairs {
            if let [second_against_first] = logits {
                for logit in second_against_first.iter_mut() {
                    *logit = -*logit;
                }
            } else {
                let [first, second] = logits.get_disjoint_mut(pair).expect("a pair is two of the classes");
                first.swap_with_slice(second);
            }
        }
    }
}

/// The class indices of each pair of labels, or `None` unless every sided label is a class with a mirror image.
fn class_pairs(classes: &[Class], sided: &SidedLabels) -> Option<Vec<[usize; 2]>> {
    if !sided.unpaired.is_empty() {
        return None;
    }
    let class_of = |label: u8| classes.iter().position(|class| class.members == [label]);
    let mut pairs: Vec<[usize; 2]> = Vec::new();
    for &[first, second] in &sided.pairs {
        let pair = [class_of(first)?, class_of(second)?];
        if pair[0] == pair[1] || pairs.as_flattened().iter().any(|class| pair.contains(class)) {
            return None;
        }
        pairs.push(pair);
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use lungaug_core::LabelScheme;

    use super::*;

    fn augmentation(labels: &[u8], axis: usize, pairs: &[[u8; 2]], unpaired: &[u8]) -> TestTimeAugmentation {
        let classes: Vec<Class> = labels.iter().map(|&label| LabelScheme::default().class(label)).collect();
        let labels = SidedLabels { pairs: pairs.to_vec(), unpaired: unpaired.to_vec() };
        TestTimeAugmentation::new(&classes, &Laterality { axis, labels, ..Laterality::default() })
    }

    #[test]
    fn the_left_right_flip_is_left_out_where_classes_cannot_be_swapped() {
        assert_eq!(augmentation(&[0, 1, 2], 2, &[], &[]).flips, Flip::ALL);
        assert_eq!(augmentation(&[0, 1, 2], 2, &[[1, 2]], &[]).flips, Flip::ALL);
        assert_eq!(augmentation(&[0, 1, 2, 3], 2, &[[1, 2]], &[3]).flips, [Flip::NONE, Flip { y: true, x: false }]);
        assert_eq!(augmentation(&[0, 1], 1, &[[1, 2]], &[]).flips, [Flip::NONE, Flip { y: false, x: true }]);
    }

    #[test]
    fn a_single_logit_between_two_sides_changes_sign() {
        let augmentation = augmentation(&[1, 2], 2, &[[1, 2]], &[]);
        let mut plane = [1.0, -2.0];
        augmentation.restore_sides(Flip { y: true, x: false }, &mut [&mut plane]);
        assert_eq!(plane, [1.0, -2.0]);
        augmentation.restore_sides(Flip { y: true, x: true }, &mut [&mut plane]);
        assert_eq!(plane, [-1.0, 2.0]);
    }
}
