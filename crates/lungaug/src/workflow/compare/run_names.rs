//! Names each run of a study by a hash of all that its result depends on, so that a stale run is never reused.
//!
//! Stored studies find their runs by these names. What enters the hashes, and in which order, must stay as it is.

use lungaug_dataset::DataSet;
use lungaug_models::{CaseFingerprint, Recipe, Run};
use lungaug_study::{Perturbation, RunGrid, RunSpec, Study};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;

/// The most characters of an arm's name in a folder's name.
const MAX_NAME_LEN: usize = 24;
/// The version that began a study whose saved design names none.
const FIRST_VERSION: &str = "0.1.0";

pub struct RunNames {
    /// The folder of each run, in the order of the grid.
    pub names: Vec<String>,
    /// A hash of the whole study.
    pub study_id: String,
    /// The version of lungaug that entered the hashes.
    pub version: String,
}

impl RunNames {
    /// If `saved` is this same study, begun by an earlier version, its runs keep that version's names.
    /// `pairs_digest` is a hash of its pairs of reconstructions.
    pub fn new(
        study: &Study,
        grid: &RunGrid,
        recipe: &Recipe,
        data: &DataSet,
        fingerprints: &[CaseFingerprint],
        pairs_digest: Option<&str>,
        saved: Option<&Study>,
    ) -> Result<Self> {
        // A run to fine-tune counts by its weights and not by its path. The other two settings change no weight.
        let parent = recipe.init.as_deref().map(Run::open).transpose()?.map(|run| run.digest());
        let recipe = Recipe { init: None, memory_gb: 0.0, checkpoint_seconds: 0.0, ..recipe.clone() };
        let mut chosen_keys: Vec<&String> = study.settings.keys().collect();
        chosen_keys.sort();

        let cases: Vec<_> =
            data.cases.iter().map(|case| (&case.patient, case.split, case.line, case.image.file_name())).collect();
        let scheme = data.scheme();
        let ignored_by_data: Vec<_> = scheme.ignored.iter().filter(|label| !recipe.ignore.contains(label)).collect();
        let data_identity =
            (CaseFingerprint::digest(fingerprints), cases, &scheme.names, ignored_by_data, study.folds.unwrap_or(0));

        let perturbations: Vec<String> = study.perturbations()?.iter().map(Perturbation::key).collect();

        let for_version = |version: &str| {
            let shared = hash(&(version, &recipe, &chosen_keys, parent, &data_identity));
            let names: Vec<String> = grid.runs.iter().map(|&spec| run_name(study, spec, shared)).collect();
            let mut id = hash(&(&names, study.score, study.pair, &study.contrasts));
            if !perturbations.is_empty() || pairs_digest.is_some() {
                id = hash(&(id, &perturbations, study.select, pairs_digest));
            }
            Self { names, study_id: format!("{id:016x}"), version: version.to_owned() }
        };
        if let Some(saved) = saved {
            let as_saved = for_version(saved.version.as_deref().unwrap_or(FIRST_VERSION));
            if saved.id.as_ref() == Some(&as_saved.study_id) {
                return Ok(as_saved);
            }
        }
        Ok(for_version(env!("CARGO_PKG_VERSION")))
    }
}

/// `shared` is a hash of what all runs depend on.
fn run_name(study: &Study, spec: RunSpec, shared: u64) -> String {
    let RunSpec { arm, size, fold, seed } = spec;
    let arm = &study.arms[arm];
    let words = arm.name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let short = words.collect::<Vec<_>>().join("_");
    let key = hash(&(shared, &arm.name, &arm.augmentation, size, fold, seed));
    let fold = if study.folds.is_some() { format!("-fold{fold}") } else { String::new() };
    format!("{short:.MAX_NAME_LEN$}-size{size}{fold}-seed{seed}-{key:016x}")
}

fn hash(value: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(value).expect("it is plain data"))
}
