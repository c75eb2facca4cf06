//! Trains a small candle-nn network of its own on lungaug's augmented batches, from a synthetic data set.
//!
//!     cargo run --release -p lungaug-models --example custom_network
//!     cargo run --release -p lungaug-models --example custom_network --features cuda

use std::error::Error;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{AdamW, Conv2d, Conv2dConfig, Optimizer, VarBuilder, VarMap, conv2d};
use lungaug_io::Values;
use lungaug_models::{Loss, Settings, TrainingData, segmentation_loss};
use lungaug_phantom::{Grid, patient};

const STEPS: usize = 100;
const LOSS: Loss = Loss { cross_entropy: 1.0, dice: 1.0 };

/// Two 3x3 convolutions and a classifier for each pixel.
struct SmallNetwork {
    first: Conv2d,
    second: Conv2d,
    classifier: Conv2d,
}

impl SmallNetwork {
    fn new(classes: usize, variables: VarBuilder) -> candle_core::Result<Self> {
        let padded = Conv2dConfig { padding: 1, ..Conv2dConfig::default() };
        Ok(Self {
            first: conv2d(1, 12, 3, padded, variables.pp("first"))?,
            second: conv2d(12, 12, 3, padded, variables.pp("second"))?,
            classifier: conv2d(12, classes, 1, Conv2dConfig::default(), variables.pp("classifier"))?,
        })
    }
}

impl Module for SmallNetwork {
    fn forward(&self, images: &Tensor) -> candle_core::Result<Tensor> {
        images.apply(&self.first)?.relu()?.apply(&self.second)?.relu()?.apply(&self.classifier)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let index = write_phantoms(folder.path())?;

    let mut settings = Settings::load("auto")?;
    settings.set("augmentation", "flip + affine + dwt")?;
    settings.set("crop", 32)?;
    settings.set("batch", 4)?;
    let data = TrainingData::open(index, &settings)?;

    let device = Device::cuda_if_available(0)?;
    let variables = VarMap::new();
    let network = SmallNetwork::new(data.class_count(), VarBuilder::from_varmap(&variables, DType::F32, &device))?;
    let mut optimiser = AdamW::new_lr(variables.all_vars(), 0.01)?;

    println!("training on {device:?}");
    println!("step   0: validation loss {:.3}", validation_loss(&network, &data, &device)?);
    for (step, batch) in (1..=STEPS).zip(data.batches(&device)?) {
        let batch = batch?;
        let loss = segmentation_loss(&network.forward(&batch.images)?, &batch.targets, LOSS)?;
        optimiser.backward_step(&loss)?;
        if step % 20 == 0 {
            println!("step {step:>3}: validation loss {:.3}", validation_loss(&network, &data, &device)?);
        }
    }
    Ok(())
}

/// The mean loss over the validation batches.
fn validation_loss(network: &SmallNetwork, data: &TrainingData, device: &Device) -> Result<f32, Box<dyn Error>> {
    let mut losses = Vec::new();
    for batch in data.validation_batches(device) {
        let batch = batch?;
        let loss = segmentation_loss(&network.forward(&batch.images)?, &batch.targets, LOSS)?;
        losses.push(loss.to_scalar::<f32>()?);
    }
    Ok(losses.iter().sum::<f32>() / losses.len() as f32)
}

/// Writes five synthetic patients and a CSV that lists them. Returns the CSV's path.
fn write_phantoms(folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let mut rows = String::from("image,label,patient,split\n");
    for number in 0..5 {
        let scan = patient(0, number, Grid::covering(4, 64));
        let image = format!("ct{number}.nii");
        let mask = format!("mask{number}.nii");
        lungaug_io::write(&folder.join(&image), &Values::F32(scan.image), &scan.geometry)?;
        lungaug_io::write(&folder.join(&mask), &Values::U8(scan.labels), &scan.geometry)?;
        let split = if number < 4 { "train" } else { "val" };
        rows += &format!("{image},{mask},{number},{split}\n");
    }
    let index = folder.join("index.csv");
    std::fs::write(&index, rows)?;
    Ok(index)
}
