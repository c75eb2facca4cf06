//! Findings outside the lung, and what labels and models add to it.

use lungaug::core::{Class, Role, Sample, Voxels};
use lungaug::lung::{Labelling, LungMask, ModelClasses, Quantification, Stack, quantify};
use lungaug::phantom::{Grid, Phantom, patient_with_effusion};

use super::{assert_near, figure};
use crate::scratch::{Scratch, warning_codes};

/// The effusion is on the left.
fn phantom() -> Phantom {
    patient_with_effusion(0, 1, Grid::covering(24, 96))
}

fn ml(scan: &Phantom, voxels: usize) -> f64 {
    voxels as f64 * scan.geometry.spacing.unwrap().iter().product::<f64>() / 1000.0
}

/// Holds `ct.nii` and `fluid.nii`.
fn with_effusion() -> (Scratch, Phantom) {
    let (scratch, scan) = (Scratch::new(), phantom());
    scratch.write("ct.nii", &scan.image, &scan.geometry);
    scratch.write("fluid.nii", &scan.labels.map(f32::from), &scan.geometry);
    (scratch, scan)
}

/// The figures of a model whose labels 0 and 1 have these roles.
fn predicted(scan: &Phantom, map: Voxels<'static, u8>, roles: [Option<Role>; 2]) -> Quantification {
    let class = |label: u8| Class {
        label,
        name: format!("label {label}"),
        role: roles[usize::from(label)],
        members: vec![label],
    };
    let model =
        ModelClasses { classes: &[class(0), class(1)], is_lung_only: false, outside_label: 255, cell_side: None };
    let mut labelling = Labelling::predicted(map, model).unwrap();
    let sample = Sample::new(scan.image.borrowed()).unwrap();
    let lungs = LungMask::of(&sample, &scan.geometry, Some(&mut labelling)).unwrap();
    quantify(&sample, &Stack::new(scan.image.shape(), scan.geometry, &[]), lungs, Some(labelling), None).unwrap()
}

#[test]
fn an_effusion_has_its_own_millilitres_and_is_no_lung() {
    let (scratch, scan) = with_effusion();
    let effusion = ml(&scan, scan.labels.histogram()[1]);
    let plain = scratch.json("quantify ct.nii -o plain");
    for role in ["--extrapulmonary 1", "--names 1=Pleural_Effusion", "--names 1=effusion --disease 1"] {
        let summary = scratch.json(&format!("quantify ct.nii --labels fluid.nii {role} -o out --force"));
        assert_near(figure(&summary, "/regions/2/ml"), ml(&scan, scan.lungs.histogram()[2]), 0.04);
        assert_near(figure(&summary, "/regions/2/mean_hu"), figure(&plain, "/regions/2/mean_hu"), 0.01);
        assert_near(figure(&summary, "/findings/0/ml"), effusion, 1e-6);
        assert_near(figure(&summary, "/findings/0/left_ml"), effusion, 1e-6);
        assert!(summary["findings"][0]["extrapulmonary"] == true && summary["findings"][0]["right_ml"] == 0.0);
    }
    assert!(scratch.read("out/labels.nii").voxels == scan.labels.map(f32::from));
    assert!(scratch.text("out/regions.csv").contains(&format!("\nct,whole scan,1,effusion,{effusion:.3},")));
    assert!(scratch.text("out/report.html").contains(&format!("<td>{effusion:.1}</td>")));
    let printed = scratch.run("quantify ct.nii --labels fluid.nii --extrapulmonary 1 -o printed").stdout;
    assert!(String::from_utf8(printed).unwrap().contains(&format!(" {effusion:.1} ")));
}

#[test]
fn a_class_of_unknown_role_outside_the_lung_is_asked_about() {
    let (scratch, scan) = with_effusion();
    let question = scratch.failure("quantify ct.nii --labels fluid.nii -o out");
    assert!(question.contains("fluid.nii: ") && question.contains("--extrapulmonary 1"), "{question}");

    let as_lung = scratch.json("quantify ct.nii --labels fluid.nii --disease 1 -o out");
    assert_near(figure(&as_lung, "/lungs/added_ml"), ml(&scan, scan.labels.histogram()[1]), 0.05);
    assert!(as_lung["lungs"]["doubtful"] == true && warning_codes(&as_lung).contains(&"doubtful_lungs"));
}

#[test]
fn a_model_whose_finding_was_called_outside_has_the_anatomy_s_lung() {
    let scan = phantom();
    let found = predicted(&scan, scan.labels.clone(), [None, Some(Role::Outside)]);
    assert_near(found.regions[0].ml.unwrap(), ml(&scan, scan.lungs.histogram()[1..].iter().sum()), 0.04);
    assert_near(found.findings[0].ml.unwrap(), ml(&scan, scan.labels.histogram()[1]), 1e-9);
}

#[test]
fn false_positives_on_the_liver_are_reported() {
    let scan = patient_with_effusion(0, 1, Grid::covering(24, 96));
    let is_liver = |[z, y, x]: [usize; 3]| z < 5 && (36..52).contains(&y) && (22..40).contains(&x);
    let map = Voxels::from_fn(scan.image.shape(), |at| u8::from(is_liver(at) && scan.lungs.at(at) == 0));
    let liver = ml(&scan, map.histogram()[1]);
    let found = predicted(&scan, map, [None, Some(Role::Disease)]);
    assert!(liver > 100.0 && found.quality.doubtful && found.warnings[0].message.contains("the classes add"));
    assert_near(found.quality.added_ml.unwrap(), liver, 0.1);
}

#[test]
fn a_finding_has_the_millilitres_that_predict_gives() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --outside 0 --extrapulmonary 2 --set batch=2 --set width=4 --steps 20 -o run");
    scratch.json("predict run images/4.nii.gz -o found.nii");
    let found = scratch.read("found.nii");
    let voxel_ml = found.space.geometry.spacing.unwrap().iter().product::<f64>() / 1000.0;
    let summary = scratch.json("quantify images/4.nii.gz --model run --disease 1 -o out");
    for label in [1, 2] {
        let voxels = found.voxels.values().iter().filter(|&&value| value == label as f32).count();
        assert_near(figure(&summary, &format!("/findings/{}/ml", label - 1)), voxels as f64 * voxel_ml, 1e-6);
    }
    assert!(summary["findings"][1]["extrapulmonary"] == true && scratch.text("run/run.json").contains("\"format\": 2"));
}

#[test]
fn a_mask_that_no_lung_could_have_is_an_error() {
    let (scratch, scan) = with_effusion();
    scratch.write("inverted.nii", &scan.lungs.map(|side| f32::from(side == 0)), &scan.geometry);
    let is_inner = |[_, y, x]: [usize; 3]| y > 1 && x > 1;
    scratch.write("huge.nii", &Voxels::from_fn(scan.image.shape(), |at| f32::from(is_inner(at))), &scan.geometry);
    for (mask, cause) in [("inverted.nii", "the air around the patient"), ("huge.nii", "30 litres")] {
        assert!(scratch.failure(&format!("quantify ct.nii --lungs {mask} -o out")).contains(cause));
        assert!(scratch.failure(&format!("lungs ct.nii --lungs {mask} -o out.nii")).contains(cause));
    }
}
