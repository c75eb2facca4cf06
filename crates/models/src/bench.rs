//! Times training steps on random images, for benchmarks and to estimate how long a training will take.

use std::sync::Arc;
use std::time::Instant;

use lungaug_core::{Normals, Seed};
use lungaug_network::{Batch, Extent, Graph, Weights};

use crate::batch::checked_extent;
use crate::executor::memory::Workload;
use crate::preprocessing::median;
use crate::train::{MAX_VALIDATION_PATCHES, MAX_VALIDATION_SLICES, TrainableNetwork};
use crate::{Architecture, CaseFingerprint, Hardware, NetworkKind, Plan, Recipe, Result, Settings};

const MIN_TIMED_STEPS: usize = 3;
/// How long steps are timed for a benchmark, and for an estimate.
const BENCH_SECONDS: f64 = 1.5;
const ESTIMATE_SECONDS: f64 = 0.3;
/// The cost of a pixel in inference, as a fraction of its cost in training.
const INFERENCE_COST: f64 = 0.35;
/// How many sliding windows cover a pixel at the default overlap.
const WINDOWS_PER_PIXEL: f64 = 4.0;

/// The training step to time.
#[derive(Clone, Copy, Debug)]
pub struct BenchSettings {
    /// The network family, which is trained with its paper's loss and optimiser.
    pub model: NetworkKind,
    /// The number of channels at full resolution.
    pub width: usize,
    /// The batch size.
    pub batch: usize,
    /// The side of the square images, or of a 3D network's cubes, in pixels.
    pub size: usize,
}

/// The median time of a training step (forward, loss, backward and optimiser) on random images.
pub fn step_seconds(settings: BenchSettings, hardware: &Hardware) -> Result<f64> {
    let (recipe_name, outputs) = match settings.model {
        NetworkKind::Unet | NetworkKind::Unet3d => ("kayal", 1),
        NetworkKind::FusionNet => ("bae", 6),
    };
    let mut paper = Settings::load(recipe_name)?;
    paper.set("augmentation", "identity")?;
    let recipe = paper.draft()?;
    let graph = Architecture::new(settings.model, settings.width, recipe.depth, outputs).graph()?;
    let slices = if graph.dimensions == 3 { settings.size } else { 1 };
    let images = checked_extent(settings.batch, [slices, settings.size, settings.size])?;
    hardware.check_memory(&graph, images, Workload::Benchmark)?;
    time_steps(graph, &recipe, images, BENCH_SECONDS, hardware)
}

impl Plan {
    /// A rough estimate of the time to train, and then to score the validation and test cases.
    pub fn expected_seconds(
        &self,
        [training, validation, test]: [&[CaseFingerprint]; 3],
        hardware: &Hardware,
    ) -> Result<f64> {
        let recipe = &self.recipe;
        let mean_slice_side = (self.resampled_pixels(training) / slice_count(training)).sqrt().ceil() as usize;
        let slice_side = self.tile.unwrap_or(mean_slice_side);
        let patch = self.patch_size().unwrap_or([1, slice_side, slice_side]);
        let images = checked_extent(recipe.batch, patch)?;
        let graph = self.network.graph()?;
        hardware.check_memory(&graph, images, Workload::Training)?;
        let seconds_per_step = time_steps(graph, recipe, images, ESTIMATE_SECONDS, hardware)?;

        let roi_count = self.sampled_rois_per_class().map(|count| (count * self.classes.classes.len()) as f64);
        let samples_per_epoch = roi_count.unwrap_or(self.epoch_len(training)) * (1 + recipe.copies.unwrap_or(0)) as f64;
        let steps_per_epoch = samples_per_epoch / recipe.batch as f64;
        let step_limits =
            [recipe.steps.map(|steps| steps as f64), recipe.epochs.map(|epochs| epochs as f64 * steps_per_epoch)];
        let steps = step_limits.into_iter().flatten().fold(f64::INFINITY, f64::min);

        let validations = recipe.validations.map_or((steps / steps_per_epoch).ceil(), |count| count as f64);
        let pixels_per_patch = patch.iter().product::<usize>() as f64;
        let pixels_per_validation = match roi_count {
            Some(rois) => rois * pixels_per_patch,
            None if self.is_3d() => self.epoch_len(validation).min(MAX_VALIDATION_PATCHES as f64) * pixels_per_patch,
            None => {
                let validated_fraction = (MAX_VALIDATION_SLICES as f64 / slice_count(validation)).min(1.0);
                self.resampled_pixels(validation) * validated_fraction
            }
        };
        let windows_per_pixel = if self.draws_rois || self.is_3d() { WINDOWS_PER_PIXEL } else { 1.0 };
        let flipped_axes = self.flip_axes().into_iter().filter(|&is_flipped| is_flipped && recipe.flips).count();
        let passes_per_pixel = windows_per_pixel * f64::from(1 << flipped_axes);
        let scored_pixels = (self.resampled_pixels(validation) + self.resampled_pixels(test)) * passes_per_pixel;
        let inferred_pixels = validations * pixels_per_validation + scored_pixels;
        Ok(seconds_per_step * (steps + INFERENCE_COST * inferred_pixels / images.pixels() as f64))
    }

    /// The number of slices in the cases, or in 3D that of the patches that would fill them.
    fn epoch_len(&self, cases: &[CaseFingerprint]) -> f64 {
        let patches = |case: &CaseFingerprint| self.draws_per_epoch(self.preprocessing.resize(case.frame).frame.shape);
        if self.is_3d() { cases.iter().map(patches).sum::<usize>() as f64 } else { slice_count(cases) }
    }

    /// The pixels of all the cases' slices, at the network's resolution.
    fn resampled_pixels(&self, cases: &[CaseFingerprint]) -> f64 {
        let pixels =
            |case: &CaseFingerprint| self.preprocessing.resize(case.frame).frame.shape.iter().product::<usize>();
        cases.iter().map(pixels).sum::<usize>() as f64
    }
}

fn slice_count(cases: &[CaseFingerprint]) -> f64 {
    cases.iter().map(|case| case.frame.shape[0] as f64).sum()
}

fn random_batch(graph: &Graph, extent: Extent) -> Batch {
    let pixels = extent.pixels();
    let mut images = vec![0.0; pixels];
    Normals::new(0).add(&mut images, 1.0);
    let mut targets = vec![0.0; graph.classes() * pixels];
    let mut draws = Seed::new(1).draws();
    for (pixel, &value) in images.iter().enumerate() {
        let class = if graph.outputs == 1 { usize::from(value > 1.0) } else { draws.below(graph.outputs) };
        targets[class * pixels + pixel] = 1.0;
    }
    Batch { extent, images, targets }
}

/// The median time of a step, over at least `min_seconds`.
fn time_steps(graph: Graph, recipe: &Recipe, images: Extent, min_seconds: f64, hardware: &Hardware) -> Result<f64> {
    let batch = Arc::new(random_batch(&graph, images));
    let weights = Weights::initial(&graph, Seed::new(0));
    let mut network = TrainableNetwork::new(graph, weights.into(), recipe, hardware)?;
    // As in a training, a GPU uploads a batch during every step.
    let mut step = || -> Result<()> {
        network.prefetch(batch.clone());
        network.step(&batch, recipe.learning_rate)?;
        Ok(hardware.device.synchronize()?)
    };
    // The first step allocates the buffers. On a GPU the second times the convolutions, and the third is captured.
    let warm_up_steps = if hardware.device.is_cpu() { 1 } else { 3 };
    for _ in 0..warm_up_steps {
        step()?;
    }
    let mut times = Vec::new();
    while times.len() < MIN_TIMED_STEPS || times.iter().sum::<f64>() < min_seconds {
        let start = Instant::now();
        step()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(median(times.into_iter()).unwrap_or_default())
}
