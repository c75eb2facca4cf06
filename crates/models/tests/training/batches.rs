use candle_core::{Device, Tensor};
use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Geometry, Pipeline, Seed, Voxels};
use lungaug_models::{TensorBatch, TrainingData};
use lungaug_protocol as _;

use crate::cohort::{Cohort, FLUID_HU, Scan};

const SHAPE: [usize; 3] = [24, 80, 72];

fn scan(number: u64) -> Scan {
    Scan::new(number, SHAPE, [1.25, 0.75, 0.75], 0.7)
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn batches(data: &TrainingData) -> impl Iterator<Item = TensorBatch> {
    data.batches(&Device::Cpu).unwrap().take(4).map(Result::unwrap)
}

/// The images of the first batches, back in HU.
fn images_in_hu(data: &TrainingData) -> Vec<f32> {
    let preprocessing = data.plan.preprocessing;
    batches(data)
        .flat_map(|batch| flat(&batch.images))
        .map(|value| value * preprocessing.std + preprocessing.mean)
        .collect()
}

/// The targets of the first batches, for the background and the ball.
fn targets(data: &TrainingData) -> [Vec<f32>; 2] {
    [0, 1].map(|class| batches(data).flat_map(|batch| flat(&batch.targets.narrow(1, class, 1).unwrap())).collect())
}

fn differences(a: &[f32], b: &[f32]) -> Vec<f32> {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).collect()
}

/// Training with `step` must give the batches of scans to whose files it was applied.
fn assert_runs_before_resampling(step: &str) {
    let pipeline: Pipeline = step.parse().unwrap();
    let original = Cohort::new(scan);
    let changed = Cohort::new(|number| {
        let scan = scan(number);
        let image = pipeline.apply(scan.sample(), None, Seed::new(0)).unwrap().sample.into_parts().0.into_owned();
        Scan { image, ..scan }
    });
    let layouts = [
        "dimensions=2 crop=0",
        "dimensions=2 crop=8",
        "dimensions=2 crop=8 memory_gb=0.0001",
        "rois_per_class=9 roi_size=6 classes=0,1",
        "dimensions=3 crop=8 crop_depth=4 slice_mm=2",
    ];
    for layout in layouts {
        let images = |cohort: &Cohort, augmentation: &str| {
            images_in_hu(
                &cohort.open(&format!("{layout} zoom=0.4 batch=6 window=-700,200 augmentation={augmentation}")),
            )
        };
        let trained = images(&original, step);
        let error = differences(&trained, &images(&changed, "identity")).into_iter().fold(0.0, f32::max);
        let effect = differences(&trained, &images(&original, "identity")).iter().sum::<f32>() / trained.len() as f32;
        assert!(error < 0.05 && effect > 1.0, "{layout}: error {error} HU, effect {effect} HU");
    }
}

#[test]
fn a_kernel_acts_at_the_acquired_resolution() {
    assert_runs_before_resampling("kernel(sharpness=-1,width=1mm)");
    assert_runs_before_resampling("one_of(kernel(sharpness=1,width=1mm))");
}

#[test]
fn thicker_slices_are_made_from_the_acquired_neighbours() {
    assert_runs_before_resampling("slice_thickness(thickness=7mm)");
}

#[test]
fn the_memory_budget_changes_no_3d_batch() {
    let cohort = Cohort::new(scan);
    let [roomy, tight] = ["4", "0.0001"].map(|memory| {
        let data =
            cohort.open(&format!("crop=16 crop_depth=8 batch=4 memory_gb={memory} augmentation=dose+nnunet+cutmix"));
        (images_in_hu(&data), targets(&data))
    });
    assert!(roomy == tight);
}

#[test]
fn warped_3d_patches_keep_their_labels_and_oversample_the_finding() {
    let cohort = Cohort::new(scan);
    let patches = "crop=16 crop_depth=8 batch=16 zoom=0.7 augmentation=flip(axes=[z,y,x])+affine(degrees=-15..15)";
    let data = cohort.open(&format!("{patches} balance=1"));
    let first = batches(&data).next().unwrap();
    assert_eq!((first.images.dims(), first.targets.dims()), (&[16, 1, 8, 16, 16][..], &[16, 2, 8, 16, 16][..]));

    let [background, ball] = targets(&data);
    let under_ball: Vec<f32> =
        images_in_hu(&data).into_iter().zip(&ball).filter(|(_, p)| **p == 1.0).map(|(hu, _)| hu).collect();
    let fluid = under_ball.iter().filter(|&&hu| hu < FLUID_HU + 60.0).count();
    assert!(fluid as f64 > 0.93 * under_ball.len() as f64, "{fluid} of {}", under_ball.len());
    // A rotated patch is filled from the volume around it.
    assert!(background.iter().chain(&ball).sum::<f32>() > 0.9 * ball.len() as f32);

    let [_, uniform] = targets(&cohort.open(&format!("{patches} balance=0")));
    assert!(under_ball.len() as f32 > 2.0 * uniform.iter().sum::<f32>());
}

#[test]
fn unlabelled_slices_have_no_targets_and_every_patch_holds_a_labelled_one() {
    let cohort = Cohort::new(|number| {
        let scan = scan(number);
        let labels = Voxels::from_fn(SHAPE, |at| if at[0] == 11 { scan.labels.at(at) } else { 9 });
        Scan { labels, ..scan }
    });
    let data =
        cohort.open("dimensions=3 ignore=9 slice_mm=3.75 zoom=1 crop=16 crop_depth=4 batch=8 augmentation=identity");
    let [background, ball] = targets(&data);
    for (background, ball) in background.chunks(4 * 16 * 16).zip(ball.chunks(4 * 16 * 16)) {
        assert_eq!(background.iter().chain(ball).sum::<f32>(), 16.0 * 16.0);
    }
    assert!(ball.contains(&1.0));
}

#[test]
fn a_thick_stack_gives_the_same_3d_batches_in_any_stored_order() {
    // Its slices are coronal.
    let axial = |number| Scan::new(number, [40, 12, 36], [1.0, 4.0, 1.0], 0.7);
    let slice_by_slice = |number| {
        let Scan { image, labels, geometry } = axial(number);
        let [z, y, x] = geometry.direction.unwrap();
        let direction = Some([y, z.map(|part| -part), x]);
        let linear = [[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]];
        let mapping =
            Mapping::new(Frame { shape: [12, 40, 36], spacing: None }, Affine { linear, offset: [39.0, 0.0, 0.0] });
        let geometry = Geometry { spacing: Some([4.0, 1.0, 1.0]), direction, ..geometry };
        Scan { image: mapping.image(&image, 0.0), labels: mapping.labels(&labels, Border::Air, 0), geometry }
    };
    let overrides = "dimensions=3 crop=16 crop_depth=8 batch=2 augmentation=identity";
    let [a, b] = [Cohort::new(axial).open(overrides), Cohort::new(slice_by_slice).open(overrides)];
    assert_eq!(a.training.get(0).unwrap().frame().shape, [10, 48, 36]);
    assert!(targets(&a) == targets(&b));
    // The mean and the deviation come from a sample of the voxels, so undoing them rounds differently.
    let differences = images_in_hu(&a).into_iter().zip(images_in_hu(&b)).map(|(a, b)| (a - b).abs());
    let largest = differences.fold(0.0, f32::max);
    assert!(largest < 1e-3, "{largest} HU");
}

#[test]
fn validation_in_3d_takes_a_bounded_number_of_patches() {
    let data = Cohort::new(scan).open("crop=8 crop_depth=4 batch=5");
    let batches: Vec<TensorBatch> = data.validation_batches(&Device::Cpu).map(Result::unwrap).collect();
    assert_eq!(batches.iter().map(|batch| batch.images.elem_count()).sum::<usize>(), 48 * 4 * 8 * 8);
    let examples = data.validation_examples(4).unwrap();
    assert!(examples.len() == 4 && examples.iter().all(|patch| patch.labels().unwrap().hard().distinct().contains(&1)));
}
