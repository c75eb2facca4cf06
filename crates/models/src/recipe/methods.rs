//! How a model was trained, in words for a paper.

use lungaug_core::counted;
use toml::Table;

use super::{Keep, LossKind, OptimiserKind, Recipe, Schedule, Settings};
use crate::{NetworkKind, Plan, Summary};

struct Paper {
    recipe: &'static str,
    authors: &'static str,
    citation: &'static str,
    /// What the recipe does where the paper is silent, or otherwise than the paper.
    own_choices: &'static str,
}

const PAPERS: [Paper; 2] = [
    Paper {
        recipe: "kayal",
        authors: "Kayal et al.",
        citation: "Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to quantify lung \
                   pathology from CT-images",
        own_choices: "the U-Net has batch normalisation, patience counts epochs, holes are filled by a binary closing, \
                      the copies join the original slice, and spectral noise is taken of the image less the value of air",
    },
    Paper {
        recipe: "bae",
        authors: "Bae et al.",
        citation: "Bae et al. (2018), A Perlin noise-based augmentation strategy for deep learning with small data \
                   samples of HRCT images",
        own_choices: "the network has two poolings and batch normalisation, it is trained with Adam and cross-entropy on a \
                      cosine schedule, for 10,000 steps and not for up to 100,000 with early stopping, and the mask is one \
                      octave of simplex noise with 20 pixels to a unit",
    },
];
const UNET: &str =
    "Ronneberger, Fischer and Brox (2015), U-Net: convolutional networks for biomedical image segmentation";
const FUSIONNET: &str = "Quan, Hildebrand and Jeong (2016), FusionNet: a deep fully residual convolutional neural network \
                         for image segmentation in connectomics";

impl Recipe {
    /// Each setting's name, and its value as a recipe file has it.
    pub fn listed(&self) -> Vec<(String, String)> {
        let table = Table::try_from(self).expect("a recipe is plain data");
        table
            .into_iter()
            .map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), String::from)))
            .collect()
    }
    /// How it departs from the paper that it follows, if it follows one.
    pub fn departures(&self) -> Option<String> {
        let paper = PAPERS.iter().find(|paper| paper.recipe == self.paper)?;
        let (own, published) = (Table::try_from(self).ok()?, Settings::built_in_choices(paper.recipe)?);
        let pipeline = |recipe: &Table| {
            recipe["augmentation"].as_str()?.parse().ok().map(|parsed: lungaug_core::Pipeline| parsed.to_string())
        };
        let changes: Vec<String> = (published.iter())
            .filter(
                |&(key, value)| {
                    if key == "augmentation" { pipeline(&own) != pipeline(&published) } else { own[key] != *value }
                },
            )
            .map(|(key, value)| format!("{key} is {} and not {value}", own[key]))
            .collect();
        let changes = if changes.is_empty() { String::new() } else { format!(" In this run, {}.", changes.join(", ")) };
        Some(format!(
            "The recipe follows {}, with these choices of lungaug's: {}.{changes}",
            paper.authors, paper.own_choices
        ))
    }
}

impl Plan {
    /// A methods paragraph, then each citation as a paragraph of its own. `data` is a sentence on the data set.
    pub fn methods(&self, data: &str, summary: &Summary) -> String {
        let Recipe { seed, batch, augmentation, learning_rate, width, depth, .. } = &self.recipe;
        let (recipe, version, steps) = (&self.recipe, env!("CARGO_PKG_VERSION"), summary.steps);
        let (network, network_citation) = match recipe.network {
            NetworkKind::Unet => ("U-Net", UNET),
            NetworkKind::FusionNet => ("FusionNet", FUSIONNET),
        };
        let names: Vec<&str> = self.classes.classes.iter().map(|class| class.name.as_str()).collect();
        let resolution = match self.preprocessing.pixel_mm {
            Some(mm) => format!("resampled to {mm:.2} mm a pixel"),
            None if recipe.zoom == 1.0 => "kept at their own resolution".into(),
            None => format!("resized by {:.2}", recipe.zoom),
        };
        let [low, high] = self.preprocessing.window;
        let pieces = match (self.tile, recipe.crop) {
            (Some(side), _) => format!("ROIs of {side}x{side} pixels"),
            (None, 0) => "whole slices".into(),
            (None, side) => format!("crops of {side}x{side} pixels"),
        };
        let loss = match recipe.loss {
            LossKind::Dice => "soft Dice loss",
            LossKind::CrossEntropy => "cross-entropy",
            LossKind::Both => "the sum of soft Dice loss and cross-entropy",
        };
        let optimiser = match recipe.optimiser {
            OptimiserKind::Adagrad => "Adagrad".into(),
            OptimiserKind::AdamW if recipe.weight_decay == 0.0 => "Adam".into(),
            OptimiserKind::AdamW => format!("AdamW (weight decay {})", recipe.weight_decay),
        };
        let schedule =
            if recipe.schedule == Schedule::Cosine { "a cosine schedule that peaked at" } else { "a rate of" };
        let kept = match recipe.keep {
            Keep::Best => {
                format!("The weights with the lowest validation loss, from step {}, were kept.", summary.kept.step)
            }
            Keep::Last if recipe.average > 0.0 && !summary.stopped_early => {
                format!("The weights were averaged over the last {:.0}% of the run.", 100.0 * recipe.average)
            }
            Keep::Last => "The final weights were kept.".into(),
        };
        let sentences = [
            Some(format!(
                "A 2D {network} with {} at full resolution and {} was trained with lungaug \
                 {version} to tell apart {} classes ({}). {data}",
                counted(*width, "channels"),
                counted(*depth, "poolings"),
                names.len(),
                names.join(", ")
            )),
            (!recipe.init.is_empty()).then(|| "Training started from the weights of an earlier model.".into()),
            Some(format!(
                "Slices were {resolution}, and values were clipped to the range from {low} to {high} and standardised."
            )),
            Some(format!(
                "Training took {} on batches of {}, with seed {seed}, and minimised {loss} with \
                 {optimiser} and {schedule} {learning_rate}. {kept} The augmentation was {augmentation}.",
                counted(steps, "steps"),
                counted(*batch, &pieces)
            )),
            (recipe.copies > 0)
                .then(|| format!("It made {} of each slice with disease.", counted(recipe.copies, "fixed copies"))),
            recipe.flips.then(|| "Predictions were averaged over the four mirror images.".into()),
            recipe.departures(),
        ];

        let mut citations = vec![network_citation];
        let paper = PAPERS.iter().filter(|paper| paper.recipe == recipe.paper).map(|paper| paper.citation);
        for citation in paper.chain(recipe.pipeline().iter().flat_map(|pipeline| pipeline.citations())) {
            citations.extend(Some(citation).filter(|citation| !citations.contains(citation)));
        }
        format!("{}\n\n{}.", sentences.into_iter().flatten().collect::<Vec<_>>().join(" "), citations.join(".\n\n"))
    }
}
