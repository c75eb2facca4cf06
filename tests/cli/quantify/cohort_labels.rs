//! A label means the same in every scan of a cohort.

use serde_json::Value;

use super::{figure, with_chest};
use crate::scratch::Scratch;

/// Holds `white.nii`, a lesion mask of {0, 255}, and `grey.nii`, which has the same 255 and also 128.
fn with_masks() -> Scratch {
    let (scratch, scan) = with_chest();
    let white = |label: u8| if label == 3 { 255.0 } else { 0.0 };
    let grey = |label: u8| if label == 1 { 128.0 } else { white(label) };
    scratch.write("white.nii", &scan.labels.map(white), &scan.geometry);
    scratch.write("grey.nii", &scan.labels.map(grey), &scan.geometry);
    scratch.write("ct2.nii", &scan.image, &scan.geometry);
    scratch
}

/// The volume of a label in the whole lung of one scan, if the scan has it.
fn millilitres(scan: &Value, label: u8) -> Option<f64> {
    let classes = scan["regions"][0]["classes"].as_array().unwrap();
    classes.iter().find(|class| class["label"] == label).map(|class| figure(class, "/ml")).filter(|&ml| ml > 0.0)
}

fn quantify_pair(scratch: &Scratch, [first, second]: [&str; 2]) -> Vec<Value> {
    let rows = format!("image,label,lungs\nct.nii,{first},sides.nii\nct2.nii,{second},sides.nii\n");
    scratch.write_text("cohort.csv", &rows);
    let summary = scratch.json("quantify cohort.csv --unlabelled background -o out --force");
    let scans = summary["scans"].as_array().unwrap().clone();
    assert_eq!(scans.len(), 2, "{summary:#}");
    scans
}

#[test]
fn the_value_255_is_one_class_in_a_binary_mask_and_in_a_grey_one_beside_it() {
    let scans = quantify_pair(&with_masks(), ["white.nii", "grey.nii"]);
    assert!(millilitres(&scans[1], 255).is_some());
    assert_eq!(millilitres(&scans[0], 255), millilitres(&scans[1], 255));
    assert_eq!(millilitres(&scans[0], 1), None);
}

#[test]
fn the_value_255_is_label_1_where_every_mask_is_binary() {
    for scan in quantify_pair(&with_masks(), ["white.nii", "white.nii"]) {
        assert!(millilitres(&scan, 1).is_some());
        assert_eq!(millilitres(&scan, 255), None);
    }
}
