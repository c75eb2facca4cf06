//! Each step does what its help says of the physics.

use lungaug_core::{HasRemedy, Pipeline, Remedy, Sample, Seed, Voxels};
use lungaug_protocol as _;

fn run(text: &str, image: Voxels<'static, f32>) -> Voxels<'static, f32> {
    let sample = Sample::new(image).unwrap().with_spacing([1.0; 3]).unwrap();
    text.parse::<Pipeline>().unwrap().apply(sample, None, Seed::new(0)).unwrap().sample.into_parts().0
}

#[test]
fn kernel_has_the_stated_frequency_response() {
    let frequency = std::f32::consts::TAU / 8.0;
    let wave = Voxels::from_fn([1, 4, 64], |[.., x]| 100.0 * (frequency * x as f32).cos() - 800.0);
    let gaussian = (-0.5 * frequency * frequency).exp();
    let detail = (1.0 - gaussian) + (1.0 - gaussian).powi(2);
    for (sharpness, gain) in [(-1, gaussian), (1, 1.0 + detail), (3, 1.0 + 3.0 * detail)] {
        let filtered = run(&format!("kernel(sharpness={sharpness}, width=1)"), wave.clone());
        assert!((filtered.at([0, 2, 32]) - (100.0 * gain - 800.0)).abs() < 0.05);
    }
}

#[test]
fn dose_noise_has_its_size_and_is_correlated_within_slices_only() {
    let noise = run("dose(share=0.2, noise=10, grain=0.6)", Voxels::filled([4, 200, 200], -800.0)).map(|hu| hu + 800.0);
    let covariance = |lag: usize| {
        noise.values().iter().zip(&noise.values()[lag..]).map(|(a, b)| f64::from(a * b)).sum::<f64>() / 160_000.0
    };
    assert!((covariance(0).sqrt() - 20.0).abs() < 0.4);
    assert!(
        covariance(1) > 0.2 * covariance(0) && covariance(2) < 0.0 && covariance(40_000).abs() < 0.02 * covariance(0)
    );
}

#[test]
fn dose_refuses_an_image_that_is_not_in_hu() {
    let normalised = Sample::new(Voxels::from_fn([1, 8, 8], |[_, y, x]| (y * x) as f32 / 49.0)).unwrap();
    let error = "dose".parse::<Pipeline>().unwrap().apply(normalised, None, Seed::new(0)).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::StateUnits), "{error}");
}

#[test]
fn padding_stays_and_does_not_bleed() {
    let padded = Voxels::from_fn([1, 8, 16], |[.., x]| if x < 4 { -3024.0 } else { -1024.0 });
    let softened = run("kernel(sharpness=-1)", padded.clone());
    assert!(softened.values().iter().zip(padded.values()).all(|(new, old)| (new - old).abs() < 1e-3));
    assert_eq!(run("dose(share=0.1)", padded).at([0, 3, 3]), -3024.0);
}

#[test]
fn slice_thickness_averages_a_slab() {
    let sheet = Voxels::from_fn([7, 1, 1], |[z, ..]| if z == 3 { 8.0 } else { 0.0 });
    assert_eq!(run("slice_thickness(thickness=4mm)", sheet.clone()).values(), [0.0, 1.0, 2.0, 2.0, 2.0, 1.0, 0.0]);
    assert_eq!(run("slice_thickness(thickness=1mm)", sheet.clone()), sheet);
}
