//! What each crate pulls in.

use std::process::Command;

#[test]
fn an_augmentation_crate_pulls_in_neither_candle_nor_a_file_format() {
    for package in ["lungaug-spectral", "lungaug-perlin", "lungaug-transforms", "lungaug-protocol"] {
        let arguments = ["tree", "--offline", "--edges", "normal,build", "--prefix", "none", "--package", package];
        let tree = String::from_utf8(Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap();
        let names: Vec<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(names.contains(&"lungaug-core"), "{package}: {tree}");
        for unwanted in [
            "candle",
            "lungaug-io",
            "lungaug-models",
            "dicom",
            "png",
            "tiff",
            "nifti",
            "ndarray-npy",
            "flate2",
            "csv",
            "image",
        ] {
            assert!(!names.iter().any(|name| name.starts_with(unwanted)), "{package} pulls in {unwanted}");
        }
    }
}
