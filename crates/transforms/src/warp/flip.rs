use std::array::from_fn;

use lungaug_core::warp::{Affine, Mapping, Swaps, WarpInput};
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
    /// Mirroring left to right turns the left lung into a right one: `flip(swap=[1, 2])` exchanges their labels with it.
    #[augmentation(name = "flip", kind = Warp, example = "flip(chance=1)")]
    pub struct Flip {
        /// The axes. `plane` is both axes within a slice.
        #[param(default = "plane")]
        axes: Vec<Axes>,
        /// The probability for each axis.
        #[param(default = "0.5", min = 0.0, max = 1.0)]
        chance: f64,
        /// Pairs of labels that are exchanged when x is mirrored.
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
        if mirrored[2] {
            (mapping.swaps, mapping.lung_swaps) = (Swaps(self.swap.clone()), Swaps(self.swap_lungs.clone()));
        }
        Ok(mapping)
    }
}
