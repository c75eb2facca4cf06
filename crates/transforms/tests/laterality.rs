//! A flip between the patient's left and right swaps the labels of the two sides, whichever array axis that is.

use lungaug_core::prelude::*;
use lungaug_core::{Augmented, Geometry, Labels, Laterality, Record, Result, SidedLabels};
use lungaug_transforms as _;

const Y: usize = 1;
const X: usize = 2;

/// A 2x2 slice whose image, labels and lung mask all hold 1, 2 in the first row and 3, 4 in the second.
fn plain_sample() -> Sample<'static> {
    let labels = Voxels::new([1, 2, 2], vec![1, 2, 3, 4]);
    Sample::new(labels.map(f32::from)).unwrap().with_labels(labels.clone()).unwrap().with_lungs(labels).unwrap()
}

/// The same slice with left and right along `axis`, and with sided labels.
fn sided_sample(axis: usize, pairs: &[[u8; 2]], unpaired: &[u8]) -> Sample<'static> {
    let labels = SidedLabels { pairs: pairs.to_vec(), unpaired: unpaired.to_vec() };
    let mut sample = plain_sample();
    sample.laterality = Laterality { axis, labels, ..Laterality::default() };
    sample
}

fn apply(text: &str, sample: Sample<'static>) -> Result<Augmented<'static>> {
    text.parse::<Pipeline>()?.apply(sample, None, Seed::new(0))
}

fn labels_after(text: &str, sample: Sample<'static>) -> Vec<u8> {
    labels(&apply(text, sample).unwrap().sample)
}

fn labels(sample: &Sample) -> Vec<u8> {
    sample.labels().unwrap().hard().into_vec()
}

#[test]
fn left_and_right_along_y_swap_on_a_y_flip_and_not_on_an_x_flip() {
    let sample = || sided_sample(Y, &[[1, 3]], &[]);
    assert_eq!(labels_after("flip(axes=y, chance=1)", sample()), [1, 4, 3, 2]);
    assert_eq!(labels_after("flip(axes=x, chance=1)", sample()), [2, 1, 4, 3]);
    assert_eq!(labels_after("flip(axes=[y, x], chance=1)", sample()), [4, 1, 2, 3]);

    let unsided = || sided_sample(Y, &[], &[]);
    assert_eq!(labels_after("flip(axes=y, chance=1, swap=[1, 3])", unsided()), [1, 4, 3, 2]);
    assert_eq!(labels_after("flip(axes=x, chance=1, swap=[1, 3])", unsided()), [2, 1, 4, 3]);
}

#[test]
fn the_pairs_of_the_sample_are_swapped_without_being_stated() {
    let mut sample = sided_sample(X, &[[1, 2]], &[]);
    sample.laterality.lungs.pairs = vec![[3, 4]];
    let flipped = apply("flip(axes=x, chance=1)", sample).unwrap().sample;
    assert_eq!(flipped.image().values(), [2.0, 1.0, 4.0, 3.0]);
    assert_eq!(labels(&flipped), [1, 2, 4, 3]);
    assert_eq!(flipped.lungs().unwrap().values(), [2, 1, 3, 4]);
}

#[test]
fn stated_pairs_override_those_of_the_sample_that_they_touch() {
    let sample = || sided_sample(X, &[[1, 2]], &[]);
    assert_eq!(labels_after("flip(axes=x, chance=1, swap=[3, 4])", sample()), [1, 2, 3, 4]);
    assert_eq!(labels_after("flip(axes=x, chance=1, swap=[2, 3])", sample()), [3, 1, 4, 2]);
    assert_eq!(labels_after("flip(axes=x, chance=1, swap=[0, 0])", sample()), [2, 1, 4, 3]);
}

#[test]
fn two_flips_swap_back() {
    let text = "flip(axes=x, chance=1) + flip(axes=x, chance=1)";
    assert_eq!(labels_after(text, sided_sample(X, &[[1, 2]], &[])), [1, 2, 3, 4]);
}

#[test]
fn soft_labels_are_swapped_too() {
    let mut sample = sided_sample(X, &[[1, 2]], &[]);
    sample.blend(&plain_sample(), &[0.5; 4]);
    let flipped = apply("flip(axes=x, chance=1)", sample).unwrap().sample;
    assert!(matches!(flipped.labels(), Some(Labels::Soft(_))));
    assert_eq!(labels(&flipped), [1, 2, 4, 3]);
}

#[test]
fn a_sided_label_without_a_pair_is_an_error_that_names_swap() {
    let sample = || sided_sample(X, &[[1, 2]], &[3]);
    let message = apply("flip(axes=x, chance=1)", sample()).unwrap_err().to_string();
    assert!(message.starts_with("flip: ") && message.contains("[3]") && message.contains("`swap`"), "{message}");

    assert_eq!(labels_after("flip(axes=y, chance=1)", sample()), [3, 4, 1, 2]);
    assert_eq!(labels_after("flip(axes=x, chance=1, swap=[1, 2])", sample()), [1, 2, 4, 3]);
}

#[test]
fn a_record_replays_the_swap_on_a_sample_without_sides() {
    let pipeline: Pipeline = "flip(axes=y, chance=1)".parse().unwrap();
    let sample = sided_sample(Y, &[[1, 3]], &[]);
    let record: Record = pipeline.apply(sample.borrowed(), None, Seed::new(0)).unwrap().record;
    assert_eq!(record.laterality, sample.laterality);

    let stored = serde_json::to_string(&record).unwrap();
    let replayed = pipeline.replay(&serde_json::from_str(&stored).unwrap(), plain_sample(), None).unwrap();
    assert_eq!(labels(&replayed.sample), [1, 4, 3, 2]);
}

#[test]
fn reorienting_moves_the_left_right_axis_with_the_voxels() {
    // The array's y axis runs to the patient's left, and its x axis to the back.
    let direction = [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let geometry = Geometry { direction: Some(direction), ..Geometry::default() };
    assert_eq!(geometry.left_right_axis(), Some(Y));

    let mut sample = sided_sample(Y, &[[1, 3]], &[]);
    geometry.reorient(&mut sample);
    assert_eq!(sample.laterality.axis, X);
    assert_eq!(labels(&sample), [1, 3, 2, 4]);
    assert_eq!(labels_after("flip(axes=x, chance=1)", sample), [1, 3, 4, 2]);
}
