//! The crates `lung` and `models`, used without the facade's workflows, against the commands.

use lungaug::core::{Geometry, Voxels};
use lungaug::io::{ReadOptions, Scan};
use lungaug::lung::{LungMask, Stack, quantify};
use lungaug::models::{Device, Hardware, PredictOptions, Predictor, Run};
use lungaug::phantom::{Grid, patient};

use super::figure;
use crate::scratch::Scratch;

const SMALL_MODEL: &str = "--set batch=2 --set width=4 --steps 20";

/// Writes `odd.nii`, whose axes run to the patient's right, to the feet and to the front, and reads it.
fn scan_in_odd_order(scratch: &Scratch) -> Scan {
    let phantom = patient(0, 2, Grid::covering(8, 64));
    let [z, y, x] = phantom.geometry.direction.unwrap().map(|axis| axis.map(|component| -component));
    let [gap, pixel, _] = phantom.geometry.spacing.unwrap();
    let geometry = Geometry { direction: Some([x, z, y]), spacing: Some([pixel, gap, pixel]), ..phantom.geometry };
    let image = Voxels::from_fn([64, 8, 64], |[x, z, y]| phantom.image.at([7 - z, 63 - y, 63 - x]));
    scratch.write("odd.nii", &image, &geometry);
    read(scratch, "odd.nii")
}

fn read(scratch: &Scratch, name: &str) -> Scan {
    Scan::read(&scratch.path(name), None, None, &ReadOptions::default()).unwrap()
}

fn predictor(run: Run) -> Predictor<'static> {
    Predictor::owning(run, &Hardware::open(Device::Cpu).unwrap()).unwrap()
}

#[test]
fn the_lung_crate_gives_the_command_s_mask_and_figures() {
    let scratch = Scratch::new();
    let scan = scan_in_odd_order(&scratch);
    let lungs = LungMask::of(&scan.sample, &scan.space.geometry, None).unwrap();
    scratch.json("lungs odd.nii -o lungs.nii");
    assert_eq!(lungs.mask.distinct(), [0, 1, 2]);
    assert!(scratch.read("lungs.nii").voxels == lungs.mask.map(f32::from));

    let stack = Stack::new(lungs.mask.shape(), scan.space.geometry, &scan.space.gaps());
    let regions = quantify(&scan.sample, &stack, lungs, None, None).unwrap().regions;
    let summary = scratch.json("quantify odd.nii -o out");
    assert_eq!(regions.len(), 8);
    for (index, region) in regions.iter().enumerate() {
        super::assert_near(figure(&summary, &format!("/regions/{index}/ml")), region.ml.unwrap(), 1e-12);
    }
}

#[test]
fn the_models_crate_gives_the_command_s_labels_and_probabilities() {
    let scratch = Scratch::with_cohort();
    let scan = scan_in_odd_order(&scratch);
    for (name, options, is_lung_only) in [("whole", "--outside 0", false), ("inside", "--ignore 0", true)] {
        scratch.json(&format!("train index.csv {options} --disease 2 {SMALL_MODEL} -o {name}"));
        let mut predictor = predictor(Run::open(&scratch.path(name)).unwrap());
        assert_eq!(predictor.run().lung_only, is_lung_only);

        let prediction = predictor.predict_scan(&scan, Some(&scratch.path("")), |_| ()).unwrap();
        scratch.json(&format!("predict {name} odd.nii --probabilities --device cpu -o {name}.nii"));
        assert!(scratch.read(&format!("{name}.nii")).voxels == prediction.labels.map(f32::from));
        let last_class = predictor.run().classes.classes.len() - 1;
        let probabilities = prediction.probabilities.unwrap().of(last_class).unwrap();
        assert!(scratch.read(&format!("{name}_p2.nii")).voxels == probabilities);

        let (lungs, _) = predictor.segment_lungs(&scan, &Default::default(), |_| ()).unwrap();
        scratch.json(&format!("quantify odd.nii --model {name} --device cpu -o {name}_out"));
        assert!(scratch.read(&format!("{name}_out/lungs.nii")).voxels == lungs.mask.map(f32::from));
        if is_lung_only {
            assert!(prediction.labels.map(|label| label > 0) == lungs.mask.map(|side| side > 0));
        }
    }
}

#[test]
fn test_time_augmentation_gives_a_mirrored_scan_the_other_side_s_probabilities() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {SMALL_MODEL} -o run"));
    let phantom = patient(0, 2, Grid::covering(2, 48));
    let mirrored = |image: &Voxels<f32>| Voxels::from_fn(image.shape(), |[z, y, x]| image.at([z, y, 47 - x]));
    scratch.write("ct.nii", &phantom.image, &phantom.geometry);
    scratch.write("mirrored.nii", &mirrored(&phantom.image), &phantom.geometry);

    // How far label 1 of the scan is from a label of its mirror image.
    let difference = |pairs: &[[u8; 2]], unpaired: &[u8], mirrored_label: usize| {
        let mut run = Run::open(&scratch.path("run")).unwrap().at_own_resolution();
        run.laterality.labels.pairs = pairs.to_vec();
        run.laterality.labels.unpaired = unpaired.to_vec();
        let mut predictor = predictor(run);
        predictor.set_options(PredictOptions { flips: Some(true), ..PredictOptions::default() }).unwrap();
        let mut probabilities = |name: &str, class: usize| {
            let prediction = predictor.predict_scan(&read(&scratch, name), Some(&scratch.path("")), |_| ()).unwrap();
            prediction.probabilities.unwrap().of(class).unwrap()
        };
        let own = probabilities("ct.nii", 1);
        let other = mirrored(&probabilities("mirrored.nii", mirrored_label));
        own.values().iter().zip(other.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    assert!(difference(&[], &[], 1) < 1e-4 && difference(&[], &[], 2) > 1e-2);
    assert!(difference(&[[1, 2]], &[], 2) < 1e-4 && difference(&[[1, 2]], &[], 1) > 1e-2);
    assert!(difference(&[], &[1], 1) > 1e-3, "without the left-right flip, the result is not symmetric");
}

#[test]
fn a_model_of_lung_alone_stops_where_it_has_no_lung_mask() {
    let (scratch, scan) = super::with_chest();
    let grey = scan.image.slice(5).map(|hu| ((hu + 1350.0) / 6.0).clamp(0.0, 255.0).round());
    for name in ["a", "b"] {
        scratch.write(
            &format!("{name}.png"),
            &grey.map(|value| value - f32::from(name == "b" && value > 0.0)),
            &Geometry::default(),
        );
    }
    scratch.write("labels.png", &scan.labels.slice(5).map(|label| label.min(2).into()), &Geometry::default());
    scratch.write_text("index.csv", "image,label,patient,split\na.png,labels.png,a,train\nb.png,labels.png,b,val\n");
    scratch.json(&format!("train index.csv --ignore 0 {SMALL_MODEL} -o run"));
    let failure = scratch.failure("predict run a.png -o found.png");
    assert!(failure.contains("a.png: the model has seen only lung") && failure.contains("--lungs"), "{failure}");
    scratch.json("predict run a.png --lungs labels.png -o found.png");
    assert!(scratch.read("found.png").voxels.map(|label| label > 0.0) == scan.labels.slice(5).map(|label| label > 0));
}
