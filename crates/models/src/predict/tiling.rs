//! How a slice is cut into tiles, and how much each tile counts where several overlap.

use std::f32::consts::FRAC_PI_2;

/// A network that takes any size gets whole slices up to this side, which bounds its memory.
const LARGEST_SIDE: usize = 1024;

/// The tiles along one axis.
pub struct Axis {
    pub side: usize,
    /// Each tile's start, and the weight of each of its pixels that lie within the slice. A pixel's weights add up to 1.
    pub tiles: Vec<(usize, Vec<f32>)>,
}

impl Axis {
    /// Tiles of one side. The last may reach past the end.
    pub fn fixed(len: usize, side: usize, overlap: f64) -> Self {
        Self::new(len, side, side - shared(side, overlap))
    }

    /// As few tiles as can be. They start on multiples of `grain`, so that pooling treats a pixel alike in all.
    pub fn fitted(len: usize, overlap: f64, grain: usize) -> Self {
        if len <= LARGEST_SIDE {
            return Self::new(len, len, len);
        }
        let shared = shared(LARGEST_SIDE, overlap);
        let count = (len - shared).div_ceil(LARGEST_SIDE - shared);
        let stride = (len - shared).div_ceil(count).next_multiple_of(grain);
        Self::new(len, stride + shared, stride)
    }

    fn new(len: usize, side: usize, stride: usize) -> Self {
        let fade = (side - stride).min(side / 2).max(1) as f32;
        let weight = |at: usize| (((at.min(side - 1 - at) as f32 + 0.5) / fade).min(1.0) * FRAC_PI_2).sin().powi(2);
        let starts = (0..=len.saturating_sub(side).div_ceil(stride)).map(|number| number * stride);
        let mut tiles: Vec<(usize, Vec<f32>)> =
            starts.map(|start| (start, (0..side.min(len - start)).map(weight).collect())).collect();
        let mut totals = vec![0.0; len];
        for (start, weights) in &tiles {
            totals[*start..].iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
        }
        for (start, weights) in &mut tiles {
            weights.iter_mut().zip(&totals[*start..]).for_each(|(weight, total)| *weight /= total);
        }
        Self { side, tiles }
    }
}

fn shared(side: usize, overlap: f64) -> usize {
    ((side as f64 * overlap).round() as usize).min(side - 1)
}

/// One pass of the network over one square of one slice.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub slice: usize,
    /// Its place along y and x.
    pub places: [&'a (usize, Vec<f32>); 2],
    pub sides: [usize; 2],
    /// Whether the network sees it mirrored along y and x.
    pub flipped: [bool; 2],
}

impl Tile<'_> {
    /// The part of each row of a slice of `width` that it covers.
    pub fn rows(&self, width: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let [(top, down), (left, across)] = self.places;
        (*top..top + down.len()).map(move |y| y * width + left..y * width + left + across.len())
    }

    fn seen_row(&self, y: usize) -> std::ops::Range<usize> {
        let y = if self.flipped[0] { self.sides[0] - 1 - y } else { y };
        y * self.sides[1]..(y + 1) * self.sides[1]
    }

    /// Copies it out of its slice. Past the edge, the last row and column repeat.
    pub fn cut(&self, slice: &[f32], width: usize, into: &mut [f32]) {
        let last = self.rows(width).last().unwrap_or_default();
        for (y, source) in self.rows(width).chain(std::iter::repeat(last)).take(self.sides[0]).enumerate() {
            let (row, source) = (&mut into[self.seen_row(y)], &slice[source]);
            row[..source.len()].copy_from_slice(source);
            row[source.len()..].fill(source[source.len() - 1]);
            if self.flipped[1] {
                row.reverse();
            }
        }
    }

    /// Adds `share` of its weighted logits to those of its slice.
    pub fn add(&self, logits: &mut [f32], share: f32, slice: &mut [f32], width: usize) {
        let [(_, down), (_, across)] = self.places;
        for (y, (target, row_weight)) in self.rows(width).zip(down).enumerate() {
            let row = &mut logits[self.seen_row(y)];
            if self.flipped[1] {
                row.reverse();
            }
            for ((sum, logit), weight) in slice[target].iter_mut().zip(row).zip(across) {
                *sum += *logit * (weight * (row_weight * share));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_put_back_what_they_cut() {
        let fixed = |overlap| [Axis::fixed(13, 20, overlap), Axis::fixed(47, 20, overlap)];
        for axes in [fixed(0.0), fixed(0.5), fixed(0.9), [Axis::fitted(3, 0.25, 8), Axis::fitted(2049, 0.25, 8)]] {
            let [height, width] = axes.each_ref().map(|axis| axis.tiles.last().map_or(0, |(at, last)| at + last.len()));
            let slice: Vec<f32> = (0..height * width).map(|index| (index % 101) as f32).collect();
            let (mut sums, sides) = (vec![0.0; slice.len()], axes.each_ref().map(|axis| axis.side));
            assert!(sides[1] <= LARGEST_SIDE + 8 && [47, 2049].contains(&width));
            for places in axes[0].tiles.iter().flat_map(|down| axes[1].tiles.iter().map(move |across| [down, across])) {
                for flipped in [[false, true], [true, false]] {
                    let (tile, mut seen) = (Tile { slice: 0, places, sides, flipped }, vec![0.0; sides[0] * sides[1]]);
                    tile.cut(&slice, width, &mut seen);
                    tile.add(&mut seen, 0.5, &mut sums, width);
                }
            }
            assert!(sums.iter().zip(&slice).all(|(sum, value)| (sum - value).abs() < 1e-3));
        }
    }
}
