//! Separable filters, and the weighted sum of rows that they and the wavelets are made of.

use crate::simd::{LANES, Line, Simd, SimdBase, SimdFloat, load, load_partial, splat, store, store_partial};
use crate::{Voxels, vectorised};

/// One term of a [`weighted_sum`]: where its run of values starts, and its weight.
pub type Tap = (usize, f32);

/// Sets `out[i]` to the sum of `weight * source[start + i]` over the taps.
#[inline(always)]
pub fn weighted_sum<S: Simd>(simd: S, out: &mut [f32], source: &[f32], taps: &[Tap]) {
    let len = out.len();
    if len >= 8 * LANES && S::f32s::LEN == LANES {
        sum_in_blocks::<S, 8>(simd, out, source, taps);
    } else if len >= 4 * LANES {
        sum_in_blocks::<S, 4>(simd, out, source, taps);
    } else if len >= LANES {
        sum_in_blocks::<S, 1>(simd, out, source, taps);
    } else {
        let mut sum = splat(simd, 0.0);
        for &(start, weight) in taps {
            sum = load_partial(simd, &source[start..], 0.0).mul_add(weight, sum);
        }
        store_partial(sum, out);
    }
}

#[inline(always)]
fn sum_in_blocks<S: Simd, const N: usize>(simd: S, out: &mut [f32], source: &[f32], taps: &[Tap]) {
    for block in 0..out.len().div_ceil(N * LANES) {
        // The last block overlaps the one before, which spares a scalar tail.
        let at = (block * N * LANES).min(out.len() - N * LANES);
        let mut sums = [splat(simd, 0.0); N];
        for &(start, weight) in taps {
            let run = &source[start + at..][..N * LANES];
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, &run[i * LANES..]).mul_add(weight, *sum);
            }
        }
        let run = &mut out[at..][..N * LANES];
        for (i, sum) in sums.into_iter().enumerate() {
            store(sum, &mut run[i * LANES..]);
        }
    }
}

/// The index that `index` mirrors to in a line of `len` values, with the edge value repeated: `b a | a b c | c b`.
#[inline]
pub fn reflect(index: isize, len: usize) -> usize {
    if (0..len as isize).contains(&index) {
        return index as usize;
    }
    let folded = index.rem_euclid(2 * len as isize) as usize;
    folded.min(2 * len - 1 - folded)
}

/// The weights of a Gaussian, truncated at four standard deviations as in SciPy and OpenCV.
pub fn gaussian_weights(sigma: f64) -> Vec<f32> {
    let radius = (4.0 * sigma + 0.5) as isize;
    if radius == 0 {
        return vec![1.0];
    }
    let bell: Vec<f64> = (-radius..=radius).map(|i| (-0.5 * (i as f64 / sigma).powi(2)).exp()).collect();
    let total: f64 = bell.iter().sum();
    bell.iter().map(|weight| (weight / total) as f32).collect()
}

/// A Gaussian blur with a standard deviation in voxels for each of z, y and x.
pub fn gaussian(image: &Voxels<f32>, sigma: [f64; 3]) -> Voxels<'static, f32> {
    let [z, y, x] = sigma.map(gaussian_weights);
    separable(image, [&z, &y, &x])
}

/// Correlates the image along z, y and x with an odd number of centred weights each. Edges [reflect].
pub fn separable(image: &Voxels<f32>, weights: [&[f32]; 3]) -> Voxels<'static, f32> {
    let [depth, height, width] = image.shape();
    let radius_y = weights[1].len() / 2;
    let radius = weights[2].len() / 2;
    let margin = radius.next_multiple_of(LANES).max(LANES);
    let pitch = width.next_multiple_of(LANES);
    // A ring buffer of the latest rows, filtered along z. They are aligned, and stay in the L1 cache between reads.
    let ring_rows = weights[1].len().min(height).next_power_of_two();
    let mut lines = vec![Line::default(); ((ring_rows + 2) * pitch + 2 * margin) / LANES];
    let (ring, rest) = bytemuck::cast_slice_mut::<_, f32>(&mut lines).split_at_mut(ring_rows * pitch);
    // One row after the filter along x, and the same row before it, with a reflected margin at each end.
    let (finished, padded) = rest.split_at_mut(pitch);
    let along_x: Vec<Tap> = (margin - radius..).zip(weights[2].iter().copied()).collect();
    let [mut along_z, mut along_y] =
        [0, 1].map(|axis| weights[axis].iter().map(|&weight| (0, weight)).collect::<Vec<Tap>>());
    let outside = (-(radius as isize)..0).chain(width as isize..(width + radius) as isize);
    let mirrored: Vec<_> = outside.map(|x| (margin.wrapping_add_signed(x), margin + reflect(x, width))).collect();
    let mut out = crate::memory::with_capacity(depth * height * width);

    vectorised!(simd => for z in 0..depth {
        centre_taps(&mut along_z, z, depth, |slice| slice * height * width);
        let mut fetched = 0;
        for y in 0..height {
            while fetched < height.min(y + radius_y + 1) {
                let row = &mut ring[(fetched & (ring_rows - 1)) * pitch..][..width];
                match weights[0] {
                    [1.0] => row.copy_from_slice(&image.values()[(z * height + fetched) * width..][..width]),
                    _ => weighted_sum(simd, row, &image.values()[fetched * width..], &along_z),
                }
                fetched += 1;
            }
            centre_taps(&mut along_y, y, height, |row| (row & (ring_rows - 1)) * pitch);
            weighted_sum(simd, &mut padded[margin..][..pitch], ring, &along_y);
            for &(to, from) in &mirrored {
                padded[to] = padded[from];
            }
            match *weights[2] {
                [a, b, c, d, e] => {
                    sum_of_neighbours::<_, 2>(simd, finished, padded, [0.0, 0.0, a, b, c, d, e, 0.0, 0.0]);
                }
                [a, b, c, d, e, f, g] => {
                    sum_of_neighbours::<_, 3>(simd, finished, padded, [0.0, a, b, c, d, e, f, g, 0.0]);
                }
                [a, b, c, d, e, f, g, h, i] => {
                    sum_of_neighbours::<_, 4>(simd, finished, padded, [a, b, c, d, e, f, g, h, i]);
                }
                _ => weighted_sum(simd, finished, padded, &along_x),
            }
            out.extend_from_slice(&finished[..width]);
        }
    });
    Voxels::new(image.shape(), out)
}

/// Points the taps at the neighbours of `centre` in a line of `len`. `start_of` gives where each neighbour starts.
#[inline(always)]
fn centre_taps(taps: &mut [Tap], centre: usize, len: usize, start_of: impl Fn(usize) -> usize) {
    let first = centre as isize - (taps.len() / 2) as isize;
    if first >= 0 && first as usize + taps.len() <= len {
        for (index, (start, _)) in (first as usize..).zip(taps) {
            *start = start_of(index);
        }
    } else {
        for (index, (start, _)) in (first..).zip(taps) {
            *start = start_of(reflect(index, len));
        }
    }
}

/// A [`weighted_sum`] along a row with a vector of padding at each end. It shifts within registers, since a load that
/// is off by a few values straddles two cache lines.
#[inline(always)]
fn sum_of_neighbours<S: Simd, const RADIUS: usize>(simd: S, out: &mut [f32], padded: &[f32], weights: [f32; 9]) {
    for (out, [before, here, after]) in
        out.as_chunks_mut::<LANES>().0.iter_mut().zip(padded.as_chunks::<LANES>().0.array_windows())
    {
        let before = load(simd, before);
        let here = load(simd, here);
        let after = load(simd, after);
        let left =
            [before.slide::<15>(here), before.slide::<14>(here), before.slide::<13>(here), before.slide::<12>(here)];
        let right = [here.slide::<1>(after), here.slide::<2>(after), here.slide::<3>(after), here.slide::<4>(after)];
        let mut from_left = left[0] * weights[3];
        let mut from_right = right[0].mul_add(weights[5], here * weights[4]);
        for i in 1..RADIUS {
            from_left = left[i].mul_add(weights[3 - i], from_left);
            from_right = right[i].mul_add(weights[5 + i], from_right);
        }
        store(from_left + from_right, out);
    }
}
