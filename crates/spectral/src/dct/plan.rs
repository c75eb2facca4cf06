//! The orthonormal DCT-II and its inverse along one axis.
//!
//! A length whose prime factors are all at most 800 takes the SIMD transform of this module. That is every length up to
//! 808, and the usual larger ones such as 1024 and 2048. `rustdct` transforms only lengths with a larger prime factor
//! (809, 811, 1009, 1618 and so on), and is the reference in the tests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use lungaug_core::simd::Simd;
use lungaug_core::vectorised;
use rustdct::{DctPlanner, TransformType2And3};

use super::complex::{Complex, Slot, polar};
use super::fft::{Fft, radices};
use super::panel::{LINES, Lines};

/// The SIMD transform's cost grows with a length's largest prime factor. Past this one, `rustdct` is faster.
const LARGEST_RADIX: usize = 800;
const CACHED_PLANS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Inverse,
}

/// The transform of one length.
pub enum Plan {
    /// 32 lines at a time, across SIMD lanes.
    Lanes(Lanes),
    /// One line at a time, by `rustdct`.
    LineByLine(Arc<dyn TransformType2And3<f32>>),
}

/// Plans are kept for each thread, since a lock that is held during a fork is never released in the child.
pub fn cached(len: usize) -> Rc<Plan> {
    thread_local! {
        static PLANS: RefCell<HashMap<usize, Rc<Plan>>> = RefCell::default();
    }
    PLANS.with_borrow_mut(|plans| {
        if plans.len() >= CACHED_PLANS && !plans.contains_key(&len) {
            plans.clear();
        }
        let suits_lanes = || radices(len).iter().all(|&radix| radix <= LARGEST_RADIX);
        let plan = || if suits_lanes() { Plan::Lanes(Lanes::new(len)) } else { Plan::line_by_line(len) };
        plans.entry(len).or_insert_with(|| Rc::new(plan())).clone()
    })
}

impl Plan {
    fn line_by_line(len: usize) -> Self {
        Self::LineByLine(DctPlanner::new().plan_dct2(len))
    }

    /// Transforms every line whose values lie `stride` apart.
    pub fn transform(&self, values: &mut [f32], stride: usize, direction: Direction) {
        match self {
            Self::Lanes(lanes) => vectorised!(simd => lanes.transform(simd, values, stride, direction)),
            Self::LineByLine(plan) => line_by_line(plan.as_ref(), values, stride, direction),
        }
    }
}

fn line_by_line(plan: &dyn TransformType2And3<f32>, values: &mut [f32], stride: usize, direction: Direction) {
    let mut line = vec![0.0; plan.len()];
    let mut scratch = vec![0.0; plan.get_scratch_len()];
    // rustdct does not normalise, and its DCT-III halves the first coefficient.
    let norm = (2.0 / plan.len() as f32).sqrt();
    for block in values.chunks_mut(plan.len() * stride) {
        for start in 0..stride {
            for (to, from) in line.iter_mut().zip(block[start..].iter().step_by(stride)) {
                *to = from * norm;
            }
            if direction == Direction::Forward {
                plan.process_dct2_with_scratch(&mut line, &mut scratch);
                line[0] /= std::f32::consts::SQRT_2;
            } else {
                line[0] *= std::f32::consts::SQRT_2;
                plan.process_dct3_with_scratch(&mut line, &mut scratch);
            }
            for (to, from) in block[start..].iter_mut().step_by(stride).zip(&line) {
                *to = *from;
            }
        }
    }
}

/// Makhoul's DCT through an FFT of the same length. It is linear, so real and imaginary parts carry a line each.
pub struct Lanes {
    fft: Fft,
    /// The slot of each sample: the even ones ascending, then the odd ones descending.
    shuffled: Vec<usize>,
    /// The slots in their own order.
    natural: Vec<usize>,
    /// The slot of each sample after the inverse, for which the forward FFT is read backwards.
    restored: Vec<usize>,
    /// exp(-i pi k / 2N) / sqrt(2N).
    twiddles: Vec<[f32; 2]>,
}

impl Lanes {
    fn new(len: usize) -> Self {
        let fft = Fft::new(len);
        let shuffled: Vec<_> = (0..len).map(|i| if i % 2 == 0 { i / 2 } else { len - 1 - i / 2 }).collect();
        let restored = shuffled.iter().map(|slot| fft.slots[(len - slot) % len]).collect();
        let twiddles =
            (0..=len / 2).map(|k| polar((2.0 * len as f64).powf(-0.5), -0.25 * k as f64 / len as f64)).collect();
        Self { fft, shuffled, natural: (0..len).collect(), restored, twiddles }
    }

    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, values: &mut [f32], stride: usize, direction: Direction) {
        let len = self.natural.len();
        let mut slots = vec![Slot::default(); len + self.fft.scratch_len()];
        let (panel, scratch) = slots.split_at_mut(len);
        // With a stride of 1 the lines are rows, one after the other. Otherwise a block holds `stride` interleaved
        // lines.
        let are_rows = stride == 1;
        let block_len = if are_rows { values.len() } else { len * stride };
        let line_count = if are_rows { values.len() / len } else { stride };
        let pitch = if are_rows { len } else { 1 };
        let is_forward = direction == Direction::Forward;
        let slots_in = if is_forward { &self.shuffled } else { &self.natural };
        let slots_out = if is_forward { &self.fft.slots } else { &self.restored };
        for block in values.chunks_mut(block_len) {
            for first in (0..line_count).step_by(LINES) {
                let lines = Lines { count: LINES.min(line_count - first), stride };
                let values = &mut block[first * pitch..];
                lines.gather(simd, values, slots_in, panel);
                if !is_forward {
                    self.recombine::<S, false>(simd, panel, &self.natural);
                }
                self.fft.run(simd, panel, scratch);
                if is_forward {
                    self.recombine::<S, true>(simd, panel, &self.fft.slots);
                }
                lines.scatter(simd, values, slots_out, panel);
            }
        }
    }

    /// Converts frequencies k and N - k of the FFT into those of the DCT, or back.
    #[inline(always)]
    fn recombine<S: Simd, const FORWARD: bool>(&self, simd: S, panel: &mut [Slot], slots: &[usize]) {
        let len = slots.len();
        Complex::load(simd, &panel[0]).times([(len as f32).powf(-0.5), 0.0]).store(&mut panel[0]);
        for (k, &[re, im]) in self.twiddles.iter().enumerate().skip(1) {
            let low = Complex::load(simd, &panel[slots[k]]);
            let high = Complex::load(simd, &panel[slots[len - k]]);
            let (low, high) = if FORWARD {
                let low = low.times([re, im]);
                let high = high.times([re, -im]);
                let difference = low - high;
                (low + high, Complex { re: -difference.im, im: difference.re })
            } else {
                let (minus, plus) = low.minus_and_plus_i(high);
                (minus.times([re, -im]), plus.times([re, im]))
            };
            high.store(&mut panel[slots[len - k]]);
            low.store(&mut panel[slots[k]]);
        }
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Normals;
    use lungaug_core::simd::{levels, with_level};

    use super::*;

    fn naive(line: &[f32], k: usize) -> f64 {
        let n = line.len() as f64;
        let angle = |i: usize| std::f64::consts::PI * (i as f64 + 0.5) * k as f64 / n;
        let sum: f64 = line.iter().enumerate().map(|(i, &value)| f64::from(value) * angle(i).cos()).sum();
        sum * (if k == 0 { 1.0 } else { 2.0 } / n).sqrt()
    }

    #[test]
    fn lanes_agree_with_rustdct_and_the_definition() {
        for len in (1..=40).chain([49, 64, 127, 128, 173, 333, 471, 512]) {
            for (stride, blocks) in [(1, 35), (19, 2), (32, 1), (3, 1)] {
                let mut input = vec![0.0; len * stride * blocks];
                Normals::new(len as u64).add(&mut input, 1.0);
                let mut expected = input.clone();
                Plan::line_by_line(len).transform(&mut expected, stride, Direction::Forward);
                let first_line: Vec<_> = input.iter().step_by(stride).take(len).copied().collect();
                assert!((0..len).all(|k| (naive(&first_line, k) - f64::from(expected[k * stride])).abs() < 2e-5));

                let close = |a: &[f32], b: &[f32]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 3e-5);
                for (name, level) in levels() {
                    let mut values = input.clone();
                    with_level(level, || cached(len).transform(&mut values, stride, Direction::Forward));
                    assert!(close(&values, &expected), "forward, {len} at stride {stride} on {name}");
                    with_level(level, || cached(len).transform(&mut values, stride, Direction::Inverse));
                    assert!(close(&values, &input), "inverse, {len} at stride {stride} on {name}");
                }
                Plan::line_by_line(len).transform(&mut expected, stride, Direction::Inverse);
                assert!(close(&expected, &input));
            }
        }
    }

    #[test]
    fn rustdct_takes_only_lengths_with_a_prime_factor_over_800() {
        let takes_rustdct = |len: &usize| matches!(*cached(*len), Plan::LineByLine(_));
        let lengths = (780..=811).chain([1009, 1024, 1618, 2048]);
        assert_eq!(lengths.filter(takes_rustdct).collect::<Vec<_>>(), [809, 811, 1009, 1618]);
    }

    #[test]
    #[ignore = "a benchmark, which `cargo xtask bench` runs"]
    fn speed_of_lanes_and_rustdct() {
        for len in [512, 471, 173, 509, 1009, 1499, 2003] {
            let mut values = vec![1.0; len * 256];
            let mut time = |plan: Plan| {
                let once = |_| {
                    let start = std::time::Instant::now();
                    plan.transform(&mut values, 1, Direction::Forward);
                    start.elapsed()
                };
                (0..20).map(once).min()
            };
            println!(
                "256 rows of {len}: lanes {:?}, rustdct {:?}",
                time(Plan::Lanes(Lanes::new(len))),
                time(Plan::line_by_line(len))
            );
        }
    }
}
