//! Binary masks of one slice and their morphology. Lengths are millimetres.
//!
//! A mask is packed into 64-bit words, one bit a pixel, so that a pass over 512x512 takes microseconds.

mod components;
mod hull;
mod stack;

pub use components::{Component, Run, components_3d};
pub use stack::{closed_by_ball, dilated_by_ball, majority};

/// The pixel grid of a slice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raster {
    /// Rows and columns.
    pub size: [usize; 2],
    /// Millimetres between them.
    pub pixel: [f64; 2],
}

impl Raster {
    /// The words of a row. A spare bit at its end keeps shifts from reaching the next.
    fn stride(self) -> usize {
        self.size[1] / 64 + 1
    }

    pub fn pixel_area(self) -> f64 {
        self.pixel[0] * self.pixel[1]
    }

    pub fn longest_pixel_side(self) -> f64 {
        self.pixel[0].max(self.pixel[1])
    }

    pub fn empty(self) -> Plane {
        Plane { raster: self, words: vec![0; self.size[0] * self.stride()] }
    }

    /// The pixels whose value passes `test`.
    pub fn select<T: Copy>(self, values: &[T], test: impl Fn(T) -> bool) -> Plane {
        let mut plane = self.empty();
        for (words, row) in plane.words.chunks_mut(self.stride()).zip(values.chunks(self.size[1])) {
            for (word, block) in words.iter_mut().zip(row.chunks(64)) {
                let mut flags = [0; 64];
                for (flag, &value) in flags.iter_mut().zip(block) {
                    *flag = u8::from(test(value));
                }
                // The product gathers the lowest bit of eight bytes in its top byte.
                let gather = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                *word = flags.as_chunks().0.iter().rev().fold(0, |word, bytes| word << 8 | gather(bytes));
            }
        }
        plane
    }

    /// The mask of some runs.
    pub fn paint(self, runs: impl IntoIterator<Item = Run>) -> Plane {
        let mut plane = self.empty();
        for run in runs {
            plane.fill(run);
        }
        plane
    }

    /// The masks of some components in each of `depth` slices.
    pub fn paint_stack(self, depth: usize, components: impl Iterator<Item = Component>) -> Vec<Plane> {
        let mut planes = vec![self.empty(); depth];
        for (z, run) in components.flat_map(|component| component.runs_by_slice) {
            planes[z as usize].fill(run);
        }
        planes
    }
}

/// A binary mask of one slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    pub raster: Raster,
    words: Vec<u64>,
}

impl Plane {
    pub fn contains(&self, y: usize, x: usize) -> bool {
        self.words[y * self.raster.stride() + x / 64] >> (x % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn fill(&mut self, run: Run) {
        for (index, bits) in components::words(run, self.raster.stride()) {
            self.words[index] |= bits;
        }
    }

    /// How many pixels of `run` are set.
    fn count_in(&self, run: Run) -> usize {
        components::words(run, self.raster.stride())
            .map(|(index, bits)| (self.words[index] & bits).count_ones() as usize)
            .sum()
    }

    /// The stretches of set pixels, row by row.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = Vec::new();
        for (y, row) in self.words.chunks(self.raster.stride()).enumerate() {
            let mut start = None;
            let mut carry = 0;
            for (index, &word) in row.iter().enumerate() {
                // A set bit marks a pixel that differs from the one before it.
                let mut changes = word ^ (word << 1 | carry);
                while changes != 0 {
                    let x = 64 * index + changes.trailing_zeros() as usize;
                    match start.take() {
                        Some(start) => runs.push(Run::new(y, start..x)),
                        None => start = Some(x),
                    }
                    changes &= changes - 1;
                }
                carry = word >> 63;
            }
        }
        runs
    }

    /// The index of each set pixel in a slice's values.
    pub fn indices(&self) -> impl Iterator<Item = usize> + use<> {
        let width = self.raster.size[1];
        self.runs().into_iter().flat_map(move |run| run.columns().map(move |x| run.row() * width + x))
    }

    /// The indices of up to `count` planes that are not empty, evenly spread over those.
    pub fn spread_over(planes: &[Self], count: usize) -> Vec<usize> {
        let occupied: Vec<usize> = (0..planes.len()).filter(|&z| !planes[z].is_empty()).collect();
        let count = count.min(occupied.len());
        (0..count).map(|part| occupied[(2 * part + 1) * occupied.len() / (2 * count)]).collect()
    }

    fn combined(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self { raster: self.raster, words: self.words.iter().zip(&other.words).map(|(&a, &b)| combine(a, b)).collect() }
    }

    pub fn and(&self, other: &Self) -> Self {
        self.combined(other, |a, b| a & b)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.combined(other, |a, b| a | b)
    }

    /// The union of one or more masks.
    pub fn union<'a>(planes: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut planes = planes.into_iter();
        let first = planes.next().expect("a stack has a slice").clone();
        planes.fold(first, |union, plane| union.or(plane))
    }

    pub fn without(&self, other: &Self) -> Self {
        self.combined(other, |a, b| a & !b)
    }

    pub fn inverse(&self) -> Self {
        self.combined(self, |word, _| !word).trimmed()
    }

    /// Clears the bits past the end of each row.
    fn trimmed(mut self) -> Self {
        let stride = self.raster.stride();
        let used_bits = (1 << (self.raster.size[1] % 64)) - 1;
        for row in self.words.chunks_mut(stride) {
            row[stride - 1] &= used_bits;
        }
        self
    }

    /// One pixel wider to the left and the right.
    fn widened(&self) -> Self {
        let mut wide = self.combined(self, |word, _| word | word << 1 | word >> 1);
        for (word, next) in wide.words.iter_mut().zip(&self.words[1..]) {
            *word |= next << 63;
        }
        for (word, previous) in wide.words[1..].iter_mut().zip(&self.words) {
            *word |= previous >> 63;
        }
        wide.trimmed()
    }

    /// Dilation by a disc of `radius`.
    pub fn dilated(&self, radius: f64) -> Self {
        let height = self.raster.size[0];
        let [pixel_height, pixel_width] = self.raster.pixel;
        let mut dilated = self.raster.empty();
        // The disc's rows are taken from its rim inwards, so each is at least as wide as the one before.
        let mut widened = self.clone();
        let mut widened_by = 0;
        for rows_away in (0..height.min((radius / pixel_height) as usize + 1)).rev() {
            let half_chord = (radius.powi(2) - (rows_away as f64 * pixel_height).powi(2)).sqrt();
            while widened_by < (half_chord / pixel_width) as usize {
                widened = widened.widened();
                widened_by += 1;
            }
            let shift = rows_away * self.raster.stride();
            for (word, below) in dilated.words.iter_mut().zip(&widened.words[shift..]) {
                *word |= below;
            }
            for (word, above) in dilated.words[shift..].iter_mut().zip(&widened.words) {
                *word |= above;
            }
        }
        dilated
    }

    /// Erosion by a disc of `radius`. The image's edge does not erode the mask.
    pub fn eroded(&self, radius: f64) -> Self {
        self.inverse().dilated(radius).inverse()
    }

    /// Opening: the mask without what is too thin for a disc of `radius`.
    pub fn opened(&self, radius: f64) -> Self {
        self.eroded(radius).dilated(radius)
    }

    /// Closing: the mask with the gaps that are too narrow for a disc of `radius`.
    pub fn closed(&self, radius: f64) -> Self {
        self.dilated(radius).eroded(radius)
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;

    use super::*;

    #[test]
    fn dilation_equals_a_search_of_all_pairs_at_any_width() {
        for width in [1, 63, 64, 65, 130] {
            let raster = Raster { size: [9, width], pixel: [1.5, 0.8] };
            let mut draws = Seed::new(1).draws();
            let values: Vec<bool> = (0..9 * width).map(|index| index == width - 1 || draws.below(60) == 0).collect();
            let apart = |a: usize, b: usize| {
                (1.5 * (a / width).abs_diff(b / width) as f64).hypot(0.8 * (a % width).abs_diff(b % width) as f64)
            };
            let near: Vec<bool> =
                (0..values.len()).map(|a| (0..values.len()).any(|b| values[b] && apart(a, b) <= 3.7)).collect();
            let dilated = raster.select(&values, |set| set).dilated(3.7);
            assert!(near.iter().enumerate().all(|(index, &set)| dilated.contains(index / width, index % width) == set));
            assert_eq!(raster.paint(dilated.runs()), dilated);
            assert_eq!(dilated.inverse().count(), near.iter().filter(|set| !**set).count());
        }
    }
}
