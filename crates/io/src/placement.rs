//! Puts a mask on its image's grid, exactly or not at all.

use std::array::from_fn;

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Shape, Voxels};

use crate::space::{cross, dot, minus, steps};
use crate::{Fault, Image, ReadOptions, Space};

/// How far a mask's voxel may lie from an image's, in voxels. Headers round their numbers.
const TOLERANCE: f64 = 0.1;

impl Image {
    /// This mask's labels on the grid of an image. It may have another axis order or direction, or cover only a block.
    pub fn labels_on(
        &self,
        shape: [usize; 3],
        space: &Space,
        read_options: &ReadOptions,
    ) -> Result<Voxels<'static, u8>, Fault> {
        let (labels, own_shape) = (self.labels(read_options)?, self.voxels.shape());
        let is_comparable = voxel_map(&self.space.geometry, &space.geometry).is_some();
        if !is_comparable && own_shape == shape {
            return Ok(labels);
        }
        // Segmentation formats crop to what was drawn. In others, the same corner with another size is another scan's.
        let may_end_early = !self.segments.is_empty();
        let on_grid = |geometry: Geometry| on_grid(&labels, &self.space.fitted(), shape, &geometry, may_end_early);
        let has_own_slices = !self.space.slice_positions.is_empty() || !space.is_even() && own_shape[0] != shape[0];
        // Tools that read a tilted or uneven series put its masks on an even grid, with the shear or without.
        let placed = if has_own_slices {
            slice_by_slice(&labels, &self.space, shape, space)
        } else {
            on_grid(space.fitted()).or_else(|| on_grid(space.geometry))
        };
        placed.ok_or_else(|| {
            let sizes = format!("is {} but its image is {}", Shape(own_shape), Shape(shape));
            let cause = if own_shape == shape { "lies on another grid than its image" } else { &sizes };
            let (own, other) = (describe(own_shape, &self.space.geometry), describe(shape, &space.geometry));
            Fault::content(format!(
                "the mask {cause}; resample it onto the image's grid\n    mask:  {own}\n    image: {other}"
            ))
        })
    }
}

fn on_grid(
    labels: &Voxels<u8>,
    from: &Geometry,
    shape: [usize; 3],
    to: &Geometry,
    may_end_early: bool,
) -> Option<Voxels<'static, u8>> {
    let exact = snapped(&voxel_map(from, to)?, labels.shape())?;
    let is_inside = |corner: &[f64; 3]| (0..3).all(|axis| corner[axis] >= 0.0 && corner[axis] < shape[axis] as f64);
    let fits = corners(labels.shape()).map(|corner| exact.point(corner)).iter().all(is_inside);
    if exact == Affine::IDENTITY && labels.shape() != shape && !may_end_early || !fits && !may_end_early {
        return None;
    }
    let to_mask = Affine { linear: from_fn(|i| from_fn(|j| exact.linear[j][i])), offset: [0.0; 3] }
        .pinned(exact.offset, [0.0; 3]);
    let placed = Mapping::new(Frame { shape, spacing: None }, to_mask).labels(labels, Border::Air, 0);
    // A segmentation's margin may reach outside the image, but nothing that was drawn.
    (fits || placed.histogram()[1..] == labels.histogram()[1..]).then_some(placed)
}

/// For a mask of some of the image's slices, such as a DICOM SEG.
fn slice_by_slice(labels: &Voxels<u8>, from: &Space, shape: [usize; 3], to: &Space) -> Option<Voxels<'static, u8>> {
    let ([_, height, width], [_, y, x]) = (shape, to.geometry.direction?);
    let targets: Vec<Geometry> = (0..shape[0]).map(|z| to.slice(z).geometry).collect();
    let mut placed = Voxels::filled(shape, 0);
    for z in 0..labels.shape()[0] {
        let own = from.slice(z).geometry;
        let distance = |z: &usize| {
            dot(minus(targets[*z].origin.unwrap_or_default(), own.origin.unwrap_or_default()), cross(x, y)).abs()
        };
        let nearest = (0..shape[0]).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let Some(slice) = on_grid(&labels.slice(z), &own, [1, height, width], &targets[nearest], true) else {
            // The image may be stored with another axis across its slices.
            return from.is_even().then(|| on_grid(labels, &from.fitted(), shape, &to.fitted(), true))?;
        };
        let target = &mut placed.values_mut()[nearest * height * width..];
        target.iter_mut().zip(slice.values()).for_each(|(held, &label)| *held = label.max(*held));
    }
    Some(placed)
}

fn corners(shape: [usize; 3]) -> [[f64; 3]; 8] {
    from_fn(|corner| from_fn(|axis| ((corner >> axis & 1) * (shape[axis] - 1)) as f64))
}

/// The map from the voxels of one grid to those of another, where both are fully known.
pub fn voxel_map(from: &Geometry, to: &Geometry) -> Option<Affine> {
    let (from_steps, to_steps, shift) = (steps(from)?, steps(to)?, minus(from.origin?, to.origin?));
    let duals: [[f64; 3]; 3] = from_fn(|axis| {
        let normal = cross(to_steps[(axis + 1) % 3], to_steps[(axis + 2) % 3]);
        normal.map(|part| part / dot(normal, to_steps[axis]))
    });
    Some(Affine {
        linear: duals.map(|dual| from_steps.map(|step| dot(dual, step))),
        offset: duals.map(|dual| dot(dual, shift)),
    })
}

/// The map as whole steps along distinct axes, if that moves no voxel of `shape` past the tolerance.
fn snapped(map: &Affine, shape: [usize; 3]) -> Option<Affine> {
    let mut exact = Affine { linear: [[0.0; 3]; 3], offset: map.offset.map(f64::round) };
    let mut free = vec![0, 1, 2];
    // An axis of one voxel has no step to compare, and takes the axis that is left.
    let mut axes = [0, 1, 2];
    axes.sort_by_key(|&axis| shape[axis] == 1);
    for from in axes {
        let best = (0..free.len())
            .max_by(|&a, &b| map.linear[free[a]][from].abs().total_cmp(&map.linear[free[b]][from].abs()))?;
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
