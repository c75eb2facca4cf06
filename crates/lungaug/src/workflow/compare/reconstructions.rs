//! Pairs of reconstructions of one scan, and how far a model's predictions agree within them.

use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Message, Remedy, Shape};
use lungaug_io::{ReadOptions, Scan};
use lungaug_metrics::{Bootstrap, Maps, ScoringRules};
use lungaug_models::{CaseFingerprint, Domain, Predictor, image_hash};
use lungaug_study::Agreement;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::in_file;
use crate::{Listener, Progress, Result};

/// Two grids are one if their corners lie within this fraction of the finest spacing of each other.
const GRID_TOLERANCE: f64 = 0.25;

/// Pairs that have been read and checked. They are read again for each run, so that memory holds one pair.
pub struct Reconstructions {
    pairs: Vec<[PathBuf; 2]>,
    /// A hash of their pixels.
    pub digest: String,
}

impl Reconstructions {
    /// Checks that each pair shares a grid, and has the kind of intensities that the study's models will take.
    pub fn open(pairs: &[[PathBuf; 2]], domain: Domain) -> Result<Self> {
        let mut hashes = Vec::new();
        for [first_path, second_path] in pairs {
            let [first, second] = [read(first_path)?, read(second_path)?];
            if let Some(cause) = grid_mismatch(&first, &second) {
                let text = format!("{cause} than {}; give two reconstructions on one grid", first_path.display());
                return Err(in_file(second_path, text).into());
            }
            for (path, scan) in [(first_path, first), (second_path, second)] {
                if domain.check(&CaseFingerprint::of(&scan.sample, 1)?).is_err() {
                    let text = format!(
                        "its values are of another kind than the data set's, which are {domain}; bring both to HU"
                    );
                    return Err(in_file(path, Message::with_remedy(text, Remedy::StateUnits)).into());
                }
                hashes.extend(image_hash(scan.sample.image()).unwrap_or_default().to_le_bytes());
            }
        }
        Ok(Self { pairs: pairs.to_vec(), digest: format!("{:016x}", xxh3_64(&hashes)) })
    }

    /// Labels both scans of each pair as `predict` does, and compares the two label maps.
    pub fn agreement(&self, predictor: &mut Predictor, listener: Listener) -> Result<Agreement> {
        let run = predictor.run();
        let rules =
            ScoringRules { classes: run.classes.classes.clone(), lung_only: run.lung_only, ..ScoringRules::default() };
        let mut predict = |path: &Path| -> Result<_> {
            let prediction = predictor.predict_scan(&read(path)?, None, |_| listener(Progress::Working));
            Ok(prediction.map_err(|error| in_file(path, error.to_message()))?.labels)
        };
        let mut measured = Vec::new();
        for (index, [first, second]) in self.pairs.iter().enumerate() {
            let [first, second] = [predict(first)?, predict(second)?];
            measured.push(rules.measure(index.to_string(), index.to_string(), Maps::new(&first, &second)));
        }
        let mut classes = rules.summarise(&measured, Bootstrap::NONE).agreement();
        // What lies outside the lung may have a label that is no class.
        classes.retain(|found| rules.classes.iter().any(|class| class.label == found.label));
        Ok(Agreement { scans: self.digest.clone(), classes: classes.into_iter().map(Into::into).collect() })
    }
}

/// The data set's read options describe its own files, and not these.
fn read(path: &Path) -> Result<Scan> {
    Ok(Scan::read(path, None, None, &ReadOptions::default())?)
}

/// How the second scan's grid differs from the first's, if it does.
fn grid_mismatch(first: &Scan, second: &Scan) -> Option<String> {
    let [frame, other] = [first, second].map(|scan| scan.sample.frame());
    if frame.shape != other.shape {
        return Some(format!("it has another size, {},", Shape(other.shape)));
    }
    let tolerance_mm = GRID_TOLERANCE * frame.spacing?.into_iter().fold(f64::INFINITY, f64::min);
    let [z, y, x] = frame.shape.map(|size| size as f64 - 1.0);
    for corner in [[0.0; 3], [z, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, x]] {
        let [here, there] = [first.space.geometry.point(corner)?, second.space.geometry.point(corner)?];
        if here.iter().zip(there).any(|(here, there)| (here - there).abs() > tolerance_mm) {
            return Some("it has another position, spacing or orientation".into());
        }
    }
    None
}
