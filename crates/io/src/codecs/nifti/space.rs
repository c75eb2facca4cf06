//! NIfTI's two ways to place a grid, both in RAS: the sform, a matrix, and the qform, a quaternion.

use std::array::from_fn;

use lungaug_core::{Geometry, Warning};

use super::header::{Field, Header};
use crate::error::Fault;
use crate::space::{Space, complete_spacing, is_sheared, no_orientation, unknown_spacing};
use crate::vector::{cross, dot, normal, scaled};

const SCANNER_SPACE: f64 = 1.0;
const MILLIMETRES: f64 = 2.0;

/// The steps along x, y and z, then the origin.
type Columns = [[f64; 3]; 4];

fn swap_ras_and_lps([x, y, z]: [f64; 3]) -> [f64; 3] {
    [-x, -y, z]
}

pub fn read(header: &Header, shape: [usize; 3]) -> Result<(Space, Vec<Warning>), Fault> {
    let unit_code = header.get(Field::Units, 0) as u8 & 7;
    let unit = match unit_code {
        1 => 1000.0,
        3 => 0.001,
        _ => 1.0,
    };
    let is_set = |index| header.get(Field::FormCodes, index) > 0.0 && !header.is_analyze();
    let sform = is_set(1).then(|| from_fn(|column| from_fn(|row| header.get(Field::Sform, row * 4 + column))));
    let qform = is_set(0).then(|| qform(header));
    let pixdim = complete_spacing([3, 2, 1].map(|axis| header.get(Field::Spacing, axis)), shape);
    let columns: Columns = match (sform, qform, pixdim) {
        (Some(columns), ..) | (None, Some(columns), Ok(_)) => columns,
        (None, _, Err(warning)) => return Ok((Space::default(), vec![warning, no_orientation()])),
        (None, None, Ok(spacing)) => {
            // Spacings of 1 with no unit are what writers put where they know none.
            let is_measured = spacing != [1.0; 3] || unit_code != 0;
            return Ok((Space::from_spacing(is_measured.then(|| scaled(spacing, unit))), vec![no_orientation()]));
        }
    };

    let [x, y, mut z, origin] = columns.map(|column| scaled(swap_ras_and_lps(column), unit));
    if z == [0.0; 3] {
        if shape[0] > 1 {
            return Ok((Space::default(), vec![unknown_spacing("its affine has no step along z"), no_orientation()]));
        }
        z = normal(x, y);
    }
    let space = Space::from_steps([z, y, x], Some(origin))?;
    let differs =
        |qform: Columns| qform.as_flattened().iter().zip(columns.as_flattened()).any(|(a, b)| (a - b).abs() > 0.01);
    let warning =
        Warning::new("qform_sform_differ", "its qform and sform disagree; the sform is used, as nibabel does");
    let is_doubtful = qform.is_some_and(differs) && !is_sheared(&space.geometry);
    Ok((space, is_doubtful.then_some(warning).into_iter().collect()))
}

fn qform(header: &Header) -> Columns {
    let [b, c, d, x, y, z] = from_fn(|index| header.get(Field::Qform, index));
    // In single precision, a rotation by 180 degrees leaves a rounding error where the real part should be 0.
    let real_squared = 1.0 - b * b - c * c - d * d;
    let is_half_rotation = real_squared < 1e-7;
    let a = if is_half_rotation { 0.0 } else { real_squared.sqrt() };
    let length = if is_half_rotation { (1.0 - real_squared).sqrt() } else { 1.0 };
    let axis = [b, c, d].map(|part| part / length);
    let column = |index: usize| {
        let spacing = Some(header.get(Field::Spacing, index + 1).abs()).filter(|mm| mm.is_normal()).unwrap_or(1.0);
        let sign = if index == 2 && header.get(Field::Spacing, 0) < 0.0 { -1.0 } else { 1.0 };
        let vector: [f64; 3] = from_fn(|i| if i == index { spacing * sign } else { 0.0 });
        let once = cross(axis, vector);
        let twice = cross(axis, once);
        from_fn(|i| vector[i] + 2.0 * (a * once[i] + twice[i]))
    };
    [column(0), column(1), column(2), [x, y, z]]
}

pub fn set_geometry(header: &mut Header, geometry: &Geometry) {
    let [dz, dy, dx] = geometry.spacing.unwrap_or([1.0; 3]);
    header.set(Field::Spacing, &[1.0, dx, dy, dz, 1.0, 1.0, 1.0, 1.0]);
    header.set(Field::Units, &[if geometry.spacing.is_some() { MILLIMETRES } else { 0.0 }]);
    let Some([z, y, x]) = geometry.direction.map(|direction| direction.map(swap_ras_and_lps)) else { return };
    let origin = swap_ras_and_lps(geometry.origin.unwrap_or_default());
    header.set(
        Field::Sform,
        from_fn::<_, 3, _>(|row| [x[row] * dx, y[row] * dy, z[row] * dz, origin[row]]).as_flattened(),
    );

    // A quaternion cannot hold a shear. ITK refuses a sheared sform alone, so the qform has the slices stacked upright.
    let upright = normal(x, y);
    let rise = dot(upright, z);
    header.set(Field::FormCodes, &[SCANNER_SPACE; 2]);
    header.set(Field::Spacing, &[rise.signum(), dx, dy, dz * rise.abs()]);
    header.set(Field::Qform, &[quaternion([x, cross(upright, x), upright]), origin].concat());
}

/// The vector part of the rotation with these columns, whose real part is not negative.
fn quaternion([x, y, z]: [[f64; 3]; 3]) -> [f64; 3] {
    // Row i is the quaternion times four times its part i. The longest row loses the least to rounding.
    let rows = [
        [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
        [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
        [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
        [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
    ];
    let best = (0..4).fold(0, |best, i| if rows[i][i] > rows[best][best] { i } else { best });
    let scale = if rows[best][0] < 0.0 { -0.5 } else { 0.5 } / rows[best][best].sqrt();
    from_fn(|i| rows[best][i + 1] * scale)
}
