//! Transposes 32 lines of an array into a panel, in which each SIMD lane holds one line, and back.
//!
//! Full 16x16 tiles have a branch of their own, which keeps them in registers.

use lungaug_core::simd::{LANES, Simd, load, load_partial, splat, store, store_first, transpose};

use super::complex::Slot;

pub const LINES: usize = 2 * LANES;

/// Up to [`LINES`] neighbouring lines at the start of an array.
#[derive(Clone, Copy)]
pub struct Lines {
    pub count: usize,
    /// The distance between the values of one line. Where it is 1, lines are rows and follow each other.
    pub stride: usize,
}

impl Lines {
    /// Puts value `i` of each line in `panel[slots[i]]`.
    #[inline(always)]
    pub fn gather<S: Simd>(self, simd: S, values: &[f32], slots: &[usize], panel: &mut [Slot]) {
        if self.stride > 1 {
            // Spare lanes take whatever follows: it is finite, and it is never written back.
            for (i, &slot) in slots.iter().enumerate() {
                let run = &values[i * self.stride..];
                if let Some(run) = run.first_chunk::<LINES>().filter(|_| self.count == LINES) {
                    panel[slot] = bytemuck::cast(*run);
                    continue;
                }
                panel[slot][0].set(load_partial(simd, run, 0.0));
                panel[slot][1].set(if self.count > LANES {
                    load_partial(simd, &run[LANES..], 0.0)
                } else {
                    splat(simd, 0.0)
                });
            }
            return;
        }
        for part in 0..2 {
            let rows = self.count.saturating_sub(part * LANES);
            for (tile, tile_slots) in slots.chunks(LANES).enumerate() {
                let mut vectors = [splat(simd, 0.0); LANES];
                let start = part * LANES * slots.len() + tile * LANES;
                if let Some(tile_slots) = tile_slots.as_array::<LANES>().filter(|_| rows >= LANES) {
                    for (row, vector) in vectors.iter_mut().enumerate() {
                        *vector = load(simd, &values[start + row * slots.len()..]);
                    }
                    let columns = transpose(vectors);
                    for i in 0..LANES {
                        panel[tile_slots[i]][part].set(columns[i]);
                    }
                    continue;
                }
                for (row, vector) in vectors.iter_mut().enumerate().take(rows) {
                    *vector = load_partial(simd, &values[start + row * slots.len()..], 0.0);
                }
                let columns = transpose(vectors);
                for (i, column) in columns.iter().enumerate() {
                    if let Some(&slot) = tile_slots.get(i) {
                        panel[slot][part].set(*column);
                    }
                }
            }
        }
    }

    /// The reverse of [`gather`](Self::gather).
    #[inline(always)]
    pub fn scatter<S: Simd>(self, simd: S, values: &mut [f32], slots: &[usize], panel: &[Slot]) {
        if self.stride > 1 {
            for (i, &slot) in slots.iter().enumerate() {
                let run = &mut values[i * self.stride..];
                if let Some(run) = run.first_chunk_mut::<LINES>().filter(|_| self.count == LINES) {
                    *run = bytemuck::cast(panel[slot]);
                    continue;
                }
                store_first(panel[slot][0].get(simd), run, self.count);
                if self.count > LANES {
                    store_first(panel[slot][1].get(simd), &mut run[LANES..], self.count - LANES);
                }
            }
            return;
        }
        for part in 0..self.count.div_ceil(LANES) {
            let rows = self.count - part * LANES;
            for (tile, tile_slots) in slots.chunks(LANES).enumerate() {
                let mut vectors = [splat(simd, 0.0); LANES];
                let start = part * LANES * slots.len() + tile * LANES;
                if let Some(tile_slots) = tile_slots.as_array::<LANES>().filter(|_| rows >= LANES) {
                    for i in 0..LANES {
                        vectors[i] = panel[tile_slots[i]][part].get(simd);
                    }
                    for (row, vector) in transpose(vectors).iter().enumerate() {
                        store(*vector, &mut values[start + row * slots.len()..]);
                    }
                    continue;
                }
                for (i, vector) in vectors.iter_mut().enumerate() {
                    if let Some(&slot) = tile_slots.get(i) {
                        *vector = panel[slot][part].get(simd);
                    }
                }
                let transposed = transpose(vectors);
                for (row, vector) in transposed.iter().enumerate() {
                    if row < rows {
                        store_first(*vector, &mut values[start + row * slots.len()..], tile_slots.len());
                    }
                }
            }
        }
    }
}
