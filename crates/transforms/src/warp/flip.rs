use std::array::from_fn;

use lungaug_core::warp::{Affine, Mapping, Mirror, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation, choice};

choice! {
    enum Axes {
        Z = "z",
        Y = "y",
        X = "x",
        Plane = "plane",
    }
}

impl Axes {
    fn holds(self, axis: usize, frame: Frame) -> bool {
        if self == Self::Plane { axis != frame.slice_axis() } else { axis == self as usize }
    }
}

augmentation! {
    /// Mirrors the image along each of some axes, at random.
    ///
    /// A left-right flip turns the left lung into a right one, so it swaps their labels. The commands find such pairs
    /// in the masks. For arrays, state them: `flip(swap=[1, 2])`.
    #[augmentation(name = "flip", kind = Warp, example = "flip(chance=1)")]
    pub struct Flip {
        /// The axes. `plane` is both axes within a slice.
        #[param(default = "plane")]
        axes: Vec<Axes>,
        /// The probability for each axis.
        #[param(default = "0.5", min = 0.0, max = 1.0)]
        chance: f64,
        /// Pairs of labels to swap in a left-right flip. `[0, 0]` swaps none, not even those that were found.
        #[param(default = "[]", min = 0.0, max = 255.0)]
        swap: Vec<[u8; 2]>,
        /// The same for the lung mask.
        #[param(default = "[]", min = 0.0, max = 255.0)]
        swap_lungs: Vec<[u8; 2]>,
    }
}

impl Warp for Flip {
    /// Whether z, y and x are mirrored.
    type Draw = [bool; 3];

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<[bool; 3]> {
        let frame = input.frame();
        let is_chosen = |axis| frame.shape[axis] > 1 && self.axes.iter().any(|axes| axes.holds(axis, frame));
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
