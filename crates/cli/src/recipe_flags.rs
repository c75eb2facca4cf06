//! The options that override a recipe, which `train` and `compare` share.

use lungaug::models::Settings;

use crate::options::{ReadFlags, pair, positive};

#[derive(clap::Args)]
#[command(next_help_heading = "Overriding the recipe")]
pub struct RecipeFlags {
    /// The number of training steps. Unlike a time limit, it makes a run reproducible
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// The labels that are disease, such as 2,3
    #[arg(long, value_name = "LABELS")]
    disease: Option<String>,
    /// The labels of findings outside the lung, such as an effusion, which quantify keeps out of the lung's figures
    #[arg(long, value_name = "LABELS")]
    extrapulmonary: Option<String>,
    /// The labels of the background outside the lung
    #[arg(long, value_name = "LABELS")]
    outside: Option<String>,
    /// The labels to leave out of the loss and the scores
    #[arg(long, value_name = "LABELS")]
    ignore: Option<String>,
    /// The labels to learn, such as 1,2,3 [default: all]
    #[arg(long, value_name = "LABELS")]
    classes: Option<String>,
    /// Sample this many single-class ROIs per class from the labelled slices, and train on those
    #[arg(long, value_name = "N")]
    rois_per_class: Option<u32>,
    /// Fine-tune: start from this run's network and weights
    #[arg(long, value_name = "RUN")]
    init: Option<String>,
    /// The memory budget for the data; samples beyond it are kept on disk [default: 4]
    #[arg(long, value_name = "GB", value_parser = positive)]
    memory: Option<f64>,
    /// Override any setting, such as dimensions=3, width=32, crop=96 (the patch size) or batch=8 (the batch size)
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair::<String, String>)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    read_options: ReadFlags,
}

/// Overrides each setting whose flag was given.
pub fn set_given<const N: usize>(settings: &mut Settings, flags: [(&str, Option<String>); N]) -> lungaug::Result<()> {
    for (key, value) in flags {
        if let Some(value) = value {
            settings.set_text(key, &value)?;
        }
    }
    Ok(())
}

impl RecipeFlags {
    pub fn apply(&self, settings: &mut Settings) -> lungaug::Result<()> {
        let flags = [
            ("steps", self.steps.map(|steps| steps.to_string())),
            ("disease", self.disease.clone()),
            ("extrapulmonary", self.extrapulmonary.clone()),
            ("outside", self.outside.clone()),
            ("ignore", self.ignore.clone()),
            ("classes", self.classes.clone()),
            ("rois_per_class", self.rois_per_class.map(|count| count.to_string())),
            ("init", self.init.clone()),
            ("memory_gb", self.memory.map(|gigabytes| gigabytes.to_string())),
        ];
        set_given(settings, flags)?;
        for (key, value) in &self.set {
            settings.set_text(key, value)?;
        }
        Ok(settings.edit_read_options(|read_options| self.read_options.adjust(read_options))?)
    }
}
