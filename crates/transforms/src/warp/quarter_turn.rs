use lungaug_core::warp::{Affine, Mapping, WarpInput};
use lungaug_core::{Draws, Error, Frame, Result, Warp, augmentation};

augmentation! {
    /// Random in-plane rotation by a multiple of 90 degrees.
    ///
    /// It is counter-clockwise and exact, as NumPy's `rot90` is. An odd multiple exchanges the height and the width,
    /// and their spacings.
    #[augmentation(name = "quarter_turn", kind = Warp, example = "quarter_turn(turns=[1, 2, 3])")]
    pub struct QuarterTurn {
        /// The multiples of 90 degrees, of which one is drawn uniformly.
        #[param(default = "[0, 1, 2, 3]", min = 0.0, max = 3.0)]
        turns: Vec<u8>,
    }
}

impl Warp for QuarterTurn {
    /// The multiple of 90 degrees.
    type Draw = u8;

    fn validate(&self) -> Result<()> {
        if self.turns.is_empty() {
            return Err(Error::invalid("`turns` is empty; list at least one number"));
        }
        Ok(())
    }

    fn draw(&self, _: &WarpInput, draws: &mut Draws) -> Result<u8> {
        Ok(self.turns[draws.below(self.turns.len())])
    }

    fn mapping(&self, &turns: &u8, frame: Frame) -> Result<Mapping> {
        let [rows, columns] = frame.plane();
        let mut rotated = frame;
        if turns % 2 == 1 {
            rotated.shape.swap(rows, columns);
            if let Some(spacing) = &mut rotated.spacing {
                spacing.swap(rows, columns);
            }
        }
        let rotation = Affine::rotation([columns, rows], 90.0 * f64::from(turns));
        let exact = Affine { linear: rotation.linear.map(|row| row.map(f64::round)), ..rotation };
        Ok(Mapping::new(rotated, exact.pinned(rotated.centre(), frame.centre())))
    }
}
