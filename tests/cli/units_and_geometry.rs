//! Intensity units and geometry: what the user says, what the file says, and what stays unknown.

use lungaug::core::{Geometry, Voxels};
use lungaug::io::{ReadOptions, Values, read_exact, write};
use serde_json::json;

use crate::scratch::{Scratch, warning_codes};

/// What nibabel writes for `np.eye(4)`.
const IDENTITY: Geometry = Geometry {
    spacing: Some([1.0; 3]),
    origin: Some([0.0; 3]),
    direction: Some([[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [-1.0, 0.0, 0.0]]),
};

#[test]
fn inspect_says_who_stated_the_units() {
    let (scratch, scan) = Scratch::with_scan(4);
    let stored = Voxels::from_fn(scan.image.shape(), |at| if at[2] < 2 { -2000.0 } else { scan.image.at(at) + 1024.0 });
    scratch.write("stored.nii", &stored, &scan.geometry);
    for (arguments, units, source) in
        [("ct.nii.gz", "HU", "guess"), ("stored.nii", "stored", "guess"), ("stored.nii --hu-offset 1024", "HU", "user")]
    {
        let found = scratch.json(&format!("inspect {arguments}"));
        assert_eq!([&found["units"], &found["units_source"]], [units, source], "{arguments}");
    }
}

#[test]
fn a_model_of_hu_refuses_normalised_scans_and_takes_an_roi_of_soft_tissue() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --steps 1 --set width=2 -o run");
    let scan = scratch.read("images/4.nii.gz");
    let rescalings: [fn(f32) -> f32; 3] = [|hu| (hu + 600.0) / 480.0, |hu| hu / 2000.0, |hu| (hu + 1100.0) / 25.0];
    for rescale in rescalings {
        scratch.write("scaled.nii", &scan.voxels.map(rescale), &scan.space.geometry);
        let message = scratch.failure("predict run scaled.nii -o found.nii");
        assert!(message.contains("do not look like HU") && message.contains("--hu-offset"), "{message}");
    }
    let roi = Voxels::from_fn([1, 24, 24], |[_, y, x]| (20 + (7 * y + 13 * x) % 50) as f32);
    scratch.write("roi.nii", &roi, &scan.space.geometry);
    scratch.json("predict run roi.nii -o found.nii");
    scratch.json("augment roi.nii -a dose(share=0.1) -o noisy");
    assert_ne!(scratch.read("noisy/roi_1.nii").voxels, roi);
}

#[test]
fn a_placeholder_gives_no_volume_until_the_spacing_is_stated() {
    let (scratch, scan) = Scratch::with_scan(8);
    scratch.write("bare.nii", &scan.image, &IDENTITY);
    scratch.write("lungs.nii", &scan.lungs.map(f32::from), &IDENTITY);
    let unknown = scratch.json("quantify bare.nii --lungs lungs.nii -o unknown");
    assert!(unknown["lung_ml"].is_null() && warning_codes(&unknown).contains(&"placeholder_geometry"));

    let [z, y, x] = scan.geometry.spacing.unwrap();
    let stated =
        scratch.json(&format!("quantify bare.nii --lungs lungs.nii --spacing {z},{y},{x} --orientation LPS -o stated"));
    let measured = scratch.json("quantify ct.nii.gz --lungs lungs.nii -o measured");
    assert!(measured["lung_ml"].is_number());
    assert_eq!(stated["regions"], measured["regions"]);
}

#[test]
fn outputs_overlay_their_input_whatever_is_stated() {
    let (scratch, scan) = Scratch::with_scan(8);
    scratch.write("bare.nii", &scan.image, &IDENTITY);
    for (input, header) in [("bare.nii", IDENTITY), ("ct.nii.gz", scan.geometry)] {
        for options in ["", "--spacing 30,5,5 --orientation LPI"] {
            scratch.json(&format!("lungs {input} {options} --force -o lungs.nii"));
            assert_eq!(scratch.read("lungs.nii").header_space.geometry, header, "{input} {options}");
        }
    }
    scratch.json("augment bare.nii --spacing 30,5,5 -a resample(spacing=10) -o coarse");
    assert_eq!(scratch.read("coarse/bare_1.nii").header_space.geometry.spacing.unwrap()[2], 2.0);
}

#[test]
fn convert_writes_the_stated_geometry() {
    let (scratch, scan) = Scratch::with_scan(2);
    scratch.write("bare.nii", &scan.image, &IDENTITY);
    scratch.json("convert bare.nii stated.nrrd --spacing 1,1,1 --orientation LPS");
    let found = scratch.json("inspect stated.nrrd");
    assert_eq!(found["spacing_zyx_mm"], json!([1.0, 1.0, 1.0]));
    assert_eq!(found["direction_lps"]["x"], json!([1.0, 0.0, 0.0]));
    scratch.json("convert bare.nii copy.nrrd");
    assert_eq!(scratch.read("copy.nrrd").header_space.geometry, IDENTITY);
    assert!(scratch.failure("convert bare.nii half.nii --orientation LAS").contains("--spacing"));
}

#[test]
fn convert_keeps_large_integers() {
    let scratch = Scratch::new();
    let ids = Voxels::from_fn([2, 3, 4], |[.., x]| (1 << 24) + x as i32);
    write(&scratch.path("ids.npy"), &Values::I32(ids.borrowed()), &Geometry::default()).unwrap();
    for name in ["out.nii.gz", "out.nrrd", "out.mha", "out.tif", "out.npy"] {
        assert!(warning_codes(&scratch.json(&format!("convert ids.npy {name}"))).is_empty());
        assert_eq!(read_exact(&scratch.path(name), &ReadOptions::default()).unwrap(), ids.map(f64::from), "{name}");
    }
}
