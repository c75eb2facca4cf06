//! `train --folds`, and the ensemble that it writes.

use lungaug::models::Checkpoint;
use serde_json::{Value, json};

use crate::scratch::{Scratch, kill, wait_until, warning_codes};

const SMALL: &str = "--steps 30 --set width=4 --set batch=2 --set crop=32 --set validations=1";
const TINY: &str = "--steps 2 --set width=2 --set batch=2 --set crop=16";
const RESULTS: [&str; 6] = ["run.json", "scores.json", "patients.csv", "cases.csv", "folds.csv", "report.html"];

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn each_patient_is_scored_once_by_a_model_that_has_not_seen_them() {
    let scratch = Scratch::with_cohort();
    let result = scratch.json(&format!("train index.csv --folds 3 {SMALL} -o run"));
    assert!(warning_codes(&result).contains(&"split_replaced"));

    let mut tested = Vec::new();
    for (number, fold) in result["folds"].as_array().unwrap().iter().enumerate() {
        let [training, validation, test] =
            ["training_patients", "validation_patients", "test_patients"].map(|split| names(&fold[split]));
        let mut everyone = [&training[..], &validation, &test].concat();
        everyone.sort();
        assert_eq!(everyone, ["p0", "p1", "p2", "p3", "p4"]);
        assert_eq!(fold["trained_with"], "cpu, tuned f32");

        // The fold's own run scores its test patients as the out-of-fold table has them.
        let alone = scratch.json(&format!("evaluate run/fold-{number} index.csv"));
        assert_eq!(alone["by_patient"].as_array().unwrap().len(), test.len());
        for patient in alone["by_patient"].as_array().unwrap() {
            let mut rows = result["by_patient"].as_array().unwrap().iter();
            let row = rows.find(|row| row["patient"] == patient["patient"]).unwrap();
            assert_eq!((&row["fold"], &row["classes"]), (&json!(number), &patient["classes"]));
        }
        tested.extend(test);
    }
    tested.sort();
    assert_eq!(tested, ["p0", "p1", "p2", "p3", "p4"]);

    let from_masks = scratch.json("evaluate --maps labels run/predictions --images images");
    assert_eq!(from_masks["classes"], result["classes"]);
    assert!(result["classes"][1]["f1"].as_f64() > Some(0.0));
    assert!(scratch.text("run/folds.csv").contains(",predictions/4_labels.nii.gz\n"));
    assert!(scratch.text("run/report.html").contains("<h2>Folds</h2>"));
}

#[test]
fn a_fold_s_model_does_not_depend_on_its_test_patients() {
    let scratch = Scratch::with_cohort();
    let first = scratch.json(&format!("train index.csv --folds 2 {SMALL} -o first"));
    for patient in names(&first["folds"][0]["test_patients"]) {
        let name = format!("images/{}.nii.gz", &patient[1..]);
        let image = scratch.read(&name);
        scratch.write(&name, &image.voxels.map(|hu| hu + 150.0), &image.space.geometry);
    }
    scratch.json(&format!("train index.csv --folds 2 {SMALL} -o second"));
    let is_same = |name: &str| scratch.bytes(&format!("first/{name}")) == scratch.bytes(&format!("second/{name}"));
    assert!(is_same("fold-0/weights.safetensors") && is_same("fold-0/recipe.toml"));
    assert!(!is_same("fold-1/weights.safetensors"));
}

#[test]
fn a_killed_cross_validation_resumes_to_the_results_of_an_unbroken_one() {
    let scratch = Scratch::with_cohort();
    let line = format!("train index.csv --folds 3 {SMALL} --set steps=60 --set checkpoint_seconds=0");
    scratch.json(&format!("{line} -o unbroken/run"));

    let mut child = scratch.start(&format!("{line} -o run"));
    let checkpoint = scratch.path("run/fold-1").join(Checkpoint::FILE);
    wait_until(&mut child, || Checkpoint::open(&checkpoint).is_ok_and(|checkpoint| checkpoint.steps() >= 5));
    kill(child);
    let first_fold = scratch.bytes("run/fold-0/curve.csv");

    scratch.write_text("fewer.csv", scratch.text("index.csv").rsplit_once("images/4").unwrap().0);
    let refused = [
        &format!("{line} -o run"),
        "train index.csv -o run",
        "train index.csv --folds 4 --resume -o run",
        "train index.csv --steps 5 --resume -o run",
        "train fewer.csv --resume -o run",
        "predict run images/0.nii.gz -o out",
    ];
    insta::assert_snapshot!(refused.map(|line| scratch.failure(line)).join("\n"));

    let resumed = scratch.json("train index.csv --resume -o run");
    assert!(resumed["trained"].as_u64() < Some(3));
    // The curve holds wall-clock times, so it shows that the fold was not trained again.
    assert_eq!(scratch.bytes("run/fold-0/curve.csv"), first_fold);

    std::fs::remove_file(scratch.path("run/predictions/2_labels.nii.gz")).unwrap();
    assert_eq!(scratch.json(&format!("{line} --resume -o run"))["trained"], 1);
    let weights = (0..3).map(|fold| format!("fold-{fold}/weights.safetensors"));
    let masks = (0..5).map(|number| format!("predictions/{number}_labels.nii.gz"));
    for name in RESULTS.map(String::from).into_iter().chain(weights).chain(masks) {
        assert!(scratch.bytes(&format!("run/{name}")) == scratch.bytes(&format!("unbroken/run/{name}")), "{name}");
    }
}

#[test]
fn an_ensemble_is_scored_on_new_patients_and_never_silently_on_its_own() {
    let scratch = Scratch::with_cohort();
    let index = scratch.text("index.csv");
    scratch.write_text("four.csv", index.rsplit_once("images/4").unwrap().0);
    let result = scratch.json(&format!("train four.csv --folds 2 {TINY} -o run"));
    assert!(!warning_codes(&result).contains(&"split_replaced"));
    scratch.json("predict run images/4.nii.gz -o labels.nii.gz");
    let on_new = scratch.json("evaluate run index.csv");
    assert!(on_new["by_patient"][0]["patient"] == "p4" && !warning_codes(&on_new).contains(&"training_data"));

    // With two folds of four patients, two are only ever validated on.
    for number in 0..4 {
        let row = format!("images/{number}.nii.gz,labels/{number}.nii.gz,p{number},test");
        scratch.write_text("one.csv", &format!("image,label,patient,split\n{row}\n"));
        assert!(scratch.failure("evaluate run one.csv").contains("folds have seen this patient"));
    }
    let number = &names(&result["folds"][0]["training_patients"])[0][1..];
    let renamed = format!("image,label,patient,split\nimages/{number}.nii.gz,labels/{number}.nii.gz,other,test\n");
    scratch.write_text("renamed.csv", &renamed);
    assert!(scratch.failure("evaluate run renamed.csv").contains("folds have seen this image"));
    assert!(warning_codes(&scratch.json("evaluate run index.csv --split train")).contains(&"training_data"));
}

#[test]
fn replacing_leaves_nothing_of_the_earlier_training() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {TINY} -o single"));
    scratch.json(&format!("train index.csv {TINY} -o run"));
    assert!(scratch.failure(&format!("train index.csv --folds 3 {TINY} -o run")).contains("--force"));
    scratch.json(&format!("train index.csv --folds 3 {TINY} --force -o run"));
    assert_eq!(scratch.json(&format!("train index.csv --folds 2 {TINY} --force -o run"))["trained"], 2);
    let mut expected = [&RESULTS[..], &["cross-validation.json", "fold-0", "fold-1", "predictions"]].concat();
    expected.sort();
    assert_eq!(scratch.listing("run"), expected);

    scratch.json(&format!("train index.csv {TINY} --force -o run"));
    assert_eq!(scratch.listing("run"), scratch.listing("single"));
}

#[test]
fn a_model_of_lung_alone_leaves_the_rest_of_its_masks_empty() {
    let scratch = Scratch::with_cohort();
    let result = scratch.json(&format!("train index.csv --folds 2 --ignore 0 {TINY} -o run"));
    let [truth, mask] = ["labels/0.nii.gz", "run/predictions/0_labels.nii.gz"].map(|name| scratch.read(name).voxels);
    assert!(result["inside_lung"] == true && truth.map(|label| label > 0.0) == mask.map(|label| label > 0.0));
}

#[test]
fn what_would_fail_or_leak_in_a_late_fold_is_refused_at_the_start() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {TINY} -o parent"));
    std::fs::copy(scratch.path("images/0.nii.gz"), scratch.path("images/twin.nii.gz")).unwrap();
    scratch.write_text("twin.csv", &(scratch.text("index.csv") + "images/twin.nii.gz,labels/0.nii.gz,twin,train\n"));
    let lines = [
        "index.csv --folds 1",
        "index.csv --folds 6",
        "twin.csv --folds 6",
        "index.csv --folds 3 --init parent",
        "index.csv --folds 3 --classes 1,9",
    ];
    insta::assert_snapshot!(lines.map(|line| scratch.failure(&format!("train {line} --steps 1 -o run"))).join("\n"));
}
