//! The vectorised numerics against plain references.

use lungaug_core::simd::{exp2, levels, log2, map_in_place, with_level};
use lungaug_core::{Extremes, Moments, Normals, Sample, Seed, Voxels, filter, morphology, vectorised};
use rand_distr::{Distribution, StandardNormal};

const COUNT: usize = 1 << 20;

fn deviates(key: u64) -> Vec<f32> {
    let mut values = vec![0.0; COUNT];
    Normals::new(key).add(&mut values, 1.0);
    values
}

#[test]
fn bulk_deviates_are_distributed_as_rand_distr_s() {
    let mut draws = Seed::new(0).draws();
    let mut reference: Vec<f32> = (0..COUNT).map(|_| StandardNormal.sample(draws.rng())).collect();
    let mut ours = deviates(1);
    reference.sort_by(f32::total_cmp);
    ours.sort_by(f32::total_cmp);
    // The Kolmogorov-Smirnov statistic, against its 0.1% critical value.
    let gap = ours
        .iter()
        .enumerate()
        .step_by(97)
        .map(|(rank, value)| rank.abs_diff(reference.partition_point(|other| other < value)))
        .max();
    assert!((gap.unwrap() as f64) < 1.95 * (2.0 * COUNT as f64).sqrt());
    assert!(ours.iter().filter(|value| value.abs() > 4.0).count().abs_diff(66) < 30);
}

#[test]
fn bulk_deviates_are_independent_across_places_and_keys() {
    let first = deviates(1);
    let second = deviates(2);
    for power in [1, 2] {
        let centred = |value: &f32| f64::from(value.powi(power)) - f64::from(power - 1);
        let correlation = |a: &[f32], b: &[f32]| {
            a.iter().zip(b).map(|(a, b)| centred(a) * centred(b)).sum::<f64>() / COUNT as f64 / f64::from(power)
        };
        let lagged = [1, 2, 15, 16, 17, 32, 512, 4096].map(|lag| correlation(&first, &first[lag..]));
        assert!(
            lagged.iter().chain([&correlation(&first, &second)]).all(|r| r.abs() < 4.0 / (COUNT as f64).sqrt()),
            "{lagged:?}"
        );
    }
}

#[test]
fn logarithms_and_powers_are_good_to_rounding() {
    let inputs: Vec<f32> = (-3000..3001).map(|i| 1.01f32.powi(i)).collect();
    for (name, level) in levels() {
        let mut logarithms = inputs.clone();
        with_level(level, || vectorised!(simd => map_in_place(simd, &mut logarithms, log2)));
        let mut powers = logarithms.clone();
        with_level(level, || vectorised!(simd => map_in_place(simd, &mut powers, exp2)));
        for ((&input, &logarithm), &power) in inputs.iter().zip(&logarithms).zip(&powers) {
            let logarithm = f64::from(logarithm);
            let power = f64::from(power);
            assert!((logarithm - f64::from(input).log2()).abs() < 2e-7 * logarithm.abs().max(1.0), "{name}");
            assert!((power / logarithm.exp2() - 1.0).abs() < 4e-7, "{name}");
        }
    }
}

#[test]
fn statistics_hold_for_any_length_and_a_large_mean() {
    for len in [1, 15, 64, 1000, 5003] {
        let mut values: Vec<f32> = deviates(3)[..len].iter().map(|value| value + 30_000.0).collect();
        let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / len as f64;
        let std = (values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / len as f64).sqrt();
        let found = Moments::of(&values, f32::NEG_INFINITY);
        assert!((f64::from(found.mean) - mean).abs() < 2e-3 && (f64::from(found.std) - std).abs() < 1e-5);
        let min = values.iter().copied().fold(f32::MAX, f32::min);
        let max = values.iter().copied().fold(0.0, f32::max);
        assert_eq!(Extremes::of(&values), Some(Extremes { min, max }));
        values[len - 1] = f32::NAN;
        let message = Sample::new(Voxels::new([1, 1, len], values)).unwrap_err().to_string();
        assert!(message.contains(&format!("1 NaN or infinite pixel, the first at z, y, x = [0, 0, {}]", len - 1)));
    }
}

#[test]
fn gaussians_agree_with_a_direct_sum() {
    for (shape, sigma) in [
        ([1, 9, 150], [0.0, 1.0, 1.0]),
        ([4, 3, 17], [0.8, 2.5, 0.5]),
        ([2, 21, 2], [0.0, 0.7, 0.7]),
        ([1, 5, 70], [0.0, 0.0, 6.0]),
    ] {
        let image = Voxels::new(shape, deviates(4)[..shape.iter().product()].to_vec());
        let weights = sigma.map(filter::gaussian_weights);
        let taps = |axis: usize, at: usize| -> Vec<(usize, f64)> {
            let first = at as isize - (weights[axis].len() / 2) as isize;
            (first..)
                .zip(&weights[axis])
                .map(|(index, &weight)| (filter::reflect(index, shape[axis]), weight.into()))
                .collect()
        };
        let expected = Voxels::from_fn(shape, |[z, y, x]| {
            let rows = taps(0, z).into_iter().flat_map(|z| taps(1, y).into_iter().map(move |y| (z, y)));
            rows.map(|(z, y)| {
                taps(2, x).iter().map(|x| z.1 * y.1 * x.1 * f64::from(image.at([z.0, y.0, x.0]))).sum::<f64>()
            })
            .sum::<f64>()
        });
        for (name, level) in levels() {
            let found = with_level(level, || filter::gaussian(&image, sigma));
            assert!(
                found.values().iter().zip(expected.values()).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5),
                "{shape:?} on {name}"
            );
        }
    }
}

#[test]
fn closing_fills_narrow_gaps_only() {
    let row = |text: &str| Voxels::new([1, 1, text.len()], text.bytes().map(|byte| byte == b'#').collect::<Vec<_>>());
    assert_eq!(morphology::close(&row("##....#.....#.#..."), 5), row("#######.....###..."));
}
