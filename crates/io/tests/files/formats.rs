//! Round trips, and the headers of each format.

use lungaug_core::{Geometry, Remedy, Voxels};
use lungaug_io::{DataType, FolderLock, Outputs, ReadOptions, VALUES_ROUNDED, Values, read_exact, write};

use crate::folder::{Folder, MEASURED, SHAPE, codes, ramp};

const WITH_GEOMETRY: [&str; 5] = ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mhd"];
const WITHOUT_GEOMETRY: [&str; 2] = ["a.npy", "a.tif"];

#[test]
fn values_and_geometry_survive_a_round_trip() {
    let folder = Folder::new();
    for image in [ramp(), ramp().map(|hu| hu / 8.0), ramp().map(|hu| hu.rem_euclid(7.0))] {
        for name in WITH_GEOMETRY.into_iter().chain(WITHOUT_GEOMETRY) {
            folder.write(name, &image, &MEASURED);
            let found = folder.read(name);
            let expected = if WITH_GEOMETRY.contains(&name) { MEASURED } else { Geometry::default() };
            assert_eq!(found.voxels, image, "{name}");
            assert_eq!(found.space.geometry, expected, "{name}");
        }
    }
    let grey = ramp().slice(5).map(|hu| hu + 1024.0);
    folder.write("a.png", &grey, &MEASURED);
    assert_eq!(folder.read("a.png").voxels, grey);
}

#[test]
fn wide_numbers_are_kept_exactly() {
    let folder = Folder::new();
    let firsts =
        [(-16_777_217.0, DataType::I32), (4e9 + 1.0, DataType::U32), (1e15 + 1.0, DataType::I64), (0.1, DataType::F64)];
    for (first, element) in firsts {
        let image = Voxels::from_fn(SHAPE, |[.., x]| first + x as f64);
        for name in WITH_GEOMETRY.into_iter().chain(WITHOUT_GEOMETRY) {
            write(&folder.path(name), &Values::lossless_f64(&image), &MEASURED).unwrap();
            assert_eq!(read_exact(&folder.path(name), &ReadOptions::default()).unwrap(), image, "{name}");
            let rounded = folder.read(name);
            assert_eq!(rounded.element, element, "{name}");
            assert_eq!(codes(&rounded).contains(&VALUES_ROUNDED), element.is_integer(), "{name}");
        }
    }
    write(&folder.path("a.npy"), &Values::I64(Voxels::filled(SHAPE, (1 << 53) + 1)), &MEASURED).unwrap();
    assert!(read_exact(&folder.path("a.npy"), &ReadOptions::default()).unwrap_err().to_string().contains("rounded"));
}

/// An NRRD of 2x3x4 little-endian shorts that count from 0, with more `lines` in its header.
fn nrrd(lines: &str) -> Folder {
    let header =
        format!("NRRD0004\ntype: short\ndimension: 3\nsizes: 4 3 2\nendian: little\nencoding: raw\n{lines}\n\n");
    let folder = Folder::new();
    folder.bytes("a.nrrd", header.bytes().chain((0..24i16).flat_map(i16::to_le_bytes)).collect::<Vec<_>>());
    folder
}

#[test]
fn nrrd_metadata_overrides_no_field_and_names_segments() {
    let image = nrrd("endian:=big\nType:=CT\nspacings:=9 9 9\nSegment0_Name:=scar: old").read("a.nrrd");
    assert_eq!(image.voxels.values()[..3], [0.0, 1.0, 2.0]);
    assert_eq!(image.space.geometry.spacing, None);
    assert_eq!(image.segments[0].name, "scar: old");
}

#[test]
fn a_spacing_that_lacks_an_axis_is_unknown() {
    let spacing = |lines| nrrd(lines).read("a.nrrd").space.geometry.spacing;
    assert_eq!(spacing("spacings: 0.8 0.7 10"), Some([10.0, 0.7, 0.8]));
    assert_eq!(spacing("spacings: 0.5 0.25 1\nunits: \"cm\" \"cm\" \"cm\""), Some([10.0, 2.5, 5.0]));

    let mut images = Vec::new();
    for lines in ["spacings: 0.8 nan 10", "spacings: 0.8 0.8 nan", "space: LPS\nspace directions: (2,0,0) (0,2,0) none"]
    {
        images.push(nrrd(lines).read("a.nrrd"));
    }
    let folder = Folder::new();
    folder.bytes(
        "a.mha",
        "DimSize = 1 1 2\nElementSpacing = 0.7 0.7\nElementType = MET_UCHAR\nElementDataFile = LOCAL\nab",
    );
    folder.write("a.nii", &ramp(), &Geometry { spacing: Some([0.0, 0.7, 0.7]), ..Geometry::default() });
    images.extend([folder.read("a.mha"), folder.read("a.nii")]);
    for image in images {
        assert_eq!(image.space.geometry.spacing, None);
        assert_eq!(image.warnings[0].remedy, Some(Remedy::StateSpacing));
    }
}

#[test]
fn a_commit_replaces_and_adds_files_in_a_locked_folder() {
    let folder = Folder::new();
    let old = folder.bytes("old", "before");
    let _lock = FolderLock::take(&folder.path("")).unwrap();
    let outputs = Outputs::new(&folder.path(""), true, []).unwrap();
    outputs.bytes("old", "after").unwrap();
    let new = outputs.bytes("deep/new", "new").unwrap();
    assert_eq!(std::fs::read(&old).unwrap(), b"before");
    outputs.commit().unwrap();
    assert_eq!(std::fs::read(old).unwrap(), b"after");
    assert_eq!(std::fs::read(new).unwrap(), b"new");
}
