use std::time::Instant;

use lungaug_core::{Normals, Seed};

use crate::batch::{Batch, checked_extent};
use crate::network::Weights;
use crate::preprocessing::median;
use crate::train::Learner;
use crate::{Architecture, Hardware, NetworkKind, Result, Settings};

const LEAST_STEPS: usize = 3;
const LEAST_SECONDS: f64 = 1.5;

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
    let extent = checked_extent(settings.batch, settings.size, settings.size)?;
    let mut images = vec![0.0; extent.pixels()];
    Normals::new(0).add(&mut images, 1.0);
    let (mut targets, mut draws) = (vec![0.0; outputs.max(2) * images.len()], Seed::new(1).draws());
    for (pixel, &value) in images.iter().enumerate() {
        let class = if outputs == 1 { usize::from(value > 1.0) } else { draws.below(outputs) };
        targets[class * images.len() + pixel] = 1.0;
    }
    let (batch, graph) = (Batch { extent, images, targets }, network.graph()?);

    let weights = Weights::initial(&graph, Seed::new(0));
    let mut learner = Learner::new(graph, weights.into(), &recipe, hardware)?;
    learner.step(&batch, recipe.learning_rate)?;
    let mut times = Vec::new();
    while times.len() < LEAST_STEPS || times.iter().sum::<f64>() < LEAST_SECONDS {
        let start = Instant::now();
        learner.step(&batch, recipe.learning_rate)?;
        hardware.device.synchronize()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(median(times.into_iter()).unwrap_or_default())
}
