//! Puts a mask on its image's grid, exactly or not at all.

use std::array::from_fn;

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Shape, Voxels};

use crate::image::{cross, dot};
use crate::{Fault, Image};

/// How far a mask's voxel may lie from an image's, in voxels. Headers round their numbers.
const TOLERANCE: f64 = 0.1;

pub fn place(mask: &Image, shape: [usize; 3], geometry: &Geometry) -> Result<Voxels<'static, u8>, Fault> {
    let (labels, own_shape) = (mask.labels()?, mask.voxels.shape());
    let refusal = |cause: &str| {
        let (own, other) = (describe(own_shape, &mask.geometry), describe(shape, geometry));
        Fault::content(format!(
            "the mask {cause}; resample it onto the image's grid\n    mask:  {own}\n    image: {other}"
        ))
    };
    let wrong_size = || refusal(&format!("is {} but its image is {}", Shape(own_shape), Shape(shape)));
    let Some(to_image) = voxel_map(&mask.geometry, geometry) else {
        return if own_shape == shape { Ok(labels) } else { Err(wrong_size()) };
    };

    let Some(exact) = snapped(&to_image, own_shape) else {
        return Err(if own_shape == shape { refusal("lies on another grid than its image") } else { wrong_size() });
    };
    if exact == Affine::IDENTITY {
        // The same header with another size is the mark of a mask made for another scan, not of a crop.
        return if own_shape == shape { Ok(labels) } else { Err(wrong_size()) };
    }
    let is_inside = |corner: &[f64; 3]| (0..3).all(|axis| corner[axis] >= 0.0 && corner[axis] < shape[axis] as f64);
    if !corners(own_shape).map(|corner| exact.point(corner)).iter().all(is_inside) {
        return Err(refusal("reaches outside its image"));
    }
    let to_mask = Affine { linear: from_fn(|i| from_fn(|j| exact.linear[j][i])), offset: [0.0; 3] }
        .pinned(exact.offset, [0.0; 3]);
    Ok(Mapping::new(Frame { shape, spacing: None }, to_mask).labels(&labels, Border::Air, 0))
}

fn corners(shape: [usize; 3]) -> [[f64; 3]; 8] {
    from_fn(|corner| from_fn(|axis| ((corner >> axis & 1) * (shape[axis] - 1)) as f64))
}

/// The map from the voxels of one grid to those of another, where both are fully known.
fn voxel_map(from: &Geometry, to: &Geometry) -> Option<Affine> {
    let steps = |geometry: &Geometry| {
        let (spacing, direction) = geometry.spacing.zip(geometry.direction)?;
        Some(from_fn::<_, 3, _>(|axis| direction[axis].map(|part| part * spacing[axis])))
    };
    let (from_steps, to_steps, from_origin, to_origin) = (steps(from)?, steps(to)?, from.origin?, to.origin?);
    let duals: [[f64; 3]; 3] = from_fn(|axis| {
        let normal = cross(to_steps[(axis + 1) % 3], to_steps[(axis + 2) % 3]);
        normal.map(|part| part / dot(normal, to_steps[axis]))
    });
    let shift = from_fn(|i| from_origin[i] - to_origin[i]);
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
