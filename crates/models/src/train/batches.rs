//! Augmented batches as candle tensors, to train a network of one's own.

use candle_core::{Device, Tensor};
use lungaug_core::Sample;

use super::sampler::Sampler;
use super::{TrainingData, validate};
use crate::Result;
use crate::batch::Batch;

/// A batch of `f32` tensors in PyTorch's layout. With a 3D plan, a depth comes before the height.
#[derive(Clone, Debug)]
pub struct TensorBatch {
    /// The normalised images, of shape (batch, 1, height, width).
    pub images: Tensor,
    /// The class probabilities, of shape (batch, classes, height, width): one-hot, or soft after a mix. They are all 0
    /// at an ignored or padded pixel, as [`segmentation_loss`](crate::segmentation_loss) expects.
    pub targets: Tensor,
}

impl TensorBatch {
    fn new(batch: &Batch, dimensions: usize, device: &Device) -> Result<Self> {
        let extent = batch.extent;
        let classes = batch.targets.len() / extent.pixels();
        let shape = |leading: [usize; 2]| [&leading[..], &extent.shape()[3 - dimensions..]].concat();
        let images = Tensor::from_slice(&batch.images, shape([extent.batch, 1]), device)?;
        let by_class = Tensor::from_slice(&batch.targets, shape([classes, extent.batch]), device)?;
        Ok(Self { images, targets: by_class.transpose(0, 1)?.contiguous()? })
    }
}

/// An endless iterator over augmented training batches. See [`TrainingData::batches`].
pub struct TrainingBatches<'a> {
    sampler: Sampler<'a>,
    dimensions: usize,
    device: Device,
    step: usize,
    buffer: Batch,
}

impl TrainingBatches<'_> {
    /// The number of samples in one epoch.
    pub fn epoch_len(&self) -> usize {
        self.sampler.epoch_len()
    }
}

impl Iterator for TrainingBatches<'_> {
    type Item = Result<TensorBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let filled = self.sampler.fill(self.step, &mut self.buffer);
        self.step += 1;
        Some(filled.and_then(|()| TensorBatch::new(&self.buffer, self.dimensions, &self.device)))
    }
}

impl TrainingData {
    /// The augmented training batches on `device`, the same that [`train`](Self::train) uses, in the same order.
    ///
    /// The iterator never ends, and reshuffles for each epoch. Limit it with [`take`](Iterator::take).
    pub fn batches(&self, device: &Device) -> Result<TrainingBatches<'_>> {
        let sampler = Sampler::new(&self.plan, &self.training)?;
        let dimensions = self.plan.network.kind.dimensions();
        Ok(TrainingBatches { sampler, dimensions, device: device.clone(), step: 0, buffer: Batch::default() })
    }

    /// One pass over the validation data on `device`, not augmented: up to 512 whole slices, or in 3D up to 48 patches.
    pub fn validation_batches(&self, device: &Device) -> impl Iterator<Item = Result<TensorBatch>> {
        validate::batches(&self.plan, &self.validation).into_iter().map(move |inputs| {
            let mut batch = Batch::default();
            validate::load(&self.plan, &self.validation, &inputs, &mut batch)?;
            TensorBatch::new(&batch, self.plan.network.kind.dimensions(), device)
        })
    }

    /// Up to `count` evenly spaced validation slices, or in 3D patches that show the foreground.
    pub fn validation_examples(&self, count: usize) -> Result<Vec<Sample<'_>>> {
        let mut inputs = validate::inputs(&self.plan, &self.validation);
        if inputs.iter().any(|input| input.class.is_some()) {
            inputs.retain(|input| input.class.is_some());
        }
        let count = count.min(inputs.len());
        let chosen = (0..count).map(|number| inputs[(2 * number + 1) * inputs.len() / (2 * count)]);
        chosen.map(|input| input.read(&self.plan, &self.validation)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::checked_extent;

    #[test]
    fn targets_go_from_a_plane_per_class_to_pytorch_s_layout() {
        // Two images of 1x2 pixels, whose classes are [0, 1] and [2, 2].
        let targets = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]].concat();
        let batch = Batch { extent: checked_extent(2, [1, 1, 2]).unwrap(), images: vec![0.0; 4], targets };
        let tensors = TensorBatch::new(&batch, 2, &Device::Cpu).unwrap();
        assert_eq!(tensors.images.dims(), [2, 1, 1, 2]);
        assert_eq!(tensors.targets.dims(), [2, 3, 1, 2]);
        assert_eq!(tensors.targets.argmax(1).unwrap().to_vec3::<u32>().unwrap(), [[[0, 1]], [[2, 2]]]);
    }
}
