//! Test-time augmentation: the flips that logits are averaged over.
//!
//! A left-right flip makes a left lung look like a right one. Its logits are therefore swapped between the classes of
//! each left-right pair, and where that is impossible the flip is left out.

use lungaug_core::{Class, Laterality, SidedLabels};

/// Whether the network sees a patch flipped along z, y and x.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flip([bool; 3]);

impl Flip {
    /// All eight, from no flip on, with x changing fastest.
    fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self([4, 2, 1].map(|bit| bits & bit != 0)))
    }

    fn flips_axis(self, axis: usize) -> bool {
        self.0.get(axis) == Some(&true)
    }

    /// Flips a patch of this size in place. Doing so again undoes it.
    pub fn apply(self, patch: &mut [f32], [_, rows, columns]: [usize; 3]) {
        // Reversing a block flips its own axis and every faster one, so each axis makes up for the one before.
        let [z, y, x] = self.0;
        for (reverses, block_len) in [(z, patch.len()), (y != z, rows * columns), (x != y, columns)] {
            if reverses {
                patch.chunks_mut(block_len).for_each(<[f32]>::reverse);
            }
        }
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
    /// Every flip along `axes` whose result can be mapped back to `classes`.
    pub fn new(axes: [bool; 3], classes: &[Class], laterality: &Laterality) -> Self {
        let class_pairs = class_pairs(classes, &laterality.labels);
        let may_flip = |axis: usize| axes[axis] && (class_pairs.is_some() || axis != laterality.axis);
        let flips = Flip::all().filter(|flip| (0..3).all(|axis| may_flip(axis) || !flip.flips_axis(axis))).collect();
        Self { flips, left_right_axis: laterality.axis, class_pairs: class_pairs.unwrap_or_default() }
    }

    /// Undoes what `flip` did to a patch of this size and to the sides. `logits` has the patch for each output.
    pub fn undo(&self, flip: Flip, size: [usize; 3], logits: &mut [&mut [f32]]) {
        for output in logits.iter_mut() {
            flip.apply(output, size);
        }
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
    use lungaug_core::{LabelScheme, Voxels};

    use super::*;

    const NONE: Flip = Flip([false; 3]);
    const X: Flip = Flip([false, false, true]);
    const Y: Flip = Flip([false, true, false]);
    const BOTH: Flip = Flip([false, true, true]);

    fn augmentation(labels: &[u8], axis: usize, pairs: &[[u8; 2]], unpaired: &[u8]) -> TestTimeAugmentation {
        let classes: Vec<Class> = labels.iter().map(|&label| LabelScheme::default().class(label)).collect();
        let labels = SidedLabels { pairs: pairs.to_vec(), unpaired: unpaired.to_vec() };
        TestTimeAugmentation::new([false, true, true], &classes, &Laterality { axis, labels, ..Laterality::default() })
    }

    #[test]
    fn each_flip_mirrors_its_own_axes() {
        let size = [2, 3, 5];
        let patch = Voxels::from_fn(size, |[z, y, x]| (100 * z + 10 * y + x) as f32);
        for flip in Flip::all() {
            let mut flipped = patch.clone();
            flip.apply(flipped.values_mut(), size);
            let source = |at: [usize; 3]| [0, 1, 2].map(|i| if flip.0[i] { size[i] - 1 - at[i] } else { at[i] });
            assert_eq!(flipped, Voxels::from_fn(size, |at| patch.at(source(at))));
        }
    }

    #[test]
    fn the_left_right_flip_is_left_out_where_classes_cannot_be_swapped() {
        assert_eq!(augmentation(&[0, 1, 2], 2, &[], &[]).flips, [NONE, X, Y, BOTH]);
        assert_eq!(augmentation(&[0, 1, 2], 2, &[[1, 2]], &[]).flips, [NONE, X, Y, BOTH]);
        assert_eq!(augmentation(&[0, 1, 2, 3], 2, &[[1, 2]], &[3]).flips, [NONE, Y]);
        assert_eq!(augmentation(&[0, 1], 1, &[[1, 2]], &[]).flips, [NONE, X]);
    }

    #[test]
    fn a_single_logit_between_two_sides_changes_sign() {
        let augmentation = augmentation(&[1, 2], 2, &[[1, 2]], &[]);
        let mut plane = [1.0, -2.0];
        augmentation.undo(Y, [1, 1, 2], &mut [&mut plane]);
        assert_eq!(plane, [1.0, -2.0]);
        augmentation.undo(BOTH, [1, 1, 2], &mut [&mut plane]);
        assert_eq!(plane, [2.0, -1.0]);
    }
}
