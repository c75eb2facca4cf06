//! Properties of every registered augmentation. A new crate gets these tests by being linked.
//!
//! No step is named here. Where a step differs from the rest, its `Descriptor` declares so.

use lungaug::core::params::{Param, ParamType};
use lungaug::core::registry::{self, Descriptor, Kind};
use lungaug::core::simd::{levels, with_level};
use lungaug::core::{Augmented, Error, Labels, Pipeline, Record, Sample, Seed, Voxels};
use lungaug::phantom::{Grid, patient};

const LABELS: [u8; 3] = [0, 2, 7];

// Odd sizes, so that no row is a whole number of SIMD vectors.
const SLICE: Grid = Grid { shape: [1, 45, 67], spacing: [1.0, 4.5, 4.0] };
const VOLUME: Grid = Grid { shape: [13, 19, 37], spacing: [1.0, 2.0, 2.0] };
const THICK_STACK: Grid = Grid { shape: [5, 33, 18], spacing: [4.0, 1.0, 1.0] };

fn steps() -> &'static [&'static Descriptor] {
    registry::all().unwrap()
}

fn parse(text: &str) -> Pipeline {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn scan(number: u64, grid: Grid) -> Sample<'static> {
    // Sampled coarsely, so that every grid holds air, lung and tissue.
    let spacing = [200.0 / grid.shape[0] as f64, 300.0 / grid.shape[1] as f64, 340.0 / grid.shape[2] as f64];
    let phantom = patient(0, number, Grid { spacing, ..grid });
    let labels = phantom.labels.map(|label| LABELS[usize::from(label.min(2))]);
    let sample = Sample::new(phantom.image).unwrap().with_spacing(grid.spacing).unwrap();
    sample.with_labels(labels).unwrap().with_lungs(phantom.lungs).unwrap()
}

/// One application of one step.
struct Trial<'a> {
    step: &'a Descriptor,
    pipeline: &'a Pipeline,
    sample: &'a Sample<'a>,
    partner: &'a Sample<'a>,
    seed: Seed,
}

impl<'a> Trial<'a> {
    /// The result, or `None` where a step that declares `needs_volume` refuses a 2D image. Any other error panics.
    fn run(&self) -> Option<Augmented<'a>> {
        println!("{} on {:?} with {:?}", self.pipeline, self.sample.frame(), self.seed);
        let result = self.pipeline.apply(self.sample.borrowed(), Some(self.partner), self.seed);
        if self.step.needs_volume && self.sample.frame().shape[0] == 1 {
            assert!(matches!(result, Err(Error::Step { source, .. }) if matches!(*source, Error::NeedsVolume)));
            return None;
        }
        Some(result.unwrap_or_else(|error| panic!("{error}")))
    }

    fn replay(&self, pipeline: &Pipeline, record: &Record) -> Sample<'a> {
        pipeline.replay(record, self.sample.borrowed(), Some(self.partner)).unwrap().sample
    }
}

/// Calls `check` for each step, with its defaults and as its example, on a slice, a volume and a thick stack.
fn for_each_trial(check: impl Fn(&Trial, Augmented)) {
    for grid in [SLICE, VOLUME, THICK_STACK] {
        let sample = &scan(0, grid);
        let partner = &scan(1, grid);
        for step in steps() {
            for pipeline in &[step.name, step.example].map(parse) {
                for seed in (0..3).map(Seed::new) {
                    let trial = Trial { step, pipeline, sample, partner, seed };
                    if let Some(result) = trial.run() {
                        check(&trial, result);
                    }
                }
            }
        }
    }
}

/// Runs the pipeline with the sample as its own partner, and checks that the image is finite.
fn assert_finite(step: &Descriptor, pipeline: &Pipeline, sample: &Sample, seed: Seed) {
    if let Some(result) = (Trial { step, pipeline, sample, partner: sample, seed }).run() {
        result.sample.image().extremes().unwrap();
    }
}

#[test]
fn results_are_finite_and_invent_no_label() {
    for_each_trial(|_, Augmented { sample, .. }| {
        sample.image().extremes().unwrap();
        assert!(sample.scale.floor <= sample.scale.ceiling);
        let labels = sample.labels().unwrap();
        assert_eq!(labels.shape(), sample.image().shape());
        assert_eq!(sample.lungs().unwrap().shape(), sample.image().shape());
        assert!(labels.hard().distinct().iter().all(|label| LABELS.contains(label)));
        if let Labels::Soft(soft) = labels {
            for index in 0..sample.image().values().len() {
                let total: f32 = soft.iter().map(|(_, probabilities)| probabilities.values()[index]).sum();
                assert!((total - 1.0).abs() < 1e-4);
            }
        }
    });
}

#[test]
fn intensity_steps_leave_the_masks_and_the_grid() {
    for_each_trial(|trial, Augmented { sample, .. }| {
        if trial.step.kind == Kind::Intensity {
            assert!(sample.labels() == trial.sample.labels() && sample.lungs() == trial.sample.lungs());
            assert_eq!(sample.frame(), trial.sample.frame());
        }
    });
}

#[test]
fn a_seed_repeats_and_a_record_replays() {
    for_each_trial(|trial, first| {
        let owned = trial.pipeline.apply(trial.sample.clone(), Some(trial.partner), trial.seed).unwrap();
        assert!(owned.sample == first.sample && owned.record == first.record);
        let record: Record = serde_json::from_str(&serde_json::to_string(&first.record).unwrap()).unwrap();
        let pipeline = parse(&record.pipeline);
        assert_eq!(pipeline.to_string(), record.pipeline);
        assert!(trial.replay(&pipeline, &record) == first.sample);
    });
}

/// A wave of amplitude 1 that turns by about a radian along each axis of the grid.
fn smooth_image(shape: [usize; 3]) -> Voxels<'static, f32> {
    Voxels::from_fn(shape, |at| {
        let [z, y, x] = std::array::from_fn(|axis| at[axis] as f32 / shape[axis] as f32);
        (0.8 * z + 1.3 * y - 1.1 * x).sin()
    })
}

/// The image with 0 in its outer voxels, along each axis that has inner ones.
fn without_rim(image: &Voxels<f32>) -> Voxels<'static, f32> {
    let shape = image.shape();
    let is_inner = |at: [usize; 3]| (0..3).all(|axis| shape[axis] < 3 || (1..shape[axis] - 1).contains(&at[axis]));
    Voxels::from_fn(shape, |at| if is_inner(at) { image.at(at) } else { 0.0 })
}

/// Checks that the inverse of one draw restores a smooth image inside the field of view.
fn assert_inverts(pipeline: &Pipeline, sample: &Sample, seed: Seed) {
    let frame = sample.frame();
    let Augmented { sample: warped, record } = pipeline.apply(sample.borrowed(), None, seed).unwrap();
    let restored = pipeline.invert(&record, warped).unwrap();
    assert_eq!(restored.frame(), frame);
    assert!(restored.origin_shift().iter().all(|mm| mm.abs() < 1e-9));

    let inverse = pipeline.inverse(&record).unwrap();
    let warp = |image: Voxels<'static, f32>| {
        let mut sample = Sample::new(image).unwrap().with_spacing(frame.spacing).unwrap();
        sample.scale.floor = 0.0;
        pipeline.replay(&record, sample, None).unwrap().sample.into_parts().0
    };
    let image = smooth_image(frame.shape);
    let restored = inverse.image(warp(image.clone()), 0.0).unwrap();
    // Ones stay ones inside the field of view, where neither a fill nor an extended edge was mixed in.
    let ones = without_rim(&Voxels::filled(frame.shape, 1.0));
    let seen = inverse.image(without_rim(&warp(ones)), 0.0).unwrap();
    let errors: Vec<f32> = (0..image.values().len())
        .filter(|&index| seen.values()[index] > 0.999)
        .map(|index| (restored.values()[index] - image.values()[index]).abs())
        .collect();
    let worst = errors.iter().copied().fold(0.0, f32::max);
    let mean = errors.iter().sum::<f32>() / errors.len() as f32;
    assert!(errors.len() > image.values().len() / 20, "{pipeline} on {frame:?}");
    // An error of one voxel along x would be 0.015 to 0.06.
    assert!(mean < 0.005 && worst < 0.015, "{pipeline} on {frame:?}: mean {mean}, worst {worst}");
}

#[test]
fn the_inverse_of_each_warp_restores_a_smooth_image_inside_the_field_of_view() {
    for grid in [SLICE, VOLUME, THICK_STACK] {
        let sample = scan(0, grid);
        for step in steps().iter().filter(|step| step.kind == Kind::Warp) {
            assert_inverts(&parse(step.name), &sample, Seed::new(0));
            // An example's size, meant for a slice, makes a cube that takes seconds.
            let has_size = step.params.iter().any(|param| param.name == "size");
            if grid.shape != VOLUME.shape || !has_size {
                assert_inverts(&parse(step.example), &sample, Seed::new(1));
            }
        }
    }
}

#[test]
fn copies_that_share_work_equal_their_replays() {
    for_each_trial(|trial, _| {
        let copy = trial.pipeline.copies(trial.sample, Some(trial.partner), 3, trial.seed).get(1).unwrap();
        assert!(trial.replay(trial.pipeline, &copy.record) == copy.sample);
    });
}

#[test]
fn instruction_sets_change_only_rounding() {
    for_each_trial(|trial, best| {
        let tolerance = 1e-4 * best.sample.scale.span();
        let expected = best.sample.image().values();
        for (name, level) in levels().into_iter().skip(1) {
            let other = with_level(level, || trial.run()).unwrap().sample;
            let differing = expected.iter().zip(other.image().values()).filter(|(a, b)| (*a - *b).abs() > tolerance);
            // A voxel within rounding of a border or of a mask's edge may fall on either side.
            assert!(differing.count() <= 1 + expected.len() / 1000, "{name}");
        }
    });
}

#[test]
fn steps_on_a_thick_stack_keep_to_their_slices() {
    let slice_label = |z: usize| z as u8 + 1;
    let slice_labels = Voxels::from_fn(THICK_STACK.shape, |[z, ..]| slice_label(z));
    let sample = scan(0, THICK_STACK).with_labels(slice_labels).unwrap();
    for step in steps().iter().filter(|step| !step.moves_slices) {
        let result = parse(step.name).apply(sample.borrowed(), Some(&sample), Seed::new(1)).unwrap().sample;
        let labels = result.labels().unwrap().hard();
        assert_eq!(labels.shape()[0], THICK_STACK.shape[0], "{}", step.name);
        for z in 0..THICK_STACK.shape[0] {
            let found = labels.slice(z).distinct();
            assert!(found.iter().all(|&label| label == 0 || label == slice_label(z)), "{}", step.name);
        }
    }
}

#[test]
fn tiny_and_constant_images_give_finite_results() {
    for shape in [[1, 1, 1], [1, 1, 40], [1, 40, 1], [1, 2, 33], [7, 1, 1], [2, 2, 2], [3, 1, 35]] {
        for slope in [0.0, 30.0] {
            let image = Voxels::from_fn(shape, |[z, y, x]| slope * (z + y + x) as f32 - 1000.0);
            let sample = Sample::new(image).unwrap().with_spacing([1.0; 3]).unwrap();
            let sample = sample.with_labels(Voxels::filled(shape, 2)).unwrap();
            for step in steps() {
                for text in [step.name, step.example] {
                    assert_finite(step, &parse(text), &sample, Seed::new(5));
                }
            }
        }
    }
}

/// The pipeline value that gives every number of a parameter of this type the same value.
fn filled_with(number: f64, kind: ParamType) -> String {
    match kind {
        ParamType::Pair(inner) => format!("[{0}, {0}]", filled_with(number, *inner)),
        ParamType::List(inner) | ParamType::Optional(inner) => filled_with(number, *inner),
        _ => number.to_string(),
    }
}

fn sample_for_bound(step: &Descriptor, param: &Param, bound: f64) -> Sample<'static> {
    let depth = if step.needs_volume { 5 } else { 1 };
    // A few micrometres may be a target spacing, at which a larger image would fill the memory.
    let is_tiny_length = param.default.ends_with("mm") && 0.0 < bound && bound < 0.1;
    let spacing = if is_tiny_length { 10.0 * bound } else { 1.0 };
    scan(0, Grid { shape: [depth, 20, 33], spacing: [spacing; 3] })
}

#[test]
fn each_bound_of_each_parameter_runs_unless_the_step_refuses_it_when_built() {
    for step in steps() {
        for param in step.params {
            // Larger bounds are sizes that would take minutes.
            for bound in [param.min, param.max].into_iter().filter(|bound| bound.abs() < 5000.0) {
                let text = format!("{}({}={})", step.name, param.name, filled_with(bound, param.kind));
                match text.parse() {
                    Ok(pipeline) => assert_finite(step, &pipeline, &sample_for_bound(step, param, bound), Seed::new(2)),
                    // The step's `validate` found that the bound contradicts another parameter.
                    Err(Error::Step { .. }) => {}
                    Err(error) => panic!("{error}"),
                }
            }
        }
    }
}

#[test]
fn a_step_that_never_runs_changes_nothing_and_every_example_changes_something() {
    let sample = scan(0, VOLUME);
    let partner = scan(1, VOLUME);
    let results = |text: &str| -> Vec<Augmented> {
        let apply = |seed| parse(text).apply(sample.borrowed(), Some(&partner), Seed::new(seed)).unwrap();
        (0..8).map(apply).collect()
    };
    for step in steps() {
        let never_run = results(&format!("{}(p=0)", step.name));
        assert!(never_run.iter().all(|result| result.sample == sample), "{}", step.name);

        let examples = results(step.example);
        let changes = examples.iter().any(|result| result.sample != sample);
        // Only a warp with nothing to set and nothing to draw can be meant as the identity.
        let draws_nothing = examples[0].record.steps[0].drawn.is_null();
        let may_be_identity = step.kind == Kind::Warp && step.params.is_empty() && draws_nothing;
        assert!(changes || may_be_identity, "{}", step.name);
    }
}

#[test]
fn the_concise_text_drops_every_default_and_parses_back() {
    for step in steps() {
        let spelt_out = parse(step.name).to_string();
        assert_eq!(parse(&spelt_out).concise(), step.name);
        let example = parse(step.example);
        assert_eq!(parse(&example.concise()).to_string(), example.to_string());
    }
}

#[test]
fn a_description_is_a_phrase_with_no_pipeline_syntax() {
    for step in steps() {
        let description = parse(step.example).describe();
        println!("{description}");
        assert!(!description.is_empty() && !description.ends_with('.'));
        assert!(!description.contains('=') && !description.contains(".."));
    }
}
