//! A temporary folder of images, and the images that several tests use.

use std::path::PathBuf;

use lungaug_core::{Geometry, Voxels};
use lungaug_io::{DataType, Error, Image, ReadOptions, Values};

pub const SHAPE: [usize; 3] = [6, 8, 10];
pub const LPS: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
pub const RAS: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [-1.0, 0.0, 0.0]];
pub const MEASURED: Geometry =
    Geometry { spacing: Some([2.5, 0.8, 0.7]), origin: Some([-20.0, 10.0, 100.0]), direction: Some(LPS) };
pub const IDENTITY: Geometry = Geometry { spacing: Some([1.0; 3]), origin: Some([0.0; 3]), direction: Some(RAS) };

/// HU from -1000 up, with another value in each voxel.
pub fn ramp() -> Voxels<'static, f32> {
    Voxels::from_fn(SHAPE, |[z, y, x]| (z * 200 + y * 20 + x) as f32 - 1000.0)
}

/// Labels that no flip leaves as they are.
pub fn labels() -> Voxels<'static, u8> {
    Voxels::from_fn(SHAPE, |[z, y, x]| if y < 3 && x < 4 { z as u8 } else { 0 })
}

pub fn codes(image: &Image) -> Vec<&str> {
    image.warnings.iter().map(|warning| warning.code).collect()
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn bytes(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn write(&self, name: &str, image: &Voxels<f32>, geometry: &Geometry) -> PathBuf {
        lungaug_io::write(&self.path(name), &Values::lossless(image, DataType::U8), geometry).unwrap();
        self.path(name)
    }

    pub fn read_with(&self, name: &str, options: &ReadOptions) -> Result<Image, Error> {
        lungaug_io::read(&self.path(name), options)
    }

    pub fn read(&self, name: &str) -> Image {
        self.read_with(name, &ReadOptions::default()).unwrap()
    }

    pub fn error(&self, name: &str) -> Error {
        self.read_with(name, &ReadOptions::default()).unwrap_err()
    }
}
