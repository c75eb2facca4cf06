//! The check of a header against the anatomy, on phantoms with true and false headers.

use lungaug_core::{Geometry, Remedy, Sample, Voxels};
use lungaug_lung::OrientationConflict::{AxesExchanged, DiaphragmOnTop, SpineInFront};
use lungaug_lung::{LungMask, OrientationConflict, RIGHT, Stack, check_orientation, quantify, summarise};
use lungaug_phantom::{Grid, Phantom, patient};

const SHAPE: [usize; 3] = [64, 96, 96];

/// A phantom whose lungs narrow towards their apices, as real ones do.
fn chest() -> Phantom {
    let scan = patient(0, 2, Grid { shape: SHAPE, spacing: [5.0, 3.75, 3.75] });
    let source = |[z, y, x]: [usize; 3]| {
        let widening = 1.0 + z.saturating_sub(32) as f64 / 50.0;
        [z, y, (47.5 + (x as f64 - 47.5) * widening).round().clamp(0.0, 95.0) as usize]
    };
    let image = Voxels::from_fn(SHAPE, |at| scan.image.at(source(at)));
    let lungs = Voxels::from_fn(SHAPE, |at| scan.lungs.at(source(at)));
    Phantom { image, lungs, ..scan }
}

fn reversed(axis: [f64; 3]) -> [f64; 3] {
    axis.map(|component| -component)
}

fn conflict(scan: &Phantom, direction: [[f64; 3]; 3]) -> Option<OrientationConflict> {
    let geometry = Geometry { direction: Some(direction), ..scan.geometry };
    check_orientation(&Sample::new(scan.image.borrowed()).unwrap(), &geometry, &scan.lungs)
}

#[test]
fn flipped_and_exchanged_axes_are_caught() {
    let scan = chest();
    let [z, y, x] = scan.geometry.direction.unwrap();
    assert_eq!(conflict(&scan, [z, y, x]), None);
    assert_eq!(conflict(&scan, [z, reversed(y), x]), Some(SpineInFront));
    assert_eq!(conflict(&scan, [z, reversed(y), reversed(x)]), Some(SpineInFront));
    assert_eq!(conflict(&scan, [reversed(z), y, x]), Some(DiaphragmOnTop));
    for exchanged in [[z, x, y], [y, z, x], [x, y, z]] {
        assert_eq!(conflict(&scan, exchanged), Some(AxesExchanged), "{exchanged:?}");
    }
}

#[test]
fn true_headers_pass_at_any_slice_count_and_for_a_prone_patient() {
    for (number, slices) in (0..).zip([1, 2, 3, 5, 6, 7, 8, 12, 24, 60]) {
        let scan = patient(3, number, Grid::covering(slices, 64));
        assert_eq!(conflict(&scan, scan.geometry.direction.unwrap()), None, "{slices} slices");
    }
    let supine = chest();
    let [z, y, x] = supine.geometry.direction.unwrap();
    let rolled = |[z, y, x]: [usize; 3]| [z, 95 - y, 95 - x];
    let image = Voxels::from_fn(SHAPE, |at| supine.image.at(rolled(at)));
    let lungs = Voxels::from_fn(SHAPE, |at| supine.lungs.at(rolled(at)));
    assert_eq!(conflict(&Phantom { image, lungs, ..supine }, [z, reversed(y), reversed(x)]), None);
}

#[test]
fn a_short_slab_and_a_single_lung_are_not_judged() {
    let slab = patient(0, 2, Grid { shape: [16, 96, 96], spacing: [5.0, 3.75, 3.75] });
    let [z, y, x] = slab.geometry.direction.unwrap();
    assert_eq!(conflict(&slab, [z, reversed(y), x]), None);
    let mut one_lung = chest();
    one_lung.lungs = one_lung.lungs.map(|side| u8::from(side == RIGHT));
    assert_eq!(conflict(&one_lung, [z, y, x]), None);
}

#[test]
fn a_false_header_loses_sides_and_thirds_and_keeps_the_whole() {
    let scan = chest();
    let [z, y, x] = scan.geometry.direction.unwrap();
    let sample = Sample::new(scan.image.borrowed()).unwrap().with_lungs(scan.lungs.borrowed()).unwrap();
    let figures = |direction| {
        let stack = Stack::new(SHAPE, Geometry { direction: Some(direction), ..scan.geometry }, &[]);
        let lungs = LungMask::of(&sample, stack.geometry(), None).unwrap();
        (summarise(&sample, &stack, &lungs).unwrap(), quantify(&sample, &stack, lungs, None, None).unwrap())
    };
    let (_, true_figures) = figures([z, y, x]);
    assert_eq!((true_figures.regions.len(), true_figures.warnings.len()), (8, 0));
    let (summary, false_figures) = figures([z, reversed(y), reversed(x)]);
    assert_eq!(
        false_figures.regions.iter().map(|region| &region.region).collect::<Vec<_>>(),
        ["whole", "rind", "core"]
    );
    assert_eq!(false_figures.regions[0].ml, true_figures.regions[0].ml);
    assert_eq!(false_figures.regions[0].mean_hu, true_figures.regions[0].mean_hu);
    for warnings in [summary.warnings, false_figures.warnings] {
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        assert!(warning.message.contains("orientation") && warning.remedy == Some(Remedy::StateOrientation));
    }
}

#[test]
fn millilitres_that_no_lung_can_have_are_withheld() {
    let scan = patient(0, 2, Grid::covering(12, 64));
    let geometry = Geometry { spacing: scan.geometry.spacing.map(|mm| mm.map(|mm| 2.0 * mm)), ..scan.geometry };
    let sample = scan.into_sample();
    let stack = Stack::new(sample.frame().shape, geometry, &[]);
    let lungs = LungMask::of(&sample, &geometry, None).unwrap();
    assert_eq!(summarise(&sample, &stack, &lungs).unwrap().lung_ml, None);
    let figures = quantify(&sample, &stack, lungs, None, None).unwrap();
    assert!(figures.regions.iter().all(|region| region.ml.is_none()) && figures.regions[0].mean_hu.is_some());
    assert_eq!(figures.warnings[0].remedy, Some(Remedy::StateSpacing));
}
