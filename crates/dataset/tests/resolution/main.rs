//! Opens data sets as users really lay them out, and checks their patients, splits and labels.

mod cohorts;
mod labels;
mod patients;

use std::path::PathBuf;

use lungaug_core::{Geometry, Voxels};
use lungaug_dataset::{DataSet, Split};
use lungaug_io::{DataType, ReadOptions, Values};

/// A temporary folder to lay a data set out in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, values: &Voxels<u8>, geometry: &Geometry) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let values = values.map(f32::from);
        lungaug_io::write(&self.path(name), &Values::lossless(&values, DataType::U8), geometry).unwrap();
    }

    /// Writes a slice of 8x8 without geometry.
    fn slice(&self, name: &str, value: impl Fn(usize, usize) -> u8) {
        self.write(name, &Voxels::from_fn([1, 8, 8], |[_, y, x]| value(y, x)), &Geometry::default());
    }

    fn text(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Writes `index.csv`, whose rows start with an image and a mask that are written too.
    fn index(&self, extra_header: &str, rows: impl IntoIterator<Item = (String, String)>) {
        let mut csv = format!("image,label{extra_header}\n");
        for (number, (image, extra_cells)) in rows.into_iter().enumerate() {
            self.slice(&image, |y, x| (number + y * x) as u8);
            self.slice(&format!("masks/{number}.png"), |y, _| u8::from(y > 3));
            csv += &format!("{image},masks/{number}.png{extra_cells}\n");
        }
        self.text("index.csv", &csv);
    }

    fn open_with(&self, options: &ReadOptions) -> Result<DataSet, String> {
        DataSet::open(self.0.path(), options).map_err(|error| error.to_string())
    }

    fn open(&self) -> Result<DataSet, String> {
        self.open_with(&ReadOptions::default())
    }
}

/// The patients of a split, in order.
fn patients_in(data: &DataSet, split: Split) -> Vec<&str> {
    let mut patients: Vec<&str> =
        data.cases.iter().filter(|case| case.split == split).map(|case| case.patient.as_str()).collect();
    patients.sort();
    patients.dedup();
    patients
}

fn patient_counts(data: &DataSet) -> [usize; 3] {
    [Split::Train, Split::Val, Split::Test].map(|split| patients_in(data, split).len())
}
