//! Placeholders, stated geometry, and where masks land under both.

use lungaug_core::{Geometry, HasRemedy, Remedy, Voxels};
use lungaug_io::{MaskOrder, Orientation, ReadOptions, Scan, Spacing};

use crate::dicom_writer::series;
use crate::folder::{Folder, IDENTITY, LPS, MEASURED, RAS, SHAPE, codes, labels, ramp};

const FORMATS: [&str; 3] = ["a.nii", "a.nrrd", "a.mha"];

fn stated(spacing: &str, orientation: &str) -> ReadOptions {
    ReadOptions { spacing: spacing.parse().ok(), orientation: orientation.parse().ok(), ..ReadOptions::default() }
}

fn in_unit(factor: f64) -> Geometry {
    Geometry { spacing: MEASURED.spacing.map(|spacing| spacing.map(|mm| mm * factor)), ..MEASURED }
}

fn labels_of(scan: &Scan) -> Voxels<'static, u8> {
    scan.sample.labels().unwrap().hard().into_owned()
}

#[test]
fn an_identity_affine_is_a_placeholder_and_a_true_millimetre_grid_is_not() {
    let folder = Folder::new();
    for name in FORMATS {
        for direction in [LPS, RAS] {
            folder.write(name, &ramp(), &Geometry { direction: Some(direction), ..IDENTITY });
            assert_eq!(folder.read(name).space.geometry, Geometry::default());
            assert_eq!(codes(&folder.read(name)), ["placeholder_geometry"]);
        }
        let coronal = Some([LPS[1], LPS[0], LPS[2]]);
        for measured in [Geometry { origin: MEASURED.origin, ..IDENTITY }, Geometry { direction: coronal, ..IDENTITY }]
        {
            folder.write(name, &ramp(), &measured);
            assert_eq!(folder.read(name).space.geometry, measured);
        }
    }
}

#[test]
fn a_spacing_in_the_wrong_unit_is_withheld_until_it_is_stated() {
    let folder = Folder::new();
    for factor in [1e-3, 1e3] {
        folder.write("a.nii", &ramp(), &in_unit(factor));
        let image = folder.read("a.nii");
        assert_eq!(image.space.geometry, Geometry { direction: Some(LPS), ..Geometry::default() });
        assert_eq!(image.warnings[0].remedy, Some(Remedy::StateSpacing));

        let image = folder.read_with("a.nii", &stated("2.5,0.8,0.7", "")).unwrap();
        assert_eq!(image.space.geometry.spacing, MEASURED.spacing);
        assert_eq!(image.warnings, []);
        assert_eq!(folder.read_with("a.nii", &stated("1,1", "")).unwrap_err().remedy(), Some(Remedy::StateSpacing));
    }
}

#[test]
fn stated_geometry_moves_the_slices_of_a_series() {
    let folder = series(|_, slice| slice);
    let space = folder.read_with("", &stated("5,1,2", "RAI")).unwrap().space;
    assert_eq!(space.geometry.direction, Some([[0.0, 0.0, -1.0], RAS[1], RAS[2]]));
    assert_eq!(space.geometry.spacing, Some([5.0, 1.0, 2.0]));
    assert_eq!(space.gaps(), [5.0; 5]);
    assert_eq!(folder.read_with("", &stated("1,2", "")).unwrap().space.geometry.spacing, Some([2.5, 1.0, 2.0]));
}

#[test]
fn a_mask_that_shares_a_wrong_header_stays_on_its_voxels() {
    let folder = Folder::new();
    for header in [IDENTITY, MEASURED, in_unit(1e3)] {
        let image = folder.write("image.nii", &ramp(), &header);
        let mask = folder.write("mask.nii", &labels().map(f32::from), &header);
        for options in [ReadOptions::default(), stated("3,2,2", "ALI")] {
            assert_eq!(labels_of(&Scan::read(&image, Some(&mask), None, &options).unwrap()), labels());
        }
    }
}

#[test]
fn a_mask_without_geometry_goes_voxel_for_voxel_but_on_a_series_only_in_a_stated_order() {
    let folder = Folder::new();
    let volume = folder.write("image.nii", &ramp(), &MEASURED);
    let series = series(|_, slice| slice);
    for name in ["mask.nii", "mask.nrrd", "mask.tif", "mask.npy"] {
        let mask = folder.write(name, &labels().map(f32::from), &IDENTITY);
        let scan = Scan::read(&volume, Some(&mask), None, &ReadOptions::default()).unwrap();
        assert_eq!(labels_of(&scan), labels());
        assert_eq!(scan.warnings, []);

        let on_series = |mask_order| {
            Scan::read(
                &series.path(""),
                Some(&mask),
                Some(&mask),
                &ReadOptions { mask_order, ..ReadOptions::default() },
            )
        };
        assert_eq!(on_series(None).unwrap_err().remedy(), Some(Remedy::StateMaskOrder));
        assert_eq!(labels_of(&on_series(Some(MaskOrder::Same)).unwrap()), labels());
        let reversed = Voxels::from_fn(SHAPE, |[z, y, x]| labels().at([SHAPE[0] - 1 - z, y, x]));
        assert_eq!(labels_of(&on_series(Some(MaskOrder::Reversed)).unwrap()), reversed);
    }
    let placed = folder.write("placed.nii", &labels().map(f32::from), &MEASURED);
    assert_eq!(
        labels_of(&Scan::read(&series.path(""), Some(&placed), None, &ReadOptions::default()).unwrap()),
        labels()
    );
}

#[test]
fn a_mask_on_another_measured_grid_is_refused() {
    let folder = Folder::new();
    let image = folder.write("image.nii", &ramp(), &MEASURED);
    let mask = folder.write("mask.nii", &labels().map(f32::from), &in_unit(2.0));
    let error = Scan::read(&image, Some(&mask), None, &ReadOptions::default()).unwrap_err();
    assert!(error.to_string().contains("another grid"), "{error}");
}

#[test]
fn stated_geometry_is_checked_and_is_stored_only_when_set() {
    for text in ["1", "1,2,3,4", "0,1,1", "nan,1", "a,b"] {
        assert!(text.parse::<Spacing>().is_err(), "{text}");
    }
    for text in ["LP", "LRS", "LPSS", "XYZ"] {
        assert!(text.parse::<Orientation>().is_err(), "{text}");
    }
    let json = |options: &ReadOptions| serde_json::to_string(options).unwrap();
    assert_eq!(json(&ReadOptions::default()), r#"{"assume_even":false,"map":[],"priority":[],"cells":0}"#);
    let options = stated("3,0.5,0.5", "pir");
    assert!(json(&options).contains(r#""spacing":[3.0,0.5,0.5],"orientation":"PIR""#));
    assert_eq!(serde_json::from_str::<ReadOptions>(&json(&options)).unwrap(), options);
}
