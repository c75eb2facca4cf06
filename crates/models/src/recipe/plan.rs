//! Completes a recipe from the fingerprints of the data: the classes, the preprocessing and the network.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lungaug_core::{Laterality, Message, Remedy, Role};
use lungaug_dataset::SplitRecord;
use serde::{Deserialize, Serialize};

use super::auto::{DataSetFingerprint, Planner};
use super::{Origin, Recipe, Settings, Task};
use crate::network::Weights;
use crate::{Architecture, CaseFingerprint, Classes, Error, NetworkKind, Preprocessing, Result, Run};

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
    /// Why the planner chose what it did, by the key of the setting.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reasons: BTreeMap<String, String>,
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
        let draft = self.draft()?;
        let data = DataSetFingerprint::of(training, &draft)?;
        let Planner { mut recipe, reasons, input_side, .. } = Planner::run(self, draft, &data)?;
        let classes = plan_classes(&mut recipe, training.iter().chain(validation), data.draws_rois)?;

        let outputs = if recipe.task == Task::Binary { 1 } else { classes.classes.len() };
        let network = Architecture {
            kernel_sizes: recipe.kernel_sizes.clone(),
            pool_sizes: recipe.pool_sizes.clone(),
            ..Architecture::new(recipe.network, recipe.width, recipe.depth, outputs)
        };
        // A network that cannot be built is reported before any sample is prepared.
        network.graph()?;

        let sees_only_labelled_regions =
            data.trains_on_rois || recipe.read_options.cells > 0 || classes.ignored.contains(&0);
        let has_outside_class = classes.classes.iter().any(|class| class.role == Some(Role::Outside));
        let trained_on: BTreeSet<u64> = training.iter().filter_map(|case| case.image_hash).collect();
        Ok(Plan {
            preprocessing: Preprocessing::fit(training, &recipe),
            laterality: usual_laterality(training, &classes, network.kind.dimensions()),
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
            reasons,
            pretrained: None,
        })
    }

    /// These settings with the network and the resolution of the run in `folder`, which they fine-tune.
    fn matched_to(&self, parent: &Run, folder: &Path) -> Result<Self> {
        let mut settings = self.clone();
        let origin = Origin::File(folder.to_owned());
        let Architecture { kind, width, depth, ref kernel_sizes, ref pool_sizes, .. } = parent.network;
        let by_level = |sizes: &[[usize; 3]]| toml::Value::try_from(sizes).expect("they are small numbers");
        let architecture: [(&str, toml::Value); 6] = [
            ("dimensions", (kind.dimensions() as i64).into()),
            ("network", kind.word().into()),
            ("width", (width as i64).into()),
            ("depth", (depth as i64).into()),
            ("kernel_sizes", by_level(kernel_sizes)),
            ("pool_sizes", by_level(pool_sizes)),
        ];
        // `unet` with three dimensions is `unet3d`.
        let names_3d_unet = self.chosen().get("dimensions") == Some(&3.into())
            && self.chosen().get("network") == Some(&NetworkKind::Unet.word().into());
        for (key, value) in architecture {
            let differs = |chosen: &&toml::Value| **chosen != value && !(key == "network" && names_3d_unet);
            if let Some(chosen) = self.chosen().get(key).filter(differs) {
                let message = format!("`{key}` is {chosen}, but {value} in the run to fine-tune; set it to that");
                return Err(self.locate_error(&[key], Error::setting(message)));
            }
            settings.insert(key, value, origin.clone());
        }
        let Preprocessing { zoom, slice_mm, window, .. } = parent.preprocessing;
        let preprocessing: [(&str, toml::Value); 3] =
            [("zoom", zoom.into()), ("slice_mm", slice_mm.unwrap_or(0.0).into()), ("window", window.to_vec().into())];
        for (key, value) in preprocessing.into_iter().filter(|(key, _)| self.origin(key) == Origin::Planner) {
            settings.insert(key, value, origin.clone());
        }
        Ok(settings)
    }
}

impl Plan {
    /// Whether the network takes volumes.
    pub fn is_3d(&self) -> bool {
        self.network.kind.dimensions() == 3
    }

    /// What the training samples are: "ROIs", "slices" or "volumes".
    pub fn sample_kind(&self) -> &'static str {
        match self.tile {
            Some(_) => "ROIs",
            None if self.is_3d() => "volumes",
            None => "slices",
        }
    }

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
        // The two differ in resolution or window only where the settings asked for that.
        let (own, inherited) = (self.preprocessing, parent.preprocessing);
        let intensities = if own.window == inherited.window { inherited } else { own };
        let Preprocessing { pixel_mm, zoom, .. } = if own.zoom == inherited.zoom { inherited } else { own };
        self.preprocessing =
            Preprocessing { domain: inherited.domain, pixel_mm, zoom, slice_mm: own.slice_mm, ..intensities };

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
fn usual_laterality(cases: &[CaseFingerprint], classes: &Classes, dimensions: usize) -> Laterality {
    let mut labels = cases.first().map(|case| case.laterality.labels.clone()).unwrap_or_default();
    // A flip cannot mislabel what is not learnt as a class of its own.
    labels.unpaired.retain(|label| classes.classes.iter().any(|class| class.members == [*label]));
    let cases_along = |axis: &usize| cases.iter().filter(|case| case.laterality.axis == *axis).count();
    // A 3D network sees every scan with x to the left.
    let axis = (0..3).max_by_key(cases_along).filter(|_| dimensions == 2).unwrap_or(2);
    Laterality { axis, labels, ..Laterality::default() }
}
