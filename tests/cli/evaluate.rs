//! `evaluate` on runs, and on pairs of label maps.

use lungaug::core::warp::Border;
use lungaug::core::{Geometry, Voxels};
use serde_json::{Value, json};

use crate::scratch::{Scratch, warning_codes};

/// Writes a label map of 8 rows, each with these digits. `w` (white) stands for 255.
fn stripes(scratch: &Scratch, name: &str, digits: &str) {
    let label = |x: usize| if digits.as_bytes()[x] == b'w' { 255 } else { digits.as_bytes()[x] - b'0' };
    scratch.write(name, &Voxels::from_fn([1, 8, digits.len()], |[_, _, x]| label(x).into()), &Geometry::default());
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn count(scratch: &Scratch, name: &str, label: f32) -> usize {
    scratch.read(name).voxels.values().iter().filter(|&&value| value == label).count()
}

#[test]
fn folders_pair_by_name_and_slices_join_their_patients() {
    let scratch = Scratch::new();
    for (name, other) in [("anna_z1", "0110"), ("anna_z2", "0100"), ("ben_z1", "0110"), ("cy_z7", "0000")] {
        stripes(&scratch, &format!("a/{name}_mask.png"), "0110");
        stripes(&scratch, &format!("b/{name}_labels.npy"), other);
    }
    let scores = scratch.json("evaluate --maps a b");
    assert_eq!(column(&scores["by_patient"], "patient"), json!(["anna", "ben", "cy"]));
    assert_eq!(column(&scores["by_case"], "accuracy"), json!([1.0, 0.75, 1.0, 0.5]));
    assert_eq!((&scores["classes"][1]["missed"], &scores["hd95_unit"]), (&json!(1), &json!("px")));
    assert_eq!(scores, scratch.json("evaluate --maps a b --threads 1"));
}

#[test]
fn agreement_takes_neither_map_for_the_truth() {
    let scratch = Scratch::new();
    for (name, first, second) in [("anna", "1110", "1000"), ("ben", "0000", "0010"), ("cy", "0000", "0000")] {
        stripes(&scratch, &format!("a/{name}.png"), first);
        stripes(&scratch, &format!("b/{name}.png"), second);
    }
    for (maps, signed) in [("a b", 50.0), ("b a", -50.0)] {
        let agreement = &scratch.json(&format!("evaluate --maps {maps}"))["agreement"][0];
        let keys = ["dice", "volume_difference_percent", "absolute_volume_difference_percent"];
        assert_eq!(keys.map(|key| &agreement[key]["mean"]), [0.25, signed, 150.0]);
    }
}

#[test]
fn a_map_stored_in_another_orientation_is_the_same_map() {
    let (scratch, scan) = Scratch::with_scan(5);
    let [z, y, x] = scan.geometry.direction.unwrap();
    let origin = scan.geometry.point([0.0, 63.0, 0.0]);
    let flipped = Geometry { direction: Some([z, y.map(|part| -part), x]), origin, ..scan.geometry };
    let stored = flipped.reorientation([5, 64, 64])[1].labels(&scan.labels, Border::Air, 0);
    scratch.write("flipped.nii.gz", &stored.map(f32::from), &flipped);
    for maps in
        ["mask.nii.gz flipped.nii.gz", "flipped.nii.gz mask.nii.gz", "flipped.nii.gz mask.nii.gz --images ct.nii.gz"]
    {
        let scores =
            scratch.json(&format!("evaluate --maps {maps} --cells 5 --disease 2,3,4,5,6 --unlabelled background"));
        assert_eq!(
            [&scores["kappa"], &scores["cells"]["kappa"], &scores["classes"][1]["hd95"]["mean"]],
            [1.0, 1.0, 0.0]
        );
    }
}

#[test]
fn maps_that_cannot_be_compared_are_refused_with_a_remedy() {
    let scratch = Scratch::new();
    let files =
        [("a/1", "0110"), ("a/2", "0110"), ("b/1", "0110"), ("white", "0ww0"), ("two", "0220"), ("wide", "01100")];
    for (name, digits) in files {
        stripes(&scratch, &format!("{name}.png"), digits);
    }
    for (arguments, message) in [
        ("a b", "2.png: no file in b has its name"),
        ("b a", "2.png: no file in b has its name"),
        ("a two.png", "two.png: it is no folder of images"),
        ("two.png a", "a: it is a folder and the reference is a file"),
        ("two.png none.png", "none.png: file not found"),
        ("two.png wide.png", "wide.png: the mask is"),
        ("a/1.png white.png", "--map 255=1"),
        ("two.png two.png --ignore 0,2", "no pixel is left to score"),
        ("two.png two.png --inside-lung", "give lung masks"),
        ("two.png two.png --cells 2", "--disease"),
    ] {
        let failure = scratch.failure(&format!("evaluate --maps {arguments} -o out"));
        assert!(failure.contains("[1] error") && failure.contains(message), "{failure}");
    }
    assert_eq!(warning_codes(&scratch.json("evaluate --maps a/1.png two.png")), ["unmatched_labels"]);
    for arguments in ["white.png --map 255=1", "two.png --map-other 2=1"] {
        assert_eq!(scratch.json(&format!("evaluate --maps a/1.png {arguments}"))["kappa"], 1.0);
    }
}

#[test]
fn a_model_of_lung_alone_is_scored_inside_it_on_the_classes_it_knows() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --ignore 0 --steps 2 -o lung_only");
    scratch.json("train index.csv --steps 2 -o whole");
    let mut mask = scratch.read("labels/4.nii.gz");
    for label in mask.voxels.values_mut().iter_mut().step_by(7).filter(|label| **label == 1.0) {
        *label = 4.0;
    }
    scratch.write("labels/4.nii.gz", &mask.voxels, &mask.space.geometry);
    let [normal, disease, unknown] = [1.0, 2.0, 4.0].map(|label| count(&scratch, "labels/4.nii.gz", label));

    let scores = scratch.json("evaluate lung_only index.csv");
    assert_eq!(column(&scores["classes"], "pixels"), json!([normal, disease]));
    assert_eq!((&scores["inside_lung"], &scores["left_out_labels"]), (&json!(true), &json!([0, 4])));
    let scores = scratch.json("evaluate whole index.csv --inside-lung");
    assert_eq!(column(&scores["classes"], "pixels"), json!([0, normal, disease, unknown]));
    assert!(warning_codes(&scores).contains(&"unknown_label"));

    let lungs = Voxels::from_fn(mask.voxels.shape(), |[z, _, _]| f32::from(z == 1));
    scratch.write("lungs.nii.gz", &lungs, &mask.space.geometry);
    scratch.write_text("one.csv", "image,label,lungs,split\nimages/4.nii.gz,labels/4.nii.gz,lungs.nii.gz,test\n");
    let on_slice = |label| mask.voxels.slice(1).values().iter().filter(|&&value| value == label).count();
    let scores = scratch.json("evaluate lung_only one.csv");
    assert_eq!(column(&scores["classes"], "pixels"), json!([on_slice(1.0), on_slice(2.0)]));
}

#[test]
fn a_model_of_rois_with_a_class_0_needs_a_lung_mask_on_whole_images() {
    let scratch = Scratch::with_cohort();
    let rows = ["0,train", "1,train", "0,val", "1,val", "0,test"].into_iter().enumerate();
    let rows: String = rows.map(|(number, rest)| format!("images/{number}.nii.gz,{rest}\n")).collect();
    scratch.write_text("rois.csv", &format!("image,class,split\n{rows}"));
    scratch.json("train rois.csv --steps 2 -o run");
    let scores = scratch.json("evaluate run rois.csv");
    assert_eq!((column(&scores["classes"], "pixels"), &scores["hd95_unit"]), (json!([3 * 57 * 57, 0]), &Value::Null));
    assert!(scratch.failure("evaluate run index.csv").contains("add a `lungs` column"));
}

#[test]
fn cells_are_scored_for_a_model_of_cells_and_on_request() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --cells 3 --disease 2 --steps 2 -o cells");
    scratch.json("train index.csv --disease 2 --steps 2 -o pixels");
    let [of_cells, of_pixels, plain] = ["cells index.csv", "pixels index.csv --cells 3", "pixels index.csv"]
        .map(|arguments| scratch.json(&format!("evaluate {arguments}")));
    let cells = |class: usize| of_cells["classes"][class]["pixels"].as_u64().unwrap() / 9;
    assert_eq!(column(&of_cells["cells"]["classes"], "cells"), json!([cells(0), cells(1)]));
    assert_eq!(column(&of_pixels["cells"]["classes"], "cells"), json!([0, cells(0), cells(1)]));
    assert!(cells(1) > 0 && plain["cells"].is_null() && of_pixels["confusion"] == plain["confusion"]);
}

#[test]
fn a_prediction_becomes_cells_by_any_disease_or_by_majority() {
    let map = |row: [u8; 8]| Voxels::from_fn([1, 4, 8], |[_, _, x]| row[x]);
    let truth = map([1, 1, 1, 1, 1, 1, 0, 0]);
    let predicted = map([1, 1, 1, 2, 1, 1, 2, 2]);
    let scheme = lungaug::core::LabelScheme { disease: vec![2], ..Default::default() };
    let frame = lungaug::core::Frame { shape: [1, 4, 8], spacing: None };
    let pairs = [false, true].map(|by_majority| {
        lungaug::dataset::cell_pairs([&truth, &predicted], None, frame, 4, &scheme, by_majority).unwrap()
    });
    assert_eq!(pairs, [[(1, 2), (1, 1)], [(1, 1), (1, 1)]]);
}

#[test]
fn the_report_escapes_names_and_overwrites_nothing_without_force() {
    let scratch = Scratch::with_cohort();
    let index = scratch.text("index.csv").replace("p4,", "<script>,").replace("p3,val", "=1+1,test");
    scratch.write_text("named.csv", &index);
    scratch.json("train index.csv --names 1==1+1,2=<script> --steps 2 -o run");
    let mut scores = scratch.json("evaluate run named.csv -o out");
    assert_eq!(scratch.listing("out"), ["cases.csv", "patients.csv", "report.html", "scores.json"]);
    scores.as_object_mut().unwrap().shift_remove("files");
    assert_eq!(scores, serde_json::from_slice::<Value>(&scratch.bytes("out/scores.json")).unwrap());

    let page = scratch.text("out/report.html");
    assert!(!page.contains("<script") && page.contains("not a medical device"));
    assert!(
        page.contains("\n&lt;script&gt;\n</text>")
            && page.contains("&lt;script&gt;</th>")
            && page.contains("=1+1</th>")
    );
    assert_eq!(page.matches("alt=\"reference: images").count(), 2);
    for table in ["out/patients.csv", "out/cases.csv"].map(|name| scratch.text(name)) {
        assert!(table.contains("'=1+1,1,'=1+1,") && table.contains("<script>,2,<script>,"), "{table}");
        assert!(!table.split([',', '\n']).any(|cell| cell.starts_with('=')), "{table}");
    }
    assert!(scratch.failure("evaluate run named.csv -o out").contains("--force"));
    scratch.json("evaluate run named.csv -o out --force");
}

/// Writes a volume of 4 slices with voxels of 4 x 5 x 5 mm, whose rows in slices 1 and 2 have these digits.
fn bars(scratch: &Scratch, name: &str, digits: &str) {
    let label = |z: usize, x: usize| if (1..3).contains(&z) { digits.as_bytes()[x] - b'0' } else { 0 };
    let map = Voxels::from_fn([4, 5, digits.len()], |[z, _, x]| label(z, x).into());
    scratch.write(name, &map, &Geometry { spacing: Some([4.0, 5.0, 5.0]), ..Geometry::default() });
}

#[test]
fn volumes_and_lesions_are_given_by_patient_wherever_scores_are() {
    let scratch = Scratch::new();
    // Each digit stands for ten voxels of 0.1 mL.
    for (patient, truth, other) in
        [("anna", "01100100", "01000001"), ("ben", "01110000", "01111100"), ("cy", "00000000", "00000110")]
    {
        bars(&scratch, &format!("a/{patient}.nrrd"), truth);
        bars(&scratch, &format!("b/{patient}.nrrd"), other);
    }
    let line = "evaluate --maps a b --unlabelled background";
    let scores = scratch.json(&format!("{line} -o out"));
    let is_near = |value: &Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-9;
    for (patient, [ml, predicted]) in
        scores["by_patient"].as_array().unwrap().iter().zip([[3.0, 2.0], [3.0, 5.0], [0.0, 2.0]])
    {
        let class = &patient["classes"][1];
        assert!(is_near(&class["ml"], ml) && is_near(&class["predicted_ml"], predicted), "{class}");
        assert_eq!(patient["mean_dice"], class["dice"]);
    }
    let class = &scores["classes"][1];
    // The differences -1, 2 and 2 have a variance of 3.
    assert!(is_near(&class["volume"]["bias_ml"]["mean"], 1.0));
    assert!(is_near(&class["volume"]["limits_ml"][1], 1.0 + 1.96 * 3.0_f64.sqrt()));
    assert_eq!(class["lesions"], json!({"found": 2, "missed": 1, "false": 2}));
    assert_eq!((&scores["mean_dice"], &scores["mean_recall"]), (&class["dice"], &class["recall"]));

    assert!(
        scratch.text("out/patients.csv").lines().any(|row| row.starts_with("anna.nrrd,1,") && row.ends_with(",1,1,1"))
    );
    assert!(scratch.text("out/report.html").contains("Bland-Altman plot: label 1"));
    insta::assert_snapshot!(String::from_utf8(scratch.run(line).stdout).unwrap());
}

#[test]
fn a_volume_is_withheld_without_a_spacing() {
    let scratch = Scratch::new();
    let map = Voxels::from_fn([3, 8, 8], |[_, y, _]| f32::from(y > 4));
    scratch.write("a.npy", &map, &Geometry::default());
    let scores = scratch.json("evaluate --maps a.npy a.npy -o out");
    assert!(scores["classes"][1]["volume"].is_null() && scores["by_patient"][0]["classes"][1]["ml"].is_null());
    assert_eq!(
        (&scores["patients_without_volumes"], &scores["classes"][1]["lesions"]["found"]),
        (&json!(1), &json!(1))
    );
    assert!(scratch.text("out/report.html").contains("No volume is given for 1 patient"));
}

#[test]
fn fluid_against_the_chest_wall_is_shown_in_a_soft_tissue_window() {
    let scratch = Scratch::new();
    let rows = |values: [f32; 3]| Voxels::from_fn([1, 30, 30], |[_, y, _]| values[y / 10]);
    scratch.write("truth.npy", &rows([0.0, 1.0, 0.0]), &Geometry::default());
    scratch.write("other.npy", &rows([0.0, 1.0, 1.0]), &Geometry::default());
    for (hu, window) in [(10.0, "(soft-tissue window)"), (-600.0, "(lung window)")] {
        scratch.write("ct.npy", &rows([-900.0, hu, 50.0]), &Geometry::default());
        scratch.json("evaluate --maps truth.npy other.npy --images ct.npy --force -o out");
        assert!(scratch.text("out/report.html").contains(window), "{window}");
    }
}
