use std::collections::BTreeMap;

use lungaug_core::{Frame, Geometry, HasRemedy, LabelScheme, Remedy, SidedLabels, Voxels};
use lungaug_dataset::{DataSet, match_classes, resolve_labels};
use lungaug_io::ReadOptions;
use lungaug_phantom::{Grid, patient};

use crate::Folder;

fn labels_of(data: &DataSet, case: usize) -> Voxels<'static, u8> {
    data.load(&data.cases[case]).unwrap().sample.labels().unwrap().hard().into_owned()
}

fn names<const N: usize>(names: [(u8, &str); N]) -> BTreeMap<u8, String> {
    names.into_iter().map(|(label, name)| (label, name.to_owned())).collect()
}

fn with_scheme(scheme: LabelScheme) -> ReadOptions {
    ReadOptions { scheme, ..ReadOptions::default() }
}

#[test]
fn the_value_255_means_the_same_in_a_data_set_and_in_one_scan() {
    let plain = ReadOptions::default();
    let as_disease = with_scheme(LabelScheme { disease: vec![255], ..LabelScheme::default() });
    let mapped_to = ReadOptions { map: vec![(2, 255)], ..ReadOptions::default() };
    for (values, options, labels, is_ignored) in [
        ([0, 0, 255], &plain, vec![0, 1], false),
        ([0, 0, 255], &as_disease, vec![0, 255], false),
        ([0, 128, 255], &plain, vec![0, 128, 255], false),
        ([0, 1, 255], &plain, vec![0, 1, 255], true),
        ([0, 0, 2], &mapped_to, vec![0, 255], true),
    ] {
        let folder = Folder::new();
        folder.slice("images/a.png", |y, x| (y * x) as u8);
        folder.slice("labels/a.png", |y, _| values[y % 3]);
        let data = folder.open_with(options).unwrap();
        assert_eq!((labels_of(&data, 0).distinct(), data.scheme().ignored == [255]), (labels.clone(), is_ignored));

        let mut alone = lungaug_io::read(&folder.path("labels/a.png"), &plain).unwrap().labels(options).unwrap();
        let (scheme, _) = resolve_labels(&mut alone, Frame { shape: [1, 8, 8], spacing: None }, options).unwrap();
        assert_eq!((alone.distinct(), &scheme), (labels, data.scheme()));
    }
}

#[test]
fn a_description_is_read_exactly_or_refused() {
    let folder = Folder::new();
    folder.index("", [("a.png".into(), String::new())]);
    let read = |json: &str| {
        folder.text("dataset.json", json);
        folder.open().map(|data| data.scheme().names.clone())
    };
    for json in [
        r#"{"Labels": {"lesion": "1"}}"#,
        r#"{"labels": {"1": "lesion"}}"#,
        r#"{"labels": {"lesion": [1], "all": [1, 2]}}"#,
    ] {
        assert_eq!(read(json), Ok(names([(1, "lesion")])), "{json}");
    }
    for (json, cause) in [
        (r#"{"labels": {"lesion": null}}"#, "`lesion` is null"),
        (r#"{"labels": {"lesion": 1.5}}"#, "`lesion` is 1.5"),
        (r#"{"labels": {"a": 1, "b": 1}}"#, "both `a` and `b`"),
        (r#"{"lables": {"lesion": 1}}"#, "`lables`"),
        (r#"{"labels": ["background", "lesion"]}"#, "not an object"),
    ] {
        assert!(read(json).unwrap_err().contains(cause), "{json}");
    }
}

#[test]
fn classes_are_matched_to_a_model_s_by_name() {
    let model = || {
        with_scheme(LabelScheme {
            names: names([(1, "lung"), (2, "ground glass"), (3, "consolidation")]),
            ..LabelScheme::default()
        })
    };
    let mut options = model();
    assert_eq!(
        match_classes(&mut options, &names([(1, "Ground_Glass"), (2, "nodule"), (3, "consolidation")]), 0),
        None
    );
    assert_eq!(options.map, [(1, 2), (2, 4)]);

    let other = names([(2, "fibrosis")]);
    assert!(match_classes(&mut model(), &other, 0).unwrap().text.contains("`fibrosis` here, but `ground glass`"));
    assert_eq!(match_classes(&mut ReadOptions { map: vec![(2, 2)], ..model() }, &other, 1), None);
}

#[test]
fn binary_masks_merge_into_named_classes_in_every_layout() {
    let write = |folder: &Folder, image: &str, masks: [&str; 2]| {
        let mut csv = String::from("image,label\n");
        for patient in ["p1", "p2", "p3"] {
            let [image, lung, lesion] = [image, masks[0], masks[1]].map(|name| name.replace('#', patient));
            folder.slice(&image, |y, x| (y * x) as u8);
            folder.slice(&lung, |y, _| u8::from(y < 2));
            folder.slice(&lesion, |y, _| 255 * u8::from(y == 7));
            csv += &format!("{image},{lung}\n{image},{lesion}\n");
        }
        csv
    };
    for (image, masks, is_listed) in [
        ("#/ct.png", ["#/segmentations/lung.png", "#/segmentations/lesion.png"], false),
        ("images/#.png", ["labels/#/lung.png", "labels/#/lesion.png"], false),
        ("#.png", ["#_lung.png", "#_lesion_mask.png"], true),
        ("#.png", ["lung/#.png", "lesion/#.png"], true),
    ] {
        let folder = Folder::new();
        let csv = write(&folder, image, masks);
        if is_listed {
            folder.text("index.csv", &csv);
        }
        let data = folder.open().unwrap();
        assert_eq!((data.cases.len(), &data.scheme().names), (3, &names([(1, "lesion"), (2, "lung")])), "{masks:?}");
        assert_eq!(labels_of(&data, 0).histogram()[..3], [40, 8, 16]);
    }
}

#[test]
fn masks_that_contradict_each_other_are_refused() {
    let folder = Folder::new();
    folder.slice("ct.png", |y, x| (y * x) as u8);
    folder.slice("reader1.png", |y, _| u8::from(y < 4));
    folder.text("index.csv", "image,label\nct.png,reader1.png\nct.png,reader2.png\n");
    for (mask, cause) in [((|y, _| u8::from(y < 5)) as fn(usize, usize) -> u8, "overlap"), (|y, _| y as u8, "binary")] {
        folder.slice("reader2.png", mask);
        let data = folder.open().unwrap();
        assert!(data.load(&data.cases[0]).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn left_and_right_are_found_whichever_way_the_array_lies() {
    for (is_transposed, has_geometry) in [(false, true), (true, true), (false, false), (true, false)] {
        let folder = Folder::new();
        for number in 0..3 {
            let scan = patient(0, number, Grid::covering(4, 48));
            let mut geometry = if has_geometry { scan.geometry } else { Geometry::default() };
            let mut lungs = scan.lungs;
            if is_transposed {
                lungs = Voxels::from_fn(lungs.shape(), |[z, y, x]| lungs.at([z, x, y]));
                geometry.direction = geometry.direction.map(|[z, y, x]| [z, x, y]);
            }
            let ending = if has_geometry { "nii" } else { "npy" };
            folder.write(&format!("images/{number}.{ending}"), &lungs, &geometry);
            folder.write(&format!("labels/{number}.{ending}"), &lungs, &geometry);
        }
        let data = folder.open().unwrap();
        let laterality = data.load(&data.cases[0]).unwrap().sample.laterality;
        assert_eq!((laterality.labels.pairs, laterality.axis), (vec![[1, 2]], if is_transposed { 1 } else { 2 }));
    }
}

#[test]
fn findings_have_no_side_unless_their_names_say_so() {
    let folder = Folder::new();
    for number in 0..12 {
        let scan = patient(0, number, Grid::covering(4, 48));
        folder.write(&format!("images/{number}.nii"), &scan.labels, &scan.geometry);
        folder.write(&format!("labels/{number}.nii"), &scan.labels, &scan.geometry);
    }
    assert_eq!(folder.open().unwrap().scheme().sides, SidedLabels::default());

    let lobes =
        names([(1, "lung_upper_lobe_left"), (2, "RightUpperLobe lung"), (3, "RML"), (4, "LLL"), (5, "RLL"), (6, "l")]);
    let data = folder.open_with(&with_scheme(LabelScheme { names: lobes, ..LabelScheme::default() })).unwrap();
    assert_eq!(data.scheme().sides, SidedLabels { pairs: vec![[4, 5], [1, 2]], unpaired: vec![3] });
}

#[test]
fn sparse_labelling_is_judged_from_the_whole_pattern() {
    // A finding of 20x20 mm, which moves from slice to slice if it `wanders`.
    let is_refused = |is_drawn: fn(usize) -> bool, wanders: bool, side: usize| {
        let start = |z: usize| if wanders { z / 15 * 20 } else { 0 };
        let mut labels = Voxels::from_fn([60, 20, 80], |[z, y, x]| {
            u8::from(is_drawn(z) && y < side && (start(z)..start(z) + side).contains(&x))
        });
        let frame = Frame { shape: labels.shape(), spacing: Some([2.5, 1.0, 1.0]) };
        resolve_labels(&mut labels, frame, &ReadOptions::default())
            .is_err_and(|fault| fault.remedy() == Some(Remedy::StateUnlabelled))
    };
    assert!(is_refused(|z| z % 15 == 5, true, 20));
    assert!(is_refused(|z| z % 2 == 0, false, 4));
    assert!(is_refused(|z| z < 6 || z % 10 == 0, false, 20));
    assert!(is_refused(|z| z == 30, false, 20));

    assert!(!is_refused(|z| (10..40).contains(&z) && z != 25, false, 20), "one gap");
    assert!(!is_refused(|z| (10..40).contains(&z) && z != 38, false, 20), "one gap near the end");
    assert!(!is_refused(|z| z % 15 == 5, true, 4), "small nodules");
    assert!(!is_refused(|z| z % 20 < 8, false, 20), "findings above each other");
}
