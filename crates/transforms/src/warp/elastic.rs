use std::array::from_fn;

use lungaug_core::params::{Length, LengthRange};
use lungaug_core::warp::{Affine, Border, Field, Interpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Seed, Warp, augmentation};
use serde::{Deserialize, Serialize};

augmentation! {
    /// Bends the image smoothly, by a cubic spline through a grid of random displacements.
    ///
    /// Each displacement is uniform between minus and plus the shift along each axis. Where that would fold the image
    /// over itself, as it nearly always would on an ROI, all of them are scaled down. Over several copies, the shift
    /// is spread evenly.
    #[augmentation(name = "elastic", kind = Warp, example = "elastic(grid=6, shift=15)")]
    pub struct Elastic {
        /// Control points along each axis, from edge to edge.
        #[param(default = "4", min = 2.0, max = 32.0)]
        grid: usize,
        /// The largest displacement along an axis.
        #[param(default = "1..20", min = 0.0, max = 10000.0, spread = true)]
        shift: LengthRange,
        /// How the image is read between voxels. Labels take the nearest.
        #[param(default = "linear")]
        interpolation: Interpolation,
        /// What comes in from outside. With none, the sample decides: air for a scan, reflection for an ROI.
        #[param(default = "none")]
        border: Option<Border>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Bend {
    shift: Length,
    /// The share of the shift that is left once nothing folds.
    unfolded: f64,
    displacements: u64,
}

impl Elastic {
    fn field(&self, bend: &Bend, frame: Frame) -> Result<Field> {
        let largest = frame.voxels(bend.shift)?;
        let bends = |axis: usize| largest[axis] > 0.0 && frame.shape[axis] > 1;
        let grid = from_fn(|axis| if bends(axis) { self.grid.min(frame.shape[axis]) } else { 1 });
        let largest: [f64; 3] = from_fn(|axis| if bends(axis) { largest[axis] * bend.unfolded } else { 0.0 });
        let mut draws = Seed::new(bend.displacements).draws();
        let controls = (0..grid.iter().product()).map(|_| largest.map(|most| draws.within(-most..most) as f32));
        Field::spanning(frame.shape, grid, controls.collect())
    }
}

impl Warp for Elastic {
    type Draw = Bend;

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Bend> {
        let bend = Bend {
            shift: self.shift.length(draws.spread(self.shift.range)),
            unfolded: 1.0,
            displacements: draws.key(),
        };
        Ok(Bend { unfolded: self.field(&bend, input.frame())?.unfolded_share(), ..bend })
    }

    fn mapping(&self, bend: &Bend, frame: Frame) -> Result<Mapping> {
        Ok(Mapping::new(frame, Affine::IDENTITY)
            .with_field(self.field(bend, frame)?)
            .sampled(self.interpolation, self.border))
    }
}
