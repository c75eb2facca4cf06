use lungaug_dataset::{Cohort, draft};
use lungaug_io::ReadOptions;

use crate::Folder;

fn open(folder: &Folder, name: &str) -> Cohort {
    Cohort::open(&folder.path(name), &ReadOptions::default()).unwrap().unwrap()
}

#[test]
fn rows_of_binary_masks_are_one_scan_and_rows_of_label_maps_are_several() {
    let folder = Folder::new();
    folder.slice("ct.png", |y, x| (y * x) as u8);
    folder.slice("lung.png", |y, _| u8::from(y < 2));
    folder.text("scans.csv", "image,label\nct.png,lung.png\nct.png,lesion.png\n");
    folder.slice("lesion.png", |y, _| u8::from(y == 7));
    let cohort = open(&folder, "scans.csv");
    let [scan] = &cohort.members[..] else { panic!("{cohort:?}") };
    assert_eq!(scan.read(&cohort.read_options).unwrap().names, [(1, "lesion".into()), (2, "lung".into())]);

    folder.slice("lesion.png", |y, _| y as u8);
    assert_eq!(open(&folder, "scans.csv").members.len(), 2);
}

#[test]
fn a_scan_that_is_named_like_a_lung_mask_is_not_dropped() {
    let folder = Folder::new();
    for name in ["a.png", "a_lungs.png", "b_lung.png"] {
        folder.slice(&format!("scans/{name}"), |y, _| y as u8);
    }
    let images: Vec<_> = open(&folder, "scans").members.into_iter().map(|scan| scan.image).collect();
    assert_eq!(images, [folder.path("scans/a.png"), folder.path("scans/b_lung.png")]);
}

#[test]
fn a_draft_pairs_images_with_the_folders_of_masks_beside_them() {
    let folder = Folder::new();
    for kind in ["images", "labels", "lungs"] {
        folder.slice(&format!("{kind}/a.png"), |y, _| y as u8);
    }
    let (csv, _) = draft(&folder.path(""), &folder.path("")).unwrap();
    let expected = "image,series,label,lungs,patient\nimages/a.png,,labels/a.png,lungs/a.png,patient001\n";
    assert_eq!(String::from_utf8(csv).unwrap(), expected);
}
