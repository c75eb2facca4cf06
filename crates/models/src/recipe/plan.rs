use std::collections::BTreeSet;
use std::path::Path;

use lungaug_core::{Laterality, Role};
use lungaug_dataset::SplitRecord;
use serde::{Deserialize, Serialize};

use super::{Recipe, Settings, Task};
use crate::network::Weights;
use crate::{Architecture, CaseFingerprint, Classes, Error, Preprocessing, Result, Run};

/// A recipe with nothing left open, and all that it takes from the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The settings.
    pub recipe: Recipe,
    /// The settings as they were given.
    pub asked: Settings,
    /// What the model tells apart.
    pub classes: Classes,
    /// How images reach the network.
    pub preprocessing: Preprocessing,
    /// The network.
    pub network: Architecture,
    /// Whether ROIs are drawn from labelled slices.
    pub draws_rois: bool,
    /// Whether it learns from nothing but lung.
    pub lung_only: bool,
    /// The side of the ROIs that it learns from.
    pub tile: Option<usize>,
    /// The [fingerprints](crate::image_hash) of the training images, in ascending order.
    pub trained_on: Vec<u64>,
    /// The [digests](CaseFingerprint::digest) of the training and the validation cases.
    pub data: [u64; 2],
    /// The labels that belong to one side of the patient, and the axis of its slices that runs from left to right.
    #[serde(default, skip_serializing_if = "Laterality::is_default")]
    pub laterality: Laterality,
    /// Which cases of the data set are in which split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitRecord>,
    /// What [`Recipe::init`] passes on: without the head, if the classes differ.
    #[serde(skip)]
    pub(crate) inherited: Option<Weights>,
}

impl Settings {
    /// Fills in what is left open. Validation cases give only their labels.
    pub fn plan(&self, training: &[CaseFingerprint], validation: &[CaseFingerprint]) -> Result<Plan> {
        let draft = self.draft()?;
        let parent = (!draft.init.is_empty()).then(|| Run::open_latest(Path::new(&draft.init))).transpose()?;
        let settings = parent.as_ref().map_or(Ok(self.clone()), |parent| self.fitted_to(parent))?;
        let (mut recipe, is_all_rois) = (settings.draft()?, training.iter().all(|case| case.is_roi));
        let draws_rois = recipe.rois_per_class > 0 && !is_all_rois;
        let seen = settings.plan_sizes(&mut recipe, training, draws_rois)?;
        let classes = plan_labels(&mut recipe, training.iter().chain(validation), draws_rois)?;
        recipe.augmentation = recipe.pipeline()?.to_string();

        let outputs = if recipe.task == Task::Binary { 1 } else { classes.classes.len() };
        let network = Architecture { kind: recipe.network, width: recipe.width, depth: recipe.depth, outputs };
        let head = network.graph()?.head;
        let mut preprocessing = Preprocessing::fit(training, recipe.zoom, recipe.match_spacing);
        let mut trained_on: BTreeSet<u64> = training.iter().filter_map(|case| case.image_hash).collect();
        let inherited = parent.map(|parent| {
            let Preprocessing { pixel_mm, zoom, .. } = preprocessing;
            let is_rezoomed = zoom != parent.preprocessing.zoom;
            preprocessing = if is_rezoomed {
                Preprocessing { pixel_mm, zoom, ..parent.preprocessing }
            } else {
                parent.preprocessing
            };
            trained_on.extend(&parent.trained_on);
            let mut weights = parent.weights().clone();
            if parent.network != network || !parent.classes.are_same_as(&classes) {
                weights.parameters.truncate(head.start);
            }
            weights
        });

        let tile = (draws_rois || is_all_rois).then_some(seen);
        let sees_lung_alone = tile.is_some() || recipe.read_options.cells > 0 || classes.ignored.contains(&0);
        let lung_only = sees_lung_alone && classes.classes.iter().all(|class| class.role != Some(Role::Outside));
        let (trained_on, data) =
            (trained_on.into_iter().collect(), [training, validation].map(CaseFingerprint::digest));
        Ok(Plan {
            laterality: usual_laterality(training, &classes),
            split: None,
            recipe,
            asked: self.clone(),
            classes,
            preprocessing,
            network,
            draws_rois,
            lung_only,
            tile,
            trained_on,
            data,
            inherited,
        })
    }

    /// These settings with the network and the resolution of the run that they start from.
    fn fitted_to(&self, parent: &Run) -> Result<Self> {
        let (mut settings, Architecture { kind, width, depth, .. }) = (self.clone(), parent.network);
        let shape =
            [("network", kind.word().into()), ("width", (width as i64).into()), ("depth", (depth as i64).into())];
        for (key, value) in shape {
            let chosen: &mut toml::Value = settings.chosen.entry(key).or_insert(Clone::clone(&value));
            if *chosen != value {
                return Err(Error::setting(format!(
                    "`{key}` is {chosen}, but {value} in the run of --init; set it to that"
                )));
            }
        }
        settings.chosen.entry("zoom").or_insert(parent.preprocessing.zoom.into());
        Ok(settings)
    }
}

fn plan_labels<'a>(
    recipe: &mut Recipe,
    cases: impl Iterator<Item = &'a CaseFingerprint>,
    draws_rois: bool,
) -> Result<Classes> {
    let present: BTreeSet<u8> = cases.flat_map(|case| case.labels.iter().copied()).collect();
    let present: Vec<u8> = present.into_iter().filter(|label| !recipe.ignore.contains(label)).collect();
    if let (Task::Binary, [], [0, only]) = (recipe.task, &recipe.disease[..], &present[..]) {
        recipe.disease = vec![*only];
    }
    if recipe.copies > 0 && recipe.disease.is_empty() && recipe.task != Task::Binary {
        return Err(Error::setting(
            "`copies` replicates the slices with disease; say which labels are, with --disease",
        ));
    }
    if draws_rois && recipe.classes.is_empty() {
        // What a mask leaves at 0 is no pattern of the lung.
        recipe.classes = present.iter().copied().filter(|&label| label != 0 || recipe.outside.contains(&0)).collect();
    }
    Classes::resolve(recipe, &present)
}

/// The sided labels that the model must keep apart, and the left-right axis of most cases.
fn usual_laterality(cases: &[CaseFingerprint], classes: &Classes) -> Laterality {
    let mut labels = cases.first().map(|case| case.laterality.labels.clone()).unwrap_or_default();
    // A flip cannot mislabel what is not learnt as a class of its own.
    labels.unpaired.retain(|label| classes.classes.iter().any(|class| class.members == [*label]));
    let cases_along = |axis: &usize| cases.iter().filter(|case| case.laterality.axis == *axis).count();
    Laterality { axis: (0..3).max_by_key(cases_along).unwrap_or(2), labels, ..Laterality::default() }
}
