//! Scores under perturbations, the agreement of reconstructions, and a study's power.

use lungaug::core::Geometry;
use serde_json::{Value, json};

use crate::scratch::{Scratch, warning_codes};

const SMALL: &str = "--steps 60 --set width=4 --set batch=2 --set crop=32 --set validations=1";

fn with_run() -> Scratch {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {SMALL} -o run"));
    scratch
}

#[test]
fn under_identity_changes_no_score() {
    let scratch = with_run();
    let plain = scratch.json("evaluate run index.csv");
    let mut scores = scratch.json("evaluate run index.csv --under identity --under dose(share=0.001)");
    let under = scores.as_object_mut().unwrap().remove("under").unwrap();
    assert_eq!(scores, plain);
    for (key, value) in under[0].as_object().unwrap() {
        assert_eq!(value, plain.get(key).unwrap_or(&json!("identity")), "{key}");
    }
    assert!(under[1]["accuracy"].as_f64() < plain["accuracy"].as_f64() && under[0]["classes"].is_array());
    // The draws do not depend on the other perturbations, or on the threads.
    assert_eq!(scratch.json("evaluate run index.csv --under dose(share=0.001) --threads 1")["under"][0], under[1]);
}

#[test]
fn the_preset_sweeps_what_the_scans_allow() {
    let scratch = with_run();
    let scores = scratch.json("evaluate run index.csv --under Scanners --under dose(share=0.5) -o report");
    let variables = |scores: &Value| {
        let mut all =
            Vec::from_iter(scores["under"].as_array().unwrap().iter().map(|entry| entry["sweep"]["variable"].clone()));
        all.dedup();
        Value::from(all)
    };
    assert_eq!(variables(&scores), json!(["kernel sharpness", "dose in %", "slice thickness in mm"]));
    let page = scratch.text("report/report.html");
    assert!(page.contains("mean Dice against dose in %") && page.contains("of reference against kernel sharpness"));

    for folder in ["images", "labels"] {
        let name = format!("{folder}/4.nii.gz");
        let volume = scratch.read(&name);
        scratch.write(&name, &volume.voxels.slice(1), &volume.space.geometry);
    }
    let scores = scratch.json("evaluate run index.csv --under scanners");
    assert_eq!(variables(&scores), json!(["kernel sharpness", "dose in %"]));
    assert_eq!(warning_codes(&scores), ["sweep_needs_volume"]);

    let lines = ["slice_thickness", "crop(size=16)", "mixup"];
    let failures = lines.map(|pipeline| scratch.failure(&format!("evaluate run index.csv --under {pipeline}")));
    insta::assert_snapshot!(failures.join("\n"));
}

#[test]
fn a_study_finds_a_planted_difference_and_no_null_one() {
    let scratch = Scratch::with_cohort();
    // Only the last arm has seen such a shift. The second differs from the first by noise that is too faint to matter.
    let shift = "brightness(shift=0.6)";
    let arms = "-a identity -a gaussian_noise(std=0.001) -a brightness(shift=0.6,p=0.5)";
    let lungs = "--map 2=1 --set steps=100 --set learning_rate=0.02 --set balance=0";
    let line = format!("compare index.csv {arms} --seeds 5 {SMALL} {lungs} -o study");
    let clean = scratch.json(&line);
    let compared = scratch.json(&format!("{line} --under identity --under {shift} --select worst --force"));
    assert_eq!((&clean["trained"], &compared["trained"]), (&json!(15), &json!(0)));

    let results = &compared["results"];
    assert_eq!(results["comparisons"], clean["results"]["comparisons"]);
    let [none, identity, shifted] = [0, 1, 2].map(|index| &results["under"][index]["rows"]);
    for arm in 0..3 {
        assert_eq!((&identity[arm]["values"], &identity[arm]["change"]["mean"]), (&none[arm]["values"], &json!(0.0)));
    }
    assert_eq!([1, 2].map(|arm| &shifted[arm]["versus_baseline"]["verdict"]), ["cannot_tell", "higher"]);
    assert_eq!(results["best"]["name"], "brightness(shift=0.6,p=0.5)");
    assert!(scratch.text("study/results.csv").ends_with(",higher,brightness(shift=0.6)\n"));
    assert_eq!(scratch.json("compare study/study.toml --merge -o study")["results"], *results);
}

#[test]
fn only_the_largest_size_is_perturbed() {
    let scratch = Scratch::with_cohort();
    let line = format!("compare index.csv -a flip --seeds 1 --sizes 1,3 {SMALL} --set steps=2 --under dose -o study");
    let results = &scratch.json(&line)["results"];
    assert!(results["under"][1]["rows"][1]["size"] == 3 && results["caveats"] == json!([]));
}

#[test]
fn a_study_compares_its_predictions_on_two_reconstructions() {
    let scratch = Scratch::with_cohort();
    let scan = scratch.read("images/4.nii.gz");
    let geometry = scan.space.geometry;
    scratch.write("twin.nii.gz", &scan.voxels, &geometry);
    let line = format!("compare index.csv -a flip --seeds 1 {SMALL} -o study --reconstructions images/4.nii.gz");
    let same = &scratch.json(&format!("{line} twin.nii.gz"))["results"]["agreement"][0];
    assert_eq!([&same["dice"]["mean"], &same["absolute_volume_difference_percent"]["mean"]], [1.0, 0.0]);

    scratch.json("augment images/4.nii.gz -a kernel(sharpness=5) -o sharp");
    std::fs::copy(scratch.path("sharp/4_1.nii.gz"), scratch.path("twin.nii.gz")).unwrap();
    let compared = scratch.json(&format!("{line} twin.nii.gz --force"));
    let in_study = &compared["results"]["agreement"][0];
    assert!(compared["trained"] == 0 && in_study["dice"]["mean"].as_f64().unwrap() < 1.0);

    let run = scratch.listing("study/runs").into_iter().find(|run| run.starts_with("identity")).unwrap();
    scratch.json(&format!("predict study/runs/{run} images/4.nii.gz -o first.nii"));
    scratch.json(&format!("predict study/runs/{run} twin.nii.gz -o second.nii"));
    let of_maps = &scratch.json("evaluate --maps first.nii second.nii --unlabelled background")["agreement"][0];
    assert_eq!(of_maps["dice"], in_study["dice"]);
    let volumes = [&of_maps["absolute_volume_difference_percent"], &in_study["absolute_volume_difference_percent"]];
    let [by_maps, by_study] = volumes.map(|estimate| estimate["mean"].as_f64().unwrap());
    assert!((by_maps - by_study).abs() < 1e-9);

    scratch.write("moved.nii.gz", &scan.voxels, &Geometry { origin: Some([9.0; 3]), ..geometry });
    scratch.write("grey.nii.gz", &scan.voxels.map(|hu| ((hu + 1024.0) / 2000.0).clamp(0.0, 1.0)), &geometry);
    let scans = ["images/3.nii.gz", "moved.nii.gz", "grey.nii.gz"];
    let failures = scans.map(|scan| scratch.failure(&format!("{line} {scan} --force")));
    let causes = ["another size", "another position", "another kind"];
    assert!(failures.iter().zip(causes).all(|(failure, cause)| failure.contains(cause)), "{failures:?}");
}

#[test]
fn a_dry_run_takes_the_finished_seeds_for_a_pilot() {
    let scratch = Scratch::with_cohort();
    let line = format!("compare index.csv -a flip --score accuracy {SMALL} --set steps=10 -o study");
    let dry_run =
        |seeds: u64| scratch.json(&format!("{line} --seeds {seeds} --dry-run --detect 0.01"))["power"].clone();
    assert!(dry_run(10).is_null());

    let pilot = scratch.json(&format!("{line} --seeds 3"));
    let [low, high] = [0, 1].map(|end| {
        let difference = &pilot["results"]["comparisons"][0]["rows"][1]["versus_baseline"]["difference"];
        difference["interval"][end].as_f64().unwrap()
    });
    let power = &dry_run(3)["sizes"][0];
    assert!((power["margin"].as_f64().unwrap() - (high - low) / 2.0).abs() < 1e-9);

    let design = scratch.text("study/study.toml");
    let larger = dry_run(10);
    assert!(larger["pilot_seeds"] == 3 && larger["sizes"][0]["pairs_needed"] == power["pairs_needed"]);
    assert!(larger["sizes"][0]["detectable_difference"].as_f64() < power["detectable_difference"].as_f64());
    assert_eq!(scratch.text("study/study.toml"), design);
}
