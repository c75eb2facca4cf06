//! Intensities, with the cases in which other libraries have gone wrong on HU.

use lungaug_core::{Pipeline, Sample, Seed, Voxels};
use lungaug_transforms as _;

fn run(text: &str, values: &[f32]) -> Sample<'static> {
    let sample = Sample::new(Voxels::new([1, 1, values.len()], values.to_vec())).unwrap();
    text.parse::<Pipeline>().unwrap().apply(sample, None, Seed::new(0)).unwrap().sample
}

fn values(text: &str, values: &[f32]) -> Vec<f32> {
    run(text, values).image().values().to_vec()
}

#[test]
fn gamma_is_the_power_curve_and_keeps_its_ends() {
    let hu: Vec<f32> = (-1000..=400).map(|hu| hu as f32).collect();
    for gamma in [0.3, 0.8, 1.2, 3.0] {
        let corrected = values(&format!("gamma(gamma={gamma})"), &hu);
        assert!(corrected.is_sorted() && (corrected[0], corrected[1400]) == (-1000.0, 400.0));
        let exact = |hu: f32| (f64::from(hu + 1000.0) / 1400.0).powf(gamma) * 1400.0 - 1000.0;
        assert!(hu.iter().zip(corrected).all(|(&hu, corrected)| (f64::from(corrected) - exact(hu)).abs() < 2e-3));
    }
    assert_eq!(values("gamma(gamma=0.5)", &[-300.0; 5]), [-300.0; 5]);
}

#[test]
fn metal_and_padding_do_not_stretch_gamma() {
    let corrected = values("gamma(gamma=0.8)", &[-3024.0, -1024.0, 0.0, 30000.0]);
    assert_eq!([corrected[0], corrected[1], corrected[3]], [-3024.0, -1024.0, 30000.0]);
    assert!((corrected[2] - 69.8).abs() < 0.1);
}

#[test]
fn noise_and_contrast_clip_nothing_and_skip_padding() {
    let mut hu: Vec<f32> = (0..40_000).map(|i| if i % 2 == 0 { -1000.0 } else { 0.0 }).collect();
    hu.extend([-3024.0; 20_000]);
    let noise: Vec<f32> = values("gaussian_noise(std=0.1)", &hu).iter().zip(&hu).map(|(new, old)| new - old).collect();
    let moments = lungaug_core::Moments::of(&noise, f32::NEG_INFINITY);
    assert!(moments.mean.abs() < 1.0 && (moments.std - 50.0).abs() < 0.6, "{moments:?}");
    assert_eq!(values("contrast(factor=2)", &hu)[..2], [-1500.0, 500.0]);
    assert_eq!(values("contrast(factor=2, keep_range=true)", &[-1000.0, -400.0, -100.0]), [-1000.0, -300.0, -100.0]);
}

#[test]
fn the_scale_follows_normalisation_and_windows() {
    let hu = [-1000.0, -500.0, 0.0, 2000.0];
    let normalised = values("normalise(mean=-500, std=250) + pad(size=[1, 5])", &hu);
    assert!(
        normalised[0] == normalised[4]
            && normalised.iter().zip([-2.0, 0.0, 2.0, 10.0]).all(|(a, b)| (a - b).abs() < 1e-5)
    );
    let windowed = values("normalise + window(level=-500, width=500, to=0..10) + pad(size=[1, 5])", &hu);
    assert!(
        windowed.iter().zip([0.0, 5.0, 10.0, 10.0, 0.0]).all(|(found, expected)| (found - expected).abs() < 1e-4),
        "{windowed:?}"
    );
    assert_eq!(values("window(level=0, width=400, to=none)", &hu), [-200.0, -200.0, 0.0, 200.0]);
}

#[test]
fn gamma_can_keep_the_moments() {
    let hu: Vec<f32> = (0..500).map(|i| (i * i % 1300) as f32 - 1000.0).collect();
    let before = run("identity", &hu).moments();
    let after = run("gamma(gamma=1.5, invert=true, keep_moments=true)", &hu).moments();
    assert!((before.mean - after.mean).abs() < 0.01 && (before.std - after.std).abs() < 0.01);
}
