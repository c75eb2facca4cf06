//! Cohorts: failures, names, warnings, and what outputs may say of their inputs.

use lungaug::core::Geometry;
use lungaug::phantom::{Grid, patient};
use serde_json::Value;

use super::{figure, with_chest};
use crate::scratch::{Scratch, warning_codes};

fn names<'a>(summary: &'a Value, list: &str) -> Vec<&'a str> {
    summary[list].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn a_scan_that_fails_is_listed_and_the_rest_are_measured() {
    let (scratch, scan) = with_chest();
    for name in ["scans/a/ct.nii", "scans/b/ct.nii"] {
        scratch.write(name, &scan.image, &scan.geometry);
    }
    scratch.write("scans/a/ct_mask.nii", &scan.labels.map(f32::from), &scan.geometry);
    scratch.write("scans/grey.nii", &scan.image.map(|hu| hu + 1024.0), &scan.geometry);
    scratch.write_text("scans/cut short.nii.gz", "");
    let summary = scratch.json("quantify scans -o out");
    assert_eq!(
        (names(&summary, "scans"), names(&summary, "failed")),
        (vec!["a_ct", "b_ct"], vec!["cut_short", "grey"])
    );
    assert_eq!([0, 1].map(|scan| &summary["scans"][scan]["lungs"]["source"]), ["labels", "anatomy"]);
    assert_eq!(warning_codes(&summary)[..2], ["scan_failed"; 2]);

    assert_eq!(scratch.listing("out"), ["regions.csv", "report.html", "scans", "summary.json"]);
    assert_eq!(scratch.listing("out/scans"), ["a_ct", "b_ct"]);
    let own: Value = serde_json::from_str(&scratch.text("out/scans/b_ct/summary.json")).unwrap();
    assert_eq!(figure(&own, "/lung_ml"), figure(&summary, "/scans/1/lung_ml"));
    assert!(scratch.text("out/report.html").contains("href=\"scans/b_ct/report.html\""));
    assert!(["regions.csv", "report.html"].iter().all(|name| scratch.text(&format!("out/{name}")).contains("not HU")));

    assert_eq!(names(&scratch.json("lungs scans -o masks"), "failed").len(), 2);
    assert_eq!(scratch.listing("masks"), ["a_ct_lungs.nii", "b_ct_lungs.nii"]);
    assert!(scratch.failure("lungs scans -o masks.nii").contains("[2]"));
    assert!(scratch.failure("quantify scans --labels mask.nii -o other").contains("[2]"));
}

#[test]
fn a_csv_needs_only_images_and_may_give_each_its_own_masks() {
    let (scratch, _) = with_chest();
    scratch.write_text("plain.csv", "image\r\nct.nii\r\n");
    assert_eq!(names(&scratch.json("quantify plain.csv -o plain"), "scans"), ["ct"]);

    scratch.write_text("dataset.json", r#"{"labels": {"background": 0, "normal": 1, "ignore": 2}}"#);
    scratch.write_text("full.csv", "Image;Label;Lungs\nct.nii;mask.nii;\nct.nii;;sides.nii\ngone.nii;;\n;mask.nii;\n");
    let summary = scratch.json("quantify full.csv -o full");
    assert_eq!((names(&summary, "scans"), names(&summary, "failed")), (vec!["ct", "ct_2"], vec!["full.csv", "gone"]));
    let whole = &summary["scans"][0]["regions"][0];
    assert!(whole["classes"][0]["name"] == "normal" && whole["classes"][1]["label"] == 3, "{whole}");
    assert!(figure(whole, "/labelled_percent") < 100.0 && summary["scans"][1]["lungs"]["source"] == "supplied");

    scratch.write_text("none.csv", "image\ngone.nii\n");
    assert!(scratch.failure("quantify none.csv -o none").contains("gone.nii: file not found"));
}

#[test]
fn images_pair_with_the_labels_beside_them() {
    let scratch = Scratch::with_cohort();
    for name in ["index.csv", "labels/4.nii.gz"] {
        std::fs::remove_file(scratch.path(name)).unwrap();
    }
    let summary = scratch.json("quantify . -o out");
    let has_labels = |scan: usize| summary["scans"][scan]["provenance"]["labels"].is_string();
    assert_eq!((names(&summary, "scans").len(), has_labels(3), has_labels(4)), (5, true, false));
}

#[test]
fn each_scan_s_warnings_are_in_the_cohort_s_tables() {
    let (scratch, scan) = with_chest();
    let [z, y, x] = scan.geometry.direction.unwrap();
    let back_to_front = Geometry { direction: Some([z, y.map(|part| -part), x.map(|part| -part)]), ..scan.geometry };
    scratch.write("scans/false.nii", &scan.image, &back_to_front);
    scratch.write("scans/true.nii", &scan.image, &scan.geometry);
    scratch.json("quantify scans -o out");

    let table = scratch.text("out/regions.csv");
    let rows = |name: &'static str| table.lines().filter(move |row| row.starts_with(name));
    assert_eq!((rows("false,").count(), rows("true,").count()), (3, 8));
    assert!(rows("false,").all(|row| row.contains("wrong_orientation")));
    assert!(rows("false,").next().unwrap().contains("the spine lies in front"));
    assert!(rows("true,").all(|row| row.contains("estimated_volume") && !row.contains("orientation")));
    assert_eq!(scratch.text("out/report.html").matches("wrong orientation").count(), 1);
    assert!(!scratch.text("out/scans/false/report.html").contains("right lung"));
    assert!(scratch.text("out/scans/true/report.html").contains("right lung"));
}

#[test]
fn no_output_holds_a_folder_above_its_input() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --disease 2 --set batch=2 --set width=4 --steps 2 -o Doe_Jane/run");
    let scan = patient(0, 2, Grid::covering(6, 64));
    let [z, y, x] = scan.geometry.direction.unwrap();
    let tilted = Geometry { direction: Some([[0.0, 0.28, 0.96 * z[2]], y, x]), ..scan.geometry };
    for name in ["Doe_Jane/set/a/ct.nii", "Doe_Jane/set/ct.nii", "Doe_Jane/ct.nii"] {
        scratch.write(name, &scan.image, &tilted);
    }
    scratch.write_text("Doe_Jane/set/list.csv", "image\na/ct.nii\nct.nii\n../ct.nii\na/gone.nii\n");

    let single = scratch.json("quantify Doe_Jane/set/a/ct.nii --model Doe_Jane/run -o one");
    assert!(single["provenance"]["image"] == "ct.nii" && single["provenance"]["model"] == "run");
    assert!(single["warnings"][0]["message"].as_str().unwrap().starts_with("ct.nii: "), "{single:#}");
    let cohort = scratch.json("quantify Doe_Jane/set/list.csv --model Doe_Jane/run -o all");
    assert_eq!(names(&cohort, "scans"), ["a_ct", "ct", "ct_2"]);
    assert_eq!(cohort["scans"][0]["provenance"]["image"], "a/ct.nii");
    assert!(cohort["scans"][0]["warnings"][0]["message"].as_str().unwrap().starts_with("a/ct.nii: "));
    assert!(cohort["failed"][0]["error"].as_str().unwrap().contains("a/gone.nii: file not found"));
    for folder in ["one", "all", "all/scans/a_ct", "all/scans/ct_2"] {
        for name in ["summary.json", "regions.csv", "report.html"] {
            assert!(!scratch.text(&format!("{folder}/{name}")).contains("Doe_Jane"), "{folder}/{name}");
        }
    }
    assert!(scratch.failure("quantify Doe_Jane/gone.nii -o none").contains("error: Doe_Jane/gone.nii: "));
}
