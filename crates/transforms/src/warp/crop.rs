use std::array::from_fn;

use lungaug_core::params::Length;
use lungaug_core::warp::{Border, Mapping, WarpInput};
use lungaug_core::{Draws, Error, Frame, Result, Warp, augmentation, choice};

use super::size::{centred, check_axis_count, shape_of};

choice! {
    /// Where [`Crop`] takes its patch.
    pub enum CropPosition {
        /// Anywhere inside the image, uniformly.
        Random = "random",
        /// In the image's centre.
        Centre = "centre",
    }
}

augmentation! {
    /// Cropping to a patch: at a random position, in the centre, or around a voxel of a class.
    ///
    /// An image that is smaller than the patch is padded. A spatial step right after the crop fills its corners from
    /// the anatomy around the patch, not with air.
    #[augmentation(name = "crop", kind = Warp, example = "crop(size=96, on=[2, 3, 4, 5, 6])")]
    pub struct Crop {
        /// The patch size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
        #[param(default = "128", min = 0.01, max = 100000.0)]
        size: Vec<Length>,
        /// The patch's position: drawn uniformly, or in the centre.
        #[param(default = "random")]
        at: CropPosition,
        /// Labels to centre on (foreground sampling). One of those present is drawn uniformly, then one of its voxels.
        /// If none is present, `at` decides.
        #[param(default = "[]", min = 0.0, max = 255.0)]
        on: Vec<u8>,
        /// The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
        #[param(default = "none")]
        border: Option<Border>,
    }
}

impl Crop {
    /// A random voxel of one of the labels in `on`, if any of them is present.
    fn labelled_voxel(&self, input: &WarpInput, draws: &mut Draws) -> Result<Option<[usize; 3]>> {
        if self.on.is_empty() {
            return Ok(None);
        }
        let labels = input.labels().ok_or_else(|| Error::invalid("`on` reads the labels; give a mask"))?;
        let counts = labels.histogram();
        let present: Vec<u8> = self.on.iter().copied().filter(|&label| counts[usize::from(label)] > 0).collect();
        if present.is_empty() {
            return Ok(None);
        }
        let label = present[draws.below(present.len())];
        Ok(labels.find(label, draws.below(counts[usize::from(label)])))
    }
}

impl Warp for Crop {
    /// The patch's first voxel.
    type Draw = [isize; 3];

    fn validate(&self) -> Result<()> {
        check_axis_count("size", &self.size)
    }

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<[isize; 3]> {
        let shape = input.frame().shape;
        let size = shape_of(&self.size, input.frame())?;
        let voxel = self.labelled_voxel(input, draws)?;
        Ok(from_fn(|axis| match (shape[axis].checked_sub(size[axis]), voxel) {
            (Some(last_start), Some(voxel)) => voxel[axis].saturating_sub(size[axis] / 2).min(last_start) as isize,
            (Some(last_start), None) if self.at == CropPosition::Random => draws.below(last_start + 1) as isize,
            _ => centred(shape[axis], size[axis]),
        }))
    }

    fn mapping(&self, start: &[isize; 3], frame: Frame) -> Result<Mapping> {
        let mut mapping = Mapping::block(frame, *start, shape_of(&self.size, frame)?);
        mapping.border = self.border;
        Ok(mapping)
    }
}
