//! Puts a mask on its image's grid, exactly or not at all.

use std::array::from_fn;

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Remedy, Shape, Voxels};

use crate::error::Fault;
use crate::image::Image;
use crate::read_options::{MaskOrder, ReadOptions};
use crate::space::{Space, voxel_map};
use crate::vector::{cross, dot, minus};

/// How far a mask's voxel may lie from an image's, in voxels. Headers round their numbers.
const TOLERANCE: f64 = 0.1;

/// The grid of the image that a mask is placed on.
pub struct Target<'a> {
    pub shape: [usize; 3],
    /// What the image's header says. A mask that was drawn on the image shares it, right or wrong.
    pub header_space: &'a Space,
    /// Where the image truly lies.
    space: &'a Space,
    is_series: bool,
}

impl<'a> Target<'a> {
    pub fn of(image: &'a Image) -> Self {
        let Image { header_space, space, is_series, .. } = image;
        Self { shape: image.voxels.shape(), header_space, space, is_series: *is_series }
    }

    pub fn on_grid(shape: [usize; 3], space: &'a Space) -> Self {
        let header_space = space.in_header();
        Self { shape, header_space, space, is_series: header_space.slice_positions.len() > 1 }
    }
}

impl Image {
    /// This mask's labels on the grid of an image.
    ///
    /// The mask may have another axis order or direction, or cover only a block. One without geometry is taken voxel for
    /// voxel, but on a DICOM series only once [`ReadOptions::mask_order`] is stated.
    pub fn labels_on(
        &self,
        shape: [usize; 3],
        space: &Space,
        read_options: &ReadOptions,
    ) -> Result<Voxels<'static, u8>, Fault> {
        self.labels_on_target(&Target::on_grid(shape, space), read_options)
    }

    pub(crate) fn labels_on_target(
        &self,
        target: &Target,
        read_options: &ReadOptions,
    ) -> Result<Voxels<'static, u8>, Fault> {
        let labels = self.labels(read_options)?;
        let is_same_size = labels.shape() == target.shape;
        let is_placed = has_position(&self.header_space.geometry);
        if is_same_size && !is_placed {
            // Slices that are files of their own have been sorted as the image's were.
            return if self.is_series { Ok(labels) } else { in_stated_order(labels, target, read_options.mask_order) };
        }
        let on_space = |space: &Space| self.place_by_geometry(&labels, target.shape, space);
        if let Some(placed) = on_space(target.header_space).or_else(|| on_space(target.space)) {
            return Ok(placed);
        }
        if is_same_size && self.cannot_be_compared_with(target) {
            let is_sorted_alike = self.is_series || !target.is_series;
            return if is_sorted_alike { Ok(labels) } else { in_stated_order(labels, target, read_options.mask_order) };
        }

        let cause = if is_same_size {
            "lies on another grid than its image".to_owned()
        } else {
            format!("is {} but its image is {}", Shape(labels.shape()), Shape(target.shape))
        };
        let mask = describe(labels.shape(), &self.header_space.geometry);
        let image = describe(target.shape, &target.header_space.geometry);
        Err(Fault::content(format!(
            "the mask {cause}; resample it onto the image's grid\n    mask:  {mask}\n    image: {image}"
        )))
    }

    /// Whether the image has no position, or one of the two lacks a usable spacing while their axes agree.
    fn cannot_be_compared_with(&self, target: &Target) -> bool {
        let mask = self.space.geometry;
        let image = target.space.geometry;
        let lacks_spacing = mask.spacing.is_none() || image.spacing.is_none();
        !has_position(&target.header_space.geometry)
            || lacks_spacing && mask.nearest_aligned_direction() == image.nearest_aligned_direction()
    }

    fn place_by_geometry(&self, labels: &Voxels<u8>, shape: [usize; 3], space: &Space) -> Option<Voxels<'static, u8>> {
        let own = &self.header_space;
        if !own.slice_positions.is_empty() || !space.is_even() && labels.shape()[0] != shape[0] {
            return slice_by_slice(labels, own, shape, space);
        }
        // Segmentation formats crop to what was drawn. In others, the same corner with another size is another scan's.
        let may_be_cropped = !self.segments.is_empty();
        let on_geometry = |geometry: Geometry| on_grid(labels, &own.fitted(), shape, &geometry, may_be_cropped);
        // Tools that read a tilted or uneven series put its masks on an even grid, with the shear or without.
        on_geometry(space.fitted()).or_else(|| on_geometry(space.geometry))
    }
}

/// Whether a header says where each voxel lies.
pub fn has_position(geometry: &Geometry) -> bool {
    geometry.point([0.0; 3]).is_some() && !geometry.is_identity()
}

/// A mask of the image's size, voxel for voxel.
fn in_stated_order(
    labels: Voxels<'static, u8>,
    target: &Target,
    order: Option<MaskOrder>,
) -> Result<Voxels<'static, u8>, Fault> {
    let [_, height, width] = target.shape;
    match order {
        None if target.is_series => {
            let first_slice = match target.space.geometry.direction.map(|[z, ..]| z[2]) {
                Some(upward) if upward > 0.5 => "is the one nearest the feet",
                Some(upward) if upward < -0.5 => "is the one nearest the head",
                _ => "has the lowest position, or else the lowest instance number",
            };
            let text = format!(
                "the mask has no geometry to match to its DICOM series, and tools stack a series in either order; state \
                 whether its slice order is the same as the series' or reversed (the series' first slice {first_slice})"
            );
            Err(Fault::with_remedy(text, Remedy::StateMaskOrder))
        }
        None | Some(MaskOrder::Same) => Ok(labels),
        Some(MaskOrder::Reversed) => {
            let slices: Vec<&[u8]> = labels.values().rchunks(height * width).collect();
            Ok(Voxels::new(target.shape, slices.concat()))
        }
    }
}

/// Moves labels from one grid to another of `shape`, if their voxels coincide.
fn on_grid(
    labels: &Voxels<u8>,
    from: &Geometry,
    shape: [usize; 3],
    to: &Geometry,
    may_be_cropped: bool,
) -> Option<Voxels<'static, u8>> {
    let to_image = snapped(&voxel_map(from, to)?, labels.shape())?;
    let is_inside = |corner: &[f64; 3]| (0..3).all(|axis| corner[axis] >= 0.0 && corner[axis] < shape[axis] as f64);
    let fits = corners(labels.shape()).map(|corner| to_image.point(corner)).iter().all(is_inside);
    let only_size_differs = to_image == Affine::IDENTITY && labels.shape() != shape;
    if !may_be_cropped && (only_size_differs || !fits) {
        return None;
    }
    let transposed = from_fn(|i| from_fn(|j| to_image.linear[j][i]));
    let to_mask = Affine { linear: transposed, offset: [0.0; 3] }.pinned(to_image.offset, [0.0; 3]);
    let placed = Mapping::new(Frame { shape, spacing: None }, to_mask).labels(labels, Border::Air, 0);
    // A segmentation's margin may reach outside the image, but nothing that was drawn.
    (fits || placed.histogram()[1..] == labels.histogram()[1..]).then_some(placed)
}

/// Places a mask of some of the image's slices, such as a DICOM SEG.
fn slice_by_slice(labels: &Voxels<u8>, from: &Space, shape: [usize; 3], to: &Space) -> Option<Voxels<'static, u8>> {
    let [depth, height, width] = shape;
    let [_, y, x] = to.geometry.direction?;
    let image_slices: Vec<Geometry> = (0..depth).map(|z| to.slice(z).geometry).collect();
    let mut placed = Voxels::filled(shape, 0);
    for z in 0..labels.shape()[0] {
        let mask_slice = from.slice(z).geometry;
        let distance = |z: &usize| {
            let shift = minus(image_slices[*z].origin.unwrap_or_default(), mask_slice.origin.unwrap_or_default());
            dot(shift, cross(x, y)).abs()
        };
        let nearest = (0..depth).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let Some(slice) = on_grid(&labels.slice(z), &mask_slice, [1, height, width], &image_slices[nearest], true)
        else {
            // The image may be stored with another axis across its slices.
            return if from.is_even() { on_grid(labels, &from.fitted(), shape, &to.fitted(), true) } else { None };
        };
        for (held, &label) in placed.values_mut()[nearest * height * width..].iter_mut().zip(slice.values()) {
            *held = label.max(*held);
        }
    }
    Some(placed)
}

fn corners(shape: [usize; 3]) -> [[f64; 3]; 8] {
    from_fn(|corner| from_fn(|axis| ((corner >> axis & 1) * (shape[axis] - 1)) as f64))
}

/// The map as whole steps along distinct axes, if that moves no voxel of `shape` past the tolerance.
fn snapped(map: &Affine, shape: [usize; 3]) -> Option<Affine> {
    let mut exact = Affine { linear: [[0.0; 3]; 3], offset: map.offset.map(f64::round) };
    let mut free = vec![0, 1, 2];
    // An axis of one voxel has no step to compare, and takes the axis that is left.
    let mut axes = [0, 1, 2];
    axes.sort_by_key(|&axis| shape[axis] == 1);
    for from in axes {
        let step = |index: usize| map.linear[free[index]][from].abs();
        let best = (0..free.len()).max_by(|&a, &b| step(a).total_cmp(&step(b)))?;
        let to = free.remove(best);
        exact.linear[to][from] = if shape[from] > 1 && map.linear[to][from] < 0.0 { -1.0 } else { 1.0 };
    }
    let agrees =
        |corner: [f64; 3]| map.point(corner).iter().zip(exact.point(corner)).all(|(a, b)| (a - b).abs() <= TOLERANCE);
    corners(shape).into_iter().all(agrees).then_some(exact)
}

fn describe(shape: [usize; 3], geometry: &Geometry) -> String {
    let rounded = |values: [f64; 3]| values.map(|value| (value * 1e3).round() / 1e3 + 0.0);
    let parts = [
        Some(format!("{} voxels", Shape(shape))),
        geometry.spacing.map(|spacing| format!("spacing {:?} mm", rounded(spacing))),
        geometry.origin.map(|origin| format!("origin {:?}", rounded(origin))),
        geometry.direction.map(|direction| format!("z, y, x along {:?}", direction.map(rounded))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
