//! FusionNet from ROIs, and inference in tiles.

use lungaug::core::Voxels;
use lungaug::phantom::{Grid, patient};

use crate::scratch::{Scratch, warning_codes};

const SMALL: &str = "--recipe bae --set width=4 --set roi_size=8 --set validations=1";

/// Holds `index.csv`, with all of the phantom's labels. `store` gives a file's values from HU.
fn cohort(ending: &str, store: fn(f32) -> f32) -> Scratch {
    let scratch = Scratch::new();
    let mut index = String::from("image,label,split\n");
    for (number, split) in (0..).zip(["train", "train", "train", "train", "train", "val", "test"]) {
        let scan = patient(1, number, Grid::covering(6, 192));
        scratch.write(&format!("{number}.{ending}"), &scan.image.map(store), &scan.geometry);
        scratch.write(&format!("masks/{number}.{ending}"), &scan.labels.map(f32::from), &scan.geometry);
        index += &format!("{number}.{ending},masks/{number}.{ending},{split}\n");
    }
    scratch.write_text("index.csv", &index);
    scratch
}

fn share_alike(a: &Voxels<f32>, b: &Voxels<f32>) -> f64 {
    a.values().iter().zip(b.values()).filter(|(a, b)| a == b).count() as f64 / a.values().len() as f64
}

#[test]
fn six_patterns_are_learnt_from_drawn_rois_and_labelled_inside_the_lung_alone() {
    let scratch = cohort("nii", |hu| hu);
    let training =
        scratch.json(&format!("train index.csv {SMALL} --set width=8 --set learning_rate=0.005 --steps 400 -o run"));
    let labels: Vec<_> = training["classes"].as_array().unwrap().iter().map(|class| class["label"].clone()).collect();
    assert_eq!(labels, [1, 2, 3, 4, 5, 6]);
    let scores = scratch.json("evaluate run index.csv --split train --no-hd95");
    assert!(
        scores["inside_lung"] == true && scores["mean_recall"].as_f64().unwrap() > 0.6,
        "{}",
        scores["mean_recall"]
    );
    assert!(scratch.text("run/report.html").contains("follows Bae et al."));

    scratch.json("lungs 6.nii -o lungs.nii");
    scratch.json("predict run 6.nii --probabilities -o found.nii");
    let lungs = scratch.read("lungs.nii").voxels;
    let found = scratch.read("found.nii").voxels;
    let planes: Vec<_> = (1..=6).map(|label| scratch.read(&format!("found_p{label}.nii")).voxels).collect();
    for (index, (&side, &label)) in lungs.values().iter().zip(found.values()).enumerate() {
        let total: f32 = planes.iter().map(|plane| plane.values()[index]).sum();
        assert!((side > 0.0) == (label > 0.0) && (total - side.min(1.0)).abs() < 1e-5);
        assert!(
            label == 0.0
                || planes.iter().all(|plane| plane.values()[index] <= planes[label as usize - 1].values()[index])
        );
    }

    // Tiles outside the lung are skipped, which changes nothing inside it.
    scratch.write("all.nii", &lungs.map(|_| 1.0), &scratch.read("6.nii").space.geometry);
    scratch.json("predict run 6.nii --lungs all.nii -o everywhere.nii");
    let everywhere = scratch.read("everywhere.nii").voxels;
    assert!(found.values().iter().zip(everywhere.values()).all(|(&inside, &all)| inside == 0.0 || inside == all));
    scratch.json("quantify 6.nii --model run -o figures");
    assert_eq!(scratch.read("figures/labels.nii").voxels, found);
}

#[test]
fn rois_that_cannot_be_drawn_are_named() {
    let scratch = cohort("nii", |hu| hu);
    let few = scratch.json(&format!("train index.csv {SMALL} --classes 1,2 --rois-per-class 9999 --steps 1 -o run"));
    assert!(warning_codes(&few).contains(&"few_rois"));
    let lines = ["--set roi_size=90", "--classes 1,9"].map(|flags| format!("train index.csv {SMALL} {flags} -o other"));
    insta::assert_snapshot!(lines.map(|line| scratch.failure(&line)).join("\n"));
}

#[test]
fn a_model_of_windowed_pictures_takes_hu_once_it_is_told_the_window() {
    let scratch = cohort("npy", |hu| ((hu + 1350.0) * (255.0 / 1500.0)).clamp(0.0, 255.0));
    scratch.json("train index.csv --steps 40 --set width=4 --set batch=2 --set crop=48 -o run");
    let scan = patient(1, 6, Grid::covering(6, 192));
    scratch.write("hu.nii", &scan.image, &scan.geometry);
    assert!(scratch.failure("predict run hu.nii -o found.nii").contains("--trained-window LEVEL,WIDTH"));
    scratch.json("predict run hu.nii --trained-window -600,1500 -o found.nii");
    scratch.json("predict run 6.npy -o expected.npy");
    assert!(share_alike(&scratch.read("found.nii").voxels, &scratch.read("expected.npy").voxels) > 0.9999);
}

#[test]
fn overlapping_tiles_leave_no_seams_and_a_folder_goes_on_past_a_bad_scan() {
    let scratch = Scratch::with_cohort();
    scratch
        .json("train index.csv --steps 100 --set width=8 --set depth=2 --set batch=4 --set match_spacing=false -o run");
    let scan = patient(0, 9, Grid::covering(2, 52));
    let repeated = Voxels::from_fn([1, 52, 1100], |[_, y, x]| scan.image.at([1, y, x % 52]));
    scratch.write("scans/wide.npy", &repeated, &Default::default());
    scratch.write_text("scans/broken.nii", "no image");
    assert_eq!(warning_codes(&scratch.json("predict run scans --probabilities -o found")), ["scan_failed"]);

    // The image repeats, so away from its ends a seam would show as a break in the repetition.
    let lung = scratch.read("found/wide_p1.npy").voxels;
    let change = |[y, x]: [usize; 2]| (lung.at([0, y, x]) - lung.at([0, y, x + 52])).abs();
    let worst = (0..52).flat_map(|y| (52..990).map(move |x| [y, x])).map(change).fold(0.0, f32::max);
    assert!(worst < 0.002 && lung.values().iter().any(|&probability| probability > 0.5), "{worst}");
}
