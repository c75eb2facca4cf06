use lungaug_models::{CaseFingerprint, Device, Plan, Result, Settings};

use crate::cohort::{Scan, settings};

fn chest() -> Scan {
    Scan::new(0, [90, 120, 160], [3.0, 2.0, 2.0], 0.75)
}

fn plan_with(scan: &Scan, settings: &Settings) -> Result<Plan> {
    let cases = [CaseFingerprint::of(&scan.sample(), 1).unwrap()];
    settings.plan(&cases, &cases)
}

fn plan(scan: &Scan, overrides: &str) -> Plan {
    plan_with(scan, &settings(overrides)).unwrap()
}

#[test]
fn only_contiguous_volumes_are_planned_in_3d_unless_the_settings_decide() {
    let volume = |slices, gap| Scan::new(0, [slices, 40, 40], [gap, 1.0, 1.0], 0.5);
    let cases = [
        (volume(20, 5.0), "", true, "20 slices, 5.0 mm apart"),
        (volume(20, 10.0), "", false, "10.0 mm apart"),
        (volume(15, 1.0), "", false, "only 15 slices"),
        (volume(1, 1.0), "", false, "single slices"),
        (volume(20, 1.0), "rois_per_class=5 classes=0,1", false, "ROIs"),
        (volume(20, 1.0), "crop=0", false, "`crop` of 0"),
        (volume(20, 1.0), "dimensions=2", false, "2D"),
        (volume(20, 1.0), "network=unet", false, "2D"),
        (volume(20, 10.0), "dimensions=3", true, "3D"),
        (volume(20, 10.0), "network=unet3d", true, "3D"),
    ];
    for (scan, overrides, is_3d, reason) in cases {
        let plan = plan(&scan, overrides);
        let (_, row) = plan.rows().into_iter().find(|(label, _)| *label == "dimensions").unwrap();
        assert!(plan.is_3d() == is_3d && row.contains(reason), "{overrides}: {row}");
    }
}

#[test]
fn fluid_at_the_back_gets_a_soft_tissue_window_and_only_a_left_right_flip() {
    for overrides in ["", "dimensions=2"] {
        let plan = plan(&chest(), overrides);
        assert_eq!((plan.preprocessing.window, plan.flip_axes()), ([-250.0, 200.0], [false, false, true]));
        let pipeline = plan.recipe.pipeline().unwrap().concise();
        assert!(pipeline.starts_with("flip(axes=[x])") && !pipeline.contains("gamma"), "{pipeline}");
    }
}

#[test]
fn an_aerated_finding_in_a_crop_gets_the_whole_range_and_every_flip() {
    let mut crop = Scan::new(0, [16, 40, 40], [1.0, 0.75, 0.75], 0.5);
    crop.image = crop.image.map(|hu| if (-100.0..0.0).contains(&hu) { -600.0 } else { hu });
    let plan = plan(&crop, "");
    assert!(plan.preprocessing.window[0] < -1000.0 && plan.flip_axes() == [true; 3] && plan.recipe.zoom == 1.0);
}

#[test]
fn a_larger_budget_or_a_gpu_gets_a_finer_spacing_and_a_larger_patch() {
    let chest = chest();
    let on_gpu = settings("steps=100").for_device(Device::Cuda(None));
    let plans = [plan(&chest, "steps=100"), plan(&chest, "steps=6000"), plan_with(&chest, &on_gpu).unwrap()];
    let voxels = |plan: &Plan| plan.patch_size().unwrap().iter().product::<usize>();
    for [small, large] in plans.array_windows() {
        assert!(small.preprocessing.pixel_mm > large.preprocessing.pixel_mm && voxels(small) < voxels(large));
    }
    assert!(plans[2].network.width > plans[0].network.width);
    assert_eq!(plans[0].preprocessing.slice_mm, plans[0].preprocessing.pixel_mm);
}

#[test]
fn thick_slices_are_convolved_and_pooled_across_only_where_voxels_are_near_cubes() {
    let plan = plan(&Scan::new(0, [30, 64, 64], [5.0, 1.0, 1.0], 0.5), "depth=3 crop_depth=16");
    assert_eq!(plan.network.kernel_sizes, [[1, 3, 3], [1, 3, 3], [3, 3, 3], [3, 3, 3]]);
    assert_eq!(plan.network.pool_sizes, [[1, 2, 2], [1, 2, 2], [2, 2, 2]]);
}

#[test]
fn every_planned_value_can_be_overridden() {
    let overrides = "zoom=0.5 slice_mm=6 crop=24 crop_depth=12 pool_sizes=[[2,2,2]] kernel_sizes=[[3,3,3],[1,3,3]] \
                     width=5 batch=7 window=-100,90 flip_axes=zx postprocess=false";
    let plan = plan(&chest(), overrides);
    let Plan { recipe, network, preprocessing, .. } = &plan;
    assert_eq!((preprocessing.pixel_mm, preprocessing.slice_mm), (Some(4.0), Some(6.0)));
    assert_eq!((plan.patch_size(), recipe.batch, network.width, network.depth), (Some([12, 24, 24]), 7, 5, 1));
    assert_eq!((&network.kernel_sizes[..], &network.pool_sizes[..]), (&[[3; 3], [1, 3, 3]][..], &[[2; 3]][..]));
    assert_eq!(
        (preprocessing.window, plan.flip_axes(), recipe.postprocess),
        ([-100.0, 90.0], [true, false, true], false)
    );
    assert!(recipe.augmentation.starts_with("flip(axes=[z, x]"));
}

#[test]
fn a_paper_s_recipe_and_a_saved_one_of_format_1_get_no_newer_planning() {
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data-fixtures/format-1/runs/auto/recipe.toml");
    for recipe in ["kayal", saved] {
        let mut settings = Settings::load(recipe).unwrap();
        settings.set_text("disease", "1").unwrap();
        let plan = plan_with(&chest(), &settings).unwrap();
        assert!(plan.recipe.format == 1 && !plan.is_3d() && plan.preprocessing.window[0] < -1000.0, "{recipe}");
    }
    assert_eq!(plan(&chest(), "").recipe.format, 2);
}

#[test]
fn settings_that_do_not_suit_3d_are_refused_by_name() {
    let slips = [
        ("dimensions=4", "`dimensions` to 2 or 3"),
        ("dimensions=3 network=fusionnet", "FusionNet is for slices"),
        ("dimensions=3 copies=2 disease=1", "`copies` is for slices"),
        ("dimensions=3 rois_per_class=5", "ROIs are 2D"),
        ("window=300,-400", "`window` is"),
        ("flip_axes=left", "`flip_axes` is"),
        ("depth=2 pool_sizes=[[2,2,2]]", "2 pool sizes"),
        ("pool_sizes=[[0,0,0]]", "1 pool sizes"),
    ];
    let scan = Scan::new(0, [16, 40, 40], [1.0; 3], 0.5);
    for (overrides, expected) in slips {
        let message = plan_with(&scan, &settings(overrides)).unwrap_err().to_string();
        assert!(message.contains(expected), "{overrides}: {message}");
    }
}

#[test]
fn kernel_and_dose_are_varied_only_where_the_network_sees_their_detail() {
    let varies_scanner = |pixel_mm: f64, overrides: &str| {
        let scan = Scan::new(0, [16, 40, 40], [1.0, pixel_mm, pixel_mm], 0.5);
        plan(&scan, overrides).recipe.pipeline().unwrap().scanner_steps().is_some()
    };
    assert!(varies_scanner(0.7, "") && varies_scanner(0.7, "dimensions=2"));
    assert!(!varies_scanner(2.0, "") && !varies_scanner(0.7, "zoom=0.5"));
}
