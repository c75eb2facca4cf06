use lungaug::core::{Geometry, Voxels};
use lungaug::dataset::{DataSet, Split};
use lungaug::io::{ReadOptions, Unlabelled};
use serde_json::{Value, json};

use crate::scratch::Scratch;

fn open(scratch: &Scratch, name: &str, read_options: &ReadOptions) -> DataSet {
    DataSet::open(&scratch.path(name), read_options).unwrap()
}

fn labels(data: &DataSet, case: usize) -> Voxels<'static, u8> {
    data.load(&data.cases[case]).unwrap().sample.labels().unwrap().hard().into_owned()
}

fn picture(scratch: &Scratch, name: &str, shape: [usize; 3], value: impl Fn([usize; 3]) -> usize) {
    scratch.write(name, &Voxels::from_fn(shape, |at| value(at) as f32), &Geometry::default());
}

#[test]
fn a_csv_reads_the_same_as_spreadsheets_save_it() {
    let scratch = Scratch::with_cohort();
    let clean = scratch.text("index.csv");
    let summary = |name: &str| {
        open(&scratch, name, &ReadOptions::default())
            .cases
            .into_iter()
            .map(|case| (case.image, case.target, case.patient, case.split))
            .collect::<Vec<_>>()
    };
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n").replace(',', ";")),
        format!("sep=;\nMy study;;;\n\n{};;;\n", clean.replace(',', " ; ").replace("val", "Validation")),
        clean
            .replace("image,label,patient,split", "Image,\"MASK\",Patient ID,Split")
            .replace('/', "\\")
            .replace(',', "\t")
            .replace('\n', "\r"),
    ];
    for variant in variants {
        scratch.write_text("variant.csv", &variant);
        assert_eq!(summary("variant.csv"), summary("index.csv"), "{variant}");
    }
}

#[test]
fn inspect_reports_every_problem_at_once() {
    let scratch = Scratch::with_cohort();
    picture(&scratch, "small.npy", [3, 8, 8], |_| 1);
    let index = scratch
        .text("index.csv")
        .replace("images/0", "absent")
        .replace("labels/1.nii.gz", "small.npy")
        .replace("p4", "p2");
    scratch.write_text("index.csv", &(index + "images/3.nii.gz,,p3,val\n"));
    let output = scratch.run("inspect index.csv");
    assert_eq!(output.status.code(), Some(1));
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap());
}

#[test]
fn a_drawn_split_keeps_patients_whole_and_balances_disease() {
    let scratch = Scratch::new();
    for (patient, slice) in (0..20).flat_map(|patient| (0..2).map(move |slice| (patient, slice))) {
        picture(&scratch, &format!("data/Images/p{patient}_z{slice}.png"), [1, 10, 10], |[_, y, x]| {
            patient + slice * y + x
        });
        picture(&scratch, &format!("data/masks/p{patient}_z{slice}_mask.png"), [1, 10, 10], |[_, y, _]| {
            255 * usize::from(patient % 3 == 0 && y < 6)
        });
    }
    let report = scratch.json("inspect data");
    assert_eq!(
        report["splits"],
        json!([{"split": "train", "cases": 28, "patients": 14}, {"split": "val", "cases": 6, "patients": 3}, {"split": "test", "cases": 6, "patients": 3}])
    );
    assert!(
        report["labels"][1]["share_by_split"]
            .as_array()
            .unwrap()
            .iter()
            .all(|share| (share.as_f64().unwrap() - 0.21).abs() < 0.011)
    );
    assert_eq!(scratch.json("train data --steps 1 -o run")["classes"][1]["label"], 1);
    assert_eq!(scratch.json("evaluate run data")["classes"][1]["pixels"], 120);
}

/// Moves the cohort's files into a challenge's folders.
fn challenge(description: Value, image: impl Fn(usize) -> String) -> Scratch {
    let scratch = Scratch::with_cohort();
    for number in 0..5 {
        let [scan, mask] = ["images", "labels"].map(|folder| scratch.read(&format!("{folder}/{number}.nii.gz")));
        scratch.write(&format!("data/imagesTr/{}.nii.gz", image(number)), &scan.voxels, &scan.space.geometry);
        scratch.write(&format!("data/labelsTr/lung_{number}.nii.gz"), &mask.voxels, &mask.space.geometry);
    }
    scratch.write_text("data/imagesTr/._lung_0.nii.gz", "a Mac's resource fork");
    scratch.write_text("data/dataset.json", &description.to_string());
    scratch
}

#[test]
fn challenge_layouts_are_read_and_augmented_into_their_own_kind() {
    let nnunet = json!({"channel_names": {"0": "CT"}, "labels": {"background": 0, "lung": 1, "lesion": 2}, "file_ending": ".nii.gz"});
    let training: Vec<_> = (0..5)
        .map(
            |n| json!({"image": format!("./imagesTr/lung_{n}.nii.gz"), "label": format!("./labelsTr/lung_{n}.nii.gz")}),
        )
        .collect();
    let decathlon = json!({"modality": {"0": "CT"}, "labels": {"0": "background", "1": "lung", "2": "lesion"}, "training": training});
    for (scratch, layout) in [
        (challenge(nnunet, |n| format!("lung_{n}_0000")), "nnunet"),
        (challenge(decathlon, |n| format!("lung_{n}")), "decathlon"),
    ] {
        let before = scratch.json("inspect data");
        assert_eq!([&before["layout"], &before["labels"][2]["name"]], [layout, "lesion"]);
        scratch.json("augment data -a dwt+flip --copies 2 -o more");
        let after = scratch.json("inspect more");
        assert_eq!(
            (&after["splits"][0], &after["labels"][2]["name"]),
            (&json!({"split": "train", "cases": 9, "patients": 3}), &json!("lesion"))
        );
        assert_eq!(after["splits"].as_array().unwrap()[1..], before["splits"].as_array().unwrap()[1..]);
        std::fs::remove_file(scratch.path("more/index.csv")).unwrap();
        assert_eq!(scratch.json("inspect more")["layout"], layout);
    }
}

#[test]
fn an_augmented_data_set_does_not_depend_on_threads_and_records_its_draws() {
    let scratch = Scratch::with_cohort();
    for threads in [1, 2] {
        scratch.json(&format!(
            "augment index.csv -a resize(size=40)+perlin_mix --copies 2 --seed 1 --threads {threads} -o {threads}"
        ));
    }
    assert!(
        ["index.csv", "record.json", "images/2_aug2.nii.gz"]
            .iter()
            .all(|name| scratch.bytes(&format!("1/{name}")) == scratch.bytes(&format!("2/{name}")))
    );
    assert!(scratch.text("1/index.csv").contains(
        "images/2_aug2.nii.gz,labels/2_aug2.nii.gz,,p2,train,2\nimages/3.nii.gz,labels/3.nii.gz,,p3,val,3\nimages/4"
    ));
    assert_eq!(
        serde_json::from_slice::<Value>(&scratch.bytes("1/record.json")).unwrap()["copies"].as_array().unwrap().len(),
        6
    );
}

#[test]
fn a_folder_for_each_class_trains_previews_and_augments() {
    let scratch = Scratch::new();
    for (number, class) in (0..24).zip(["Normal", "ground glass"].iter().cycle()) {
        picture(&scratch, &format!("rois/{class}/{number}.png"), [1, 20, 20], |[_, y, x]| {
            number % 2 * 100 + number + (x * y) % 30
        });
    }
    assert_eq!(scratch.json("train rois --steps 30 -o run")["classes"][0]["name"], "ground glass");
    assert!(scratch.json("evaluate run rois")["accuracy"].as_f64().unwrap() > 0.9);
    scratch.json("preview rois -o sheet.png");
    scratch.json("augment rois -a flip -o more");
    assert_eq!(scratch.listing("more"), ["dataset.json", "ground glass", "index.csv", "normal", "record.json"]);
}

#[test]
fn rois_are_marked_in_voxels_or_millimetres() {
    let (scratch, scan) = Scratch::with_scan(4);
    let [x, y, z] = scan.geometry.point([2.0, 30.0, 20.0]).unwrap().map(|mm| mm.to_string().replace('.', ","));
    scratch.write_text("rois.csv", &format!("image;class;x;y;z;x (mm);y (mm);z (mm);size\nct.nii.gz;a;20;30;2;;;;5\nct.nii.gz;b;;;;{x};{y};{z};28 mm\nct.nii.gz;b;1;1;1\n"));
    let data = open(&scratch, "rois.csv", &ReadOptions::default());
    for case in &data.cases[..2] {
        let roi = data.load(case).unwrap();
        assert_eq!(roi.sample.image(), &Voxels::from_fn([1, 5, 5], |[_, y, x]| scan.image.at([2, 28 + y, 18 + x])));
        assert_eq!(
            (roi.sample.scale.floor, roi.space.geometry.origin),
            (-1024.0, scan.geometry.point([2.0, 28.0, 18.0]))
        );
    }
    assert!(data.load(&data.cases[2]).unwrap_err().to_string().contains("line 4"));
}

fn slicer_file(scratch: &Scratch, name: &str, segments: [&str; 2], values: &[u8]) {
    let fields: String = (0..)
        .zip(segments)
        .map(|(i, name)| format!("Segment{i}_Name:={name}\nSegment{i}_LabelValue:={}\nSegment{i}_Layer:=0\n", i + 1))
        .collect();
    let header =
        format!("NRRD0004\ntype: unsigned char\ndimension: 3\nsizes: {} 1 1\nencoding: raw\n{fields}\n", values.len());
    std::fs::write(scratch.path(name), [header.as_bytes(), values].concat()).unwrap();
}

#[test]
fn segments_are_matched_by_name_across_files() {
    let scratch = Scratch::new();
    picture(&scratch, "a.npy", [1, 1, 3], |at| at[2]);
    picture(&scratch, "b.npy", [1, 1, 3], |at| 2 * at[2]);
    slicer_file(&scratch, "a.seg.nrrd", ["Fibrosis", "ground_glass"], &[0, 1, 2]);
    slicer_file(&scratch, "b.seg.nrrd", ["Ground Glass", "fibrosis"], &[0, 1, 2]);
    scratch.write_text("index.csv", "image,label,split\na.npy,a.seg.nrrd,train\nb.npy,b.seg.nrrd,val\n");
    let data = open(&scratch, "index.csv", &ReadOptions::default());
    assert_eq!([labels(&data, 0).values(), labels(&data, 1).values()], [[0, 1, 2], [0, 2, 1]]);
    let named = open(
        &scratch,
        "index.csv",
        &ReadOptions {
            scheme: lungaug::core::LabelScheme { names: [(7, "fibrosis".into())].into(), ..Default::default() },
            ..ReadOptions::default()
        },
    );
    assert_eq!(labels(&named, 1).values(), [0, 1, 7]);
}

#[test]
fn sparsely_drawn_masks_ask_what_empty_slices_mean() {
    let scratch = Scratch::new();
    picture(&scratch, "ct.npy", [25, 8, 8], |at| at[0]);
    picture(&scratch, "other.npy", [25, 8, 8], |at| at[1]);
    picture(&scratch, "sparse.npy", [25, 8, 8], |[z, y, _]| usize::from(z % 10 == 2 && y > 3));
    picture(&scratch, "nodules.npy", [25, 8, 8], |[z, y, _]| usize::from(z % 10 < 3 && y > 3));
    scratch.write_text("index.csv", "image,label,split\nct.npy,sparse.npy,train\nother.npy,nodules.npy,val\n");
    let data = open(&scratch, "index.csv", &ReadOptions::default());
    assert!(data.load(&data.cases[0]).unwrap_err().to_string().contains("slices 2 and 12 along z"));
    assert_eq!(labels(&data, 1).distinct(), [0, 1]);
    let counts = |meaning| {
        labels(&open(&scratch, "index.csv", &ReadOptions { unlabelled: Some(meaning), ..ReadOptions::default() }), 0)
            .histogram()
    };
    assert_eq!(
        [counts(Unlabelled::Ignore)[255], counts(Unlabelled::Ignore)[0], counts(Unlabelled::Background)[0]],
        [22 * 64, 3 * 32, 25 * 64 - 96]
    );
}

#[test]
fn cells_follow_the_paper_s_rules() {
    let scratch = Scratch::new();
    picture(&scratch, "ct.png", [1, 20, 80], |at| at[2]);
    // The cells are all lung, half lung, just under half lung, and all lung. The last two hold one diseased pixel.
    picture(&scratch, "lungs.png", [1, 20, 80], |[_, y, x]| {
        usize::from(y * 20 + x % 20 < [400, 200, 199, 400][x / 20])
    });
    picture(&scratch, "mask.png", [1, 20, 80], |[_, y, x]| usize::from(y == 0 && (x == 40 || x == 79)));
    scratch.write_text("index.csv", "image,label,lungs,split\nct.png,mask.png,lungs.png,train\n");
    let data = open(&scratch, "index.csv", &ReadOptions { cells: 20, ..ReadOptions::default() });
    assert_eq!(labels(&data, 0), Voxels::from_fn([1, 20, 80], |[.., x]| [0, 0, 255, 1][x / 20]));
    assert_eq!((data.scheme().ignored.clone(), data.cases[0].split), (vec![255], Split::Train));
}

#[test]
fn a_small_memory_budget_changes_no_weight() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --steps 4 -o roomy");
    scratch.json("train index.csv --steps 4 --memory 0.0001 -o tight");
    assert!(scratch.bytes("roomy/weights.safetensors") == scratch.bytes("tight/weights.safetensors"));
    assert_eq!(scratch.listing("tight"), scratch.listing("roomy"));
}
