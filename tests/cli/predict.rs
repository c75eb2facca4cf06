//! Prediction in 3D, with ensembles, and with post-processing.

use lungaug::core::{Geometry, Voxels};
use lungaug::models::{Ensemble, Run};
use lungaug::phantom::{Grid, patient, patient_with_nodules};
use serde_json::{Value, json};

use crate::scratch::{Scratch, warning_codes};

const SMALL_MODEL: &str = "--set batch=2 --set width=4 --steps 20";
const SMALL_3D_MODEL: &str =
    "--set dimensions=3 --set depth=2 --set crop=16 --set crop_depth=8 --set learning_rate=0.003";

fn stored(scratch: &Scratch, run: &str) -> Value {
    serde_json::from_str(&scratch.text(&format!("{run}/run.json"))).unwrap()
}

fn write_ensemble(scratch: &Scratch, folder: &str, members: &[&str]) {
    let ensemble = Ensemble { members: members.iter().map(|&name| name.into()).collect(), split: None };
    std::fs::write(scratch.path(folder).join(Run::DESCRIPTION), ensemble.to_json()).unwrap();
}

fn largest_difference(first: &Voxels<f32>, second: &Voxels<f32>) -> f32 {
    assert_eq!(first.shape(), second.shape());
    first.values().iter().zip(second.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

/// Holds a small cohort with nodules.
fn with_nodules() -> Scratch {
    let scratch = Scratch::new();
    scratch.json("phantom --nodules --patients 4 --slices 24 --size 40 -o .");
    scratch
}

#[test]
fn a_3d_network_tells_nodules_from_vessels_and_a_2d_one_cannot() {
    let scratch = Scratch::new();
    scratch.json("phantom --nodules --patients 8 --slices 40 --size 60 -o .");
    let dice = |name: &str, options: &str| {
        let network = "--set width=8 --set depth=2 --set zoom=1 --set learning_rate=0.02 --steps 300";
        scratch.json(&format!("train index.csv {options} {network} -o {name}"));
        let scores = scratch.json(&format!("evaluate {name} index.csv"));
        scores["classes"][1]["f1"].as_f64().unwrap()
    };
    let in_3d = dice("volumes", "--set dimensions=3 --set crop=16 --set crop_depth=16 --set batch=4");
    let in_2d = dice("slices", "--set dimensions=2 --set crop=32 --set batch=16");
    assert!(in_3d > 0.65 && in_2d < 0.45, "Dice {in_3d} in 3D and {in_2d} in 2D");
    assert_eq!(stored(&scratch, "volumes")["format"], 2);
}

#[test]
fn a_3d_prediction_does_not_depend_on_the_stored_axis_order_or_on_threads() {
    let scratch = with_nodules();
    scratch.json(&format!("train index.csv {SMALL_MODEL} {SMALL_3D_MODEL} -o run"));
    // Its slices are thick, and not at the model's spacing.
    let scan = patient_with_nodules(0, 9, Grid::covering(13, 70));
    let [z, y, x] = scan.geometry.direction.unwrap().map(|axis| axis.map(|component| -component));
    let [gap, pixel, _] = scan.geometry.spacing.unwrap();
    let geometry = Geometry { direction: Some([x, z, y]), spacing: Some([pixel, gap, pixel]), ..scan.geometry };
    let reordered = |image: &Voxels<f32>| Voxels::from_fn([70, 13, 70], |[x, z, y]| image.at([12 - z, 69 - y, 69 - x]));
    scratch.write("ct.nii", &scan.image, &scan.geometry);
    scratch.write("odd.nii", &reordered(&scan.image), &geometry);

    scratch.json("predict run ct.nii --flips --probabilities --tile 20 --threads 1 -o a.nii");
    scratch.json("predict run odd.nii --flips --probabilities --tile 20 --threads 3 -o b.nii");
    let probabilities = scratch.read("a_p1.nii").voxels;
    assert!(largest_difference(&probabilities, &probabilities.map(|_| probabilities.values()[0])) > 0.01);
    assert!(largest_difference(&reordered(&probabilities), &scratch.read("b_p1.nii").voxels) < 1e-5);
    assert!(reordered(&scratch.read("a.nii").voxels) == scratch.read("b.nii").voxels);

    scratch.write("slice.nii", &scan.image.slice(6), &scan.geometry);
    assert_eq!(warning_codes(&scratch.json("predict run slice.nii -o slice_labels.nii")), ["no_3d_context"]);
}

#[test]
fn a_3d_model_of_lung_alone_labels_the_lung_as_it_would_the_whole_scan() {
    let scratch = Scratch::new();
    scratch.json("phantom --patients 3 --slices 24 --size 40 -o .");
    scratch.json(&format!("train index.csv --ignore 0 {SMALL_MODEL} {SMALL_3D_MODEL} -o run"));
    let scan = patient(0, 9, Grid::covering(37, 50));
    let corner = Voxels::from_fn([37, 50, 50], |[z, y, x]| f32::from((17..19).contains(&z) && y < 22 && x < 20));
    for (name, image) in [("ct", &scan.image), ("corner", &corner), ("all", &corner.map(|_| 1.0))] {
        scratch.write(&format!("{name}.nii"), image, &scan.geometry);
    }
    let [part, whole] = ["corner", "all"].map(|mask| {
        scratch.json(&format!("predict run ct.nii --lungs {mask}.nii --tile 12 --probabilities -o in_{mask}.nii"));
        scratch.read(&format!("in_{mask}_p1.nii")).voxels
    });
    assert!(part.values().iter().any(|&probability| probability > 0.0));
    assert!(part == Voxels::from_fn(whole.shape(), |at| whole.at(at) * corner.at(at)));
}

#[test]
fn an_ensemble_averages_members_that_differ_and_maps_their_disagreement() {
    let scratch = Scratch::new();
    scratch.json("phantom --patients 4 --slices 16 --size 40 -o .");
    let members = [("a", ""), ("b", "--set zoom=0.7 --seed 1"), ("c", SMALL_3D_MODEL)];
    for (name, options) in members {
        scratch.json(&format!("train index.csv {SMALL_MODEL} {options} -o run/{name}"));
    }
    write_ensemble(&scratch, "run", &["a", "b", "c"]);
    let predict = |run: &str, name: &str, options: &str| {
        let scan = "images/phantom04.nii.gz";
        scratch.json(&format!("predict {run} {scan} --probabilities --no-postprocessing {options} -o {name}.nii"));
    };
    for (name, _) in members {
        predict(&format!("run/{name}"), name, "");
    }
    predict("run", "all", "--disagreement");

    let of_members = |suffix: &str| members.map(|(name, _)| scratch.read(&format!("{name}{suffix}.nii")).voxels);
    let labels = scratch.read("all.nii").voxels;
    let means: Vec<_> = (0..7).map(|label| scratch.read(&format!("all_p{label}.nii")).voxels).collect();
    for (label, found) in means.iter().enumerate() {
        let maps = of_members(&format!("_p{label}"));
        let mean = Voxels::from_fn(labels.shape(), |at| maps.iter().map(|map| map.at(at)).sum::<f32>() / 3.0);
        assert!(largest_difference(&mean, found) < 1e-6);
        let is_beaten = Voxels::from_fn(labels.shape(), |at| found.at(at) > means[labels.at(at) as usize].at(at));
        assert!(!is_beaten.values().contains(&true));
    }
    let own_labels = of_members("");
    let differing = |at| own_labels.iter().filter(|own| own.at(at) != labels.at(at)).count();
    let disagreement = scratch.read("all_disagreement.nii").voxels;
    assert!(disagreement == Voxels::from_fn(labels.shape(), |at| [0.0, 34.0, 67.0, 100.0][differing(at)]));
    assert!(disagreement.values().contains(&34.0));

    scratch.json("quantify images/phantom04.nii.gz --model run -o figures");
    scratch.json("evaluate run index.csv");
}

#[test]
fn a_faulty_ensemble_is_named() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {SMALL_MODEL} -o run/a"));
    scratch.json(&format!("train index.csv {SMALL_MODEL} --ignore 0 -o run/lung"));
    let mut messages = vec![scratch.failure("predict run/a images/4.nii.gz --disagreement -o out.nii")];
    for members in [&[][..], &["a", "../run/a"], &["a", "lost"], &["a", "lung"]] {
        write_ensemble(&scratch, "run", members);
        messages.push(scratch.failure("predict run images/4.nii.gz -o out.nii"));
    }
    write_ensemble(&scratch, "run", &["a"]);
    messages.push(scratch.failure("train index.csv --init run -o tuned"));
    insta::assert_snapshot!(messages.concat());
}

/// Patients with a bright cube in the right lung, which is labelled. The validation and test patients have an unlabelled
/// one in the air too, and where `is_labelled_in_air` the first training patient has a labelled one there.
fn with_cubes(is_labelled_in_air: bool) -> Scratch {
    let scratch = Scratch::new();
    let mut index = String::from("image,label,patient,split\n");
    for (number, split) in (0..).zip(["train", "train", "val", "test"]) {
        let scan = patient_with_nodules(0, number, Grid::covering(12, 64));
        let is_in_cube =
            |at: [usize; 3], corner: [usize; 3]| (0..3).all(|i| (corner[i]..corner[i] + 4).contains(&at[i]));
        let in_lung = |at| is_in_cube(at, [4, 32, 17]);
        let is_labelled = is_labelled_in_air && number == 0;
        let in_air = |at| is_in_cube(at, [4, 3, 3]) && (is_labelled || split != "train");
        let image = Voxels::from_fn([12, 64, 64], |at| match (in_lung(at) || in_air(at), scan.image.at(at)) {
            (true, _) => 400.0,
            (false, hu) => hu.min(60.0),
        });
        let labels = Voxels::from_fn([12, 64, 64], |at| f32::from(in_lung(at) || in_air(at) && is_labelled));
        scratch.write(&format!("ct{number}.nii"), &image, &scan.geometry);
        scratch.write(&format!("mask{number}.nii"), &labels, &scan.geometry);
        index += &format!("ct{number}.nii,mask{number}.nii,p{number},{split}\n");
    }
    scratch.write_text("index.csv", &index);
    scratch
}

const CUBE_MODEL: &str = "--set dimensions=2 --set width=4 --set depth=1 --set zoom=1 --set crop=16 --set batch=8 \
                          --set learning_rate=0.02 -a identity --unlabelled background --steps 150";

#[test]
fn post_processing_is_chosen_stored_and_applied() {
    let scratch = with_cubes(false);
    scratch.json(&format!("train index.csv {CUBE_MODEL} --set postprocess=true -o run"));
    let run = stored(&scratch, "run");
    // The cubes lie in the lung mask, which leaves the margin alone.
    assert_eq!(run["postprocessing"], json!([{"label": 1, "criterion": "max_mm_from_lungs", "threshold": 20.0}]));
    assert_eq!(run["format"], 2);

    let found_in_cubes = |options: &str| {
        scratch.json(&format!("predict run ct3.nii {options} --force -o found.nii"));
        let found = scratch.read("found.nii").voxels;
        [found.at([5, 33, 18]), found.at([5, 4, 4])]
    };
    assert_eq!([found_in_cubes(""), found_in_cubes("--no-postprocessing")], [[1.0, 0.0], [1.0, 1.0]]);
    let dice = |options: &str| {
        scratch.json(&format!("evaluate run index.csv {options}"))["classes"][1]["f1"].as_f64().unwrap()
    };
    assert!(dice("") > dice("--no-postprocessing") + 0.1);
}

#[test]
fn a_rule_that_would_remove_a_training_lesion_is_not_chosen() {
    let scratch = with_cubes(true);
    scratch.json(&format!("train index.csv {CUBE_MODEL} --set postprocess=true -o run"));
    assert_eq!(stored(&scratch, "run").get("postprocessing"), None);
    scratch.json("predict run ct2.nii -o found.nii");
    assert_eq!(scratch.read("found.nii").voxels.at([5, 4, 4]), 1.0, "the rule would have helped on validation data");
}
