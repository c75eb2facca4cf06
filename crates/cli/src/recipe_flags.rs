//! The options that override a recipe, which `train` and `compare` share.

use lungaug::models::Settings;

use crate::options::{ReadFlags, pair, positive};

#[derive(clap::Args)]
#[command(next_help_heading = "Overriding the recipe")]
pub struct RecipeFlags {
    /// Train for this many steps, which repeats to the bit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// The labels that are disease, such as 2,3
    #[arg(long, value_name = "LABELS")]
    disease: Option<String>,
    /// The labels that lie outside the lung
    #[arg(long, value_name = "LABELS")]
    outside: Option<String>,
    /// The labels that enter no loss and no score
    #[arg(long, value_name = "LABELS")]
    ignore: Option<String>,
    /// The labels to learn, such as 1,2,3 [default: all]
    #[arg(long, value_name = "LABELS")]
    classes: Option<String>,
    /// Draw this many pure ROIs of each class from the labelled slices, and train on those
    #[arg(long, value_name = "N")]
    rois_per_class: Option<u32>,
    /// Fine-tune: start from this run's network and weights
    #[arg(long, value_name = "RUN")]
    init: Option<String>,
    /// The gigabytes that the data may take; the rest waits on disk [default: 4]
    #[arg(long, value_name = "GB", value_parser = positive)]
    memory: Option<f64>,
    /// Override any setting, such as width=32
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair::<String, String>)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    read_options: ReadFlags,
}

/// Sets those that were given.
pub fn set_given<const N: usize>(settings: &mut Settings, flags: [(&str, Option<String>); N]) -> lungaug::Result<()> {
    Ok(flags.into_iter().try_for_each(|(key, value)| value.map_or(Ok(()), |value| settings.set_text(key, &value)))?)
}

impl RecipeFlags {
    pub fn apply(&self, settings: &mut Settings) -> lungaug::Result<()> {
        let flags = [
            ("steps", self.steps.map(|steps| steps.to_string())),
            ("disease", self.disease.clone()),
            ("outside", self.outside.clone()),
            ("ignore", self.ignore.clone()),
            ("classes", self.classes.clone()),
            ("rois_per_class", self.rois_per_class.map(|count| count.to_string())),
            ("init", self.init.clone()),
            ("memory_gb", self.memory.map(|gigabytes| gigabytes.to_string())),
        ];
        set_given(settings, flags)?;
        self.set.iter().try_for_each(|(key, value)| settings.set_text(key, value))?;
        Ok(settings.edit_read_options(|read_options| self.read_options.adjust(read_options))?)
    }
}
