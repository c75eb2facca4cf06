use candle_core::Tensor;
use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Sample, Voxels, morphology};
use rayon::prelude::*;

use crate::batch::{Batch, checked_extent, most_likely};
use crate::executor::{self, Executor};
use crate::{Hardware, Result, Run, Survey};

/// Labels new images with a run.
pub struct Predictor<'r> {
    run: &'r Run,
    parameters: Tensor,
    executor: Box<dyn Executor>,
}

impl<'r> Predictor<'r> {
    /// Puts the run's weights on the device.
    pub fn new(run: &'r Run, hardware: &Hardware) -> Result<Self> {
        let parameters = Tensor::new(run.weights().parameters.as_slice(), &hardware.device)?;
        Ok(Self { run, parameters, executor: executor::new(hardware.executor, &run.network.graph()?) })
    }

    /// The labels of an image whose slices lie along z, on its own grid. `progress` hears of each finished slice.
    pub fn labels(&mut self, sample: &Sample, progress: impl Fn()) -> Result<Voxels<'static, u8>> {
        self.run.preprocessing.domain.check(&Survey::of(sample, 1)?)?;
        let [depth, height, width] = sample.frame().shape;
        let mut labels = Vec::with_capacity(depth * height * width);
        for z in 0..depth {
            let classes =
                self.classes(&sample.image().slice(z), Frame { shape: [1, height, width], ..sample.frame() })?;
            labels.extend(classes.into_iter().map(|class| self.run.classes.classes[usize::from(class)].label));
            progress();
        }
        Ok(Voxels::new([depth, height, width], labels))
    }

    fn classes(&mut self, slice: &Voxels<f32>, frame: Frame) -> Result<Vec<u8>> {
        let (preprocessing, resize) = (self.run.preprocessing, self.run.preprocessing.resize(frame));
        let extent = checked_extent(1, resize.frame.shape[1], resize.frame.shape[2])?;
        let images = resize.image(slice, 0.0).map(|value| preprocessing.normalise(value)).into_vec();
        let batch = Batch { extent, images, targets: Vec::new() };
        let logits = self.executor.infer(&self.parameters, &self.run.weights().moments, &batch, None)?.logits;

        let back = Mapping::resize(resize.frame, frame.shape).sampled(Interpolation::Linear, Some(Border::Edge));
        let restore = |plane: &[f32]| back.image(&Voxels::new(resize.frame.shape, plane), 0.0).into_vec();
        let classes = most_likely(&logits.par_chunks(extent.pixels()).map(restore).collect::<Vec<_>>());
        if self.run.closing <= 1 {
            return Ok(classes);
        }
        let found = Voxels::new(frame.shape, classes).map(|class| class > 0);
        Ok(morphology::close(&found, self.run.closing).map(u8::from).into_vec())
    }
}
