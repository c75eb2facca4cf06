//! Untidy DICOM folders: nothing that may be a slice is passed over, and nothing that is none gets in the way.

use lungaug_core::{HasRemedy, Remedy};
use lungaug_io::{Fault, ReadOptions};

use crate::dicom_writer::*;
use crate::folder::{Folder, MEASURED, SHAPE, codes, ramp};

fn assert_is_whole(folder: &Folder) {
    let image = folder.read("");
    assert_eq!(image.voxels, ramp());
    assert_eq!(image.space.geometry, MEASURED);
    assert_eq!(image.warnings, []);
}

#[test]
fn files_that_are_no_slices_are_skipped_even_if_empty() {
    let folder = series(|_, slice| slice);
    for name in ["README", "LOCK", "export.log", "export.log.1", "notes2.txt", "_SUCCESS"] {
        folder.bytes(name, "");
    }
    assert_is_whole(&folder);
}

#[test]
fn what_a_failed_copy_leaves_of_a_slice_is_an_error() {
    let whole = Dicom::slice(5).to_bytes();
    for name in ["IM94", "other.dcm"] {
        for remains in [&[][..], &whole[..100], &whole[..132], &whole[..200], &vec![0; whole.len()]] {
            let folder = series(|_, slice| slice);
            let path = folder.bytes(name, remains);
            let error = folder.error("");
            assert!(matches!(error.fault, Fault::LostSlice(_) | Fault::Truncated), "{error}");
            assert_eq!(error.path, path);
        }
    }
}

#[test]
fn a_slice_of_zeros_is_never_passed_over() {
    let zeros = || vec![0; SHAPE[1] * SHAPE[2]];
    let with_blank = |blank: usize, kind: &str| {
        series(|z, slice| if z == blank { slice.pixels(zeros()) } else { slice }.set(IMAGE_TYPE, kind))
    };
    assert!(with_blank(2, "DERIVED").error("").path.ends_with("IM97"));
    assert!(with_blank(5, "ORIGINAL").error("").path.ends_with("IM94"));
    assert_eq!(codes(&with_blank(5, "DERIVED").read("")), ["blank_slices"]);

    let mask = series(|z, slice| slice.pixels(zeros().into_iter().map(|_| z as u16 % 2)));
    assert_eq!(mask.read("").warnings, []);
}

#[test]
fn overlapping_passes_are_listed_to_choose_from() {
    for (shift, acquisition, first_instance) in [(0.0, 2, 1), (1.25, 2, 1), (8.0, 2, 7), (1.25, 1, 7), (1.25, 1, 1)] {
        let folder = series(|_, slice| slice);
        for z in 0..SHAPE[0] {
            let slice = Dicom::slice(z).at_height(100.0 + 2.5 * z as f64 + shift);
            folder.bytes(
                &format!("B{z}"),
                slice.set(ACQUISITION, acquisition).set(INSTANCE, first_instance + z).to_bytes(),
            );
        }
        assert_eq!(folder.error("").remedy(), Some(Remedy::ChooseSeries));
        let second = folder.read_with("", &ReadOptions { series: Some("2".into()), ..ReadOptions::default() }).unwrap();
        assert_eq!(second.voxels, ramp());
        assert_eq!(second.space.geometry.origin, Some([-20.0, 10.0, 100.0 + shift]));
    }
}

#[test]
fn acquisitions_that_follow_each_other_are_one_series() {
    for slices_each in [1, 2, 3] {
        assert_is_whole(&series(|z, slice| slice.set(ACQUISITION, 9 - z / slices_each)));
    }
}

#[test]
fn without_positions_the_gap_comes_from_locations_and_never_from_the_thickness() {
    let located = series(|_, slice| slice.without(POSITION)).read("");
    assert_eq!(located.space.geometry.spacing, MEASURED.spacing);
    assert_eq!(located.voxels, ramp());

    let unknown = series(|_, slice| slice.without(POSITION).without(LOCATION)).read("");
    assert_eq!(unknown.space.geometry.spacing, None);
    assert_eq!(unknown.warnings[0].remedy, Some(Remedy::StateSpacing));
}

#[test]
fn one_slice_without_a_position_is_placed_by_its_location_or_is_an_error() {
    assert_is_whole(&series(|z, slice| if z == 5 { slice.without(POSITION).without(ORIENTATION) } else { slice }));
    let lost =
        series(|z, slice| if z == 5 { slice.without(POSITION).without(ORIENTATION).without(LOCATION) } else { slice });
    assert!(lost.error("").to_string().contains("IM94 has no position"));
}

#[test]
fn plans_doses_and_structure_sets_are_skipped() {
    let folder = series(|_, slice| slice);
    for (class, modality, rows) in [(2, "RTDOSE", SHAPE[1]), (3, "RTSTRUCT", 0), (5, "RTPLAN", 0)] {
        let object = Dicom::slice(0).set(CLASS, format!("1.2.840.10008.5.1.4.1.1.481.{class}"));
        folder.bytes(&format!("{modality}.dcm"), object.set(MODALITY, modality).set(ROWS, rows).to_bytes());
    }
    assert_is_whole(&folder);
}

#[test]
fn a_folder_of_unsupported_files_gives_the_reason() {
    assert!(series(|_, slice| slice.set(SAMPLES, 3)).error("").to_string().contains("colour"));
}
