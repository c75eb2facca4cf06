//! Scans of a body of muscle around a lung, with a ball of fluid at the back.

use lungaug_core::{Geometry, Normals, Sample, Voxels};
use lungaug_io::Values;
use lungaug_models::{Settings, TrainingData};
use tempfile::TempDir;

pub const FLUID_HU: f32 = -60.0;
const AXIAL: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];

#[derive(Clone)]
pub struct Scan {
    pub image: Voxels<'static, f32>,
    pub labels: Voxels<'static, u8>,
    pub geometry: Geometry,
}

impl Scan {
    /// The ball's centre lies at this fraction of the way from front to back.
    pub fn new(number: u64, shape: [usize; 3], spacing: [f64; 3], ball_y: f64) -> Self {
        let distance = |at: [usize; 3], centre: [f64; 3]| {
            (0..3).map(|axis| ((at[axis] as f64 + 0.5) / shape[axis] as f64 - centre[axis]).powi(2)).sum::<f64>().sqrt()
        };
        let labels = Voxels::from_fn(shape, |at| u8::from(distance(at, [0.5, ball_y, 0.5]) < 0.2));
        let mut image = Voxels::from_fn(shape, |at| match labels.at(at) {
            1 => FLUID_HU,
            _ if distance(at, [0.5, 0.2, 0.2]) < 0.2 => -850.0,
            _ if at[1] == 0 => -1000.0,
            _ => 60.0,
        });
        Normals::new(number).add(image.values_mut(), 10.0);
        let geometry = Geometry { spacing: Some(spacing), origin: Some([5.0; 3]), direction: Some(AXIAL) };
        Self { image, labels, geometry }
    }

    pub fn sample(&self) -> Sample<'_> {
        let sample = Sample::new(self.image.borrowed()).unwrap().with_labels(self.labels.borrowed()).unwrap();
        sample.with_spacing(self.geometry.spacing).unwrap()
    }
}

/// The recipe `auto` with overrides such as `zoom=1 batch=2`.
pub fn settings(overrides: &str) -> Settings {
    let mut settings = Settings::default();
    for (key, value) in overrides.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set_text(key, value).unwrap();
    }
    settings
}

/// Two scans for training and one for validation, as files.
pub struct Cohort(TempDir);

impl Cohort {
    pub fn new(scan: impl Fn(u64) -> Scan) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut index = String::from("image,label,patient,split\n");
        for (number, split) in (0..).zip(["train", "train", "val"]) {
            let Scan { image, labels, geometry } = scan(number);
            let path = |kind: &str| folder.path().join(format!("{kind}{number}.nii"));
            lungaug_io::write(&path("ct"), &Values::F32(image), &geometry).unwrap();
            lungaug_io::write(&path("mask"), &Values::U8(labels), &geometry).unwrap();
            index += &format!("ct{number}.nii,mask{number}.nii,p{number},{split}\n");
        }
        std::fs::write(folder.path().join("index.csv"), index).unwrap();
        Self(folder)
    }

    pub fn open(&self, overrides: &str) -> TrainingData {
        TrainingData::open(self.0.path().join("index.csv"), &settings(overrides)).unwrap()
    }
}
