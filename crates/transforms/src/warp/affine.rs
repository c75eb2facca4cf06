use std::array::from_fn;

use lungaug_core::params::{LengthRange, Range};
use lungaug_core::warp::{self, Border, Interpolation, LabelInterpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Error, Frame, Result, Warp, augmentation};
use serde::{Deserialize, Serialize};

/// The planes of the rotations about z, y and x.
const PLANES: [[usize; 2]; 3] = [[2, 1], [0, 2], [1, 0]];

augmentation! {
    /// Random rotation, scaling and translation.
    ///
    /// It acts in physical space, about the image's centre. A volume is rotated about all three axes, each by its own
    /// angle. A slice or a thick stack is rotated in-plane, where a positive angle is counter-clockwise as the image is
    /// shown.
    #[augmentation(name = "affine", kind = Warp, example = "affine(degrees=-30..30, scale=0.7..1.3)")]
    pub struct Affine {
        /// The rotation angle, drawn uniformly for each axis: one range for all, or `[z, y, x]` for that about each.
        #[param(default = "-10..10", min = -360.0, max = 360.0, unit = "degrees")]
        degrees: Vec<Range>,
        /// The isotropic zoom factor, drawn uniformly. Above 1 magnifies.
        #[param(default = "0.9..1.1", min = 0.01, max = 100.0)]
        scale: Range,
        /// The translation, drawn uniformly for each axis.
        #[param(default = "0", min = -10000.0, max = 10000.0)]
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
pub struct AffineDraw {
    /// About z, y and x.
    degrees: [f64; 3],
    scale: f64,
    shift_voxels: [f64; 3],
}

impl Warp for Affine {
    type Draw = AffineDraw;

    fn validate(&self) -> Result<()> {
        if matches!(self.degrees.len(), 1 | 3) {
            return Ok(());
        }
        Err(Error::invalid("`degrees` takes one range, as in `-10..10`, or three, as in `[-30..30, -5..5, -5..5]`"))
    }

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<AffineDraw> {
        let frame = input.frame();
        let active = frame.active_axes(self.in_plane);
        let rotates_about = |axis| active == [true; 3] || axis == frame.slice_axis();
        let degrees_about = |axis: usize| *self.degrees.get(axis).unwrap_or(&self.degrees[0]);
        let unit = frame.voxels(self.shift.length(1.0))?;
        let voxels_per_unit: [f64; 3] = from_fn(|axis| if active[axis] { unit[axis] } else { 0.0 });
        Ok(AffineDraw {
            degrees: from_fn(|axis| if rotates_about(axis) { draws.within(degrees_about(axis)) } else { 0.0 }),
            scale: draws.within(self.scale),
            shift_voxels: voxels_per_unit.map(|voxels| voxels * draws.within(self.shift.range)),
        })
    }

    fn mapping(&self, draw: &AffineDraw, frame: Frame) -> Result<Mapping> {
        let aspect = frame.aspect();
        let active = frame.active_axes(self.in_plane);
        let centre = frame.centre();
        // Rotating in physical space, not in voxels, keeps a sphere a sphere on an anisotropic grid.
        let mut rotated = warp::Affine::scaling(aspect);
        for (plane, degrees) in PLANES.into_iter().zip(draw.degrees) {
            rotated = rotated.then(&warp::Affine::rotation(plane, degrees));
        }
        let zoom = |axis: usize| if active[axis] { draw.scale } else { 1.0 };
        let to_voxels = warp::Affine::scaling(from_fn(|axis| 1.0 / (aspect[axis] * zoom(axis))));
        let shifted_centre = from_fn(|axis| centre[axis] + draw.shift_voxels[axis]);
        let map = rotated.then(&to_voxels).pinned(shifted_centre, centre);
        let mapping = Mapping::new(frame, map).sampled(self.interpolation, self.border);
        Ok(mapping.with_label_interpolation(self.label_interpolation))
    }
}
