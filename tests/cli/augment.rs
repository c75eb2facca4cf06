//! `augment`, `preview`, `convert` and `inspect` on one image.

use lungaug::core::Geometry;
use lungaug::io::DataType;

use crate::scratch::{Scratch, warning_codes};

#[test]
fn copies_keep_the_geometry_sort_in_order_and_do_not_depend_on_threads() {
    let (scratch, scan) = Scratch::with_scan(4);
    for threads in [1, 2] {
        scratch.json(&format!("augment ct.nii.gz --mask mask.nii.gz -a dwt+affine+elastic --copies 10 --seed 3 --threads {threads} -o {threads}"));
    }
    let names = scratch.listing("1");
    assert_eq!(names[..3], ["ct_01.nii.gz", "ct_01_mask.nii.gz", "ct_02.nii.gz"]);
    assert_eq!(names[18..], ["ct_10.nii.gz", "ct_10_mask.nii.gz", "ct_record.json"]);
    assert!(names.iter().all(|name| scratch.bytes(&format!("1/{name}")) == scratch.bytes(&format!("2/{name}"))));
    let image = scratch.read("1/ct_10.nii.gz");
    let mask = scratch.read("1/ct_10_mask.nii.gz");
    assert_eq!(
        (image.space.geometry, image.element, mask.space.geometry, mask.element),
        (scan.geometry, DataType::F32, scan.geometry, DataType::U8)
    );
}

#[test]
fn the_printed_seed_repeats_an_unseeded_run() {
    let (scratch, _) = Scratch::with_scan(1);
    let seed = scratch.json("augment ct.nii.gz -a dct -o a")["seed"].clone();
    scratch.json(&format!("augment ct.nii.gz -a dct --seed {seed} -o b"));
    scratch.json("augment ct.nii.gz -a dct -o c");
    let [a, b, c] = ["a", "b", "c"].map(|folder| scratch.bytes(&format!("{folder}/ct_1.nii.gz")));
    assert!(a == b && a != c);
}

#[test]
fn a_crop_stays_where_it_was_in_the_patient() {
    let (scratch, scan) = Scratch::with_scan(4);
    scratch.json("augment ct.nii.gz -a crop(size=[2,20,40],at=centre) -o out");
    assert_eq!(scratch.read("out/ct_1.nii.gz").space.geometry.origin, scan.geometry.point([1.0, 22.0, 12.0]));
}

#[test]
fn a_png_says_when_rounding_erases_the_change() {
    let (scratch, scan) = Scratch::with_scan(1);
    scratch.write("grey.png", &scan.image.map(|hu| ((hu + 1024.0) / 8.0).round()), &Geometry::default());
    assert_eq!(warning_codes(&scratch.json("augment grey.png -a dwt --seed 0 -o a")), ["change_erased"]);
    assert!(warning_codes(&scratch.json("augment grey.png -a dwt --format npy -o b")).is_empty());
    assert_eq!(scratch.read("a/grey_1.png").element, DataType::U8);
}

#[test]
fn mixup_writes_a_soft_label_map_for_each_label() {
    let (scratch, _) = Scratch::with_scan(1);
    scratch.json("augment ct.nii.gz --mask mask.nii.gz --partner ct.nii.gz --partner-mask mask.nii.gz -a flip+mixup(alpha=9) -o out");
    assert!(scratch.listing("out").contains(&"ct_1_share1.nii.gz".to_owned()));
}

#[test]
fn convert_keeps_values_and_inspect_reports_them() {
    let (scratch, scan) = Scratch::with_scan(4);
    assert_eq!(warning_codes(&scratch.json("convert ct.nii.gz ct.npy")), ["geometry_lost"]);
    assert_eq!(scratch.read("ct.npy").voxels, scan.image);
    scratch.json("convert ct.nii.gz slice.png --slice 2 --add 1024");
    assert_eq!(scratch.read("slice.png").voxels, scan.image.slice(2).map(|hu| hu + 1024.0));
    let found = scratch.json("inspect ct.nii.gz");
    assert_eq!(found["shape_zyx"], serde_json::json!([4, 64, 64]));
    assert_eq!(found["spacing_zyx_mm"], serde_json::json!([60.0, 5.625, 5.625]));
    assert_eq!((&found["units"], &found["direction_lps"]["z"][2]), (&"HU".into(), &1.0.into()));
}

#[test]
fn preview_draws_the_original_and_four_copies_over_their_differences() {
    let (scratch, _) = Scratch::with_scan(4);
    scratch.json("preview ct.nii.gz --mask mask.nii.gz -a dwt -o sheet.png");
    let size = |at: usize| u32::from_be_bytes(*scratch.bytes("sheet.png")[at..].first_chunk().unwrap());
    // The PNG header has the width at byte 16 and the height at byte 20. A tile is 320 pixels wide.
    assert_eq!([size(16) / 320, size(20) / 320], [5, 2]);
}

#[test]
fn errors_and_warnings_are_followed_by_the_flag_that_resolves_them() {
    let (scratch, scan) = Scratch::with_scan(1);
    for (arguments, help) in [
        ("-a mixup", "help: use --partner FILE"),
        ("-a mixup --mask mask.nii.gz --partner ct.nii.gz", "help: use --partner-mask FILE"),
        ("-a flip --format png", "help: use --format npy"),
    ] {
        let failure = scratch.failure(&format!("augment ct.nii.gz {arguments} -o out"));
        assert!(failure.contains("[2] error") && failure.contains(help), "{failure}");
    }
    scratch.write("grey.png", &scan.image.map(|hu| ((hu + 1024.0) / 8.0).round()), &Geometry::default());
    let stderr = String::from_utf8(scratch.run("augment grey.png -a dwt --seed 0 -o out").stderr).unwrap();
    assert!(stderr.contains("help: use --format npy"), "{stderr}");
}
