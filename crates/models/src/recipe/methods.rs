//! The methods paragraph: how a model was trained, as prose for a paper.

use lungaug_core::{Pipeline, Shape, counted};
use toml::Table;

use super::settings::{LIMITS, built_in_recipe};
use super::table::limit_text;
use super::{Keep, LossKind, OptimiserKind, Recipe, Schedule, Settings};
use crate::{Domain, NetworkKind, Plan, Result, Summary};

struct Paper {
    recipe: &'static str,
    authors: &'static str,
    citation: &'static str,
    /// What the recipe does where the paper is silent, and where it departs from the paper.
    own_choices: &'static str,
}

const PAPERS: [Paper; 2] = [
    Paper {
        recipe: "kayal",
        authors: "Kayal et al.",
        citation: "Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to quantify lung \
                   pathology from CT-images",
        own_choices: "the U-Net has batch normalisation, patience counts epochs, holes are filled by a binary closing, \
                      the augmented copies are added to the original slice, and spectral noise is computed after subtracting the value of air",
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
const UNET_3D: &str = "Çiçek, Abdulkadir, Lienkamp, Brox and Ronneberger (2016), 3D U-Net: learning dense volumetric \
                       segmentation from sparse annotation";
const FUSIONNET: &str = "Quan, Hildebrand and Jeong (2016), FusionNet: a deep fully residual convolutional neural network \
                         for image segmentation in connectomics";

impl Recipe {
    fn followed_paper(&self) -> Option<&'static Paper> {
        PAPERS.iter().find(|paper| self.paper.as_deref() == Some(paper.recipe))
    }

    /// How the recipe departs from the paper that it follows, if it follows one.
    pub fn departures(&self) -> Option<String> {
        let paper = self.followed_paper()?;
        let own = Table::try_from(self).ok()?;
        let (_, published) = built_in_recipe(paper.recipe)?;
        let mut changes = Vec::new();
        for (key, published_value) in &published {
            if key == "augmentation" {
                let published_pipeline = published_value.as_str()?.parse::<Pipeline>().ok()?.concise();
                if self.pipeline().ok()?.concise() != published_pipeline {
                    changes.push(format!("the augmentation above replaced \"{published_pipeline}\""));
                }
            } else if !LIMITS.contains(&key.as_str()) && own[key] != *published_value {
                changes.push(format!("the setting {key} was {} instead of {published_value}", own[key]));
            }
        }
        let limit = limit_text(self);
        let published_limit = limit_text(&Settings::load(paper.recipe).ok()?.draft().ok()?);
        if limit != published_limit {
            changes.push(format!("training was limited to {limit} instead of {published_limit}"));
        }
        let Paper { authors, own_choices, .. } = paper;
        let mut text = format!("The recipe follows {authors}, with these implementation choices: {own_choices}.");
        if !changes.is_empty() {
            text += &format!(" In this run, {}.", changes.join(", "));
        }
        Some(text)
    }

    /// The loss function's name in a sentence.
    pub(super) fn loss_name(&self) -> &'static str {
        match self.loss {
            LossKind::Dice => "soft Dice loss",
            LossKind::CrossEntropy => "cross-entropy",
            LossKind::Both => "the sum of soft Dice loss and cross-entropy",
        }
    }

    /// The optimiser's name in a sentence, with its weight decay.
    pub(super) fn optimiser_name(&self) -> String {
        let name = match self.optimiser {
            OptimiserKind::Adagrad => "Adagrad",
            OptimiserKind::AdamW if self.weight_decay == 0.0 => "Adam",
            OptimiserKind::AdamW => "AdamW",
        };
        if self.weight_decay == 0.0 { name.into() } else { format!("{name} (weight decay {})", self.weight_decay) }
    }

    pub(super) fn network_name(&self) -> &'static str {
        match self.network {
            NetworkKind::Unet | NetworkKind::Unet3d => "U-Net",
            NetworkKind::FusionNet => "FusionNet",
        }
    }
}

impl Plan {
    /// A methods paragraph, then each citation as a paragraph of its own. `data` is a sentence on the data set.
    pub fn methods(&self, data: &str, summary: &Summary) -> Result<String> {
        let pipeline = self.recipe.pipeline()?;
        let mut sentences = vec![self.network_sentence(), data.to_owned(), self.preprocessing_sentence()];
        sentences.push(self.sampling_sentence());
        sentences.push(self.augmentation_sentence(&pipeline));
        if pipeline.scanner_steps().is_some() {
            sentences.push("The steps that model the scanner were applied first, before resampling.".into());
        }
        if self.recipe.init.is_some() {
            sentences.push("The network was initialised with the weights of a previously trained model.".into());
        }
        sentences.push(self.optimisation_sentence(summary.steps));
        sentences.push(self.selection_sentence(summary));
        if self.recipe.flips {
            let axes = self.flip_axes_text();
            sentences.push(format!("Test-time augmentation averaged the predictions over all flips along {axes}."));
        }
        sentences.extend(self.recipe.departures());
        Ok(format!("{}\n\n{}.", sentences.join(" "), self.citations(&pipeline).join(".\n\n")))
    }

    fn network_sentence(&self) -> String {
        let names: Vec<&str> = self.classes.classes.iter().map(|class| class.name.as_str()).collect();
        format!(
            "A {}D {} with {} at full resolution and {} was trained with lungaug {} to segment {} classes ({}).",
            self.recipe.network.dimensions(),
            self.recipe.network_name(),
            counted(self.recipe.width, "channels"),
            counted(self.recipe.depth, "downsampling stages"),
            env!("CARGO_PKG_VERSION"),
            names.len(),
            names.join(", ")
        )
    }

    fn preprocessing_sentence(&self) -> String {
        let resolution = match self.preprocessing.pixel_mm {
            Some(mm) => format!("resampled to a target spacing of {mm:.2} mm"),
            None if self.recipe.zoom == 1.0 => "kept at their native resolution".into(),
            None => format!("resampled by a factor of {:.2}", self.recipe.zoom),
        };
        let [low, high] = self.preprocessing.window;
        let unit = if self.preprocessing.domain == Domain::Hu { " HU" } else { "" };
        let resampling = match self.preprocessing.slice_mm {
            Some(mm) => format!("Volumes were {resolution} in-plane and resampled to {mm:.2} mm between slices"),
            None => format!("Slices were {resolution}"),
        };
        format!("{resampling}, and intensities were clipped to [{low}, {high}]{unit} and standardised.")
    }

    fn sampling_sentence(&self) -> String {
        let Recipe { batch, balance, .. } = self.recipe;
        let Some(patch) = self.tile.map(|side| [1, side, side]).or(self.patch_size()).map(Shape) else {
            return format!("Each batch held {}.", counted(batch, "whole slices"));
        };
        let samples = counted(batch, if self.tile.is_some() { "ROIs" } else { "patches" });
        let unit = if self.is_3d() { "voxels" } else { "pixels" };
        let mut text = format!("The patch size was {patch} {unit}, and each batch held {samples} of that size");
        if balance > 0.0 {
            text += &format!(", each sampled around a uniformly chosen class with probability {balance}");
        }
        text + "."
    }

    fn augmentation_sentence(&self, pipeline: &Pipeline) -> String {
        if pipeline.concise() == "identity" {
            return "No data augmentation was applied.".into();
        }
        let steps = pipeline.describe();
        match self.recipe.copies {
            None => format!("Data augmentation was applied on the fly, and consisted of {steps}."),
            Some(copies) => {
                let copies = counted(copies, "fixed copies");
                format!("Each slice with disease was supplemented by {copies}, augmented with {steps}.")
            }
        }
    }

    fn optimisation_sentence(&self, steps: usize) -> String {
        let Recipe { learning_rate, seed, .. } = self.recipe;
        let schedule = match self.recipe.schedule {
            Schedule::Constant => format!("a constant learning rate of {learning_rate}"),
            Schedule::Cosine => {
                format!("a learning rate that warmed up to {learning_rate} and then followed a cosine decay")
            }
        };
        format!(
            "Training minimised {} for {} (random seed {seed}), using {} and {schedule}.",
            self.recipe.loss_name(),
            counted(steps, "steps"),
            self.recipe.optimiser_name()
        )
    }

    fn selection_sentence(&self, summary: &Summary) -> String {
        if self.recipe.keep == Keep::Best {
            return format!("The weights with the lowest validation loss, from step {}, were kept.", summary.kept.step);
        }
        match self.recipe.average {
            Some(fraction) if !summary.stopped_early => {
                format!("The weights were averaged over the last {:.0}% of training.", 100.0 * fraction)
            }
            _ => "The final weights were kept.".into(),
        }
    }

    fn citations(&self, pipeline: &Pipeline) -> Vec<&'static str> {
        let mut citations = vec![match self.recipe.network {
            NetworkKind::Unet => UNET,
            NetworkKind::Unet3d => UNET_3D,
            NetworkKind::FusionNet => FUSIONNET,
        }];
        let paper = self.recipe.followed_paper().map(|paper| paper.citation);
        for citation in paper.into_iter().chain(pipeline.citations()) {
            if !citations.contains(&citation) {
                citations.push(citation);
            }
        }
        citations
    }
}
