//! The planner: from the data set's fingerprint and the training budget it chooses whatever the recipe leaves open,
//! and records why.

mod augmentation;
mod budget;
mod data;
mod slices;
mod volumes;
mod window;

use std::collections::BTreeMap;

pub use budget::Compute;
pub(super) use data::DataSetFingerprint;

use super::{Recipe, Settings};
use crate::{Error, NetworkKind, Result};

const MIN_BATCH_SIZE: usize = 2;
const MAX_BATCH_SIZE: usize = 32;
/// Slices further apart than this show too little of what lies between them for a 3D network.
const MAX_SLICE_GAP_MM: f64 = 5.05;
/// A 3D network needs this fraction of the cases to be volumes, and this many slices in the median case. On thinner
/// ones it sees mostly padding, and learns more slowly than a 2D network.
const MIN_VOLUME_FRACTION: f64 = 0.9;
const MIN_SLICES: f64 = 16.0;
/// With less of the volumes labelled, a 3D network would spend most of its time on voxels that teach it nothing.
const MIN_LABELLED_FRACTION: f64 = 0.25;

/// Completes a recipe, one choice after another.
pub(super) struct Planner<'a> {
    settings: &'a Settings,
    data: &'a DataSetFingerprint,
    pub recipe: Recipe,
    /// Why each planned setting has its value, by its key.
    pub reasons: BTreeMap<String, String>,
    /// The side of the network's input within a slice, in pixels.
    pub input_side: usize,
}

impl<'a> Planner<'a> {
    /// Plans all that `settings` leave open in their `draft`.
    pub fn run(settings: &'a Settings, draft: Recipe, data: &'a DataSetFingerprint) -> Result<Self> {
        let mut planner = Self { settings, data, recipe: draft, reasons: BTreeMap::new(), input_side: 0 };
        planner.plan_dimensions()?;
        if planner.is_3d() {
            planner.plan_for_volumes()?;
        } else {
            planner.plan_for_slices();
        }
        planner.plan_window();
        planner.plan_augmentation()?;
        if planner.is_planned("postprocess") {
            planner.recipe.postprocess = !data.trains_on_rois && data.fraction_of_volumes(MAX_SLICE_GAP_MM) > 0.0;
        }
        planner.recipe.format = planner.recipe.oldest_format();
        Ok(planner)
    }

    fn is_planned(&self, key: &str) -> bool {
        self.settings.is_planned(key)
    }

    fn is_3d(&self) -> bool {
        self.recipe.dimensions == Some(3)
    }

    fn explain(&mut self, key: &str, reason: impl Into<String>) {
        self.reasons.insert(key.into(), reason.into());
    }

    fn invalid(&self, keys: &[&str], message: &str) -> Error {
        self.settings.locate_error(keys, Error::setting(message))
    }

    fn plan_dimensions(&mut self) -> Result<()> {
        let dimensions = match self.recipe.dimensions {
            Some(dimensions) => dimensions,
            None if self.is_planned("network") => {
                let (dimensions, reason) = self.suitable_dimensions();
                self.explain("dimensions", reason);
                dimensions
            }
            None => self.recipe.network.dimensions(),
        };
        if dimensions == 3 && self.data.trains_on_rois {
            return Err(self.invalid(&["dimensions", "network"], "ROIs are 2D; set `dimensions` to 2"));
        }
        self.recipe.network = match self.recipe.network {
            NetworkKind::FusionNet => NetworkKind::FusionNet,
            NetworkKind::Unet | NetworkKind::Unet3d if dimensions == 3 => NetworkKind::Unet3d,
            NetworkKind::Unet | NetworkKind::Unet3d => NetworkKind::Unet,
        };
        self.recipe.dimensions = (dimensions == 3).then_some(3);
        Ok(())
    }

    /// Whether the data and the other settings call for 2 or for 3 dimensions, and why.
    fn suitable_dimensions(&self) -> (usize, String) {
        let data = self.data;
        let slices = data.shape[0];
        if data.trains_on_rois {
            return (2, "the samples are ROIs".into());
        }
        if slices == 1.0 {
            return (2, "the cases are single slices".into());
        }
        let Some([gap, ..]) = data.spacing else {
            return (2, "the distance between slices is unknown".into());
        };
        let reason_for_slices = if gap > MAX_SLICE_GAP_MM {
            format!("the slices are {gap:.1} mm apart")
        } else if slices < MIN_SLICES {
            format!("the median case has only {slices} slices")
        } else if data.fraction_of_volumes(MAX_SLICE_GAP_MM) < MIN_VOLUME_FRACTION {
            "some cases are single slices or gapped stacks".into()
        } else if data.labelled_fraction < MIN_LABELLED_FRACTION {
            format!("only {:.0}% of the voxels are labelled", 100.0 * data.labelled_fraction)
        } else if let Some(setting) = self.settings.setting_for_slices(&self.recipe) {
            format!("{setting} is for slices")
        } else {
            return (3, format!("the median case has {slices} slices, {gap:.1} mm apart"));
        };
        (2, reason_for_slices)
    }

    /// Plans a batch of about `voxels` in all.
    fn plan_batch(&mut self, voxels: usize, voxels_per_sample: usize) {
        if self.is_planned("batch") {
            self.recipe.batch = (voxels / voxels_per_sample).clamp(MIN_BATCH_SIZE, MAX_BATCH_SIZE);
        }
    }
}
