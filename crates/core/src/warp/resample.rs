use super::interpolate::{CubicRow, LinearRow, nearest};
use super::rows::Rows;
use super::{Affine, Border, Interpolation, Mapping, copy};
use crate::simd::Simd;
use crate::{Labels, Sample, SoftLabels, Voxels, filter, vectorised};

/// An array to resample, with the value outside it and the result so far.
struct Plane<'a, T> {
    source: &'a [T],
    fill: T,
    out: Vec<T>,
}

/// All the arrays of one resampling, which share the work of finding each voxel's source.
struct Planes<'a> {
    shape: [usize; 3],
    images: Vec<Plane<'a, f32>>,
    masks: Vec<Plane<'a, u8>>,
}

impl Mapping {
    /// Resamples an image. `fill` is the value outside it, unless the mapping has another border.
    pub fn image(&self, image: &Voxels<f32>, fill: f32) -> Voxels<'static, f32> {
        let image = &self.smoothed(image);
        let (mut images, _) = self.run(image.shape(), &[(image, fill)], &[], self.border.unwrap_or(Border::Air));
        images.remove(0)
    }

    /// Resamples a label map.
    pub fn labels(&self, labels: &Voxels<u8>, border: Border, fill: u8) -> Voxels<'static, u8> {
        let (_, mut masks) = self.run(labels.shape(), &[], &[(labels, self.swaps.undo(fill))], border);
        self.swaps.mask(masks.remove(0))
    }

    /// Resamples all that a sample holds.
    pub fn resample(&self, sample: &mut Sample) {
        sample.spacing = self.frame.spacing;
        let swaps_nothing = self.swaps.0.is_empty() && self.lung_swaps.0.is_empty();
        let moves_nothing = self.affine == Affine::IDENTITY && self.field.is_none();
        if swaps_nothing && moves_nothing && self.frame.shape == sample.image.shape() {
            return;
        }
        let fill_label = self.swaps.undo(sample.fill_label);
        if let Some(Labels::Soft(soft)) = &mut sample.labels {
            soft.shares_mut(fill_label);
        }

        let image = self.smoothed(&sample.image);
        let mut images = vec![(&image, sample.scale.floor)];
        let mut masks: Vec<_> = sample.lungs.iter().map(|lungs| (lungs, self.lung_swaps.undo(0))).collect();
        match &sample.labels {
            Some(Labels::Hard(labels)) => masks.push((labels, fill_label)),
            Some(Labels::Soft(soft)) => {
                images.extend(soft.iter().map(|(label, shares)| (shares, f32::from(u8::from(label == fill_label)))));
            }
            None => {}
        }
        let (images, masks) = self.run(sample.image.shape(), &images, &masks, self.border.unwrap_or(sample.border));

        let (mut images, mut masks) = (images.into_iter(), masks.into_iter());
        sample.image = images.next().expect("the image went in first");
        sample.lungs = sample.lungs.take().and_then(|_| masks.next()).map(|lungs| self.lung_swaps.mask(lungs));
        sample.labels = match sample.labels.take() {
            Some(Labels::Soft(soft)) => {
                let labels = soft.iter().map(|(label, _)| self.swaps.label(label));
                Some(Labels::Soft(SoftLabels::new(self.frame.shape, labels.zip(images))))
            }
            _ => masks.next().map(|labels| Labels::Hard(self.swaps.mask(labels))),
        };
    }

    fn smoothed<'a>(&self, image: &'a Voxels<f32>) -> Voxels<'a, f32> {
        // A box as wide as the step has a variance of step² / 12. Interpolation gives that of a step of 2.
        let squared_steps = self.affine.linear.map(|row| row.iter().map(|step| step * step).sum::<f64>());
        let sigma = squared_steps.map(|squared| ((squared - 4.0) / 12.0).max(0.0).sqrt());
        let smooths = self.antialias && self.interpolation != Some(Interpolation::Nearest);
        if smooths && sigma.iter().any(|&sigma| sigma > 0.3) {
            filter::gaussian(image, sigma)
        } else {
            image.borrowed()
        }
    }

    fn run(
        &self,
        shape: [usize; 3],
        images: &[(&Voxels<f32>, f32)],
        masks: &[(&Voxels<u8>, u8)],
        border: Border,
    ) -> (Vec<Voxels<'static, f32>>, Vec<Voxels<'static, u8>>) {
        let is_whole = (0..3).all(|axis| self.is_whole_along(axis));
        if is_whole && (border == Border::Air || copy::stays_inside(self, shape)) {
            let images = images.iter().map(|(image, fill)| copy::rearrange(self, image, *fill)).collect();
            return (images, masks.iter().map(|(mask, fill)| copy::rearrange(self, mask, *fill)).collect());
        }
        let mut planes = Planes { shape, images: self.planes(images), masks: self.planes(masks) };
        let interpolation = match self.interpolation.unwrap_or(Interpolation::Linear) {
            _ if is_whole || images.is_empty() => Interpolation::Nearest,
            chosen => chosen,
        };
        if shape[0] > 1 && !self.is_whole_along(0) {
            vectorised!(simd => self.walk::<_, 4>(simd, &mut planes, interpolation, border));
        } else {
            vectorised!(simd => self.walk::<_, 2>(simd, &mut planes, interpolation, border));
        }
        (self.finished(planes.images), self.finished(planes.masks))
    }

    fn planes<'a, T: Copy>(&self, arrays: &[(&'a Voxels<T>, T)]) -> Vec<Plane<'a, T>> {
        let len = self.frame.shape.iter().product();
        arrays
            .iter()
            .map(|(array, fill)| Plane { source: array.values(), fill: *fill, out: Vec::with_capacity(len) })
            .collect()
    }

    fn finished<T: Copy>(&self, planes: Vec<Plane<T>>) -> Vec<Voxels<'static, T>> {
        planes.into_iter().map(|plane| Voxels::new(self.frame.shape, plane.out)).collect()
    }

    /// `RUNS` is how many rows of the source a linear read touches: 2 within a slice, 4 across slices.
    #[inline(always)]
    fn walk<S: Simd, const RUNS: usize>(
        &self,
        simd: S,
        planes: &mut Planes,
        interpolation: Interpolation,
        border: Border,
    ) {
        let [depth, height, width] = self.frame.shape;
        let mut rows = Rows::new(self, planes.shape, border);
        let mut linear = LinearRow::<RUNS>::new(planes.shape, width);
        let mut cubic = (interpolation == Interpolation::Cubic).then(|| CubicRow::new(planes.shape, width, RUNS == 4));
        for z in 0..depth {
            rows.enter_slice(z);
            for y in 0..height {
                let row = rows.locate::<S, RUNS>(simd, z, y);
                for (number, Plane { source, fill, out }) in planes.images.iter_mut().enumerate() {
                    match &mut cubic {
                        // Only the image: a cubic would take the shares of soft labels below zero.
                        Some(cubic) if number == 0 => out.extend_from_slice(cubic.read(simd, row, source, *fill)),
                        _ if interpolation == Interpolation::Nearest => nearest(row, width, source, *fill, out),
                        _ => out.extend_from_slice(linear.read(simd, row, source, *fill)),
                    }
                }
                for Plane { source, fill, out } in &mut planes.masks {
                    nearest(row, width, source, *fill, out);
                }
            }
        }
    }
}
