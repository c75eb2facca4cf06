use lungaug_core::Shape;
use lungaug_dataset::Split;
use lungaug_io::{DataType, Outputs, Values, csv_text};
use lungaug_phantom::{Grid, LABEL_NAMES, patient};
use serde_json::{Map, json};

use super::{Destination, Written};
use crate::{Error, Listener, Progress, Result};

const FOLDERS: [&str; 3] = ["images", "labels", "lungs"];

/// A cohort of synthetic patients.
#[derive(Clone, Copy, Debug)]
pub struct Phantoms {
    /// How many. An eighth validate and a quarter test, and at least one does each.
    pub patients: usize,
    /// The slices of each.
    pub slices: usize,
    /// Their side in pixels.
    pub size: usize,
    /// Which cohort.
    pub seed: u64,
}

impl Default for Phantoms {
    fn default() -> Self {
        Self { patients: 16, slices: 8, size: 256, seed: 0 }
    }
}

/// Writes a synthetic data set with every kind of disease. The first file is its CSV.
pub fn phantoms(cohort: Phantoms, destination: &Destination, listener: Listener) -> Result<Written> {
    let Phantoms { patients, slices, size, seed } = cohort;
    Shape([slices, size, size]).checked_len()?;
    let (validation, test) = ((patients / 8).max(1), (patients / 4).max(1));
    let training = patients.checked_sub(validation + test).filter(|&count| count > 0);
    let training =
        training.ok_or_else(|| Error::usage("each of the three splits needs a patient; ask for at least 3"))?;
    let splits = [(Split::Train, training), (Split::Val, validation), (Split::Test, test)];

    let outputs = Outputs::new(&destination.path, destination.replace, [])?;
    let (mut files, mut rows) = (
        vec![outputs.claim("index.csv")?],
        vec!["image,label,lungs,patient,split".split(',').map(String::from).collect()],
    );
    listener(Progress::Stage("making phantoms", patients));
    for (number, split) in (1..).zip(splits.into_iter().flat_map(|(split, count)| std::iter::repeat_n(split, count))) {
        let (scan, name) = (patient(seed, number, Grid::covering(slices, size)), format!("phantom{number:02}"));
        let paths = FOLDERS.map(|folder| format!("{folder}/{name}.nii.gz"));
        let arrays = [Values::lossless(&scan.image, DataType::I16), Values::U8(scan.labels), Values::U8(scan.lungs)];
        for (path, values) in paths.iter().zip(arrays) {
            files.push(outputs.image(path, &values, &scan.geometry)?);
        }
        rows.push(paths.into_iter().chain([name, split.to_string()]).collect());
        listener(Progress::Advanced);
    }
    let labels: Map<_, _> = (0..).zip(LABEL_NAMES).map(|(label, name)| (name.into(), json!(label))).collect();
    files.push(outputs.bytes("dataset.json", format!("{:#}", json!({ "labels": labels })))?);
    outputs.bytes("index.csv", csv_text(rows))?;
    outputs.commit()?;
    Ok(Written { files, ..Written::default() })
}
