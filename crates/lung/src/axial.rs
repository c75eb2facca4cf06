//! A scan turned into axial slices, with y to the back and x to the patient's left.

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Voxels};
use rayon::prelude::*;

use crate::plane::{Plane, Raster};

/// What an image without a spacing is taken to span, and to have between slices. Only sizes of organs rest on it.
const USUAL_FIELD_MM: f64 = 400.0;
const USUAL_GAP_MM: f64 = 10.0;
/// A smaller field holds a smaller chest, whose organs are taken to be smaller in proportion.
const LEAST_FIELD_MM: f64 = 200.0;

/// The patient's axes, as LPS counts them.
#[derive(Clone, Copy)]
pub enum Towards {
    Left = 0,
    Head = 2,
}

/// The stored axis that runs most nearly `towards` somewhere, and whether it counts up that way. There is none if the
/// geometry does not say, or if the scan is one voxel thick there.
pub fn axis_of(towards: Towards, geometry: &Geometry, shape: [usize; 3]) -> Option<(usize, bool)> {
    let parts = geometry.direction?.map(|axis| axis[towards as usize]);
    let axis = (0..3).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs()))?;
    (shape[axis] > 1).then_some((axis, parts[axis] > 0.0))
}

pub struct Axial {
    maps: [Mapping; 2],
    pub raster: Raster,
    /// Millimetres between slices.
    pub gap: f64,
}

impl Axial {
    pub fn new(shape: [usize; 3], geometry: &Geometry) -> Self {
        // Without its spacing, a thick stack does not keep its own slices.
        let maps = Geometry { spacing: geometry.spacing.filter(|_| geometry.direction.is_none()), ..*geometry }
            .reorientation(shape);
        let ([_, height, width], linear) = (maps[0].frame.shape, maps[0].affine.linear);
        let usual = USUAL_FIELD_MM / height.max(width) as f64;
        let [gap, tall, wide] = geometry.spacing.map_or([USUAL_GAP_MM, usual, usual], |stored| {
            [0, 1, 2].map(|axis| (0..3).map(|from| linear[from][axis].abs() * stored[from]).sum())
        });
        let zoom = (LEAST_FIELD_MM / (tall * height as f64).max(wide * width as f64)).max(1.0);
        Self { maps, raster: Raster { size: [height, width], pixel: [tall * zoom, wide * zoom] }, gap: gap * zoom }
    }

    fn is_stored(&self) -> bool {
        self.maps[0].affine == Affine::IDENTITY
    }

    pub fn depth(&self) -> usize {
        self.maps[0].frame.shape[0]
    }

    /// One axial slice of a stored image. Turning them one by one spares a copy of the whole.
    pub fn slice<'a>(&self, stored: &'a Voxels<f32>, z: usize) -> Voxels<'a, f32> {
        if self.is_stored() {
            return stored.slice(z);
        }
        let ([height, width], turn) = (self.raster.size, &self.maps[0]);
        let affine = Affine { offset: turn.source([z as f64, 0.0, 0.0]), ..turn.affine };
        Mapping::new(Frame { shape: [1, height, width], spacing: None }, affine).image(stored, 0.0)
    }

    pub fn mask<'a>(&self, stored: &'a Voxels<u8>) -> Voxels<'a, u8> {
        if self.is_stored() { stored.borrowed() } else { self.maps[0].labels(stored, Border::Air, 0) }
    }

    /// The voxels of an axial mask that are not 0.
    pub fn planes(&self, mask: &Voxels<u8>) -> Vec<Plane> {
        mask.values().par_chunks(self.pixels()).map(|slice| self.raster.select(slice, |label| label != 0)).collect()
    }

    /// A stored mask in which the planes of each slice have the labels 1, 2 and so on.
    pub fn stored<const N: usize>(&self, slices: &[[Plane; N]]) -> Voxels<'static, u8> {
        let mut mask = Voxels::filled(self.maps[0].frame.shape, 0);
        mask.values_mut().par_chunks_mut(self.pixels()).zip(slices).for_each(|(slice, planes)| {
            for (label, plane) in (1..).zip(planes) {
                plane.runs().iter().for_each(|run| slice[run.row() * self.raster.size[1]..][run.columns()].fill(label));
            }
        });
        if self.is_stored() { mask } else { self.maps[1].labels(&mask, Border::Air, 0) }
    }

    fn pixels(&self) -> usize {
        self.raster.size[0] * self.raster.size[1]
    }
}
