//! What released versions wrote, in `data-fixtures`, still opens.
//!
//! Another instruction set rounds otherwise than the one that wrote the fixtures, so floats are compared with a tolerance.

use std::path::Path;

use lungaug::core::{Pipeline, Record};
use lungaug::io::{ReadOptions, Scan};
use serde_json::Value;

use crate::scratch::Scratch;

const SCAN: &str = "set/images/phantom05.nii.gz";
const MASK: &str = "set/labels/phantom05.nii.gz";
const TINY: &str = "--set width=4 --set depth=1";

fn format_1() -> Scratch {
    let scratch = Scratch::new();
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data-fixtures/format-1"), &scratch.path(""));
    scratch
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            std::fs::copy(entry.path(), target).unwrap();
        }
    }
}

fn stored_json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&scratch.bytes(name)).unwrap()
}

fn differing_voxels(scratch: &Scratch, a: &str, b: &str) -> usize {
    let [a, b] = [a, b].map(|name| scratch.read(name).voxels);
    assert_eq!(a.shape(), b.shape());
    a.values().iter().zip(b.values()).filter(|(a, b)| a != b).count()
}

#[test]
fn runs_predict_the_same_labels_and_can_be_scored_repeated_and_fine_tuned() {
    let scratch = format_1();
    for recipe in ["auto", "kayal", "bae"] {
        scratch.json(&format!("predict runs/{recipe} {SCAN} -o {recipe}.nii.gz"));
        assert!(differing_voxels(&scratch, &format!("{recipe}.nii.gz"), &format!("predictions/{recipe}.nii.gz")) <= 1);
        assert!(scratch.json(&format!("evaluate runs/{recipe} set/index.csv"))["accuracy"].as_f64() > Some(0.8));
        scratch.json(&format!(
            "train set/index.csv --recipe runs/{recipe}/recipe.toml --steps 2 --init runs/{recipe} -o tuned-{recipe}"
        ));
    }
}

#[test]
fn a_checkpoint_resumes_to_the_uninterrupted_run() {
    let scratch = format_1();
    let resumed = scratch.json("train set/index.csv --resume -o runs/interrupted");
    assert!((1..60).contains(&resumed["resumed_from"].as_u64().unwrap()) && resumed["steps"] == 60);
    let expected =
        stored_json(&scratch, "runs/uninterrupted/run.json")["summary"]["kept"]["val_loss"].as_f64().unwrap();
    assert!((resumed["kept"]["val_loss"].as_f64().unwrap() - expected).abs() < 1e-3);
}

#[test]
fn a_finished_study_merges_and_reports_whatever_the_version() {
    let scratch = format_1();
    let runs_table = scratch.text("study/runs.csv");
    let stored = stored_json(&scratch, "study/results.json");
    for line in [
        "study/study.toml --data set/index.csv --merge".to_owned(),
        format!("set/index.csv {TINY} --steps 20 -a identity -a flip --seeds 2"),
    ] {
        std::fs::remove_file(scratch.path("study/runs.csv")).unwrap();
        let merged = scratch.json(&format!("compare {line} -o study"));
        assert_eq!(merged["trained"], 0);
        assert_eq!(merged["results"]["comparisons"][0]["rows"], stored["comparisons"][0]["rows"]);
        assert_eq!(scratch.text("study/runs.csv"), runs_table);
        assert!(scratch.text("study/report.html").contains("flip"));
    }
}

#[test]
fn an_unfinished_study_scores_its_last_run_as_it_did_the_others() {
    let scratch = format_1();
    let name = format!("study/runs/{}/scores.json", scratch.listing("study/runs")[0]);
    let stored = stored_json(&scratch, &name);
    std::fs::remove_file(scratch.path(&name)).unwrap();
    let finished = scratch.json("compare study/study.toml --data set/index.csv -o study");
    assert_eq!(finished["trained"], 1);
    // The runs that recorded no hardware are no conflict.
    assert!(scratch.text("study/report.html").contains("cpu, tuned f32 (1 run); not recorded (3 runs)"));
    assert_eq!(finished["results"]["caveats"].as_array().unwrap().len(), 1);

    assert!(scratch.text(&name.replace("scores.json", "recipe.toml")).starts_with("format = 1"));
    let fresh = stored_json(&scratch, &name);
    let classes = fresh["test"]["classes"].as_array().unwrap();
    let recalls: Vec<f64> = classes.iter().map(|class| class[1]["accuracy"].as_f64().unwrap()).collect();
    let with_background = recalls.iter().sum::<f64>() / recalls.len() as f64;
    assert!((fresh["test"]["overall"]["mean_recall"].as_f64().unwrap() - with_background).abs() < 1e-12);
    assert_eq!((&fresh["format"], &classes[0][0]), (&stored["format"], &stored["test"]["classes"][0][0]));
}

#[test]
fn a_study_keeps_the_version_that_began_it_and_moves_with_its_data() {
    let scratch = format_1();
    scratch.json(&format!("compare set/index.csv {TINY} --steps 1 -a flip --seeds 1 -o new"));
    let design = scratch.text("new/study.toml");
    assert!(
        design.contains(concat!("version = \"", env!("CARGO_PKG_VERSION"), "\""))
            && design.contains("dataset = \"../set/index.csv\"")
    );
    std::fs::create_dir(scratch.path("moved")).unwrap();
    for folder in ["set", "new"] {
        std::fs::rename(scratch.path(folder), scratch.path(&format!("moved/{folder}"))).unwrap();
    }
    assert_eq!(scratch.json("compare moved/new/study.toml --merge -o moved/new")["pending"], 0);
}

#[test]
fn records_replay_their_copies() {
    let scratch = format_1();
    let scan = Scan::read(&scratch.path(SCAN), Some(&scratch.path(MASK)), None, &ReadOptions::default()).unwrap();
    let records: Vec<Record> =
        serde_json::from_value(stored_json(&scratch, "copies/phantom05_record.json")["copies"].take()).unwrap();
    assert_eq!(records.len(), 2);
    for (number, record) in (1..).zip(&records) {
        let pipeline: Pipeline = record.pipeline.parse().unwrap();
        let copy = pipeline.replay(record, scan.sample.borrowed(), None).unwrap().sample;
        let image = scratch.read(&format!("copies/phantom05_{number}.nii.gz")).voxels;
        assert!(copy.image().values().iter().zip(image.values()).all(|(a, b)| (a - b).abs() < 0.1));
        let mask = scratch.read(&format!("copies/phantom05_{number}_mask.nii.gz")).voxels;
        assert_eq!(copy.labels().unwrap().hard().map(f32::from), mask);
    }
}

#[test]
fn a_summary_keeps_its_keys_and_figures() {
    let scratch = format_1();
    let stored = stored_json(&scratch, "quantification/summary.json");
    let fresh = scratch.json(&format!("quantify {SCAN} --labels {MASK} --disease 2,3,4,5,6 -o again"));
    assert!(stored.as_object().unwrap().keys().all(|key| fresh.get(key).is_some()));
    for key in ["format", "lung_ml", "percent_of"] {
        assert_eq!(fresh[key], stored[key], "{key}");
    }
    for (key, value) in stored["regions"][0].as_object().unwrap() {
        assert_eq!(&fresh["regions"][0][key], value, "{key}");
    }
}
