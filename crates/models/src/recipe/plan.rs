use std::collections::BTreeSet;

use super::{Recipe, Settings, Task};
use crate::preprocessing::median;
use crate::{Architecture, Classes, Error, Preprocessing, Result, Role, Survey};

/// Slices are shrunk until their longer side is at most this.
const LONGEST_SIDE: f64 = 256.0;
const LARGEST_CROP: usize = 96;
const BATCH_PIXELS: usize = 8 * LARGEST_CROP * LARGEST_CROP;
const LARGEST_BATCH: usize = 32;
const DEEPEST: u32 = 3;
/// The lowest level keeps at least this many pixels along a side.
const SMALLEST_MAP: usize = 5;

/// A recipe with nothing left open, and all that it takes from the data.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The settings.
    pub recipe: Recipe,
    /// What the model tells apart.
    pub classes: Classes,
    /// How images reach the network.
    pub preprocessing: Preprocessing,
    /// The network.
    pub network: Architecture,
    /// Whether it learns from nothing but lung.
    pub lung_only: bool,
    /// The [fingerprints](crate::fingerprint) of the training images, in ascending order.
    pub trained_on: Vec<u64>,
}

impl Settings {
    /// Fills in what is left open. Validation cases give only their labels.
    pub fn plan(&self, training: &[Survey], validation: &[Survey]) -> Result<Plan> {
        let mut recipe = self.draft()?;
        let side = |pick: fn(usize, usize) -> usize| {
            median(training.iter().map(|case| pick(case.frame.shape[1], case.frame.shape[2]) as f64))
        };
        let (shorter, longer) =
            side(usize::min).zip(side(usize::max)).ok_or_else(|| Error::Data("there is nothing to train on".into()))?;
        let is_open = |key: &str| !self.chosen.contains_key(key);
        if is_open("zoom") {
            recipe.zoom = (LONGEST_SIDE / longer).clamp(0.01, 1.0);
        }
        let zoomed = (shorter * recipe.zoom).round().max(1.0) as usize;
        if is_open("crop") {
            recipe.crop = zoomed.min(LARGEST_CROP);
        }
        let seen = if recipe.crop == 0 { zoomed } else { recipe.crop };
        if is_open("depth") {
            recipe.depth = (seen / SMALLEST_MAP).max(2).ilog2().min(DEEPEST) as usize;
        }
        if is_open("batch") {
            recipe.batch = (BATCH_PIXELS / (seen * seen)).clamp(2, LARGEST_BATCH);
        }

        let present: BTreeSet<u8> =
            training.iter().chain(validation).flat_map(|case| case.labels.iter().copied()).collect();
        let present: Vec<u8> = present.into_iter().filter(|label| !recipe.ignore.contains(label)).collect();
        if let (Task::Binary, [], [0, only]) = (recipe.task, &recipe.disease[..], &present[..]) {
            recipe.disease = vec![*only];
        }
        if recipe.copies > 0 && recipe.disease.is_empty() && recipe.task != Task::Binary {
            return Err(Error::Setting(
                "`copies` replicates the slices with disease; say which labels are, with --disease".into(),
            ));
        }
        recipe.augmentation = recipe.pipeline()?.to_string();

        let classes = Classes::resolve(&recipe, &present)?;
        let outputs = if recipe.task == Task::Binary { 1 } else { classes.classes.len() };
        let network = Architecture { kind: recipe.network, width: recipe.width, depth: recipe.depth, outputs };
        network.graph()?;
        let preprocessing = Preprocessing::fit(training, recipe.zoom, recipe.match_spacing);
        let trained_on =
            training.iter().filter_map(|case| case.fingerprint).collect::<BTreeSet<_>>().into_iter().collect();
        let sees_lung_alone =
            training.iter().all(|case| case.is_roi) || recipe.reading.cells > 0 || recipe.ignore.contains(&0);
        let lung_only = sees_lung_alone && classes.classes.iter().all(|class| class.role != Some(Role::Outside));
        Ok(Plan { recipe, classes, preprocessing, network, lung_only, trained_on })
    }
}
