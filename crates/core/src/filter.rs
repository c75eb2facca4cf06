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
pub fn reflect(index: isize, len: usize) -> usize {
    if (0..len as isize).contains(&index) {
        return index as usize;
    }
    let folded = index.rem_euclid(2 * len as isize) as usize;
    folded.min(2 * len - 1 - folded)
}

/// The weights of a Gaussian, cut at four standard deviations as SciPy and OpenCV cut it.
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
    let area = height * width;
    let mut out = Vec::with_capacity(depth * area);
    let mut blended_plane = vec![0.0; if weights[0] == [1.0] { 0 } else { area }];

    let radius = weights[2].len() / 2;
    let margin = radius.next_multiple_of(LANES);
    let mut lines = vec![Line::default(); 2 * (margin + width).div_ceil(LANES)];
    let (finished, padded) = bytemuck::cast_slice_mut::<_, f32>(&mut lines).split_at_mut(width.next_multiple_of(LANES));
    let along_x: Vec<Tap> = (margin - radius..).zip(weights[2].iter().copied()).collect();
    let mut taps = Vec::new();

    vectorised!(simd => for z in 0..depth {
        let mut plane = &image.values()[z * area..][..area];
        if !blended_plane.is_empty() {
            centred_taps(&mut taps, weights[0], z, depth, area);
            weighted_sum(simd, &mut blended_plane, image.values(), &taps);
            plane = &blended_plane;
        }
        for y in 0..height {
            centred_taps(&mut taps, weights[1], y, height, width);
            weighted_sum(simd, &mut padded[margin..][..width], plane, &taps);
            for i in 0..radius {
                padded[margin - 1 - i] = padded[margin + reflect(-1 - i as isize, width)];
                padded[margin + width + i] = padded[margin + reflect((width + i) as isize, width)];
            }
            weighted_sum(simd, &mut finished[..width], padded, &along_x);
            out.extend_from_slice(&finished[..width]);
        }
    });
    Voxels::new(image.shape(), out)
}

#[inline(always)]
fn centred_taps(taps: &mut Vec<Tap>, weights: &[f32], centre: usize, len: usize, stride: usize) {
    let first = centre as isize - (weights.len() / 2) as isize;
    taps.clear();
    taps.extend(weights.iter().enumerate().map(|(i, &weight)| (reflect(first + i as isize, len) * stride, weight)));
}
