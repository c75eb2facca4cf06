//! Completes a recipe from the fingerprints of the data: the classes, the preprocessing and the network.

use std::collections::BTreeSet;
use std::path::Path;

use lungaug_core::{Laterality, Message, Remedy, Role};
use lungaug_dataset::SplitRecord;
use serde::{Deserialize, Serialize};

use super::auto::DataSetFingerprint;
use super::{Origin, Recipe, Settings, Task};
use crate::network::Weights;
use crate::{Architecture, CaseFingerprint, Classes, Error, Preprocessing, Result, Run};

/// A recipe with nothing left open, and all that it takes from the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The complete settings.
    pub recipe: Recipe,
    /// The settings as they were given.
    pub asked: Settings,
    /// The model's classes.
    pub classes: Classes,
    /// The resampling and intensity normalisation.
    pub preprocessing: Preprocessing,
    /// The network.
    pub network: Architecture,
    /// Whether ROIs are sampled from labelled slices.
    pub draws_rois: bool,
    /// Whether the model is trained on lung tissue only.
    pub lung_only: bool,
    /// The side of the training ROIs in pixels, for a model of ROIs.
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
    /// The pretrained weights from [`Recipe::init`], without the output layer if the classes differ.
    #[serde(skip)]
    pub(crate) pretrained: Option<Weights>,
}

impl Settings {
    /// Plans every setting that was left open. Of the validation cases, only the labels are used.
    pub fn plan(&self, training: &[CaseFingerprint], validation: &[CaseFingerprint]) -> Result<Plan> {
        let Some(init) = self.draft()?.init else {
            return self.plan_from_data(training, validation);
        };
        let parent = Run::open_latest(&init)?;
        let mut plan = self.matched_to(&parent, &init)?.plan_from_data(training, validation)?;
        plan.asked = self.clone();
        plan.inherit_from(&parent)?;
        Ok(plan)
    }

    fn plan_from_data(&self, training: &[CaseFingerprint], validation: &[CaseFingerprint]) -> Result<Plan> {
        let mut recipe = self.draft()?;
        let data = DataSetFingerprint::of(training, &recipe)?;
        let input_side = self.plan_input(&mut recipe, &data);
        self.plan_network(&mut recipe, input_side);
        self.plan_augmentation(&mut recipe, &data, input_side)?;
        let classes = plan_classes(&mut recipe, training.iter().chain(validation), data.draws_rois)?;

        let outputs = if recipe.task == Task::Binary { 1 } else { classes.classes.len() };
        let network = Architecture::new(recipe.network, recipe.width, recipe.depth, outputs);
        // A network that cannot be built is reported before any slice is prepared.
        network.graph()?;

        let sees_only_labelled_regions =
            data.trains_on_rois || recipe.read_options.cells > 0 || classes.ignored.contains(&0);
        let has_outside_class = classes.classes.iter().any(|class| class.role == Some(Role::Outside));
        let trained_on: BTreeSet<u64> = training.iter().filter_map(|case| case.image_hash).collect();
        Ok(Plan {
            preprocessing: Preprocessing::fit(training, &recipe),
            laterality: usual_laterality(training, &classes),
            recipe,
            asked: self.clone(),
            classes,
            network,
            draws_rois: data.draws_rois,
            lung_only: sees_only_labelled_regions && !has_outside_class,
            tile: data.trains_on_rois.then_some(input_side),
            trained_on: trained_on.into_iter().collect(),
            data: [training, validation].map(CaseFingerprint::digest),
            split: None,
            pretrained: None,
        })
    }

    /// These settings with the network and the resolution of the run in `folder`, which they fine-tune.
    fn matched_to(&self, parent: &Run, folder: &Path) -> Result<Self> {
        let mut settings = self.clone();
        let origin = Origin::File(folder.to_owned());
        let Architecture { kind, width, depth, .. } = parent.network;
        let architecture: [(&str, toml::Value); 3] =
            [("network", kind.word().into()), ("width", (width as i64).into()), ("depth", (depth as i64).into())];
        for (key, value) in architecture {
            if let Some(chosen) = self.chosen().get(key).filter(|chosen| **chosen != value) {
                let message = format!("`{key}` is {chosen}, but {value} in the run to fine-tune; set it to that");
                return Err(self.locate_error(&[key], Error::setting(message)));
            }
            settings.insert(key, value, origin.clone());
        }
        if self.origin("zoom") == Origin::Planner {
            settings.insert("zoom", parent.preprocessing.zoom.into(), origin);
        }
        Ok(settings)
    }
}

impl Plan {
    /// The patch size along z, y and x, or `None` where a 2D network is trained on whole slices.
    pub fn patch_size(&self) -> Option<[usize; 3]> {
        self.recipe.crop.map(|side| [self.recipe.crop_depth.unwrap_or(1), side, side])
    }

    /// Whether test-time augmentation may flip z, y and x.
    pub fn flip_axes(&self) -> [bool; 3] {
        self.recipe.flipped_axes()
    }

    /// The number of ROIs to sample for each class, if the plan samples any.
    pub(crate) fn sampled_rois_per_class(&self) -> Option<usize> {
        self.recipe.rois_per_class.filter(|_| self.draws_rois)
    }

    /// Takes over the preprocessing, the weights and the record of training images from the run that is fine-tuned.
    fn inherit_from(&mut self, parent: &Run) -> Result<()> {
        let Preprocessing { pixel_mm, zoom, .. } = self.preprocessing;
        self.preprocessing = parent.preprocessing;
        if zoom != parent.preprocessing.zoom {
            self.preprocessing.pixel_mm = pixel_mm;
            self.preprocessing.zoom = zoom;
        }

        self.trained_on.extend(&parent.trained_on);
        self.trained_on.sort_unstable();
        self.trained_on.dedup();

        let mut weights = parent.weights().clone();
        if parent.network != self.network || !parent.classes.are_same_as(&self.classes) {
            weights.parameters.truncate(self.network.graph()?.head.start);
        }
        self.pretrained = Some(weights);
        Ok(())
    }
}

/// Fills in the recipe's `disease` and `classes` where the labels of the data imply them, and resolves the classes.
fn plan_classes<'a>(
    recipe: &mut Recipe,
    cases: impl Iterator<Item = &'a CaseFingerprint>,
    draws_rois: bool,
) -> Result<Classes> {
    let present: BTreeSet<u8> = cases.flat_map(|case| case.labels.iter().copied()).collect();
    let present: Vec<u8> = present.into_iter().filter(|label| !recipe.ignore.contains(label)).collect();
    if recipe.disease.is_empty() {
        if recipe.task == Task::Binary {
            if let [0, foreground] = present[..] {
                recipe.disease = vec![foreground];
            }
        } else if recipe.copies.is_some() {
            let text = "`copies` replicates the slices with disease; say which labels are disease";
            return Err(Error::setting(Message::with_remedy(text, Remedy::StateDisease(None))));
        }
    }
    if draws_rois && recipe.classes.is_empty() {
        // The background of a mask is no pattern of the lung.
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
