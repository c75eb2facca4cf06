use lungaug_core::warp::{Affine, Mapping, WarpInput};
use lungaug_core::{Draws, Error, Frame, Result, Warp, augmentation};

augmentation! {
    /// Turns each slice counter-clockwise by a multiple of 90 degrees, exactly, as NumPy's `rot90` does.
    ///
    /// An odd number of turns exchanges the height and the width, and their spacings.
    #[augmentation(name = "quarter_turn", kind = Warp, example = "quarter_turn(turns=[1, 2, 3])")]
    pub struct QuarterTurn {
        /// The numbers of turns to choose from.
        #[param(default = "[0, 1, 2, 3]", min = 0.0, max = 3.0)]
        turns: Vec<u8>,
    }
}

impl Warp for QuarterTurn {
    /// The number of turns.
    type Draw = u8;

    fn draw(&self, _: &WarpInput, draws: &mut Draws) -> Result<u8> {
        if self.turns.is_empty() {
            return Err(Error::invalid("`turns` is empty; list at least one number"));
        }
        Ok(self.turns[draws.below(self.turns.len())])
    }

    fn mapping(&self, &turns: &u8, frame: Frame) -> Result<Mapping> {
        let ([rows, columns], mut turned) = (frame.plane(), frame);
        if turns % 2 == 1 {
            turned.shape.swap(rows, columns);
            turned.spacing.iter_mut().for_each(|spacing| spacing.swap(rows, columns));
        }
        let rotation = Affine::rotation([columns, rows], 90.0 * f64::from(turns));
        let exact = Affine { linear: rotation.linear.map(|row| row.map(f64::round)), ..rotation };
        Ok(Mapping::new(turned, exact.pinned(turned.centre(), frame.centre())))
    }
}
