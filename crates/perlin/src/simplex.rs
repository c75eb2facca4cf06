//! `noise::Simplex` evaluated over a whole grid.
//!
//! Simplex noise is a sum of radial kernels ("bumps"), one at each vertex of a skewed lattice. Where a bump covers many
//! voxels, the `noise` crate gives only its gradient, and the bump is rasterised ("painted") with SIMD. Otherwise the
//! crate is called for each voxel.

use std::array::from_fn;
use std::sync::LazyLock;

use lungaug_core::simd::{LANES, Simd, SimdBase, SimdFloat, load, ramp, store};
use lungaug_core::{Voxels, vectorised};
use noise::{NoiseFn, Simplex};

/// The lattice's gradients repeat after this many units.
pub(crate) const PERIOD: f64 = 256.0;
/// With fewer voxels to a unit than this, calling `noise` for each voxel is faster than painting.
const SMALLEST_PAINTED: f64 = 3.0;
/// The radius of a bump, in units of noise.
const RADIUS: f64 = std::f64::consts::FRAC_1_SQRT_2;

static SIMPLEX: LazyLock<Simplex> = LazyLock::new(Simplex::default);

/// Layers of noise, each of half the size of the one before.
#[derive(Clone, Copy, Debug)]
pub struct Octaves {
    /// The number of octaves.
    pub count: usize,
    /// Each octave's amplitude as a fraction of the one before.
    pub persistence: f32,
}

/// Simplex noise on a grid, with `size` voxels to a unit along each axis and the first voxel at `offset` units. One
/// octave stays within about ±0.6. One size may be 0: the noise is then 2D, and constant along that axis.
pub fn simplex_noise(shape: [usize; 3], size: [f64; 3], offset: [f64; 3], octaves: Octaves) -> Voxels<'static, f32> {
    // The constant axis, if there is one, is put first.
    let constant_axis = size.iter().position(|&size| size <= 0.0);
    let order = match constant_axis {
        Some(1) => [1, 0, 2],
        Some(2) => [2, 0, 1],
        _ => [0, 1, 2],
    };
    let [depth, height, width] = order.map(|axis| if constant_axis == Some(axis) { 1 } else { shape[axis] });
    let mut canvas = Canvas { shape: [depth, height, width], values: vec![0.0; depth * height * width + LANES] };
    for octave in 0..octaves.count as i32 {
        let layer = Layer {
            first_axis: usize::from(constant_axis.is_some()),
            size: order
                .map(|axis| if constant_axis == Some(axis) { 1.0 } else { (size[axis] / 2f64.powi(octave)).max(1e-3) }),
            offset: order
                .map(|axis| if constant_axis == Some(axis) { 0.0 } else { offset[axis] % PERIOD * 2f64.powi(octave) }),
            amplitude: octaves.persistence.powi(octave),
        };
        if layer.size[layer.first_axis..].iter().all(|&size| size >= SMALLEST_PAINTED) {
            vectorised!(simd => layer.paint(simd, &mut canvas));
        } else {
            layer.sample(&mut canvas);
        }
    }
    canvas.values.truncate(depth * height * width);
    match constant_axis {
        Some(axis) if shape[axis] > 1 => {
            Voxels::from_fn(shape, |at| canvas.values[at[order[1]] * width + at[order[2]]])
        }
        _ => Voxels::new(shape, canvas.values),
    }
}

/// The output grid. It has a spare vector at its end, so that painting needs no partial stores.
struct Canvas {
    shape: [usize; 3],
    values: Vec<f32>,
}

/// One octave of noise.
struct Layer {
    /// 1 for 2D noise, which ignores axis 0.
    first_axis: usize,
    /// Voxels to a unit of noise.
    size: [f64; 3],
    /// Where the first voxel lies, in units of noise.
    offset: [f64; 3],
    amplitude: f32,
}

impl Layer {
    fn at(&self, [z, y, x]: [f64; 3]) -> f64 {
        if self.first_axis == 0 { SIMPLEX.get([x, y, z]) } else { SIMPLEX.get([x, y]) }
    }

    /// Adds the octave by calling `noise` for each voxel.
    fn sample(&self, canvas: &mut Canvas) {
        let point = |voxel: [usize; 3]| from_fn(|axis| self.offset[axis] + voxel[axis] as f64 / self.size[axis]);
        let noise = Voxels::from_fn(canvas.shape, |voxel| self.at(point(voxel)) as f32);
        for (value, noise) in canvas.values.iter_mut().zip(noise.values()) {
            *value += self.amplitude * noise;
        }
    }

    /// Adds the octave by painting every bump that reaches the canvas.
    #[inline(always)]
    fn paint<S: Simd>(&self, simd: S, canvas: &mut Canvas) {
        let rank = (3 - self.first_axis) as f64;
        let skew = ((rank + 1.0).sqrt() - 1.0) / rank;
        let unskew = (1.0 - (rank + 1.0).sqrt().recip()) / rank;
        let sheared = |point: [f64; 3], by: f64| -> [f64; 3] {
            let sum: f64 = point.iter().sum();
            from_fn(|axis| if axis < self.first_axis { 0.0 } else { point[axis] + by * sum })
        };
        let far_corner = from_fn(|axis| self.offset[axis] + (canvas.shape[axis] - 1) as f64 / self.size[axis]);
        let low = sheared(self.offset, skew);
        let high = sheared(far_corner, skew);
        let [along_z, along_y, along_x] = from_fn(|axis| low[axis].floor() as i64..=high[axis].ceil() as i64);
        for k in along_z {
            for j in along_y.clone() {
                for i in along_x.clone() {
                    self.paint_bump(simd, canvas, sheared([k as f64, j as f64, i as f64], -unskew));
                }
            }
        }
    }

    #[inline(always)]
    fn paint_bump<S: Simd>(&self, simd: S, canvas: &mut Canvas, vertex: [f64; 3]) {
        let centre: [f64; 3] = from_fn(|axis| (vertex[axis] - self.offset[axis]) * self.size[axis]);
        let [along_z, along_y, along_x] = from_fn(|axis| {
            let reach = RADIUS * self.size[axis];
            (centre[axis] - reach).ceil() as usize..((centre[axis] + reach + 1.0) as usize).min(canvas.shape[axis])
        });
        if along_z.is_empty() || along_y.is_empty() || along_x.is_empty() {
            return;
        }
        // No other bump reaches a vertex, and there its own falloff is 3.
        const NUDGE: f64 = 1e-5;
        let gradient: [f32; 3] = from_fn(|axis| {
            let nudged = from_fn(|i| vertex[i] + if i == axis { NUDGE } else { 0.0 });
            if axis < self.first_axis { 0.0 } else { (self.at(nudged) / (3.0 * NUDGE)) as f32 * self.amplitude }
        });
        let per_voxel = self.size.map(f64::recip);
        let distance = |axis: usize, voxel: usize| ((voxel as f64 - centre[axis]) * per_voxel[axis]) as f32;
        for x in along_x.clone().step_by(LANES) {
            let dx = ramp(simd).mul_add(per_voxel[2] as f32, distance(2, x));
            // Lanes past the row's end belong to the next row, and get no falloff.
            let falloff_x = (dx * -2.0).mul_add(dx, 1.0).min((ramp(simd) - (along_x.end - x) as f32) * -1.0);
            for z in along_z.clone() {
                for y in along_y.clone() {
                    let dz = distance(0, z);
                    let dy = distance(1, y);
                    let t = (falloff_x - 2.0 * (dz * dz + dy * dy)).max(0.0);
                    let rise = dx.mul_add(gradient[2], dz * gradient[0] + dy * gradient[1]);
                    let run = &mut canvas.values[(z * canvas.shape[1] + y) * canvas.shape[2] + x..];
                    store((t * t * t.mul_add(t, 2.0)).mul_add(rise, load(simd, run)), run);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::simd::{levels, with_level};

    use super::*;

    #[test]
    fn painting_agrees_with_the_noise_crate() {
        let offset = [17.3, 201.9, 0.4];
        for (shape, size) in [
            ([1, 20, 20], [0.0, 20.0, 20.0]),
            ([1, 61, 7], [0.0, 7.5, 9.0]),
            ([9, 21, 35], [6.0, 11.0, 13.0]),
            ([8, 3, 19], [7.0, 0.0, 8.0]),
        ] {
            let octave = |voxel: [usize; 3], zoom: f64| {
                let axes = (0..3).rev().filter(|&axis| size[axis] > 0.0);
                match axes.map(|axis| (offset[axis] + voxel[axis] as f64 / size[axis]) * zoom).collect::<Vec<_>>()[..] {
                    [x, y] => SIMPLEX.get([x, y]),
                    [x, y, z] => SIMPLEX.get([x, y, z]),
                    _ => unreachable!(),
                }
            };
            let expected =
                Voxels::from_fn(shape, |at| octave(at, 1.0) + 0.5 * octave(at, 2.0) + 0.25 * octave(at, 4.0));
            for (name, level) in levels() {
                let found =
                    with_level(level, || simplex_noise(shape, size, offset, Octaves { count: 3, persistence: 0.5 }));
                let close = found.values().iter().zip(expected.values()).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5);
                assert!(close, "{shape:?} on {name}");
            }
        }
    }

    #[test]
    #[ignore = "a benchmark, which `cargo xtask bench` runs"]
    fn speed_of_painting_and_the_noise_crate() {
        for size in [2.0, 3.0, 5.0, 20.0] {
            let layer = Layer { first_axis: 1, size: [1.0, size, size], offset: [0.0, 3.3, 4.4], amplitude: 1.0 };
            let mut canvas = Canvas { shape: [1, 512, 512], values: vec![0.0; 512 * 512 + LANES] };
            let start = std::time::Instant::now();
            layer.sample(&mut canvas);
            let sampled = start.elapsed();
            vectorised!(simd => layer.paint(simd, &mut canvas));
            println!("512x512 at size {size}: painted {:?}, noise crate {sampled:?}", start.elapsed() - sampled);
        }
    }
}
