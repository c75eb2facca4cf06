//! Resamples images and masks through a [`Mapping`].
//!
//! A map onto whole voxels is a copy (`copy`). Otherwise `rows` computes the source coordinates of each output row, and
//! `shuffle` or `gather` interpolates there.

use super::gather::Gather;
use super::plane::{ImagePlane, MaskPlane, Plane};
use super::rows::Rows;
use super::shuffle::Shuffle;
use super::{Affine, Border, Interpolation, LabelInterpolation, Mapping, Swaps, copy};
use crate::simd::Simd;
use crate::{Labels, Sample, SoftLabels, Voxels, filter, vectorised};

/// A 3D map is resampled in bands of rows of this size, each through all slices, so that its sources stay in the cache.
const BAND_VOXELS: usize = 1 << 15;

/// All the arrays of one resampling, which share the work of finding each voxel's source.
struct Planes<'a> {
    images: Vec<ImagePlane<'a>>,
    masks: Vec<MaskPlane<'a>>,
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
        self.mask(labels, border, fill, &self.swaps)
    }

    /// Resamples a mask with swaps of its own.
    pub(crate) fn mask(&self, mask: &Voxels<u8>, border: Border, fill: u8, swaps: &Swaps) -> Voxels<'static, u8> {
        let (_, mut masks) = self.run(mask.shape(), &[], &[(mask, swaps.undo(fill))], border);
        swaps.mask(masks.remove(0))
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
            soft.probabilities_mut(fill_label);
        }

        let image = self.smoothed(&sample.image);
        let mut images = vec![(&image, sample.scale.floor)];
        let mut masks: Vec<_> = sample.lungs.iter().map(|lungs| (lungs, self.lung_swaps.undo(0))).collect();
        for mask in &sample.named_masks {
            masks.push((&mask.labels, if mask.is_sided { fill_label } else { sample.fill_label }));
        }
        match &sample.labels {
            Some(Labels::Hard(labels)) => masks.push((labels, fill_label)),
            Some(Labels::Soft(soft)) => {
                images.extend(
                    soft.iter().map(|(label, probabilities)| (probabilities, f32::from(u8::from(label == fill_label)))),
                );
            }
            None => {}
        }
        let (images, masks) = self.run(sample.image.shape(), &images, &masks, self.border.unwrap_or(sample.border));

        let mut images = images.into_iter();
        let mut masks = masks.into_iter();
        sample.image = images.next().expect("the image went in first");
        sample.lungs = sample.lungs.take().and_then(|_| masks.next()).map(|lungs| self.lung_swaps.mask(lungs));
        for (mask, resampled) in sample.named_masks.iter_mut().zip(&mut masks) {
            mask.labels = if mask.is_sided { self.swaps.mask(resampled) } else { resampled };
        }
        sample.labels = match sample.labels.take() {
            Some(Labels::Soft(soft)) => {
                let labels = soft.iter().map(|(label, _)| self.swaps.label(label));
                Some(Labels::Soft(SoftLabels::new(self.frame.shape, labels.zip(images))))
            }
            _ => masks.next().map(|labels| Labels::Hard(self.swaps.mask(labels))),
        };
    }

    /// The image with the anti-aliasing filter applied, if the map needs one.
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

    /// Resamples images and masks of this `shape`, each given with its value outside.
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
        let mut planes = Planes {
            images: images.iter().map(|(image, fill)| Plane::new(image, *fill, self.frame.shape)).collect(),
            masks: masks.iter().map(|(mask, fill)| Plane::new(mask, *fill, self.frame.shape)).collect(),
        };
        let interpolation =
            if is_whole { Interpolation::Nearest } else { self.interpolation.unwrap_or(Interpolation::Linear) };
        let rows = Rows::new(self, shape, border);
        let rows_stay_in_a_slice = self.is_whole_along(0) && self.affine.linear[0][2].abs() < 0.5;
        if shape[0] > 1 && !rows_stay_in_a_slice {
            vectorised!(simd => self.walk::<_, 4, true>(simd, rows, &mut planes, interpolation));
        } else {
            vectorised!(simd => self.walk::<_, 2, false>(simd, rows, &mut planes, interpolation));
        }
        (planes.images.into_iter().map(Plane::finish).collect(), planes.masks.into_iter().map(Plane::finish).collect())
    }

    /// Computes every output row. `ACROSS` is whether rows cross slices, and `RUNS` is as for [`Gather`].
    #[inline(always)]
    fn walk<S: Simd, const RUNS: usize, const ACROSS: bool>(
        &self,
        simd: S,
        mut rows: Rows,
        planes: &mut Planes,
        interpolation: Interpolation,
    ) {
        let [depth, height, width] = self.frame.shape;
        let Planes { images, masks } = planes;
        let mut gather = Gather::<RUNS>::new(width);
        let by_partial_volume = self.label_interpolation == LabelInterpolation::PartialVolume && !masks.is_empty();
        let may_shuffle =
            !ACROSS && !by_partial_volume && (interpolation == Interpolation::Linear || images.is_empty());
        let mut shuffle = if may_shuffle { Shuffle::new::<S>(self, rows.source()) } else { None };
        let band = if ACROSS { (BAND_VOXELS / width).clamp(1, height) } else { height };
        if band < height {
            for image in images.iter_mut() {
                image.allocate_output();
            }
            for mask in masks.iter_mut() {
                mask.allocate_output();
            }
        }
        for (top, z) in (0..height).step_by(band).flat_map(|top| (0..depth).map(move |z| (top, z))) {
            rows.enter_slice(z);
            for y in top..height.min(top + band) {
                let row = rows.locate::<S, ACROSS>(simd, z, y);
                let is_read =
                    if let Some(shuffle) = &mut shuffle { shuffle.read(simd, row, images, masks) } else { false };
                if !is_read {
                    gather.locate(simd, row);
                    for (number, image) in images.iter_mut().enumerate() {
                        match interpolation {
                            Interpolation::Nearest => gather.nearest(image),
                            // Only the image: a cubic would take the probabilities of soft labels below zero.
                            Interpolation::Cubic if number == 0 => gather.cubic(simd, row, image),
                            _ => gather.linear(simd, row, image),
                        }
                    }
                    for mask in masks.iter_mut() {
                        if by_partial_volume {
                            gather.partial_volume(simd, row, mask);
                        } else {
                            gather.nearest(mask);
                        }
                    }
                }
                for image in images.iter_mut() {
                    image.store_row(z * height + y);
                }
                for mask in masks.iter_mut() {
                    mask.store_row(z * height + y);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;

    #[test]
    fn every_row_of_every_band_lands_in_its_place() {
        let shape = [3, 2 * BAND_VOXELS / 250 + 7, 250];
        let source = [12, 280, 260];
        let affine = Affine { linear: [[1.0, 0.01, 0.01], [0.5, 1.0, 0.0], [0.0, 0.0, 1.0]], offset: [0.3, 0.2, 0.4] };
        let ramp = |[z, y, x]: [f64; 3]| 300.0 * z + y - 0.5 * x;
        let image = Voxels::from_fn(source, |at| ramp(at.map(|index| index as f64)) as f32);
        let found = Mapping::new(Frame { shape, spacing: None }, affine).image(&image, f32::NAN);
        let expected = Voxels::from_fn(shape, |at| ramp(affine.point(at.map(|index| index as f64))) as f32);
        assert!(found.values().iter().zip(expected.values()).all(|(found, expected)| (found - expected).abs() < 0.01));
    }
}
