use std::array::from_fn;

use lungaug_core::warp::{Affine, Mapping, Mirror, WarpInput};
use lungaug_core::{Draws, Error, Frame, Result, Warp, augmentation, choice};

choice! {
    /// An array axis that [`Flip`] may mirror.
    pub enum FlipAxis {
        /// The first axis of a volume.
        Z = "z",
        /// The axis across rows.
        Y = "y",
        /// The axis across columns.
        X = "x",
        /// Both axes within a slice.
        Plane = "plane",
    }
}

impl FlipAxis {
    fn includes(self, axis: usize, frame: Frame) -> bool {
        match self {
            Self::Z => axis == 0,
            Self::Y => axis == 1,
            Self::X => axis == 2,
            Self::Plane => axis != frame.slice_axis(),
        }
    }
}

augmentation! {
    /// Random flips.
    ///
    /// Each of the axes is mirrored independently. A left-right flip makes the left lung look like a right one, so it
    /// swaps their labels. The commands find such pairs in the masks. For arrays, state them: `flip(swap=[1, 2])`.
    #[augmentation(name = "flip", kind = Warp, example = "flip(chance=1)")]
    pub struct Flip {
        /// The axes that may be flipped. `plane` is both axes within a slice.
        #[param(default = "plane")]
        axes: Vec<FlipAxis>,
        /// The probability of flipping each axis.
        #[param(default = "0.5", min = 0.0, max = 1.0)]
        chance: f64,
        /// Pairs of labels to swap in a left-right flip. `[0, 0]` swaps none, not even those that were found.
        #[param(default = "[]", min = 0.0, max = 255.0)]
        swap: Vec<[u8; 2]>,
        /// Pairs of the lung mask's values to swap in a left-right flip, written as for `swap`.
        #[param(default = "[]", min = 0.0, max = 255.0)]
        swap_lungs: Vec<[u8; 2]>,
    }
}

/// Fails if a label is in two pairs: swapping them one after the other would undo or permute the labels.
fn check_pairs(parameter: &str, pairs: &[[u8; 2]]) -> Result<()> {
    for (index, pair) in pairs.iter().enumerate() {
        if let Some(label) = pair.iter().find(|label| pairs[..index].as_flattened().contains(label)) {
            return Err(Error::invalid(format!("`{parameter}` has label {label} in two pairs; give it one partner")));
        }
    }
    Ok(())
}

impl Warp for Flip {
    /// Whether z, y and x are mirrored.
    type Draw = [bool; 3];

    fn validate(&self) -> Result<()> {
        if self.axes.is_empty() {
            return Err(Error::invalid("`axes` is empty, so nothing would be flipped; list at least one axis"));
        }
        check_pairs("swap", &self.swap)?;
        check_pairs("swap_lungs", &self.swap_lungs)
    }

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<[bool; 3]> {
        let frame = input.frame();
        let is_chosen = |axis| frame.shape[axis] > 1 && self.axes.iter().any(|axes| axes.includes(axis, frame));
        Ok(from_fn(|axis| draws.chance(self.chance) && is_chosen(axis)))
    }

    fn mapping(&self, mirrored: &[bool; 3], frame: Frame) -> Result<Mapping> {
        let signs = mirrored.map(|mirrored| if mirrored { -1.0 } else { 1.0 });
        let mut mapping = Mapping::new(frame, Affine::scaling(signs).pinned(frame.centre(), frame.centre()));
        mapping.mirror =
            Some(Mirror { axes: *mirrored, label_pairs: self.swap.clone(), lung_pairs: self.swap_lungs.clone() });
        Ok(mapping)
    }
}
