//! A plan as labelled rows, for a terminal or a report.

use lungaug_core::{Shape, counted};

use super::{AXIS_NAMES, Keep, Plan, Recipe, Schedule};
use crate::Domain;

impl Plan {
    /// The plan's main choices, as labels and values, with the planner's reasons. Settings that are not in use have no row.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let recipe = &self.recipe;
        let classes: Vec<String> =
            self.classes.classes.iter().map(|class| format!("{} {:?}", class.name, class.members)).collect();
        let ignored = &self.classes.ignored;
        let network = format!("{} of width {} and depth {}", recipe.network_name(), recipe.width, recipe.depth);
        let oversampling = format!("{:.0}% of the samples, with equal odds for each class", 100.0 * recipe.balance);
        let pipeline = recipe.pipeline().map_or_else(|_| recipe.augmentation.clone(), |pipeline| pipeline.concise());
        let copies = |count| format!("{} of each slice with disease", counted(count, "fixed copies"));
        let patience = |count| format!("after {} without improvement", counted(count, "validations"));
        let because = |key: &str, value: String| match self.reasons.get(key) {
            Some(reason) => Some(format!("{value}: {reason}")),
            None => Some(value),
        };
        let by_level = |sizes: &[[usize; 3]]| {
            let sizes: Vec<String> = sizes.iter().map(|[z, y, x]| format!("{z}x{y}x{x}")).collect();
            (!sizes.is_empty()).then(|| sizes.join(", "))
        };
        let rows = [
            ("classes", Some(classes.join(", "))),
            ("ignored labels", (!ignored.is_empty()).then(|| format!("{ignored:?}"))),
            ("dimensions", because("dimensions", format!("{}D", recipe.network.dimensions()))),
            ("network", Some(network)),
            ("kernel sizes", by_level(&recipe.kernel_sizes)),
            ("pooling", by_level(&recipe.pool_sizes)),
            ("initial weights", recipe.init.as_ref().map(|_| "fine-tuned from an earlier run".into())),
            ("target spacing", because("zoom", self.spacing_text())),
            ("window", because("window", self.window_text())),
            ("patch size", because("crop", self.patch_text())),
            ("batch size", Some(recipe.batch.to_string())),
            ("oversampling", (recipe.balance > 0.0).then_some(oversampling)),
            ("augmentation", because("augmentation", pipeline)),
            ("offline copies", recipe.copies.map(copies)),
            ("loss", Some(recipe.loss_name().into())),
            ("optimiser", Some(recipe.optimiser_name())),
            ("learning rate", Some(learning_rate_text(recipe))),
            ("limit", Some(limit_text(recipe))),
            ("early stopping", recipe.patience.map(patience)),
            ("kept weights", Some(kept_weights_text(recipe))),
            (
                "inference",
                recipe.flips.then(|| format!("test-time augmentation with flips along {}", self.flip_axes_text())),
            ),
            ("post-processing", recipe.closing.map(|side| format!("morphological closing, {side}x{side} pixels"))),
            ("seed", Some(recipe.seed.to_string())),
        ];
        rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
    }

    fn spacing_text(&self) -> String {
        let zoom = self.recipe.zoom;
        let in_plane = match self.preprocessing.pixel_mm {
            Some(mm) => format!("{mm:.2} mm (zoom {zoom:.2})"),
            None if zoom == 1.0 => "each image's own".into(),
            None => format!("each image's own, resampled by a factor of {zoom:.2}"),
        };
        match self.preprocessing.slice_mm {
            Some(mm) => format!("{in_plane} within slices, {mm:.2} mm between them"),
            None => in_plane,
        }
    }

    fn window_text(&self) -> String {
        let [low, high] = self.preprocessing.window;
        let unit = if self.preprocessing.domain == Domain::Hu { " HU" } else { "" };
        format!("{low} to {high}{unit}")
    }

    /// Such as "x", or "z, y and x".
    pub(super) fn flip_axes_text(&self) -> String {
        let flipped = AXIS_NAMES.into_iter().zip(self.flip_axes()).filter(|(_, is_flipped)| *is_flipped);
        let names: Vec<String> = flipped.map(|(name, _)| name.into()).collect();
        match names.split_last() {
            Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
            _ => names.concat(),
        }
    }

    fn patch_text(&self) -> String {
        match (self.tile, self.patch_size()) {
            (Some(side), _) => format!("{side}x{side} (ROIs)"),
            (None, Some(patch)) => Shape(patch).to_string(),
            (None, None) => "whole slices".into(),
        }
    }
}

fn learning_rate_text(recipe: &Recipe) -> String {
    match recipe.schedule {
        Schedule::Constant => format!("{}, constant", recipe.learning_rate),
        Schedule::Cosine => format!("{}, with warm-up and cosine decay", recipe.learning_rate),
    }
}

pub(super) fn limit_text(recipe: &Recipe) -> String {
    let limits = [
        recipe.steps.map(|steps| counted(steps, "steps")),
        recipe.epochs.map(|epochs| counted(epochs, "epochs")),
        recipe.max_seconds.map(|seconds| format!("{seconds} s")),
    ];
    limits.into_iter().flatten().collect::<Vec<_>>().join(" or ")
}

fn kept_weights_text(recipe: &Recipe) -> String {
    match (recipe.keep, recipe.average) {
        (Keep::Best, _) => "those with the lowest validation loss".into(),
        (Keep::Last, Some(fraction)) => format!("the average over the last {:.0}% of training", 100.0 * fraction),
        (Keep::Last, None) => "the final ones".into(),
    }
}
