//! Geometry, with the cases in which other libraries have gone wrong.

use lungaug_core::simd::{levels, with_level};
use lungaug_core::warp::{Affine, Border, Field, Interpolation, Mapping};
use lungaug_core::{Frame, Pipeline, Sample, Seed, Voxels};
use lungaug_transforms as _;

fn run<'a>(text: &str, sample: &'a Sample, seed: u64) -> Sample<'a> {
    text.parse::<Pipeline>().unwrap().apply(sample.borrowed(), None, Seed::new(seed)).unwrap().sample
}

fn sample(shape: [usize; 3], value: impl Fn([usize; 3]) -> f32) -> Sample<'static> {
    Sample::new(Voxels::from_fn(shape, value)).unwrap()
}

/// An image that is its own label map.
fn labelled(shape: [usize; 3], label: impl Fn([usize; 3]) -> u8) -> Sample<'static> {
    sample(shape, |at| label(at).into()).with_labels(Voxels::from_fn(shape, &label)).unwrap()
}

fn labels(sample: &Sample) -> Vec<u8> {
    sample.labels().unwrap().hard().into_vec()
}

#[test]
fn identity_changes_nothing() {
    let source = labelled([3, 4, 5], |[z, y, x]| (z + y * x) as u8);
    assert_eq!(run("identity", &source, 0), source);
}

#[test]
fn no_chain_of_warps_invents_a_label() {
    let steps = [
        "flip",
        "affine(interpolation=cubic)",
        "elastic",
        "quarter_turn",
        "crop(size=24)",
        "pad(size=40)",
        "resize(size=37)",
    ];
    let mut draws = Seed::new(0).draws();
    for seed in 0..200 {
        let source =
            labelled([if seed % 2 == 0 { 1 } else { 9 }, 31, 38], |[z, y, x]| [0, 2, 7][(z + y / 3 + x / 2) % 3]);
        let text = [(); 4].map(|()| steps[draws.below(steps.len())]).join(" + ");
        assert!(labels(&run(&text, &source, seed)).iter().all(|label| [0, 2, 7].contains(label)), "{text}");
    }
}

#[test]
fn a_ramp_rotated_by_90_degrees_is_the_exact_quarter_turn() {
    let ramp = sample([1, 12, 12], |[_, y, x]| (12 * y + x) as f32 / 7.0);
    let rotated = Voxels::from_fn([1, 12, 12], |[_, y, x]| ramp.image().at([0, x, 11 - y]));
    assert_eq!(run("affine(degrees=90, scale=1)", &ramp, 0).image(), &rotated);
    assert_eq!(run("quarter_turn(turns=1)", &ramp, 0).image(), &rotated);
}

#[test]
fn labels_0_to_5_resized_to_two_are_1_and_4() {
    let source = labelled([1, 1, 6], |[.., x]| x as u8);
    let small = run("resize(size=[1, 2])", &source, 0);
    assert_eq!(labels(&small), [1, 4]);
    assert!(small.image().values().iter().zip([1.0, 4.0]).all(|(value, label)| (value - label).abs() < 0.02));
}

#[test]
fn air_rotated_by_45_degrees_is_air() {
    for (shape, interpolation) in
        [([1, 50, 50], "linear"), ([20, 20, 20], "linear"), ([1, 50, 50], "cubic"), ([20, 20, 20], "cubic")]
    {
        let air = sample(shape, |_| -1000.0);
        assert_eq!(run(&format!("affine(degrees=45, interpolation={interpolation})"), &air, 0).image(), air.image());
    }
}

#[test]
fn a_sphere_stays_a_sphere_in_millimetres() {
    for spacing in [[5.0, 0.7, 0.7], [2.0, 0.7, 1.0], [0.7, 5.0, 0.7]] {
        let frame = Frame { shape: spacing.map(|mm| (80.0 / mm) as usize), spacing: Some(spacing) };
        let radius = |at: [usize; 3]| {
            (0..3).map(|i| ((at[i] as f64 - frame.centre()[i]) * spacing[i]).powi(2)).sum::<f64>().sqrt()
        };
        let source = sample(frame.shape, |at| radius(at) as f32).with_spacing(spacing).unwrap();
        let rotated = run("affine(degrees=35, scale=1)", &source, 0);
        let shell =
            source.image().values().iter().zip(rotated.image().values()).filter(|(mm, _)| (15.0..30.0).contains(*mm));
        assert!(
            shell.clone().count() > 1000 && shell.into_iter().all(|(before, after)| (before - after).abs() < 0.1),
            "{spacing:?}"
        );
        assert_ne!(rotated.image(), source.image());
    }
}

/// Where each pixel of the result came from along y and along x.
fn sources(text: &str, side: usize, seed: u64) -> [Vec<f32>; 2] {
    [1, 2].map(|axis| {
        let mut coordinates = sample([1, side, side], |at| at[axis] as f32);
        coordinates.border = Border::Edge;
        run(text, &coordinates, seed).image().values().to_vec()
    })
}

#[test]
fn elastic_displacements_average_to_zero_and_reach_their_size() {
    let centre = 100 * 200 + 133;
    let shifts: Vec<f32> = (0..600).map(|seed| sources("elastic(shift=6)", 200, seed)[1][centre] - 133.0).collect();
    assert!((shifts.iter().sum::<f32>() / 600.0).abs() < 0.35);
    assert!((5.0..9.0).contains(&shifts.iter().fold(0.0f32, |most, shift| most.max(shift.abs()))));
}

#[test]
fn elastic_never_folds_an_roi() {
    for seed in 0..300 {
        let [ys, xs] = sources("elastic(shift=20)", 20, seed);
        let is_inside = |at: usize| [ys[at], xs[at]].iter().all(|place| (0.01..18.99).contains(place));
        for at in (0..19 * 20).filter(|&at| at % 20 < 19 && [at, at + 1, at + 20].into_iter().all(is_inside)) {
            assert!(
                (xs[at + 1] - xs[at]) * (ys[at + 20] - ys[at]) > (ys[at + 1] - ys[at]) * (xs[at + 20] - xs[at]),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_flip_can_swap_left_and_right_labels() {
    let lungs = labelled([1, 2, 4], |[.., x]| [1, 0, 0, 2][x]);
    assert_eq!(labels(&run("flip(axes=x, chance=1)", &lungs, 0))[..4], [2, 0, 0, 1]);
    assert_eq!(labels(&run("flip(axes=x, chance=1, swap=[1, 2])", &lungs, 0))[..4], [1, 0, 0, 2]);
    assert_eq!(labels(&run("flip(axes=y, chance=1, swap=[1, 2])", &lungs, 0))[..4], [1, 0, 0, 2]);
}

/// `brightness` between two warps makes each resample alone.
const BREAK: &str = "brightness(shift=0, p=1)";

#[test]
fn affine_then_elastic_blurs_once() {
    let mut noise = sample([1, 200, 200], |_| 0.0);
    lungaug_core::Normals::new(0).add(noise.image_mut(), 1.0);
    let variance = |text: &str| run(&format!("{text} + crop(size=120, at=centre)"), &noise, 1).moments().std.powi(2);
    // One bilinear read of white noise keeps 4/9 of its variance.
    assert!((variance("affine(degrees=7) + elastic(shift=8)") - 4.0 / 9.0).abs() < 0.03);
    assert!(variance(&format!("affine(degrees=7) + {BREAK} + elastic(shift=8)")) < 0.35);
}

#[test]
fn fused_warps_land_where_separate_ones_do() {
    let chains = [
        ["affine", "elastic", "crop(size=150)"],
        ["elastic", "affine", "flip"],
        ["elastic", "quarter_turn", "elastic(shift=9)"],
        ["elastic", "flip", "resize(size=150)"],
    ];
    for (chain, seed) in chains.iter().flat_map(|chain| (0..5).map(move |seed| (chain, seed))) {
        let [fused, separate] = ["identity", BREAK]
            .map(|joint| sources(&(chain.join(&format!(" + {joint} + ")) + " + crop(size=90, at=centre)"), 200, seed));
        let error = fused.concat().iter().zip(separate.concat()).fold(0.0f32, |most, (a, b)| most.max((a - b).abs()));
        assert!(error < 0.1, "{chain:?} is off by {error}");
    }
}

#[test]
fn padding_does_not_bring_back_what_a_crop_cut() {
    let source = labelled([1, 8, 8], |_| 3);
    let padded = run("crop(size=2, at=centre) + pad(size=4)", &source, 0);
    assert_eq!(labels(&padded), [0, 0, 0, 0, 0, 3, 3, 0, 0, 3, 3, 0, 0, 0, 0, 0]);
}

#[test]
fn a_crop_on_a_class_finds_it_after_earlier_warps() {
    let source = labelled([30, 60, 70], |at| u8::from((0..3).all(|i| at[i].abs_diff([12, 20, 45][i]) < 2)) * 5);
    assert!(
        (0..30).all(|seed| labels(&run("flip + affine(degrees=-20..20) + crop(size=5, on=5)", &source, seed))[62] == 5)
    );
}

#[test]
fn crops_and_resampling_keep_track_of_the_grid() {
    let source = sample([10, 20, 30], |[.., x]| x as f32).with_spacing([2.0, 1.0, 1.0]).unwrap();
    let result = run("crop(size=[8mm, 10mm, 20], at=centre) + resample(spacing=2mm)", &source, 0);
    assert_eq!(result.frame(), Frame { shape: [4, 5, 10], spacing: Some([2.0; 3]) });
    assert_eq!((result.origin_shift(), result.image().at([0; 3])), ([6.0, 5.5, 5.5], 5.5));
    let no_spacing =
        "blur(sigma=1mm)".parse::<Pipeline>().unwrap().apply(sample([1, 4, 4], |_| 0.0), None, Seed::new(0));
    assert!(no_spacing.unwrap_err().to_string().contains("millimetres need a spacing"));
}

/// Interpolates in f64 at the exact source of a voxel.
fn naive(source: &Voxels<f32>, point: [f64; 3], interpolation: Interpolation) -> f64 {
    let weight = |distance: f64| match (interpolation, distance.abs()) {
        (Interpolation::Cubic, t) if t < 1.0 => 1.5 * t.powi(3) - 2.5 * t * t + 1.0,
        (Interpolation::Cubic, t) if t < 2.0 => -0.5 * t.powi(3) + 2.5 * t * t - 4.0 * t + 2.0,
        (_, t) => (1.0 - t).max(0.0),
    };
    let taps = |axis: usize| {
        let last = source.shape()[axis] as f64 - 1.0;
        let place = point[axis].clamp(0.0, last);
        [-1.0, 0.0, 1.0, 2.0]
            .map(|step| ((place.floor() + step).clamp(0.0, last) as usize, weight(place.floor() + step - place)))
    };
    let rows = taps(0).into_iter().flat_map(|z| taps(1).map(|y| (z, y)));
    rows.flat_map(|(z, y)| taps(2).map(|x| z.1 * y.1 * x.1 * f64::from(source.at([z.0, y.0, x.0])))).sum()
}

#[test]
fn resampling_agrees_with_an_f64_reference_at_every_simd_level() {
    let mut draws = Seed::new(1).draws();
    for (shape, degrees, planes) in [
        ([1, 37, 75], 6.0, 1),
        ([3, 41, 33], -17.0, 1),
        ([1, 20, 20], 50.0, 1),
        ([9, 11, 35], 20.0, 2),
        ([1, 9, 1], 5.0, 1),
    ] {
        let image = Voxels::from_fn(shape, |_| draws.unit() as f32);
        let frame = Frame { shape, spacing: None };
        let mask = Voxels::from_fn(shape, |_| draws.below(200) as u8);
        let rotation = [[2, 1], [0, 2]]
            .iter()
            .take(planes)
            .fold(Affine::IDENTITY, |map, &plane| map.then(&Affine::rotation(plane, degrees)));
        let controls = (0..9).map(|_| [0.0, draws.within(-3.0..3.0) as f32, draws.within(-3.0..3.0) as f32]).collect();
        let rigid = Mapping::new(frame, rotation.pinned(frame.centre(), frame.centre()));
        let deformed = rigid.clone().with_field(Field::spanning(shape, [1, 3, 3], controls).unwrap());
        for (mapping, interpolation) in
            [(&rigid, Interpolation::Linear), (&deformed, Interpolation::Linear), (&deformed, Interpolation::Cubic)]
        {
            let mapping = mapping.clone().sampled(interpolation, None);
            for (name, level) in levels() {
                let found = with_level(level, || mapping.image(&image, -7.0));
                let found_mask = with_level(level, || mapping.labels(&mask, Border::Air, 255));
                for (index, (&value, &label)) in found.values().iter().zip(found_mask.values()).enumerate() {
                    let point = mapping.source(found.position(index).map(|at| at as f64));
                    if point.iter().any(|place| (place - place.floor() - 0.5).abs() < 1e-3) {
                        continue;
                    }
                    let is_inside = (0..3).all(|axis| point[axis] > -0.5 && point[axis] < shape[axis] as f64 - 0.5);
                    let expected_value = if is_inside { naive(&image, point, interpolation) } else { -7.0 };
                    let expected_label =
                        if is_inside { mask.at(point.map(|place| place.round() as usize)) } else { 255 };
                    assert!(
                        (f64::from(value) - expected_value).abs() < 1e-4 && label == expected_label,
                        "{shape:?} {interpolation:?} on {name} at {index}"
                    );
                }
            }
        }
    }
}
