//! Kernel normalisation, and the figures of supplied regions and of the rind.

use lungaug::core::{Normals, Voxels, filter};
use lungaug::phantom::{Grid, Phantom, patient};
use serde_json::Value;

use super::{assert_near, figure, with_chest};
use crate::scratch::{Scratch, warning_codes};

/// Three slices, with pixels of a real scan's size.
fn fine_phantom() -> Phantom {
    patient(0, 2, Grid { shape: [3, 320, 400], spacing: [40.0, 0.8, 0.8] })
}

/// Two reconstructions of the same noisy data: with a soft kernel, and with one that boosts fine detail.
fn reconstructions(image: &Voxels<f32>) -> [Voxels<'static, f32>; 2] {
    let mut raw = image.clone().into_owned();
    Normals::new(1).add(raw.values_mut(), 70.0);
    let soft = filter::gaussian(&raw, [0.0, 0.8, 0.8]);
    let sharp = Voxels::from_fn(image.shape(), |at| 1.3 * raw.at(at) - 0.3 * soft.at(at));
    [soft, sharp].map(|image| image.map(f32::round))
}

#[test]
fn normalised_figures_do_not_depend_on_the_kernel_and_a_cohort_says_that_it_is_mixed() {
    let (scratch, scan) = (Scratch::new(), fine_phantom());
    for (name, image) in ["scans/soft.nii", "scans/sharp.nii"].into_iter().zip(reconstructions(&scan.image)) {
        scratch.write(name, &image, &scan.geometry);
    }
    let cohort = scratch.json("quantify scans -o out");
    let [sharp, soft] = [&cohort["scans"][0], &cohort["scans"][1]];
    let difference = |path: &str| figure(sharp, path) - figure(soft, path);
    assert!(difference("/regions/0/laa950_percent") > 3.0 && difference("/regions/0/perc15_hu") < -20.0, "{cohort:#}");
    assert!(difference("/regions/0/normalised/laa950_percent").abs() < 0.7, "{cohort:#}");
    assert!(difference("/regions/0/normalised/perc15_hu").abs() <= 6.0, "{cohort:#}");
    assert!(difference("/acquisition/noise_hu") > 30.0 && difference("/acquisition/sharpness") > 1.0);
    assert!(warning_codes(sharp).contains(&"sharp_kernel") && !warning_codes(soft).contains(&"sharp_kernel"));
    assert!(warning_codes(&cohort).contains(&"mixed_acquisitions"));
    assert!(scratch.text("out/report.html").contains("the scans differ in sharpness"));
}

#[test]
fn normalising_keeps_emphysema_and_noise_is_measured_in_hu() {
    let (scratch, scan) = (Scratch::new(), fine_phantom());
    // Discs of 10 mm on a lattice of 20 mm hold a fifth of the lung.
    let is_bulla = |[_, y, x]: [usize; 3]| ((y % 25) as f64 - 12.0).hypot((x % 25) as f64 - 12.0) < 6.3;
    let lung_hu = |at: [usize; 3]| if is_bulla(at) { -985.0 } else { scan.image.at(at).max(-880.0) };
    let mut image = Voxels::from_fn(scan.image.shape(), |at| match scan.lungs.at(at) {
        0 if (-40.0..120.0).contains(&scan.image.at(at)) => 50.0,
        0 => scan.image.at(at),
        _ => lung_hu(at),
    });
    Normals::new(1).add(image.values_mut(), 12.0);
    scratch.write("ct.nii", &image, &scan.geometry);
    scratch.write("lungs.nii", &scan.lungs.map(f32::from), &scan.geometry);
    let summary = scratch.json("quantify ct.nii --lungs lungs.nii -o out");
    let normalised = figure(&summary, "/regions/0/normalised/laa950_percent");
    assert!((15.0..26.0).contains(&normalised), "{normalised}");
    assert_near(figure(&summary, "/acquisition/noise_hu"), 12.0, 0.1);
}

fn region<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["regions"].as_array().unwrap().iter().find(|region| region["region"] == name).expect(name)
}

#[test]
fn each_supplied_region_has_the_figures_of_its_voxels() {
    let (scratch, scan) = with_chest();
    let is_front = |at: [usize; 3]| scan.lungs.at(at) != 0 && at[1] < 48;
    let is_back = |at: [usize; 3]| scan.lungs.at(at) != 0 && at[1] >= 48;
    let is_skin = |at: [usize; 3]| at[1] < 10;
    let write = |name: &str, value: &dyn Fn([usize; 3]) -> u8| {
        scratch.write(name, &Voxels::from_fn(scan.image.shape(), |at| value(at).into()), &scan.geometry);
    };
    write("lobes.nii", &|at| u8::from(is_front(at)) + 2 * u8::from(is_back(at)));
    write("organs/front.nii", &|at| is_front(at).into());
    write("organs/back.nii", &|at| is_back(at).into());
    write("organs/skin.nii", &|at| is_skin(at).into());
    scratch.write_text("index.csv", "image,label,Lobes\nct.nii,mask.nii,lobes.nii\n");

    let line = "quantify ct.nii --labels mask.nii --force -o out";
    let from_map = scratch.json(&format!("{line} --regions lobes.nii --region-names 1=front"));
    let from_folder = scratch.json(&format!("{line} --regions organs"));
    let from_table = scratch.json("quantify index.csv --region-names 1=front -o cohort");
    let front = region(&from_map, "front");
    assert!(front == region(&from_folder, "front") && front == region(&from_table["scans"][0], "front"));
    assert_eq!(region(&from_map, "region 2")["ml"], region(&from_folder, "back")["ml"]);
    assert!(warning_codes(&from_folder).contains(&"regions_outside_lungs"));

    let indices = (0..scan.image.values().len()).filter(|&index| is_front(scan.image.position(index)));
    let values: Vec<f64> = indices.map(|index| scan.image.values()[index].into()).collect();
    let percent =
        |test: fn(f64) -> bool| 100.0 * values.iter().filter(|&&hu| test(hu)).count() as f64 / values.len() as f64;
    let voxel_ml = scan.geometry.spacing.unwrap().iter().product::<f64>() / 1000.0;
    assert_near(figure(front, "/ml"), voxel_ml * values.len() as f64, 1e-6);
    assert_near(figure(front, "/mass_g"), values.iter().map(|hu| voxel_ml * (1.0 + hu / 1000.0)).sum(), 1e-6);
    assert_near(figure(front, "/laa856_percent"), percent(|hu| hu < -856.0), 1e-9);
    assert_near(figure(front, "/haa_percent"), percent(|hu| (-600.0..=-250.0).contains(&hu)), 1e-9);
}

#[test]
fn the_rind_is_the_outer_centimetre() {
    let (scratch, scan) = (Scratch::new(), patient(0, 2, Grid { shape: [50, 60, 60], spacing: [2.0; 3] }));
    let radius = |at: [usize; 3]| 2.0 * at.map(|index| (index as f64 - 24.5).powi(2)).iter().sum::<f64>().sqrt();
    let ball = |value: &dyn Fn(f64) -> f32| Voxels::from_fn(scan.image.shape(), |at| value(radius(at)));
    scratch.write("ct.nii", &scan.image, &scan.geometry);
    scratch.write("rim.nii", &ball(&|mm| f32::from((34.0..45.0).contains(&mm)) + f32::from(mm < 45.0)), &scan.geometry);
    let summary = scratch.json("quantify ct.nii --labels rim.nii --background outside --unlabelled background -o out");
    let [rind, core] = ["rind", "core"].map(|name| region(&summary, name));
    assert_near(figure(core, "/ml"), 4.0 / 3.0 * std::f64::consts::PI * 3.5f64.powi(3), 0.08);
    assert_near(figure(rind, "/ml") + figure(core, "/ml"), figure(&summary, "/lung_ml"), 1e-9);
    assert!(figure(rind, "/classes/1/percent") == 100.0 && figure(core, "/classes/1/percent") < 15.0);
}
