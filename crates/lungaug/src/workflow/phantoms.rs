//! `phantom`: writes a data set of synthetic chest CT with label maps and lung masks.

use lungaug_core::Shape;
use lungaug_dataset::Split;
use lungaug_io::{DataType, Outputs, Values, csv_text};
use lungaug_phantom::{
    EFFUSION_LABEL_NAMES, Grid, LABEL_NAMES, NODULE_LABEL_NAMES, patient, patient_with_effusion, patient_with_nodules,
};
use serde_json::{Map, json};

use super::{Destination, Written};
use crate::{Error, Listener, Progress, Result};

const FOLDERS: [&str; 3] = ["images", "labels", "lungs"];

/// What the patients of a synthetic data set have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhantomFinding {
    /// Every kind of diffuse disease.
    DiffuseDisease,
    /// Nodules, which only 3D context tells from vessels.
    Nodules,
    /// A pleural effusion.
    Effusion,
}

/// The size, the findings and the seed of a synthetic data set.
#[derive(Clone, Copy, Debug)]
pub struct Phantoms {
    /// The number of patients. An eighth go to validation and a quarter to the test split, at least one to each.
    pub patients: usize,
    /// The number of slices in each scan.
    pub slices: usize,
    /// The height and width of a slice, in pixels.
    pub size: usize,
    /// What is labelled.
    pub finding: PhantomFinding,
    /// The random seed.
    pub seed: u64,
}

impl Default for Phantoms {
    fn default() -> Self {
        Self { patients: 16, slices: 8, size: 256, finding: PhantomFinding::DiffuseDisease, seed: 0 }
    }
}

/// Writes a synthetic data set. The first file is its CSV.
pub fn phantoms(cohort: Phantoms, destination: &Destination, listener: Listener) -> Result<Written> {
    let Phantoms { patients, slices, size, finding, seed } = cohort;
    Shape([slices, size, size]).checked_len()?;
    let splits = patient_splits(patients)?;

    let (generate, label_names): (fn(_, _, _) -> _, &[&str]) = match finding {
        PhantomFinding::DiffuseDisease => (patient, &LABEL_NAMES),
        PhantomFinding::Nodules => (patient_with_nodules, &NODULE_LABEL_NAMES),
        PhantomFinding::Effusion => (patient_with_effusion, &EFFUSION_LABEL_NAMES),
    };

    let outputs = Outputs::new(&destination.path, destination.replace, [])?;
    let mut files = vec![outputs.claim("index.csv")?];
    let mut rows = vec![["image", "label", "lungs", "patient", "split"].map(String::from).to_vec()];
    listener(Progress::Stage("making phantoms", patients));
    for (number, split) in (1..).zip(splits) {
        let scan = generate(seed, number, Grid::covering(slices, size));
        let name = format!("phantom{number:02}");
        let paths = FOLDERS.map(|folder| format!("{folder}/{name}.nii.gz"));
        let arrays = [Values::lossless(&scan.image, DataType::I16), Values::U8(scan.labels), Values::U8(scan.lungs)];
        for (path, values) in paths.iter().zip(arrays) {
            files.push(outputs.image(path, &values, &scan.geometry)?);
        }
        rows.push(paths.into_iter().chain([name, split.to_string()]).collect());
        listener(Progress::Advanced);
    }
    let labels: Map<_, _> = (0..).zip(label_names).map(|(label, &name)| (name.into(), json!(label))).collect();
    files.push(outputs.bytes("dataset.json", format!("{:#}", json!({ "labels": labels })))?);
    outputs.bytes("index.csv", csv_text(rows))?;
    outputs.commit()?;
    Ok(Written { files, ..Written::default() })
}

/// The split of each patient, in order.
fn patient_splits(patients: usize) -> Result<Vec<Split>> {
    let validation = (patients / 8).max(1);
    let test = (patients / 4).max(1);
    if patients <= validation + test {
        return Err(Error::usage("each of the three splits needs a patient; ask for at least 3"));
    }
    let training = patients - validation - test;
    Ok([vec![Split::Train; training], vec![Split::Val; validation], vec![Split::Test; test]].concat())
}
