//! A square region of interest that a CSV marks in a scan.

use std::array::from_fn;

use lungaug_core::Shape;
use lungaug_core::params::{Length, Unit};
use lungaug_core::warp::Mapping;
use lungaug_io::{Fault, Scan};

/// A square on one slice of a scan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roi {
    /// The x of its centre.
    pub x: f64,
    /// The y of its centre.
    pub y: f64,
    /// The z of its centre, which a scan of one slice does not need.
    pub z: Option<f64>,
    /// Whether the centre is in LPS millimetres, and not in voxels counted from 0.
    pub in_millimetres: bool,
    /// Its side.
    pub size: Length,
}

impl Roi {
    /// The centre as z, y, x in voxels.
    fn centre(&self, scan: &Scan) -> Result<[f64; 3], Fault> {
        let depth = scan.sample.frame().shape[0];
        let only_slice = (depth == 1 && !self.in_millimetres).then_some(0.0);
        let z = self.z.or(only_slice).ok_or_else(|| Fault::content("its ROI has no z; add one"))?;
        if !self.in_millimetres {
            return Ok([z, self.y, self.x]);
        }
        // Each slice is tried on its own, since a tilt or uneven gaps move it off the grid.
        let on_slice = |slice: usize| Some((slice, scan.space.slice(slice).voxel_at([self.x, self.y, z])?));
        let nearest = (0..depth).filter_map(on_slice).min_by(|(_, a), (_, b)| a[0].abs().total_cmp(&b[0].abs()));
        let (slice, [distance, y, x]) =
            nearest.ok_or_else(|| Fault::content("it has no position in millimetres; mark its ROIs in voxels"))?;
        let is_beyond_stack = slice == 0 && distance < 0.0 || slice == depth - 1 && distance > 0.0;
        Ok([slice as f64 + if is_beyond_stack { distance } else { 0.0 }, y, x])
    }

    /// The ROI as a scan of its own, which keeps the whole scan's intensity scale.
    pub(crate) fn cut(&self, scan: &Scan) -> Result<Scan, Fault> {
        let frame = scan.sample.frame();
        let centre = self.centre(scan)?;
        let mut shape = [1; 3];
        for axis in frame.plane() {
            let voxel = if self.size.unit == Unit::Millimetres { frame.known_spacing()?[axis] } else { 1.0 };
            shape[axis] = ((self.size.value / voxel).round() as usize).max(1);
        }
        // Adding 0.499 rounds halves down, so an ROI of even size has its extra voxel before the centre.
        let start: [f64; 3] = from_fn(|axis| (centre[axis] - (shape[axis] as f64 - 1.0) / 2.0 + 0.499).floor());
        if (0..3).any(|axis| start[axis] < 0.0 || start[axis] + shape[axis] as f64 > frame.shape[axis] as f64) {
            let [z, y, x] = centre.map(f64::round);
            let cause =
                format!("its ROI at voxel x {x}, y {y}, z {z} reaches outside the image of {}", Shape(frame.shape));
            return Err(Fault::content(format!("{cause}; count voxels from 0, and give millimetres in LPS, not RAS")));
        }

        let mut sample = scan.sample.borrowed();
        Mapping::block(frame, start.map(|voxel| voxel as isize), shape).resample(&mut sample);
        sample.mark_as_roi();
        let [_, y_mm, x_mm]: [f64; 3] =
            from_fn(|axis| start[axis] * frame.spacing.map_or(0.0, |spacing| spacing[axis]));
        Ok(Scan {
            sample: sample.into_owned(),
            space: scan.space.slice(start[0] as usize).geometry.shifted([0.0, y_mm, x_mm]).into(),
            element: scan.element,
            names: scan.names.clone(),
            warnings: Vec::new(),
        })
    }
}
