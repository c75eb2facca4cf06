//! Volumes against the phantom's own, however its slices are stacked.

use lungaug::core::{Geometry, LabelScheme, Sample, Voxels};
use lungaug::io::{DataType, ReadOptions, Scan, Space};
use lungaug::phantom::{Grid, Phantom, patient};
use lungaug::{QuantifySummary, quantify_scan};

use super::{assert_near, figure};
use crate::scratch::{Scratch, warning_codes};

const SIDE: usize = 128;

fn phantom(slices: usize) -> Phantom {
    patient(0, 1, Grid::covering(slices, SIDE))
}

/// The millilitres of the whole lung, of the right, of the left, and of normal lung.
fn known_ml(scan: &Phantom) -> [f64; 4] {
    let sides = scan.lungs.histogram();
    let voxel = scan.geometry.spacing.unwrap().iter().product::<f64>() / 1000.0;
    [sides[1] + sides[2], sides[1], sides[2], scan.labels.histogram()[1]].map(|count| count as f64 * voxel)
}

/// Some slices of a phantom, each moved `shear` rows further than the last, and placed as DICOM places them.
fn series(scan: &Phantom, slices: &[usize], shear: usize, has_labels: bool) -> QuantifySummary {
    let shape = [slices.len(), SIDE + shear * slices.len(), SIDE];
    let source = |[z, y, x]: [usize; 3]| [slices[z], y.saturating_sub(shear * z).min(SIDE - 1), x];
    let position =
        |(z, &slice): (usize, &usize)| scan.geometry.point([slice as f64, -((shear * z) as f64), 0.0]).unwrap();
    let [gap, tall, wide] = scan.geometry.spacing.unwrap();
    let mean_gap = gap * (slices[slices.len() - 1] - slices[0]) as f64 / (slices.len() - 1) as f64;
    let geometry = Geometry { spacing: Some([mean_gap, tall, wide]), ..scan.geometry };
    let mut sample = Sample::new(Voxels::from_fn(shape, |at| scan.image.at(source(at)))).unwrap();
    if has_labels {
        sample = sample.with_labels(Voxels::from_fn(shape, |at| scan.labels.at(source(at)))).unwrap();
    }
    let scan = Scan {
        sample: sample.with_spacing(geometry.spacing).unwrap(),
        space: Space::from_fitted(geometry, slices.iter().enumerate().map(position).collect()),
        element: DataType::I16,
        names: Vec::new(),
        warnings: Vec::new(),
    };
    let scheme = LabelScheme { disease: (2..=6).collect(), ..LabelScheme::default() };
    quantify_scan(&scan, None, &ReadOptions { scheme, ..ReadOptions::default() }, None, None, &|_| ()).unwrap().summary
}

#[test]
fn tilted_gapped_and_uneven_series_have_the_phantom_s_volumes() {
    let scan = phantom(60);
    let known = known_ml(&scan);
    let all: Vec<_> = (0..60).collect();
    let gapped: Vec<_> = (1..60).step_by(3).collect();
    // The mean gap would make the crowded, wide base count for far too much.
    let uneven: Vec<_> = (0..30).chain((31..60).step_by(3)).collect();
    for (slices, shear, tolerance) in
        [(&all, 0, 1e-9), (&all, 1, 1e-9), (&gapped, 0, 0.01), (&gapped, 1, 0.01), (&uneven, 0, 0.01)]
    {
        let labelled = series(&scan, slices, shear, true);
        let found = series(&scan, slices, shear, false);
        let regions = &labelled.regions;
        for (ml, known) in
            [labelled.lung_ml, regions[1].ml, regions[2].ml, regions[0].classes[0].ml].into_iter().zip(known)
        {
            assert_near(ml.unwrap(), known, tolerance);
        }
        assert_near(regions[0].classes[0].percent.unwrap(), 100.0 * known[3] / known[0], tolerance);
        for third in &regions[3..6] {
            assert_near(3.0 * third.ml.unwrap(), labelled.lung_ml.unwrap(), 1e-9);
        }
        assert_near(found.lung_ml.unwrap(), known[0], 0.03);
        assert_eq!(found.volume_is_estimate, slices.len() < 60);
    }
}

#[test]
fn flipped_transposed_and_sheared_files_have_the_same_figures() {
    let scratch = Scratch::new();
    let scan = phantom(24);
    let [z, y, x] = scan.geometry.direction.unwrap();
    let [gap, pixel, _] = scan.geometry.spacing.unwrap();
    let reversed = |axis: [f64; 3]| axis.map(|part| -part);
    let step = gap.hypot(pixel);
    type Source = fn([usize; 3]) -> [usize; 3];
    let stored: [(_, _, _, Source); 5] = [
        ([24, SIDE, SIDE], [z, y, x], [gap, pixel, pixel], |at| at),
        ([24, SIDE, SIDE], [reversed(z), y, reversed(x)], [gap, pixel, pixel], |[z, y, x]| [23 - z, y, SIDE - 1 - x]),
        ([24, SIDE, SIDE], [z, reversed(y), reversed(x)], [gap, pixel, pixel], |[z, y, x]| {
            [z, SIDE - 1 - y, SIDE - 1 - x]
        }),
        ([SIDE, 24, SIDE], [y, reversed(z), x], [pixel, gap, pixel], |[y, z, x]| [23 - z, y, x]),
        ([24, SIDE + 24, SIDE], [[0.0, -pixel / step, gap / step], y, x], [step, pixel, pixel], |[z, y, x]| {
            [z, y.saturating_sub(z).min(SIDE - 1), x]
        }),
    ];
    let mut upper_thirds = Vec::new();
    for (shape, direction, spacing, source) in stored {
        let geometry = Geometry { direction: Some(direction), spacing: Some(spacing), ..scan.geometry };
        scratch.write("ct.nii", &Voxels::from_fn(shape, |at| scan.image.at(source(at))), &geometry);
        scratch.write("mask.nii", &Voxels::from_fn(shape, |at| scan.labels.at(source(at)).into()), &geometry);
        let summary = scratch.json("quantify ct.nii --labels mask.nii --disease 2,3,4,5,6 -o out --force");
        let figures = ["/lung_ml", "/regions/1/ml", "/regions/2/ml", "/regions/0/classes/0/ml"];
        for (path, ml) in figures.into_iter().zip(known_ml(&scan)) {
            assert_near(figure(&summary, path), ml, 1e-5);
        }
        assert!(summary["volume_is_estimate"] == true && warning_codes(&summary).contains(&"estimated_volume"));
        assert!(scratch.read("out/lungs.nii").voxels == Voxels::from_fn(shape, |at| scan.lungs.at(source(at)).into()));
        upper_thirds.push(figure(&summary, "/regions/3/mean_hu"));
    }
    for &hu in &upper_thirds {
        assert_near(hu, upper_thirds[0], 1e-9);
    }
}
