//! Every command agrees on who is who, and on what each label means.

use std::collections::BTreeSet;

use lungaug::core::{Geometry, Voxels};
use serde_json::{Value, json};

use crate::scratch::{Scratch, warning_codes};

const TINY: &str = "--steps 2 --set width=2 --set depth=1 --set batch=2";

/// Holds `set`, a phantom data set with its lungs' sides in `set/lungs`.
fn with_phantoms(patients: usize) -> Scratch {
    let scratch = Scratch::new();
    scratch.json(&format!("phantom --patients {patients} --slices 3 --size 40 -o set"));
    scratch
}

/// Lists the phantoms with the masks in another folder, and with no patient or split.
fn write_index(scratch: &Scratch, name: &str, masks: &str) {
    let row = |file: &String| format!("set/images/{file},{masks}/{file}\n");
    scratch.write_text(
        name,
        &format!("image,label\n{}", scratch.listing("set/images").iter().map(row).collect::<String>()),
    );
}

fn rewrite_masks(scratch: &Scratch, to: &str, relabel: impl Fn(f32) -> f32) {
    for file in scratch.listing("set/labels") {
        let mask = scratch.read(&format!("set/labels/{file}"));
        scratch.write(&format!("{to}/{file}"), &mask.voxels.map(&relabel), &mask.space.geometry);
    }
}

fn stored_json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&scratch.bytes(name)).unwrap()
}

fn names_under(scores: &Value, key: &str) -> BTreeSet<String> {
    scores.as_array().unwrap().iter().map(|part| part[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn folds_of_an_augmented_set_test_no_copy_and_each_run_remembers_its_patients() {
    let scratch = with_phantoms(6);
    scratch.json("augment set/index.csv -a mixup --copies 2 --seed 1 -o larger");
    scratch.json(&format!("compare larger/index.csv -a identity -a flip --folds 3 --seeds 1 {TINY} -o study"));
    let mut all_tested = BTreeSet::new();
    for run in scratch.listing("study/runs").iter().filter(|run| run.starts_with("flip")) {
        let test = stored_json(&scratch, &format!("study/runs/{run}/scores.json"))["test"].take();
        assert!(test["cases"].as_object().unwrap().keys().all(|case| !case.contains("_aug")));
        let tested: BTreeSet<String> = test["patients"].as_object().unwrap().keys().cloned().collect();
        let scores = scratch.json(&format!("evaluate study/runs/{run} larger/index.csv"));
        assert_eq!(names_under(&scores["by_patient"], "patient"), tested);
        all_tested.extend(tested);
    }
    assert_eq!(all_tested.len(), 6);
}

#[test]
fn none_of_nnunet_s_five_folds_validates_on_a_copy_or_trains_on_its_validation_patients() {
    let scratch = with_phantoms(10);
    for file in scratch.listing("set/images") {
        for (from, to) in [
            ("images", format!("imagesTr/{}", file.replace(".nii", "_0000.nii"))),
            ("labels", format!("labelsTr/{file}")),
        ] {
            let image = scratch.read(&format!("set/{from}/{file}"));
            scratch.write(&format!("raw/{to}"), &image.voxels, &image.space.geometry);
        }
    }
    scratch.write_text("raw/dataset.json", r#"{"channel_names": {"0": "CT"}, "labels": {"background": 0}}"#);
    scratch.json("augment raw -a mixup --copies 2 --seed 1 -o larger");
    let mixed_with = stored_json(&scratch, "larger/record.json")["mixed_with"].take();
    let folds = stored_json(&scratch, "larger/splits_final.json");
    let names = |fold: &Value, key: &str| -> Vec<String> { serde_json::from_value(fold[key].clone()).unwrap() };
    let mut validated = Vec::new();
    for fold in folds.as_array().unwrap() {
        for name in names(fold, "train") {
            let pixels_of = format!("{name} {}", mixed_with[format!("imagesTr/{name}_0000.nii.gz")]);
            assert!(names(fold, "val").iter().all(|held_out| !pixels_of.contains(held_out)), "{pixels_of}");
        }
        validated.extend(names(fold, "val"));
    }
    assert_eq!((folds.as_array().unwrap().len(), validated.len()), (5, 8));
    assert!(validated.iter().all(|name| !name.contains("_aug")));
}

#[test]
fn fewer_copies_leave_none_of_the_old_ones_and_touch_nothing_else() {
    let scratch = with_phantoms(3);
    for copies in [3, 1] {
        scratch.json(&format!("augment set/index.csv -a flip --copies {copies} --force -o larger"));
        scratch.json(&format!("augment set/images/phantom01.nii.gz --mask set/labels/phantom01.nii.gz -a flip --copies {copies} --force -o one"));
        scratch.write_text("larger/images/mine.nii", "");
        scratch.write_text("one/phantom01_4.nii", "");
    }
    let originals = ["phantom01.nii.gz", "phantom01_aug1.nii.gz", "phantom02.nii.gz", "phantom03.nii.gz"];
    assert_eq!([scratch.listing("larger/labels"), scratch.listing("larger/lungs")], [originals; 2]);
    assert_eq!(scratch.listing("larger/images"), [&["mine.nii"][..], &originals].concat());
    assert_eq!(
        scratch.listing("one"),
        ["phantom01_1.nii.gz", "phantom01_1_mask.nii.gz", "phantom01_4.nii", "phantom01_record.json"]
    );
}

#[test]
fn a_test_set_that_numbers_the_classes_otherwise_is_matched_by_name() {
    let scratch = with_phantoms(4);
    scratch.json("train set/index.csv --steps 40 --set width=4 -o run");
    rewrite_masks(&scratch, "other/labels", |label| [0.0, 2.0, 1.0].get(label as usize).copied().unwrap_or(label));
    scratch.write_text(
        "other/index.csv",
        &scratch.text("set/index.csv").replace("images/", "../set/images/").replace("lungs/", "../set/lungs/"),
    );
    let mut description = stored_json(&scratch, "set/dataset.json");
    let [normal, ground_glass] =
        [1, 2].map(|label| description["labels"].as_object().unwrap().keys().nth(label).unwrap().clone());
    description["labels"][&normal] = json!(2);
    description["labels"][&ground_glass] = json!(1);
    scratch.write_text("other/dataset.json", &description.to_string());
    assert_eq!(
        scratch.json("evaluate run other/index.csv")["confusion"],
        scratch.json("evaluate run set/index.csv")["confusion"]
    );

    scratch.json("phantom --patients 4 --slices 3 --size 40 --seed 1 -o external");
    scratch.write_text("external/dataset.json", r#"{"labels": {"fibrosis": 2}}"#);
    assert!(scratch.failure("evaluate run external").contains("--map 2=2"));
    scratch.json("evaluate run external --map 2=2");
}

#[test]
fn validation_f1_is_that_of_the_findings_as_evaluate_gives_it() {
    let scratch = with_phantoms(5);
    rewrite_masks(&scratch, "lungs", |label| label.min(1.0));
    write_index(&scratch, "index.csv", "lungs");
    let shown = scratch.json("train index.csv --steps 25 --set width=4 --set flips=false -o run")["kept"]["val_f1"]
        .as_f64()
        .unwrap();
    let scored = scratch.json("evaluate run index.csv --split val")["classes"][1]["f1"].as_f64().unwrap();
    assert!(scored > 0.0 && (shown - scored).abs() < 1e-3, "{shown} {scored}");
}

#[test]
fn a_flip_keeps_the_right_lung_on_the_patient_s_right_whichever_axis_that_is() {
    let scratch = with_phantoms(3);
    for kind in ["images", "lungs"] {
        let file = scratch.read(&format!("set/{kind}/phantom01.nii.gz"));
        let geometry =
            Geometry { direction: file.space.geometry.direction.map(|[z, y, x]| [z, x, y]), ..file.space.geometry };
        let transposed = Voxels::from_fn(file.voxels.shape(), |[z, y, x]| file.voxels.at([z, x, y]));
        scratch.write(&format!("{kind}.nii"), &transposed, &geometry);
    }
    for (number, flip) in
        ["flip(axes=x,chance=1,swap=[1,2])", "flip(axes=y,chance=1,swap=[1,2])", "flip(chance=1)"].iter().enumerate()
    {
        let written = scratch.json(&format!("augment images.nii --mask lungs.nii -a {flip} -o {number}"));
        assert_eq!(warning_codes(&written), ["left_right_labels"]);
        let mask = scratch.read(&format!("{number}/images_1_mask.nii")).labels(&Default::default()).unwrap();
        let [right, left] = [1, 2].map(|label| mask.find(label, mask.histogram()[usize::from(label)] / 2).unwrap());
        assert!(right[1] < 20 && left[1] >= 20, "{flip}");
    }
}

#[test]
fn a_typed_flip_in_training_swaps_pairs_and_refuses_labels_without_a_mirror_image() {
    let scratch = with_phantoms(4);
    write_index(&scratch, "index.csv", "set/lungs");
    for (run, flip) in [("found", "flip"), ("stated", "flip(swap=[1,2])"), ("none", "flip(swap=[0,0])")] {
        scratch.json(&format!("train index.csv -a {flip} {TINY} --set batch=8 -o {run}"));
    }
    let [found, stated, none] =
        ["found", "stated", "none"].map(|run| scratch.bytes(&format!("{run}/weights.safetensors")));
    assert!(found == stated && found != none);
    assert_eq!(stored_json(&scratch, "found/run.json")["laterality"]["labels"]["pairs"], json!([[1, 2]]));
    assert!(
        scratch
            .failure(&format!("train index.csv -a flip(chance=1) --names 1=RML,2=LUL {TINY} -o lobes"))
            .contains("`swap`")
    );
}

#[test]
fn a_training_image_is_recognised_under_another_name_and_patient() {
    let scratch = with_phantoms(3);
    scratch.json(&format!("train set {TINY} -o run"));
    std::fs::copy(scratch.path("set/images/phantom01.nii.gz"), scratch.path("new.nii.gz")).unwrap();
    scratch.write_text("new.csv", "image,label,patient,split\nnew.nii.gz,set/labels/phantom01.nii.gz,other,test\n");
    assert!(scratch.failure("evaluate run new.csv").contains("trained on this image"));
}

#[test]
fn no_report_holds_a_folder_above_its_input() {
    let scratch = Scratch::new();
    scratch.json("phantom --patients 4 --slices 2 --size 32 -o Doe_Jane/set");
    scratch.json(&format!("train Doe_Jane/set {TINY} -o Doe_Jane/run"));
    scratch.json("evaluate Doe_Jane/run Doe_Jane/set -o Doe_Jane/scores");
    scratch.json("evaluate --maps Doe_Jane/set/labels Doe_Jane/set/labels -o Doe_Jane/agreement");
    scratch.json(&format!("compare Doe_Jane/set -a flip --seeds 1 {TINY} -o Doe_Jane/study"));
    for output in ["run", "scores", "agreement", "study"] {
        for file in scratch.listing(&format!("Doe_Jane/{output}")).iter().filter(|file| *file != "runs") {
            let contents = scratch.bytes(&format!("Doe_Jane/{output}/{file}"));
            assert!(!String::from_utf8_lossy(&contents).contains("Doe_Jane"), "{output}/{file}");
        }
    }
}
