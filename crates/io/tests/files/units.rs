//! The user's word on units beats the file's, which beats a guess.

use lungaug_core::{UnitSource, Units, Voxels};
use lungaug_io::{ReadOptions, Scan, ToHu, read_resolved};

use crate::dicom_writer::{MODALITY, series};
use crate::folder::{Folder, MEASURED, SHAPE, codes, labels, ramp};

fn offset(offset: f32) -> ReadOptions {
    ReadOptions { to_hu: Some(ToHu::Offset(offset)), ..ReadOptions::default() }
}

#[test]
fn the_user_beats_the_file_which_beats_a_guess() {
    let ct = series(|_, slice| slice);
    assert_eq!(ct.read("").units(), Units { is_hu: true, source: UnitSource::File });
    let mr = series(|_, slice| slice.set(MODALITY, "MR"));
    assert_eq!(mr.read("").units(), Units { is_hu: false, source: UnitSource::File });

    let overruled = ct.read_with("", &offset(1024.0)).unwrap();
    assert_eq!(overruled.units(), Units { is_hu: true, source: UnitSource::User });
    assert_eq!(overruled.voxels, ramp().map(|hu| hu - 1024.0));
    assert_eq!(codes(&overruled), ["units_contradicted"]);
}

#[test]
fn an_offset_applies_to_padded_values() {
    let folder = Folder::new();
    let stored = Voxels::from_fn(SHAPE, |[.., x]| [-2000.0, 24.0, 200.0, 1064.0, 1064.0][x / 2]);
    folder.write("a.nii", &stored, &MEASURED);
    assert_eq!(folder.read("a.nii").units(), Units { is_hu: false, source: UnitSource::Guess });
    let image = folder.read_with("a.nii", &offset(1024.0)).unwrap();
    assert_eq!(image.voxels, stored.map(|value| value - 1024.0));
    assert_eq!(image.warnings, []);
}

#[test]
fn a_window_spans_the_stored_range() {
    let folder = Folder::new();
    let window = ReadOptions { to_hu: Some(ToHu::Window([0.0, 510.0])), ..ReadOptions::default() };
    for (values, expected) in
        [([0.0, 255.0], [-255.0, 255.0]), ([0.5, 1.0], [0.0, 255.0]), ([127.5, 255.0], [0.0, 255.0])]
    {
        folder.write("a.npy", &Voxels::new([1, 1, 2], &values[..]), &MEASURED);
        assert_eq!(folder.read_with("a.npy", &window).unwrap().voxels.values(), expected);
    }
    folder.write("a.npy", &ramp(), &MEASURED);
    assert!(folder.read_with("a.npy", &window).unwrap_err().to_string().contains("not the grey levels of a window"));
}

#[test]
fn units_never_apply_to_masks() {
    let folder = Folder::new();
    let image = folder.write("image.nii", &ramp().map(|hu| hu + 1024.0), &MEASURED);
    let mask = folder.write("mask.nii", &labels().map(f32::from), &MEASURED);
    let scan = Scan::read(&image, Some(&mask), Some(&mask), &offset(1024.0)).unwrap();
    assert_eq!(scan.sample.image(), &ramp());
    assert_eq!(scan.sample.labels().unwrap().hard(), labels());
    assert_eq!(scan.sample.lungs(), Some(&labels()));
    let mapped = ReadOptions { map: vec![(9, 1)], ..offset(1024.0) };
    assert_eq!(read_resolved(&mask, None, &mapped).unwrap().0.voxels, labels().map(f32::from));
}
