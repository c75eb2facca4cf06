use lungaug_core::warp::{Affine, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};

augmentation! {
    /// No augmentation: the baseline of a comparison.
    #[augmentation(name = "identity", kind = Warp)]
    pub struct Identity {}
}

impl Warp for Identity {
    type Draw = ();

    fn draw(&self, _: &WarpInput, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, (): &(), frame: Frame) -> Result<Mapping> {
        Ok(Mapping::new(frame, Affine::IDENTITY))
    }
}
