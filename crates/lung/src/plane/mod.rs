//! Masks of one slice at a bit a pixel, so that a pass over 512x512 takes microseconds. Lengths are millimetres.

mod hull;
mod parts;

pub use parts::{Part, Run, parts_of};

/// The pixels of a slice.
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

    pub fn empty(self) -> Plane {
        Plane { raster: self, words: vec![0; self.size[0] * self.stride()] }
    }

    /// The pixels whose value passes `test`.
    pub fn select<T: Copy>(self, values: &[T], test: impl Fn(T) -> bool) -> Plane {
        let mut plane = self.empty();
        for (words, row) in plane.words.chunks_mut(self.stride()).zip(values.chunks(self.size[1])) {
            for (word, block) in words.iter_mut().zip(row.chunks(64)) {
                let mut flags = [0; 64];
                flags.iter_mut().zip(block).for_each(|(flag, &value)| *flag = u8::from(test(value)));
                // The product gathers the lowest bit of eight bytes in its top byte.
                let gather = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                *word = flags.as_chunks().0.iter().rev().fold(0, |word, bytes| word << 8 | gather(bytes));
            }
        }
        plane
    }

    pub fn paint(self, runs: impl IntoIterator<Item = Run>) -> Plane {
        let mut plane = self.empty();
        runs.into_iter().for_each(|run| plane.fill(run));
        plane
    }

    pub fn paint_stack(self, depth: usize, parts: impl Iterator<Item = Part>) -> Vec<Plane> {
        let mut planes = vec![self.empty(); depth];
        parts.flat_map(|part| part.0).for_each(|(z, run)| planes[z as usize].fill(run));
        planes
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    pub raster: Raster,
    words: Vec<u64>,
}

impl Plane {
    pub fn has(&self, y: usize, x: usize) -> bool {
        self.words[y * self.raster.stride() + x / 64] >> (x % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn fill(&mut self, run: Run) {
        run.words(self.raster.stride()).for_each(|(index, bits)| self.words[index] |= bits);
    }

    /// How many pixels of `run` are set.
    fn count_in(&self, run: Run) -> usize {
        run.words(self.raster.stride()).map(|(index, bits)| (self.words[index] & bits).count_ones() as usize).sum()
    }

    /// The stretches of set pixels, row by row.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = Vec::new();
        for (y, row) in self.words.chunks(self.raster.stride()).enumerate() {
            let (mut start, mut carry) = (None, 0);
            for (index, &word) in row.iter().enumerate() {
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

    fn joined(&self, other: &Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self { raster: self.raster, words: self.words.iter().zip(&other.words).map(|(&a, &b)| join(a, b)).collect() }
    }

    pub fn and(&self, other: &Self) -> Self {
        self.joined(other, |a, b| a & b)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.joined(other, |a, b| a | b)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.joined(other, |a, b| a & !b)
    }

    pub fn inverse(&self) -> Self {
        self.joined(self, |word, _| !word).trimmed()
    }

    fn trimmed(mut self) -> Self {
        let (stride, used) = (self.raster.stride(), (1 << (self.raster.size[1] % 64)) - 1);
        self.words.chunks_mut(stride).for_each(|row| row[stride - 1] &= used);
        self
    }

    /// One pixel wider to the left and the right.
    fn widened(&self) -> Self {
        let mut wide = self.joined(self, |word, _| word | word << 1 | word >> 1);
        wide.words.iter_mut().zip(&self.words[1..]).for_each(|(word, next)| *word |= next << 63);
        wide.words[1..].iter_mut().zip(&self.words).for_each(|(word, before)| *word |= before >> 63);
        wide.trimmed()
    }

    /// Everything within `radius` of the mask.
    pub fn grown(&self, radius: f64) -> Self {
        let Raster { size: [height, _], pixel: [tall, wide] } = self.raster;
        let (mut out, mut rows, mut reach) = (self.raster.empty(), self.clone(), 0);
        for step in (0..height.min((radius / tall) as usize + 1)).rev() {
            let chord = (radius.powi(2) - (step as f64 * tall).powi(2)).sqrt();
            while reach < (chord / wide) as usize {
                (rows, reach) = (rows.widened(), reach + 1);
            }
            let shift = step * self.raster.stride();
            out.words.iter_mut().zip(&rows.words[shift..]).for_each(|(word, below)| *word |= below);
            out.words[shift..].iter_mut().zip(&rows.words).for_each(|(word, above)| *word |= above);
        }
        out
    }

    /// What lies deeper than `radius` in the mask. The image's edge does not wear it down.
    pub fn shrunk(&self, radius: f64) -> Self {
        self.inverse().grown(radius).inverse()
    }

    /// Without what is too thin for a disc of `radius`.
    pub fn opened(&self, radius: f64) -> Self {
        self.shrunk(radius).grown(radius)
    }

    /// With the gaps that are too narrow for a disc of `radius`.
    pub fn closed(&self, radius: f64) -> Self {
        self.grown(radius).shrunk(radius)
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;

    use super::*;

    #[test]
    fn growing_equals_a_search_of_all_pairs_at_any_width() {
        for width in [1, 63, 64, 65, 130] {
            let (raster, mut draws) = (Raster { size: [9, width], pixel: [1.5, 0.8] }, Seed::new(1).draws());
            let values: Vec<bool> = (0..9 * width).map(|index| index == width - 1 || draws.below(60) == 0).collect();
            let apart = |a: usize, b: usize| {
                (1.5 * (a / width).abs_diff(b / width) as f64).hypot(0.8 * (a % width).abs_diff(b % width) as f64)
            };
            let near: Vec<bool> =
                (0..values.len()).map(|a| (0..values.len()).any(|b| values[b] && apart(a, b) <= 3.7)).collect();
            let grown = raster.select(&values, |set| set).grown(3.7);
            assert!(near.iter().enumerate().all(|(index, &set)| grown.has(index / width, index % width) == set));
            assert_eq!(raster.paint(grown.runs()), grown);
            assert_eq!(grown.inverse().count(), near.iter().filter(|set| !**set).count());
        }
    }
}
