//! Matrix products between a panel of columns (tiles or pixels) and filters. A block of results stays in registers, so
//! its size follows the instruction set. The order of each sum does not.
//!
//! Filters are squares of 16 lines: one line of outputs for each input lane. The square that leads from input block `i`
//! to output block `o` starts at line `(i * output blocks + o) * pitch`.

use std::ops::Range;

use lungaug_core::simd::{LANES, Line, Simd, SimdBase, SimdFloat, Vector, splat};
use lungaug_network::WriteMode;

use crate::features::store;
use crate::prefetch::SquarePrefetcher;

/// Columns are multiplied in groups of this many, and what is left in fours.
pub const GROUP: usize = 12;
const TAIL: usize = 4;
/// The most columns in a panel.
pub const PANEL: usize = 4 * GROUP;

/// One block of channels of a panel: a line for each column.
pub type Columns = [Line; PANEL];

/// Packed filters or their gradient, laid out as the module's header says.
#[derive(Clone, Copy)]
pub struct Squares<Lines> {
    pub lines: Lines,
    /// The number of lines from one square to the next.
    pub pitch: usize,
}

/// Whether the processor has 32 registers of a whole line each.
#[inline(always)]
pub fn has_avx512_registers<S: Simd>() -> bool {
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

/// For the first `count` columns and each output, the sum over input channels of input times filter.
#[inline(always)]
pub fn outputs<S: Simd>(
    simd: S,
    inputs: &[Columns],
    filters: Squares<&[Line]>,
    count: usize,
    outs: &mut [Columns],
    mut upcoming: SquarePrefetcher,
) {
    let grouped = (count + TAIL - 1) / GROUP * GROUP;
    let paired = if has_avx512_registers::<S>() { outs.len() / 2 * 2 } else { 0 };
    for block in (0..paired).step_by(2) {
        output_blocks::<S, GROUP, 2>(simd, inputs, filters, 0..grouped, block, outs, &mut upcoming);
        output_blocks::<S, TAIL, 2>(simd, inputs, filters, grouped..count, block, outs, &mut upcoming);
    }
    for block in paired..outs.len() {
        if has_avx512_registers::<S>() {
            output_blocks::<S, GROUP, 1>(simd, inputs, filters, 0..grouped, block, outs, &mut upcoming);
        } else {
            output_blocks::<S, { GROUP / 2 }, 1>(simd, inputs, filters, 0..grouped, block, outs, &mut upcoming);
        }
        output_blocks::<S, TAIL, 1>(simd, inputs, filters, grouped..count, block, outs, &mut upcoming);
    }
}

/// [`outputs`] for some columns and `BLOCKS` output blocks, `ROWS` columns at a time.
#[inline(always)]
fn output_blocks<S: Simd, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    inputs: &[Columns],
    Squares { lines: filters, pitch }: Squares<&[Line]>,
    Range { start: mut first, end }: Range<usize>,
    out_block: usize,
    outs: &mut [Columns],
    upcoming: &mut SquarePrefetcher,
) {
    while first < end {
        let mut sums = [[splat(simd, 0.0); BLOCKS]; ROWS];
        for (block, input) in inputs.iter().enumerate() {
            upcoming.advance(simd, ROWS * BLOCKS);
            let input = &input[first..][..ROWS];
            let mut squares = [filters; BLOCKS];
            for (j, square) in squares.iter_mut().enumerate() {
                *square = &filters[(block * outs.len() + out_block + j) * pitch..][..LANES];
            }
            for lane in 0..LANES {
                add_outer(
                    &mut sums,
                    #[inline(always)]
                    |i| input[i].0[lane],
                    #[inline(always)]
                    |j| squares[j][lane].get(simd),
                );
            }
        }
        for (j, out) in outs[out_block..][..BLOCKS].iter_mut().enumerate() {
            for (i, line) in out[first..][..ROWS].iter_mut().enumerate() {
                line.set(sums[i][j]);
            }
        }
        first += ROWS;
    }
}

/// Where [`filter_gradients`] writes.
pub struct Totals<'a> {
    pub squares: Squares<&'a mut [Line]>,
    pub mode: WriteMode,
    pub upcoming: SquarePrefetcher,
}

/// The gradient of the filters: for each input lane and each output, the sum over the first `count` columns of input
/// times gradient.
#[inline(always)]
pub fn filter_gradients<S: Simd>(
    simd: S,
    inputs: &[Columns],
    out_gradients: &[Columns],
    count: usize,
    mut totals: Totals,
) {
    let paired = if has_avx512_registers::<S>() { out_gradients.len() / 2 * 2 } else { 0 };
    for block in (0..paired).step_by(2) {
        gradient_blocks::<S, 8, 2>(simd, inputs, out_gradients, count, block, &mut totals);
    }
    for block in paired..out_gradients.len() {
        if has_avx512_registers::<S>() {
            gradient_blocks::<S, 16, 1>(simd, inputs, out_gradients, count, block, &mut totals);
        } else {
            gradient_blocks::<S, 4, 1>(simd, inputs, out_gradients, count, block, &mut totals);
        }
    }
}

/// [`filter_gradients`] for `BLOCKS` output blocks, `ROWS` input channels at a time.
#[inline(always)]
fn gradient_blocks<S: Simd, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    inputs: &[Columns],
    all_gradients: &[Columns],
    count: usize,
    out_block: usize,
    Totals { squares: Squares { lines: totals, pitch }, mode, upcoming }: &mut Totals,
) {
    let gradients = &all_gradients[out_block..][..BLOCKS];
    for (block, input) in inputs.iter().enumerate() {
        for part in 0..LANES / ROWS {
            upcoming.advance(simd, count * ROWS * BLOCKS / LANES);
            let mut sums = [[splat(simd, 0.0); BLOCKS]; ROWS];
            for column in 0..count.min(PANEL) {
                let lanes = &input[column].0[part * ROWS..][..ROWS];
                add_outer(
                    &mut sums,
                    #[inline(always)]
                    |i| lanes[i],
                    #[inline(always)]
                    |j| gradients[j][column].get(simd),
                );
            }
            #[expect(clippy::needless_range_loop, reason = "it walks columns")]
            for j in 0..BLOCKS {
                let square = (block * all_gradients.len() + out_block + j) * *pitch;
                for (i, total) in totals[square + part * ROWS..][..ROWS].iter_mut().enumerate() {
                    store(*mode, sums[i][j], total);
                }
            }
        }
    }
}
