use std::array::from_fn;

use lungaug_core::params::{Length, LengthRange};
use lungaug_core::warp::{Affine, Border, Field, Interpolation, LabelInterpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Seed, Warp, augmentation};
use serde::{Deserialize, Serialize};

augmentation! {
    /// Random elastic deformation.
    ///
    /// A cubic spline interpolates a grid of control points. Each is displaced uniformly between minus and plus the
    /// shift along each axis. Where that would fold the image over itself, as it nearly always would on an ROI, all
    /// displacements are scaled down.
    #[augmentation(name = "elastic", kind = Warp, example = "elastic(grid=6, shift=15)")]
    pub struct Elastic {
        /// The number of control points along each axis, from edge to edge.
        #[param(default = "4", min = 2.0, max = 32.0)]
        grid: usize,
        /// The maximum displacement along an axis, drawn uniformly, or evenly spaced over several copies.
        #[param(default = "1..20", min = 0.0, max = 10000.0, spread = true)]
        shift: LengthRange,
        /// The interpolation of the image.
        #[param(default = "linear")]
        interpolation: Interpolation,
        /// The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
        #[param(default = "nearest", implicit = true)]
        label_interpolation: LabelInterpolation,
        /// The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
        #[param(default = "none")]
        border: Option<Border>,
        /// Whether a volume is treated as a thick stack is: every slice alike, and nothing moves across slices.
        #[param(default = "false", implicit = true)]
        in_plane: bool,
    }
}

#[derive(Serialize, Deserialize)]
pub struct ElasticDraw {
    shift: Length,
    /// The factor, at most 1, that scales the displacements so that nothing folds.
    unfolded: f64,
    /// The seed of the control points' displacements.
    displacements: u64,
}

impl Elastic {
    fn field(&self, draw: &ElasticDraw, frame: Frame) -> Result<Field> {
        let max_shift = frame.voxels(draw.shift)?;
        let active = frame.active_axes(self.in_plane);
        let is_deformed = |axis: usize| active[axis] && max_shift[axis] > 0.0 && frame.shape[axis] > 1;
        let grid = from_fn(|axis| if is_deformed(axis) { self.grid.min(frame.shape[axis]) } else { 1 });
        let max_shift: [f64; 3] = from_fn(|axis| if is_deformed(axis) { max_shift[axis] * draw.unfolded } else { 0.0 });
        let mut draws = Seed::new(draw.displacements).draws();
        let controls = (0..grid.iter().product()).map(|_| max_shift.map(|limit| draws.within(-limit..limit) as f32));
        Field::spanning(frame.shape, grid, controls.collect())
    }
}

impl Warp for Elastic {
    type Draw = ElasticDraw;

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<ElasticDraw> {
        let draw = ElasticDraw {
            shift: self.shift.length(draws.spread(self.shift.range)),
            unfolded: 1.0,
            displacements: draws.key(),
        };
        let unscaled_field = self.field(&draw, input.frame())?;
        Ok(ElasticDraw { unfolded: unscaled_field.largest_scale_without_folding(), ..draw })
    }

    fn mapping(&self, draw: &ElasticDraw, frame: Frame) -> Result<Mapping> {
        let field = self.field(draw, frame)?;
        let mapping = Mapping::new(frame, Affine::IDENTITY).with_field(field).sampled(self.interpolation, self.border);
        Ok(mapping.with_label_interpolation(self.label_interpolation))
    }
}
