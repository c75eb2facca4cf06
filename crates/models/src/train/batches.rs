//! Augmented batches as candle tensors, to train a network of one's own.

use candle_core::{Device, Tensor};

use super::collate::collate;
use super::sampler::Sampler;
use super::{TrainingData, validate};
use crate::Result;
use crate::batch::Batch;

/// A batch of `f32` tensors in PyTorch's layout.
#[derive(Clone, Debug)]
pub struct TensorBatch {
    /// The normalised images, of shape (batch, 1, height, width).
    pub images: Tensor,
    /// The class probabilities, of shape (batch, classes, height, width): one-hot, or soft after a mix. They are all 0
    /// at an ignored or padded pixel, as [`segmentation_loss`](crate::segmentation_loss) expects.
    pub targets: Tensor,
}

impl TensorBatch {
    fn new(batch: &Batch, device: &Device) -> Result<Self> {
        let extent = batch.extent;
        let classes = batch.targets.len() / extent.pixels();
        let images = Tensor::from_slice(&batch.images, (extent.batch, 1, extent.height, extent.width), device)?;
        let by_class =
            Tensor::from_slice(&batch.targets, (classes, extent.batch, extent.height, extent.width), device)?;
        Ok(Self { images, targets: by_class.transpose(0, 1)?.contiguous()? })
    }
}

/// An endless iterator over augmented training batches. See [`TrainingData::batches`].
pub struct TrainingBatches<'a> {
    sampler: Sampler<'a>,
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
        Some(filled.and_then(|()| TensorBatch::new(&self.buffer, &self.device)))
    }
}

impl TrainingData {
    /// The augmented training batches on `device`, the same that [`train`](Self::train) uses, in the same order.
    ///
    /// The iterator never ends, and reshuffles for each epoch. Limit it with [`take`](Iterator::take).
    pub fn batches(&self, device: &Device) -> Result<TrainingBatches<'_>> {
        let sampler = Sampler::new(&self.plan, &self.training)?;
        Ok(TrainingBatches { sampler, device: device.clone(), step: 0, buffer: Batch::default() })
    }

    /// One pass over the validation slices on `device`, whole and not augmented. Over 512 slices are subsampled evenly.
    pub fn validation_batches(&self, device: &Device) -> impl Iterator<Item = Result<TensorBatch>> {
        validate::batches(&self.plan, &self.validation).into_iter().map(move |indices| {
            let slices = indices.into_iter().map(|index| self.validation.get(index)).collect::<Result<Vec<_>, _>>()?;
            let mut batch = Batch::default();
            collate(&self.plan, &slices, &mut batch)?;
            TensorBatch::new(&batch, device)
        })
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
        let tensors = TensorBatch::new(&batch, &Device::Cpu).unwrap();
        assert_eq!(tensors.images.dims(), [2, 1, 1, 2]);
        assert_eq!(tensors.targets.dims(), [2, 3, 1, 2]);
        assert_eq!(tensors.targets.argmax(1).unwrap().to_vec3::<u32>().unwrap(), [[[0, 1]], [[2, 2]]]);
    }
}
