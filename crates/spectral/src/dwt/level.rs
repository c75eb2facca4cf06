//! One level of the periodised wavelet transform. Slices and rows are filtered whole, as weighted sums, on their way
//! to the filter along x, so a level is one pass over memory in each direction.

use std::array::from_fn;

use lungaug_core::filter::{Tap, weighted_sum};
use lungaug_core::{Normals, vectorised};

use super::periodisation::{analysis_index, synthesis_index, wrapped};
use super::row::{RowAnalysis, RowSynthesis};
use super::wavelet::Filters;

/// The bands of one level. Along each transformed axis the low band comes first, then the high band.
#[derive(Clone)]
pub struct Level {
    /// The shape of the input.
    source: [usize; 3],
    /// The axes that are transformed.
    active: [bool; 3],
    coefficients: Vec<f32>,
}

impl Level {
    /// The forward transform of an array of shape `source`.
    pub fn analyse(values: &[f32], source: [usize; 3], active: [bool; 3], filters: &Filters) -> Self {
        let mut level = Self { source, active, coefficients: Vec::new() };
        let [depth, height, width] = level.shape();
        let area = source[1] * source[2];
        let mut coefficients = lungaug_core::memory::with_capacity(depth * height * width);
        let mut slice = vec![0.0; if active[0] { area } else { 0 }];
        let mut taps = Vec::new();
        let mut rows = RowAnalysis::new(source[2], filters);
        vectorised!(simd => for z in 0..depth {
            let slice: &[f32] = if active[0] {
                level.analysis_taps(&mut taps, 0, z, area, filters);
                weighted_sum(simd, &mut slice, values, &taps);
                &slice
            } else {
                &values[z * area..][..area]
            };
            for y in 0..height {
                level.analysis_taps(&mut taps, 1, y, source[2], filters);
                weighted_sum(simd, rows.input(), slice, &taps);
                coefficients.extend_from_slice(if active[2] { rows.split(simd) } else { rows.input() });
            }
        });
        level.coefficients = coefficients;
        level
    }

    /// The inverse transform. It passes the rows of the result to `emit`, in order.
    pub fn synthesise(&self, filters: &Filters, emit: &mut dyn FnMut(&[f32])) {
        let [_, height, width] = self.shape();
        let area = height * width;
        let mut slice = vec![0.0; if self.active[0] { area } else { 0 }];
        let mut taps = Vec::new();
        let mut rows = RowSynthesis::new(self.source[2], filters);
        let mut plain_row = vec![0.0; if self.active[2] { 0 } else { width }];
        vectorised!(simd => for z in 0..self.source[0] {
            let slice: &[f32] = if self.active[0] {
                self.synthesis_taps(&mut taps, 0, z, area, filters);
                weighted_sum(simd, &mut slice, &self.coefficients, &taps);
                &slice
            } else {
                &self.coefficients[z * area..][..area]
            };
            for y in 0..self.source[1] {
                self.synthesis_taps(&mut taps, 1, y, width, filters);
                for band in 0..1 + usize::from(self.active[2]) {
                    let row = if self.active[2] { rows.input(band) } else { &mut plain_row };
                    weighted_sum(simd, row, &slice[band * width / 2..], &taps);
                }
                emit(if self.active[2] { rows.merge(simd) } else { &plain_row });
            }
        });
    }

    /// Sets `taps` to the terms of coefficient `index` along `axis`, whose values lie `stride` apart.
    #[inline(always)]
    fn analysis_taps(&self, taps: &mut Vec<Tap>, axis: usize, index: usize, stride: usize, filters: &Filters) {
        taps.clear();
        if !self.active[axis] {
            return taps.push((index * stride, 1.0));
        }
        let len = self.source[axis];
        let half = len.div_ceil(2);
        let is_low_band = index < half;
        let filter = &filters.analysis[usize::from(!is_low_band)];
        let i = if is_low_band { index } else { index - half };
        // An odd line is extended by its last value.
        let place = |k| wrapped(analysis_index(i as isize, k, filter.len()), 2 * half).min(len - 1);
        taps.extend(filter.iter().enumerate().map(|(k, &weight)| (place(k) * stride, weight)));
    }

    /// Sets `taps` to the terms of value `index` along `axis`, whose coefficients lie `stride` apart.
    #[inline(always)]
    fn synthesis_taps(&self, taps: &mut Vec<Tap>, axis: usize, index: usize, stride: usize, filters: &Filters) {
        taps.clear();
        if !self.active[axis] {
            return taps.push((index * stride, 1.0));
        }
        let half = self.source[axis].div_ceil(2);
        let [low, high] = &filters.synthesis;
        for k in 0..low.len() {
            if let Some(i) = synthesis_index(index as isize, k, low.len()).map(|i| wrapped(i, half)) {
                taps.extend([(i * stride, low[k]), ((half + i) * stride, high[k])]);
            }
        }
    }

    pub fn source_len(&self) -> usize {
        self.source.iter().product()
    }

    pub fn band_shape(&self) -> [usize; 3] {
        from_fn(|axis| if self.active[axis] { self.source[axis].div_ceil(2) } else { self.source[axis] })
    }

    /// The shape of all bands together.
    fn shape(&self) -> [usize; 3] {
        from_fn(|axis| if self.active[axis] { self.source[axis].next_multiple_of(2) } else { self.source[axis] })
    }

    /// Where each row of the approximation starts.
    fn approximation_rows(&self) -> impl Iterator<Item = usize> + use<> {
        let [depth, rows, _] = self.band_shape();
        let [_, height, width] = self.shape();
        (0..depth).flat_map(move |z| (0..rows).map(move |y| (z * height + y) * width))
    }

    pub fn approximation(&self) -> Vec<f32> {
        let [depth, height, width] = self.band_shape();
        let mut values = lungaug_core::memory::with_capacity(depth * height * width);
        for start in self.approximation_rows() {
            values.extend_from_slice(&self.coefficients[start..][..width]);
        }
        values
    }

    pub fn set_approximation(&mut self, values: &[f32]) {
        for (start, row) in self.approximation_rows().zip(values.chunks(self.band_shape()[2])) {
            self.coefficients[start..][..row.len()].copy_from_slice(row);
        }
    }

    /// Replaces each detail coefficient by its noise.
    pub fn corrupt_details(&mut self, normals: &mut Normals, rho: f32) {
        let width = self.band_shape()[2];
        let mut from = 0;
        for to in self.approximation_rows().chain([self.coefficients.len()]) {
            normals.multiply(&mut self.coefficients[from..to], rho);
            from = to + width;
        }
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::params::{ParamType, Parameter, Value};
    use lungaug_core::simd::{levels, with_level};

    use super::super::wavelet::Wavelet;
    use super::*;

    #[test]
    fn every_wavelet_restores_its_input() {
        let ParamType::Choice(names) = Wavelet::TYPE else { unreachable!() };
        let cases = [
            ([1, 37, 141], [false, true, true]),
            ([5, 6, 7], [true; 3]),
            ([1, 1, 1], [false, true, true]),
            ([9, 3, 34], [true, false, true]),
            ([4, 33, 3], [true, true, false]),
        ];
        for name in names {
            let filters = Wavelet::from_value(&Value::Word(name.to_string())).unwrap().filters();
            for ((shape, active), (set, level)) in
                cases.iter().flat_map(|&case| levels().into_iter().map(move |l| (case, l)))
            {
                let mut input = vec![0.0; shape.iter().product()];
                Normals::new(1).add(&mut input, 1.0);
                let mut output = Vec::new();
                with_level(level, || {
                    Level::analyse(&input, shape, active, &filters)
                        .synthesise(&filters, &mut |row| output.extend_from_slice(row));
                });
                assert_eq!(output.len(), input.len());
                assert!(input.iter().zip(output).all(|(a, b)| (a - b).abs() < 1e-5), "{name} on {shape:?} with {set}");
            }
        }
    }
}
