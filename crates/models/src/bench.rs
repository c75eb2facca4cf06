//! How long training takes, from timed steps on random images.

use std::time::Instant;

use lungaug_core::{Normals, Seed};
use lungaug_kernels::Extent;

use crate::batch::{Batch, checked_extent};
use crate::network::Weights;
use crate::preprocessing::median;
use crate::train::Learner;
use crate::{Architecture, CaseFingerprint, Hardware, NetworkKind, Plan, Recipe, Result, Settings};

const LEAST_STEPS: usize = 3;
const BENCH_SECONDS: f64 = 1.5;
const ESTIMATE_SECONDS: f64 = 0.3;
/// What a pixel costs in inference, as a share of what it costs in training.
const FORWARD_SHARE: f64 = 0.35;
/// How often the usual tiles cover a pixel.
const TILE_COVER: f64 = 4.0;

/// The step to time.
#[derive(Clone, Copy, Debug)]
pub struct BenchSettings {
    /// The network, which is trained with its paper's loss and optimiser.
    pub model: NetworkKind,
    /// Its channels at full resolution.
    pub width: usize,
    /// The images in a step.
    pub batch: usize,
    /// Their side.
    pub size: usize,
}

/// The median time of the trainer's own step (forward, loss, backward and update) on random images.
pub fn step_seconds(settings: BenchSettings, hardware: &Hardware) -> Result<f64> {
    let (recipe, outputs) = match settings.model {
        NetworkKind::Unet => ("kayal", 1),
        NetworkKind::FusionNet => ("bae", 6),
    };
    let mut paper = Settings::load(recipe)?;
    paper.set("augmentation", "identity")?;
    let recipe = paper.draft()?;
    let network = Architecture { kind: settings.model, width: settings.width, depth: recipe.depth, outputs };
    time_steps(network, &recipe, checked_extent(settings.batch, settings.size, settings.size)?, BENCH_SECONDS, hardware)
}

impl Plan {
    /// Roughly how long it takes to train on the first cases, to validate on the second, and to score those and the third.
    pub fn expected_seconds(&self, cases: [&[CaseFingerprint]; 3], hardware: &Hardware) -> Result<f64> {
        let recipe = &self.recipe;
        let [slices, validation_slices, _] =
            cases.map(|cases| cases.iter().map(|case| case.frame.shape[0] as f64).sum::<f64>());
        let pixels = |case: &CaseFingerprint| {
            case.frame.shape[0] * self.preprocessing.resize(case.frame).frame.shape.iter().product::<usize>()
        };
        let [training, validation, test] = cases.map(|cases| cases.iter().map(pixels).sum::<usize>() as f64);
        let side =
            if recipe.crop > 0 { recipe.crop } else { self.tile.unwrap_or((training / slices).sqrt().ceil() as usize) };
        let extent = checked_extent(recipe.batch, side, side)?;
        let step = time_steps(self.network, recipe, extent, ESTIMATE_SECONDS, hardware)?;

        let drawn = self.draws_rois.then_some((recipe.rois_per_class * self.classes.classes.len()) as f64);
        let steps_an_epoch = drawn.unwrap_or(slices) * (1 + recipe.copies) as f64 / recipe.batch as f64;
        let limits = [recipe.steps as f64, recipe.epochs as f64 * steps_an_epoch];
        let steps = limits.into_iter().filter(|&steps| steps > 0.0).fold(f64::INFINITY, f64::min);
        let validations =
            if recipe.validations > 0 { recipe.validations as f64 } else { (steps / steps_an_epoch).ceil() };
        let validated = drawn
            .map_or(validation * (crate::train::MOST_VALIDATED as f64 / validation_slices).min(1.0), |rois| {
                rois * (side * side) as f64
            });
        let scored = (validation + test) * if self.draws_rois { TILE_COVER } else { 1.0 };
        Ok(step * (steps + FORWARD_SHARE * (validations * validated + scored) / extent.pixels() as f64))
    }
}

fn time_steps(
    network: Architecture,
    recipe: &Recipe,
    extent: Extent,
    seconds: f64,
    hardware: &Hardware,
) -> Result<f64> {
    let mut images = vec![0.0; extent.pixels()];
    Normals::new(0).add(&mut images, 1.0);
    let (mut targets, mut draws) = (vec![0.0; network.outputs.max(2) * images.len()], Seed::new(1).draws());
    for (pixel, &value) in images.iter().enumerate() {
        let class = if network.outputs == 1 { usize::from(value > 1.0) } else { draws.below(network.outputs) };
        targets[class * images.len() + pixel] = 1.0;
    }
    let (batch, graph) = (Batch { extent, images, targets }, network.graph()?);

    let weights = Weights::initial(&graph, Seed::new(0));
    let mut learner = Learner::new(graph, weights.into(), recipe, hardware)?;
    learner.step(&batch, recipe.learning_rate)?;
    let mut times = Vec::new();
    while times.len() < LEAST_STEPS || times.iter().sum::<f64>() < seconds {
        let start = Instant::now();
        learner.step(&batch, recipe.learning_rate)?;
        hardware.device.synchronize()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(median(times.into_iter()).unwrap_or_default())
}
