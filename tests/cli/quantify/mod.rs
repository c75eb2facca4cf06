//! `lungs` and `quantify` on one scan.

mod cohort_labels;
mod cohorts;
mod densities;
mod findings;
mod label_scheme;
mod library;
mod volumes;

use lungaug::core::{Geometry, Voxels};
use lungaug::phantom::{Grid, Phantom, patient};
use serde_json::Value;

use crate::scratch::{Scratch, warning_codes};

/// Holds `ct.nii`, its labels in `mask.nii` and its lungs in `sides.nii`.
fn with_chest() -> (Scratch, Phantom) {
    let scratch = Scratch::new();
    let scan = patient(0, 2, Grid::covering(12, 96));
    scratch.write("ct.nii", &scan.image, &scan.geometry);
    scratch.write("mask.nii", &scan.labels.map(f32::from), &scan.geometry);
    scratch.write("sides.nii", &scan.lungs.map(f32::from), &scan.geometry);
    (scratch, scan)
}

#[track_caller]
fn figure(summary: &Value, path: &str) -> f64 {
    summary.pointer(path).and_then(Value::as_f64).unwrap_or_else(|| panic!("{path} is no number in {summary:#}"))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, relative_tolerance: f64) {
    assert!((found - expected).abs() <= relative_tolerance * expected.abs(), "{found} is not {expected}");
}

/// The percent of the lung that has `label`.
fn percent(labels: &Voxels<u8>, label: usize) -> f64 {
    let counts = labels.histogram();
    100.0 * counts[label] as f64 / counts[1..].iter().sum::<usize>() as f64
}

#[test]
fn lungs_are_written_on_the_scan_s_grid_and_never_over_a_file() {
    let (scratch, scan) = with_chest();
    let result = scratch.json("lungs ct.nii -o found.nii.gz");
    let found = scratch.read("found.nii.gz");
    assert_eq!(found.space.geometry, scratch.read("ct.nii").space.geometry);
    let wrong = found.voxels.values().iter().zip(scan.lungs.values()).filter(|(a, b)| **a != f32::from(**b)).count();
    assert!(20 * wrong < scan.lungs.histogram()[1..].iter().sum(), "{wrong}");
    assert_eq!(result["lung_ml"], scratch.json("quantify ct.nii -o out")["lung_ml"]);
    assert!(scratch.failure("lungs ct.nii -o found.nii.gz").contains("already exists"));
    assert!(scratch.failure("quantify ct.nii -o out").contains("already exists"));
    assert!(scratch.failure("lungs ct.nii -o ct.nii --force").contains("also an input"));
}

#[test]
fn what_is_not_hu_needs_a_mask_and_then_gives_percentages() {
    let (scratch, scan) = with_chest();
    let none = Geometry::default();
    let labels = scan.labels.slice(4);
    scratch.write("grey.png", &scan.image.slice(4).map(|hu| ((hu + 1350.0) / 6.0).clamp(0.0, 255.0).round()), &none);
    let ray = |[_, z, x]: [usize; 3]| (0..96).map(|y| scan.image.at([z, y, x]) + 1024.0).sum::<f32>() / 24.0;
    scratch.write("radiograph.png", &Voxels::from_fn([1, 12, 96], ray).map(f32::round), &none);
    for line in ["lungs grey.png -o out.png", "lungs radiograph.png -o out.png", "quantify grey.png -o out"] {
        assert!(scratch.failure(line).contains(".png: its values are not HU"));
    }
    assert!(scratch.failure("lungs radiograph.png --hu-offset 1024 -o out.png").contains("no radiograph"));

    scratch.write("all.png", &labels.map(f32::from), &none);
    scratch.write("lesion.png", &labels.map(|label| if label > 1 { 255.0 } else { 0.0 }), &none);
    assert!(scratch.failure("quantify grey.png --labels lesion.png -o out").contains("--lungs"));
    for masks in ["--labels all.png", "--labels lesion.png --lungs all.png"] {
        let summary = scratch.json(&format!("quantify grey.png {masks} -o out --force"));
        assert_near(figure(&summary, "/regions/0/classes/0/percent"), percent(&labels, 1), 1e-9);
        assert!(summary["lung_ml"].is_null() && summary["regions"][0]["mean_hu"].is_null());
        assert_eq!(warning_codes(&summary), ["no_volume", "sides_unknown", "not_hu"]);
    }
}

#[test]
fn a_map_of_lesions_extends_the_lung_and_loses_none_of_them() {
    let (scratch, scan) = with_chest();
    scratch.write("dense.nii", &scan.labels.map(|label| f32::from(label == 3)), &scan.geometry);
    let whole = scratch.json("quantify ct.nii --labels mask.nii -o whole");
    let summary = scratch.json("quantify ct.nii --labels dense.nii --disease 1 -o lesions");
    assert_eq!([&whole["lungs"]["source"], &summary["lungs"]["source"]], ["labels", "extended"]);
    assert_eq!(summary["regions"][0]["classes"][0]["name"], "other lung");
    assert_eq!(figure(&summary, "/regions/0/classes/1/ml"), figure(&whole, "/regions/0/classes/2/ml"));
    assert_near(figure(&summary, "/regions/0/disease_percent"), percent(&scan.labels, 3), 0.03);
    let stated =
        scratch.json("quantify ct.nii --labels dense.nii --background outside --unlabelled background -o stated");
    assert_eq!(figure(&stated, "/regions/0/classes/0/percent"), 100.0);
}

#[test]
fn sparse_labels_give_the_figures_of_their_slices() {
    let (scratch, scan) = with_chest();
    let write = |slices: &[usize]| {
        let drawn = Voxels::from_fn(scan.labels.shape(), |at| scan.labels.at(at) * u8::from(slices.contains(&at[0])));
        scratch.write("sparse.nii", &drawn.map(f32::from), &scan.geometry);
        percent(&drawn, 1)
    };
    write(&[3, 7]);
    assert!(scratch.failure("quantify ct.nii --labels sparse.nii -o out").contains("sparse.nii: one structure"));
    let lung_ml = figure(&scratch.json("quantify ct.nii --labels mask.nii -o out"), "/lung_ml");
    for (slices, option) in [(&[3, 7][..], "--unlabelled ignore"), (&[5], "")] {
        let normal = write(slices);
        let summary = scratch.json(&format!("quantify ct.nii --labels sparse.nii {option} -o out --force"));
        assert!(summary["percent_of"] == "labelled_slices" && summary["labelled_slices"] == slices.len());
        assert_near(figure(&summary, "/regions/0/classes/0/percent"), normal, 1e-9);
        assert_near(figure(&summary, "/lung_ml"), lung_ml, 0.03);
        assert!(summary["regions"][0]["classes"][0]["ml"].is_null());
    }
}

#[test]
fn dense_disease_that_hides_the_pleura_marks_the_mask() {
    let (scratch, scan) = with_chest();
    let flooded = |at: [usize; 3]| if scan.lungs.at(at) != 0 && at[1] > 58 { 30.0 } else { scan.image.at(at) };
    scratch.write("flooded.nii", &Voxels::from_fn(scan.image.shape(), flooded), &scan.geometry);
    let summary = scratch.json("quantify flooded.nii -o out");
    assert!(summary["lungs"]["doubtful"] == true && warning_codes(&summary).contains(&"doubtful_lungs"));
    assert_eq!(scratch.json("quantify flooded.nii --lungs sides.nii -o given")["lungs"]["doubtful"], false);
}

#[test]
fn a_model_extends_the_lung_only_if_it_has_seen_what_is_outside() {
    let scratch = Scratch::with_cohort();
    let found = figure(&scratch.json("lungs images/4.nii.gz -o found.nii"), "/lung_ml");
    let quantified = |name: &str, options: &str| {
        scratch
            .json(&format!("train index.csv {options} --disease 2 --set batch=2 --set width=4 --steps 20 -o {name}"));
        let summary = scratch.json(&format!("quantify images/4.nii.gz --model {name} -o {name}_out"));
        let classes = summary["regions"][0]["classes"].as_array().unwrap();
        assert_near(classes.iter().map(|class| figure(class, "/percent")).sum(), 100.0, 1e-9);
        summary
    };
    let inside = quantified("inside", "--ignore 0");
    assert!(inside["lungs"]["source"] == "anatomy" && inside["lung_ml"] == found);
    let labels = scratch.read("inside_out/labels.nii.gz").voxels;
    let lungs = scratch.read("found.nii").voxels;
    assert!(labels.map(|label| label > 0.0) == lungs.map(|side| side > 0.0));
    assert!(scratch.failure("lungs images/4.nii.gz --model inside -o out.nii").contains("seen only lung"));

    let whole = quantified("whole", "--outside 0");
    let extended = scratch.read("whole_out/lungs.nii.gz").voxels;
    assert_eq!(whole["lungs"]["source"], "extended");
    assert!(lungs.values().iter().zip(extended.values()).all(|(&found, &extended)| found == 0.0 || extended > 0.0));
    assert_eq!(scratch.json("lungs images/4.nii.gz --model whole -o out.nii")["lung_ml"], whole["lung_ml"]);
    assert!(scratch.read("out.nii").voxels == extended);

    let cells = quantified("cells", "--cells 4");
    assert!(cells["percent_of"] == "cells" && cells["regions"][0]["classes"][0]["ml"].is_null());
}

#[test]
fn cells_are_diseased_if_any_disease_is_in_them() {
    let (scratch, _) = with_chest();
    let line = "quantify ct.nii --labels mask.nii --disease 2,3,4,5,6 --force -o out";
    let [pixels, cells] =
        ["", "--cells 6"].map(|cells| figure(&scratch.json(&format!("{line} {cells}")), "/regions/0/disease_percent"));
    assert!(cells > 1.3 * pixels, "{cells} against {pixels}");
}

#[test]
fn the_outputs_agree_load_nothing_and_keep_names_as_text() {
    let (scratch, scan) = with_chest();
    let printed = scratch.json("quantify ct.nii --labels mask.nii --names 1=<script>,2==1+1 -o out");
    assert_eq!(scratch.listing("out"), ["labels.nii", "lungs.nii", "regions.csv", "report.html", "summary.json"]);
    let summary: Value = serde_json::from_str(&scratch.text("out/summary.json")).unwrap();
    assert!(summary["format"] == 1 && summary["regions"] == printed["regions"]);
    assert!(scratch.read("out/labels.nii").voxels == scan.labels.map(f32::from));

    let table = scratch.text("out/regions.csv");
    let page = scratch.text("out/report.html");
    let [ml, percent] = ["ml", "percent"].map(|name| figure(&summary["regions"][0]["classes"][1], &format!("/{name}")));
    assert!(
        table.contains(&format!("\nct,whole,2,'=1+1,{ml:.3},{percent:.3},")) && table.contains(",<script>,"),
        "{table}"
    );
    assert!(page.contains("&lt;script&gt;") && page.contains(">=1+1<") && page.contains("not a medical device"));
    assert_eq!(page.matches("<script>").count(), page.matches("</script>").count());
    assert!(page.contains("<svg") && page.contains("<img") && page.contains("mask.nii"));
    assert_eq!(page.matches(" src=").count(), page.matches(" src=\"data:").count());
}
