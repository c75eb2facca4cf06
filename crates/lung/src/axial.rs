//! Views a scan as axial slices, with y towards the back and x towards the patient's left, however it is stored.

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Voxels};
use rayon::prelude::*;

use crate::plane::{Plane, Raster};

/// The field of view and the slice gap that an image without a spacing is taken to have. They scale the organ sizes
/// that lung segmentation expects, and enter no measurement.
const ASSUMED_FIELD_MM: f64 = 400.0;
const ASSUMED_GAP_MM: f64 = 10.0;
/// A smaller field of view holds a smaller chest, whose organs are taken to be smaller in proportion.
const MIN_FIELD_MM: f64 = 200.0;

/// The patient's axes, numbered as in LPS coordinates.
#[derive(Clone, Copy)]
pub enum Towards {
    Left = 0,
    Back = 1,
    Head = 2,
}

/// One of the two ways along an axis of the stored array.
#[derive(Clone, Copy)]
pub struct Direction {
    pub axis: usize,
    /// Whether the index increases this way.
    pub is_ascending: bool,
}

impl Direction {
    pub fn reversed(self) -> Self {
        Self { is_ascending: !self.is_ascending, ..self }
    }
}

/// The direction in the array that runs most nearly `towards` a part of the patient. There is none if the geometry does
/// not say, or if the scan is one voxel thick there.
pub fn direction_of(towards: Towards, geometry: &Geometry, shape: [usize; 3]) -> Option<Direction> {
    let components = geometry.direction?.map(|axis| axis[towards as usize]);
    let axis = (0..3).max_by(|&a, &b| components[a].abs().total_cmp(&components[b].abs()))?;
    (shape[axis] > 1).then_some(Direction { axis, is_ascending: components[axis] > 0.0 })
}

/// The axial grid of a scan, and the maps between it and the stored grid.
pub struct Axial {
    to_axial: Mapping,
    to_stored: Mapping,
    /// The size of an axial slice in pixels, and that of a pixel in millimetres.
    pub raster: Raster,
    /// The size of a pixel before a small field of view is scaled up to a chest.
    pub true_pixel: [f64; 2],
    /// Millimetres between slices.
    pub gap: f64,
}

impl Axial {
    pub fn new(shape: [usize; 3], geometry: &Geometry) -> Self {
        // `reorientation` keeps the slices of a thick stack, even coronal ones. Hiding the spacing forces axial slices.
        let spacing = geometry.spacing.filter(|_| geometry.direction.is_none());
        let [to_axial, to_stored] = Geometry { spacing, ..*geometry }.reorientation(shape);
        let [_, height, width] = to_axial.frame.shape;
        let [gap, pixel_height, pixel_width] = match geometry.spacing {
            Some(stored) => {
                let linear = to_axial.affine.linear;
                [0, 1, 2].map(|axis| (0..3).map(|from| linear[from][axis].abs() * stored[from]).sum())
            }
            None => {
                let pixel = ASSUMED_FIELD_MM / height.max(width) as f64;
                [ASSUMED_GAP_MM, pixel, pixel]
            }
        };
        let field_mm = (pixel_height * height as f64).max(pixel_width * width as f64);
        let zoom = (MIN_FIELD_MM / field_mm).max(1.0);
        let raster = Raster { size: [height, width], pixel: [pixel_height * zoom, pixel_width * zoom] };
        Self { to_axial, to_stored, raster, true_pixel: [pixel_height, pixel_width], gap: gap * zoom }
    }

    fn is_stored_axially(&self) -> bool {
        self.to_axial.affine == Affine::IDENTITY
    }

    /// The number of axial slices.
    pub fn depth(&self) -> usize {
        self.to_axial.frame.shape[0]
    }

    /// One axial slice of a stored image. Reorienting slice by slice saves a copy of the whole.
    pub fn slice<'a>(&self, stored: &'a Voxels<f32>, z: usize) -> Voxels<'a, f32> {
        if self.is_stored_axially() {
            return stored.slice(z);
        }
        let [height, width] = self.raster.size;
        let affine = Affine { offset: self.to_axial.source([z as f64, 0.0, 0.0]), ..self.to_axial.affine };
        Mapping::new(Frame { shape: [1, height, width], spacing: None }, affine).image(stored, 0.0)
    }

    /// A stored mask on the axial grid.
    pub fn mask<'a>(&self, stored: &'a Voxels<u8>) -> Voxels<'a, u8> {
        if self.is_stored_axially() { stored.borrowed() } else { self.to_axial.labels(stored, Border::Air, 0) }
    }

    /// The voxels of an axial mask that are not 0, as a binary mask for each slice.
    pub fn planes(&self, mask: &Voxels<u8>) -> Vec<Plane> {
        mask.values().par_chunks(self.pixels()).map(|slice| self.raster.select(slice, |label| label != 0)).collect()
    }

    /// A mask on the stored grid, from `N` binary masks for each axial slice, which get the labels 1 to `N`.
    pub fn stored_mask<const N: usize>(&self, slices: &[[Plane; N]]) -> Voxels<'static, u8> {
        let width = self.raster.size[1];
        let mut mask = Voxels::filled(self.to_axial.frame.shape, 0);
        mask.values_mut().par_chunks_mut(self.pixels()).zip(slices).for_each(|(slice, planes)| {
            for (label, plane) in (1..).zip(planes) {
                for run in plane.runs() {
                    slice[run.row() * width..][run.columns()].fill(label);
                }
            }
        });
        if self.is_stored_axially() { mask } else { self.to_stored.labels(&mask, Border::Air, 0) }
    }

    /// An image on the stored grid, whose axial slices `fill` writes.
    pub fn stored_image(&self, fill: impl Fn(usize, &mut [f32]) + Sync) -> Voxels<'static, f32> {
        let mut image = Voxels::filled(self.to_axial.frame.shape, 0.0);
        image.values_mut().par_chunks_mut(self.pixels()).enumerate().for_each(|(z, slice)| fill(z, slice));
        if self.is_stored_axially() { image } else { self.to_stored.image(&image, 0.0) }
    }

    fn pixels(&self) -> usize {
        self.raster.size[0] * self.raster.size[1]
    }
}
