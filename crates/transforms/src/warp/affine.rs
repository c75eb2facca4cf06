use std::array::from_fn;

use lungaug_core::params::{LengthRange, Range};
use lungaug_core::warp::{self, Border, Interpolation, Mapping, WarpInput};
use lungaug_core::{Draws, Frame, Result, Warp, augmentation};
use serde::{Deserialize, Serialize};

/// The plane that turns about z, y and x.
const PLANES: [[usize; 2]; 3] = [[2, 1], [0, 2], [1, 0]];

augmentation! {
    /// Turns, scales and shifts the image about its centre, true to the spacing.
    ///
    /// A volume turns about all three axes, each by its own angle. A slice or a thick stack turns in-plane, where a
    /// positive angle is counter-clockwise as the image is shown.
    #[augmentation(name = "affine", kind = Warp, example = "affine(degrees=-30..30, scale=0.7..1.3)")]
    pub struct Affine {
        /// The angle.
        #[param(default = "-10..10", min = -360.0, max = 360.0, unit = "degrees")]
        degrees: Range,
        /// The magnification, the same along every axis.
        #[param(default = "0.9..1.1", min = 0.01, max = 100.0)]
        scale: Range,
        /// The shift, drawn for each axis.
        #[param(default = "0", min = -10000.0, max = 10000.0)]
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
pub struct Pose {
    /// About z, y and x.
    degrees: [f64; 3],
    scale: f64,
    shift_voxels: [f64; 3],
}

impl Warp for Affine {
    type Draw = Pose;

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Pose> {
        let frame = input.frame();
        let turns = |axis| frame.is_3d() || axis == frame.slice_axis();
        let unit = frame.voxels(self.shift.length(1.0))?;
        Ok(Pose {
            degrees: from_fn(|axis| if turns(axis) { draws.within(self.degrees) } else { 0.0 }),
            scale: draws.within(self.scale),
            shift_voxels: unit.map(|voxels| voxels * draws.within(self.shift.range)),
        })
    }

    fn mapping(&self, pose: &Pose, frame: Frame) -> Result<Mapping> {
        let (aspect, active, centre) = (frame.aspect(), frame.active(), frame.centre());
        let to_space = warp::Affine::scaling(aspect);
        let turned =
            (0..3).fold(to_space, |map, axis| map.then(&warp::Affine::rotation(PLANES[axis], pose.degrees[axis])));
        let to_voxels = from_fn(|axis| 1.0 / (aspect[axis] * if active[axis] { pose.scale } else { 1.0 }));
        let moved_centre = from_fn(|axis| centre[axis] + pose.shift_voxels[axis]);
        let map = turned.then(&warp::Affine::scaling(to_voxels)).pinned(moved_centre, centre);
        Ok(Mapping::new(frame, map).sampled(self.interpolation, self.border))
    }
}
