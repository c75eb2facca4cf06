use lungaug_core::params::{Length, Unit};
use lungaug_core::warp::{Border, Mapping};
use lungaug_core::{Sample, Shape};

use lungaug_io::{Fault, Scan};

/// A square on one slice of a scan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roi {
    /// Its centre's x and y, and z unless the scan has one slice.
    pub centre: ([f64; 2], Option<f64>),
    /// Whether the centre is in LPS millimetres, and not in voxels counted from 0.
    pub in_millimetres: bool,
    /// Its side.
    pub size: Length,
}

impl Roi {
    /// The centre as z, y, x in voxels.
    fn voxel(&self, scan: &Scan) -> Result<[f64; 3], Fault> {
        let (([x, y], z), depth) = (self.centre, scan.sample.frame().shape[0]);
        let z = z
            .or((depth == 1 && !self.in_millimetres).then_some(0.0))
            .ok_or_else(|| Fault::content("its ROI has no z; add one"))?;
        if !self.in_millimetres {
            return Ok([z, y, x]);
        }
        // Each slice is tried on its own, since a tilt or uneven gaps move it off the grid.
        let on_slice = |slice: usize| Some((slice, scan.space.slice(slice).voxel_at([x, y, z])?));
        let nearest = (0..depth).filter_map(on_slice).min_by(|a, b| a.1[0].abs().total_cmp(&b.1[0].abs()));
        let (slice, [off, y, x]) =
            nearest.ok_or_else(|| Fault::content("it has no position in millimetres; mark its ROIs in voxels"))?;
        let is_beyond = slice == 0 && off < 0.0 || slice == depth - 1 && off > 0.0;
        Ok([slice as f64 + if is_beyond { off } else { 0.0 }, y, x])
    }

    pub(super) fn cut(&self, scan: &Scan) -> Result<Scan, Fault> {
        let (frame, centre) = (scan.sample.frame(), self.voxel(scan)?);
        let mut shape = [1; 3];
        for axis in frame.plane() {
            let voxel = if self.size.unit == Unit::Millimetres { frame.known_spacing()?[axis] } else { 1.0 };
            shape[axis] = ((self.size.value / voxel).round() as usize).max(1);
        }
        let start = [0, 1, 2].map(|axis| (centre[axis] - (shape[axis] as f64 - 1.0) / 2.0 + 0.499).floor());
        if (0..3).any(|axis| start[axis] < 0.0 || start[axis] + shape[axis] as f64 > frame.shape[axis] as f64) {
            let [z, y, x] = centre.map(f64::round);
            let cause =
                format!("its ROI at voxel x {x}, y {y}, z {z} reaches outside the image of {}", Shape(frame.shape));
            return Err(Fault::content(format!("{cause}; count voxels from 0, and give millimetres in LPS, not RAS")));
        }
        let mut sample: Sample = scan.sample.borrowed();
        Mapping::block(frame, start.map(|voxel| voxel as isize), shape).resample(&mut sample);
        let [_, y, x] = [0, 1, 2].map(|axis| start[axis] * frame.spacing.map_or(0.0, |spacing| spacing[axis]));
        let space = scan.space.slice(start[0] as usize).geometry.shifted([0.0, y, x]).into();
        let mut sample = sample.into_owned();
        sample.border = Border::Reflect;
        Ok(Scan { sample, space, element: scan.element, names: scan.names.clone(), warnings: Vec::new() })
    }
}
