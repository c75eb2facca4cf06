//! A plan as labelled rows, for a terminal or a report.

use lungaug_core::counted;

use super::{Keep, Plan, Recipe, Schedule};

impl Plan {
    /// The plan's main choices, as labels and values. Settings that are not in use have no row.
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
        let rows = [
            ("classes", Some(classes.join(", "))),
            ("ignored labels", (!ignored.is_empty()).then(|| format!("{ignored:?}"))),
            ("network", Some(network)),
            ("initial weights", recipe.init.as_ref().map(|_| "fine-tuned from an earlier run".into())),
            ("target spacing", Some(self.spacing_text())),
            ("patch size", Some(self.patch_text())),
            ("batch size", Some(recipe.batch.to_string())),
            ("oversampling", (recipe.balance > 0.0).then_some(oversampling)),
            ("augmentation", Some(pipeline)),
            ("offline copies", recipe.copies.map(copies)),
            ("loss", Some(recipe.loss_name().into())),
            ("optimiser", Some(recipe.optimiser_name())),
            ("learning rate", Some(learning_rate_text(recipe))),
            ("limit", Some(limit_text(recipe))),
            ("early stopping", recipe.patience.map(patience)),
            ("kept weights", Some(kept_weights_text(recipe))),
            ("inference", recipe.flips.then(|| "test-time augmentation with flips".into())),
            ("post-processing", recipe.closing.map(|side| format!("morphological closing, {side}x{side} pixels"))),
            ("seed", Some(recipe.seed.to_string())),
        ];
        rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
    }

    fn spacing_text(&self) -> String {
        let zoom = self.recipe.zoom;
        match self.preprocessing.pixel_mm {
            Some(mm) => format!("{mm:.2} mm (zoom {zoom:.2})"),
            None if zoom == 1.0 => "each image's own".into(),
            None => format!("each image's own, resampled by a factor of {zoom:.2}"),
        }
    }

    fn patch_text(&self) -> String {
        match (self.tile, self.recipe.crop) {
            (Some(side), _) => format!("{side}x{side} (ROIs)"),
            (None, Some(side)) => format!("{side}x{side}"),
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
