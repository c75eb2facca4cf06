//! The matrix products at one point. A block of results stays in registers, so its size follows the instruction set.
//! The order of each sum does not.

use std::array::from_fn;

use lungaug_core::simd::{LANES, Line, Simd, SimdBase, SimdFloat, Vector, splat};

/// Tiles are multiplied in groups of this many, or of a divisor.
pub const GROUP: usize = 12;

/// Whether the processor has 32 registers of a whole line each.
#[inline(always)]
fn is_wide<S: Simd>() -> bool {
    S::f32s::LEN == LANES
}

/// `sums[i][j] += scalar(i) * vectors[j]`.
#[inline(always)]
fn add_outer<S: Simd, const ROWS: usize, const BLOCKS: usize>(
    sums: &mut [[Vector<S>; BLOCKS]; ROWS],
    scalar: impl Fn(usize) -> f32,
    vector: impl Fn(usize) -> Vector<S>,
) {
    let mut vectors = [vector(0); BLOCKS];
    for (j, value) in vectors.iter_mut().enumerate() {
        *value = vector(j);
    }
    for (i, row) in sums.iter_mut().enumerate() {
        for (sum, vector) in row.iter_mut().zip(vectors) {
            *sum = vector.mul_add(scalar(i), *sum);
        }
    }
}

/// For the first `tiles` tiles and each output, the sum over input channels of input times filter.
#[inline(always)]
pub fn outputs<'f, S: Simd, const N: usize>(
    simd: S,
    inputs: &[[Line; N]],
    filters: impl Fn(usize) -> &'f [Line],
    tiles: usize,
    outs: &mut [[Line; N]],
) {
    let paired = if is_wide::<S>() { outs.len() / 2 * 2 } else { 0 };
    for block in (0..paired).step_by(2) {
        output_blocks::<S, N, GROUP, 2>(simd, inputs, from_fn(|j| filters(block + j)), tiles, &mut outs[block..]);
    }
    for block in paired..outs.len() {
        if is_wide::<S>() {
            output_blocks::<S, N, GROUP, 1>(simd, inputs, [filters(block)], tiles, &mut outs[block..]);
        } else {
            output_blocks::<S, N, { GROUP / 2 }, 1>(simd, inputs, [filters(block)], tiles, &mut outs[block..]);
        }
    }
}

#[inline(always)]
fn output_blocks<S: Simd, const N: usize, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    inputs: &[[Line; N]],
    filters: [&[Line]; BLOCKS],
    tiles: usize,
    outs: &mut [[Line; N]],
) {
    let filters = filters.map(|lines| &lines.as_chunks::<LANES>().0[..inputs.len()]);
    for first in (0..tiles).step_by(ROWS) {
        let mut sums = [[splat(simd, 0.0); BLOCKS]; ROWS];
        for (block, input) in inputs.iter().enumerate() {
            let input = &input[first..][..ROWS];
            #[expect(clippy::needless_range_loop, reason = "the lane indexes every tile and every filter")]
            for lane in 0..LANES {
                add_outer(
                    &mut sums,
                    #[inline(always)]
                    |i| input[i].0[lane],
                    #[inline(always)]
                    |j| filters[j][block][lane].get(simd),
                );
            }
        }
        for (j, out) in outs[..BLOCKS].iter_mut().enumerate() {
            for (i, line) in out[first..][..ROWS].iter_mut().enumerate() {
                line.set(sums[i][j]);
            }
        }
    }
}

/// Adds, for each input lane and each output, the sum over the first `tiles` tiles of input times gradient. The sums
/// of one block of outputs start `pitch` lines after those of the block before.
#[inline(always)]
pub fn add_filter_gradients<S: Simd, const N: usize>(
    simd: S,
    inputs: &[[Line; N]],
    gradients: &[[Line; N]],
    tiles: usize,
    (totals, pitch): (&mut [Line], usize),
) {
    let paired = if is_wide::<S>() { gradients.len() / 2 * 2 } else { 0 };
    for block in (0..paired).step_by(2) {
        gradient_blocks::<S, N, 8, 2>(simd, inputs, &gradients[block..], tiles, &mut totals[block * pitch..], pitch);
    }
    for block in paired..gradients.len() {
        let (gradients, totals) = (&gradients[block..], &mut totals[block * pitch..]);
        if is_wide::<S>() {
            gradient_blocks::<S, N, 16, 1>(simd, inputs, gradients, tiles, totals, pitch);
        } else {
            gradient_blocks::<S, N, 4, 1>(simd, inputs, gradients, tiles, totals, pitch);
        }
    }
}

#[inline(always)]
fn gradient_blocks<S: Simd, const N: usize, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    inputs: &[[Line; N]],
    gradients: &[[Line; N]],
    tiles: usize,
    totals: &mut [Line],
    pitch: usize,
) {
    let gradients = &gradients[..BLOCKS];
    for (block, input) in inputs.iter().enumerate() {
        for part in 0..LANES / ROWS {
            let mut sums = [[splat(simd, 0.0); BLOCKS]; ROWS];
            for tile in 0..tiles.min(N) {
                let lanes = &input[tile].0[part * ROWS..][..ROWS];
                add_outer(
                    &mut sums,
                    #[inline(always)]
                    |i| lanes[i],
                    #[inline(always)]
                    |j| gradients[j][tile].get(simd),
                );
            }
            for j in 0..BLOCKS {
                for (i, total) in totals[j * pitch + block * LANES + part * ROWS..][..ROWS].iter_mut().enumerate() {
                    total.set(total.get(simd) + sums[i][j]);
                }
            }
        }
    }
}
