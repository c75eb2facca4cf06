//! Figures against sums that are known.

use lungaug_core::{Class, Frame, Geometry, Sample, Voxels};
use lungaug_lung::{Error, Region, Stack, cell_votes, measure};

const AXES: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
const GEOMETRY: Geometry = Geometry { spacing: Some([2.0, 10.0, 10.0]), direction: Some(AXES), origin: None };

fn classes() -> Vec<Class> {
    [1, 2].map(|label| lungaug_core::LabelScheme { disease: vec![2], ..Default::default() }.class(label)).to_vec()
}

/// Four slices of ten voxels, all lung, of which the last is diseased and at -1000 HU and the rest at -800.
fn regions(geometry: Geometry, gaps: &[f64]) -> Vec<Region> {
    let shape = [4, 2, 5];
    let labels = Voxels::from_fn(shape, |[z, ..]| 1 + u8::from(z == 3));
    let sample = Sample::new(labels.map(|label| if label == 2 { -1000.0 } else { -800.0 })).unwrap();
    let lungs = Voxels::from_fn(shape, |[.., x]| 1 + u8::from(x >= 3));
    measure(&sample, &lungs, &labels, &classes(), &Stack::new(shape, geometry, gaps)).unwrap().regions
}

#[track_caller]
fn assert_close(found: impl IntoIterator<Item = Option<f64>>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().flatten().collect();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9),
        "{found:?}"
    );
}

#[test]
fn thirds_are_of_equal_volume_and_counted_from_the_head() {
    let upright = regions(GEOMETRY, &[]);
    assert_close(upright.iter().map(|region| region.ml), &[8.0, 4.8, 3.2, 8.0 / 3.0, 8.0 / 3.0, 8.0 / 3.0]);
    assert_close(upright.iter().map(|region| region.disease_percent), &[25.0, 25.0, 25.0, 75.0, 0.0, 0.0]);
    let head_first = regions(Geometry { direction: Some([[0.0, 0.0, -1.0], AXES[1], AXES[2]]), ..GEOMETRY }, &[]);
    assert_close(head_first[3..].iter().map(|region| region.disease_percent), &[0.0, 0.0, 75.0]);
}

#[test]
fn uneven_gaps_weight_volumes_percentages_and_densities() {
    // The slices stand for 2, 1.5, 1 and 1 mm at the first gaps, and for 1, 1, 2.5 and 4 mm at the second.
    let whole = |gaps: &[f64]| {
        let geometry = Geometry { spacing: Some([gaps.iter().sum::<f64>() / 3.0, 10.0, 10.0]), ..GEOMETRY };
        assert!(Stack::new([4, 2, 5], geometry, gaps).has_gaps());
        let whole = regions(geometry, gaps).remove(0);
        [whole.ml, whole.classes[1].ml, whole.disease_percent, whole.laa950_percent, whole.mean_hu, whole.perc15_hu]
    };
    assert_close(whole(&[1.0, 1.0, 4.0]), &[8.5, 4.0, 400.0 / 8.5, 400.0 / 8.5, -800.0 - 800.0 / 8.5, -1000.0]);
    assert_close(whole(&[4.0, 1.0, 1.0]), &[8.5, 1.0, 100.0 / 8.5, 100.0 / 8.5, -800.0 - 200.0 / 8.5, -800.0]);
}

#[test]
fn slices_far_apart_give_an_estimate_from_the_gap() {
    let gapped = Geometry { spacing: Some([10.0, 1.0, 1.0]), ..GEOMETRY };
    assert_close([regions(gapped, &[10.0; 3])[0].ml], &[0.4]);
    assert!(Stack::new([4, 2, 5], gapped, &[10.0; 3]).has_gaps());
    assert!(!Stack::new([4, 2, 5], Geometry { spacing: Some([5.0, 1.0, 1.0]), ..GEOMETRY }, &[5.0; 3]).has_gaps());
}

#[test]
fn without_a_geometry_there_are_percentages_of_the_whole_alone() {
    let [whole] = &regions(Geometry::default(), &[])[..] else { panic!("sides and thirds need a direction") };
    assert_eq!((whole.ml, whole.classes[1].ml, whole.classes[1].percent), (None, None, Some(25.0)));
}

#[test]
fn low_attenuation_is_strictly_below_and_padding_enters_no_density() {
    let values: Vec<f32> = (0..20).map(|step| -952.0 + step as f32).chain([-2048.0]).collect();
    let sample = Sample::new(Voxels::new([1, 1, 21], values)).unwrap();
    let lungs = Voxels::filled([1, 1, 21], 1);
    let stack = Stack::new([1, 1, 21], GEOMETRY, &[]);
    let whole = measure(&sample, &lungs, &lungs, &[], &stack).unwrap().regions.remove(0);
    assert_close([whole.ml, whole.laa950_percent, whole.perc15_hu, whole.mean_hu], &[10.0, -950.0, -942.5]);
    assert_eq!(measure(&sample, &lungs.map(|_| 0), &lungs, &[], &stack), Err(Error::NoLung));
}

#[test]
fn a_cell_that_is_half_lung_has_one_vote() {
    let lungs = Voxels::new([1, 2, 7], vec![1, 1, 2, 0, 2, 0, 2, 1, 1, 2, 0, 0, 0, 0]);
    let labels = Voxels::new([1, 2, 7], vec![5, 5, 6, 5, 5, 5, 5, 5, 6, 6, 5, 5, 5, 5]);
    let votes = cell_votes(&labels, &lungs, Frame { shape: [1, 2, 7], spacing: None }, 2, 9);
    let cast = votes.values().iter().zip(lungs.values()).filter(|(vote, _)| **vote != 9);
    assert_eq!(cast.collect::<Vec<_>>(), [(&5, &1), (&6, &2)]);
}
