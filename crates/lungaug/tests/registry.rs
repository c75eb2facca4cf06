//! Properties of every registered augmentation. A new crate gets them by being linked.

use lungaug::core::registry::{self, Descriptor, Kind};
use lungaug::core::simd::{levels, with_level};
use lungaug::core::{Augmented, Labels, Pipeline, Record, Result, Sample, Seed, Voxels};
use lungaug::phantom::{Grid, patient};

const LABELS: [u8; 3] = [0, 2, 7];

/// A slice, a volume and a thick stack, all of odd sizes.
const GRIDS: [Grid; 3] = [
    Grid { shape: [1, 45, 67], spacing: [1.0, 4.5, 4.0] },
    Grid { shape: [13, 19, 37], spacing: [1.0, 2.0, 2.0] },
    Grid { shape: [5, 33, 18], spacing: [4.0, 1.0, 1.0] },
];

fn scan(number: u64, grid: Grid) -> Sample<'static> {
    // Sampled coarsely, so that every grid holds air, lung and tissue.
    let spacing = [200.0 / grid.shape[0] as f64, 300.0 / grid.shape[1] as f64, 340.0 / grid.shape[2] as f64];
    let phantom = patient(0, number, Grid { spacing, ..grid });
    let labels = phantom.labels.map(|label| LABELS[usize::from(label.min(2))]);
    Sample::new(phantom.image)
        .unwrap()
        .with_labels(labels)
        .unwrap()
        .with_lungs(phantom.lungs)
        .unwrap()
        .with_spacing(grid.spacing)
        .unwrap()
}

struct Trial<'a> {
    step: &'a Descriptor,
    pipeline: &'a Pipeline,
    sample: &'a Sample<'a>,
    partner: &'a Sample<'a>,
    seed: Seed,
}

impl<'a> Trial<'a> {
    fn run(&self) -> Result<Augmented<'a>> {
        self.pipeline.apply(self.sample.borrowed(), Some(self.partner), self.seed)
    }
}

/// Calls `check` for each step, with its defaults and as its example, on each grid that it accepts.
fn for_each_trial(check: impl Fn(&Trial, Augmented)) {
    let scans = GRIDS.map(|grid| [scan(0, grid), scan(1, grid)]);
    for step in registry::all().unwrap() {
        for text in [step.name, step.example] {
            let (pipeline, mut accepted) = (text.parse().unwrap(), 0);
            for ([sample, partner], seed) in
                scans.iter().flat_map(|pair| (0..3).map(move |seed| (pair, Seed::new(seed))))
            {
                let trial = Trial { step, pipeline: &pipeline, sample, partner, seed };
                println!("{text} on {:?} with {seed:?}", sample.frame());
                if let Ok(result) = trial.run() {
                    accepted += 1;
                    check(&trial, result);
                }
            }
            assert!(accepted >= 6, "{text} refuses more than one kind of image");
        }
    }
}

#[test]
fn results_are_finite_and_invent_no_label() {
    for_each_trial(|_, Augmented { sample, .. }| {
        assert!(sample.image().extremes().is_ok() && sample.scale.floor <= sample.scale.ceiling);
        let labels = sample.labels().unwrap();
        assert_eq!([labels.shape(), sample.lungs().unwrap().shape()], [sample.image().shape(); 2]);
        assert!(labels.hard().distinct().iter().all(|label| LABELS.contains(label)));
        if let Labels::Soft(soft) = labels {
            let total = |index: usize| soft.iter().map(|(_, shares)| shares.values()[index]).sum::<f32>();
            assert!((0..sample.image().values().len()).all(|index| (total(index) - 1.0).abs() < 1e-4));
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
        let pipeline: Pipeline = record.pipeline.parse().unwrap();
        assert_eq!(pipeline.to_string(), record.pipeline);
        assert!(pipeline.replay(&record, trial.sample.borrowed(), Some(trial.partner)).unwrap().sample == first.sample);
    });
}

#[test]
fn copies_that_share_work_equal_their_replays() {
    for_each_trial(|trial, _| {
        let copy = trial.pipeline.copies(trial.sample, Some(trial.partner), 3, trial.seed).get(1).unwrap();
        assert!(
            trial.pipeline.replay(&copy.record, trial.sample.borrowed(), Some(trial.partner)).unwrap().sample
                == copy.sample
        );
    });
}

#[test]
fn instruction_sets_change_only_rounding() {
    for_each_trial(|trial, best| {
        for (name, level) in levels().into_iter().skip(1) {
            let other = with_level(level, || trial.run()).unwrap().sample;
            let tolerance = 1e-4 * best.sample.scale.span();
            let differing = best
                .sample
                .image()
                .values()
                .iter()
                .zip(other.image().values())
                .filter(|(a, b)| (*a - *b).abs() > tolerance);
            // A voxel within rounding of a border or of a mask's edge may fall on either side.
            assert!(differing.count() <= 1 + other.image().values().len() / 1000, "{name}");
        }
    });
}

#[test]
fn steps_on_a_thick_stack_keep_to_their_slices() {
    let (grid, crosses_by_design) = (GRIDS[2], ["resample", "slice_thickness", "nnunet"]);
    let mut sample = scan(0, grid);
    let marked = Voxels::from_fn(grid.shape, |[z, ..]| z as u8 + 1);
    sample = sample.with_labels(marked).unwrap();
    for step in registry::all().unwrap().iter().filter(|step| !crosses_by_design.contains(&step.name)) {
        let result = step
            .name
            .parse::<Pipeline>()
            .unwrap()
            .apply(sample.borrowed(), Some(&sample), Seed::new(1))
            .unwrap()
            .sample;
        let labels = result.labels().unwrap().hard();
        assert_eq!(labels.shape()[0], grid.shape[0], "{}", step.name);
        assert!(
            (0..grid.shape[0]).all(|z| labels
                .slice(z)
                .distinct()
                .iter()
                .all(|&label| label == 0 || label == z as u8 + 1)),
            "{}",
            step.name
        );
    }
}

#[test]
fn tiny_and_constant_images_cause_no_panic_and_no_nan() {
    for shape in [[1, 1, 1], [1, 1, 40], [1, 40, 1], [1, 2, 33], [7, 1, 1], [2, 2, 2], [3, 1, 35]] {
        for slope in [0.0, 30.0] {
            let image = Voxels::from_fn(shape, |[z, y, x]| slope * (z + y + x) as f32 - 1000.0);
            let sample = Sample::new(image)
                .unwrap()
                .with_labels(Voxels::filled(shape, 2))
                .unwrap()
                .with_spacing([1.0; 3])
                .unwrap();
            for text in registry::all().unwrap().iter().flat_map(|step| [step.name, step.example]) {
                println!("{text} on {shape:?}");
                let result = text.parse::<Pipeline>().unwrap().apply(sample.borrowed(), Some(&sample), Seed::new(5));
                assert!(result.is_err() || result.unwrap().sample.image().extremes().is_ok());
            }
        }
    }
}

#[test]
fn each_bound_of_each_parameter_runs_or_is_refused() {
    let sample = scan(0, Grid { shape: [1, 20, 33], spacing: [1.0; 3] });
    for step in registry::all().unwrap() {
        for param in step.params {
            for bound in [param.min, param.max].into_iter().filter(|bound| bound.abs() < 5000.0) {
                let text = format!("{}({}={bound})", step.name, param.name);
                println!("{text}");
                let is_huge = param.name == "spacing" && bound < 0.1;
                let Some(pipeline) = text.parse::<Pipeline>().ok().filter(|_| !is_huge) else { continue };
                let result = pipeline.apply(sample.borrowed(), Some(&sample), Seed::new(2));
                assert!(result.is_err() || result.unwrap().sample.image().extremes().is_ok());
            }
        }
    }
}

#[test]
fn a_step_that_never_runs_changes_nothing_and_every_example_changes_something() {
    let [sample, partner] = [0, 1].map(|number| scan(number, GRIDS[1]));
    for step in registry::all().unwrap() {
        let changes = |text: &str| {
            let run = |seed| {
                text.parse::<Pipeline>().unwrap().apply(sample.borrowed(), Some(&partner), Seed::new(seed)).unwrap()
            };
            (0..8).any(|seed| run(seed).sample != sample)
        };
        assert!(!changes(&format!("{}(p=0)", step.name)), "{}", step.name);
        assert_eq!(changes(step.example), step.name != "identity", "{}", step.name);
    }
}
