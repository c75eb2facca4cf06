//! The augmentation for training and for test time.

use lungaug_core::prelude::*;
use lungaug_perlin::PerlinMix;
use lungaug_protocol::{Dose, Kernel};
use lungaug_transforms::{Affine, Brightness, Contrast, Flip, FlipAxis, Gamma, GaussianNoise, QuarterTurn};

use super::Planner;
use crate::Result;
use crate::recipe::AXIS_NAMES;

const IN_PLANE: [bool; 3] = [false, true, true];
/// A volume narrower than this is a crop around a finding, and shows too little anatomy to have a front or a top.
const MAX_CROP_MM: f64 = 150.0;
/// Kernel and dose change detail of about a millimetre. Pixels coarser than this, or downsampled by more than this
/// zoom, have lost most of it.
const MAX_DETAILED_PIXEL_MM: f64 = 1.25;
const MIN_DETAILED_ZOOM: f64 = 0.75;

impl Planner<'_> {
    /// Also spells out every parameter of the pipeline.
    pub(super) fn plan_augmentation(&mut self) -> Result<()> {
        if !self.is_planned("augmentation") {
            self.recipe.augmentation = self.recipe.pipeline()?.to_string();
            return Ok(());
        }
        if self.data.trains_on_rois {
            // An ROI has one class, and only a mix shows the network where two meet.
            let mix = PerlinMix::new().size(self.input_side as f64).p(0.75);
            let noise = GaussianNoise::new().std(0.0..0.1).p(0.15);
            self.recipe.augmentation = (Flip::new() + QuarterTurn::new() + mix + noise).build()?.to_string();
            return Ok(());
        }
        let axes = if self.recipe.flip_axes.is_some() { self.recipe.flipped_axes() } else { self.plan_flip_axes() };
        let has_flips = axes.contains(&true);
        if self.is_planned("flips") {
            self.recipe.flips = has_flips;
        }
        let without_flips = self.warps(axes) + self.intensity_steps();
        let pipeline = if has_flips { flip(axes) + without_flips } else { without_flips };
        let pipeline = if self.sees_scanner_detail() { scanner_steps() + pipeline } else { pipeline };
        self.recipe.augmentation = pipeline.build()?.to_string();
        Ok(())
    }

    /// Whether the network sees HU at a resolution at which scanners differ.
    fn sees_scanner_detail(&self) -> bool {
        let is_fine = self.data.spacing.is_some_and(|[_, _, pixel_mm]| pixel_mm <= MAX_DETAILED_PIXEL_MM);
        self.data.is_hu && is_fine && self.recipe.zoom >= MIN_DETAILED_ZOOM
    }

    /// Flips only the axes along which neither the labels nor, in 3D, the anatomy have a direction.
    fn plan_flip_axes(&mut self) -> [bool; 3] {
        let data = self.data;
        if data.has_sided_labels {
            self.explain("augmentation", "no flips, since labels belong to the left or the right");
            return [false; 3];
        }
        let is_3d = self.is_3d();
        let shows_anatomy = is_3d && data.extent_mm.is_none_or(|[_, y, x]| y.max(x) >= MAX_CROP_MM);
        let is_symmetric = |axis: usize| !shows_anatomy && !data.has_label_in_one_half[axis];
        let axes = [is_3d && is_symmetric(0), is_symmetric(1), true];
        if data.has_label_in_one_half[1] {
            self.explain("augmentation", "no flip along y, since a label keeps to the front or the back");
        } else if shows_anatomy {
            self.explain("augmentation", "only left and right are flipped, since the volumes show the body's anatomy");
        }
        if axes != IN_PLANE {
            let names = AXIS_NAMES.into_iter().zip(axes).filter_map(|(name, is_flipped)| is_flipped.then_some(name));
            self.recipe.flip_axes = Some(names.collect());
        }
        axes
    }

    fn warps(&self, flipped: [bool; 3]) -> PipelineBuilder {
        if !self.is_3d() {
            return Affine::new().degrees(-20.0..20.0).scale(0.8..1.25).p(0.5).into();
        }
        // Three rotations add up, so each is smaller.
        let affine = Affine::new().degrees(-15.0..15.0).scale(0.8..1.25);
        // Exact rotations, where they are possible, spare the labels most of the interpolation.
        if flipped == [true; 3] { QuarterTurn::new() + affine.p(0.2) } else { affine.p(0.5).into() }
    }

    fn intensity_steps(&self) -> PipelineBuilder {
        if self.has_soft_tissue_window() {
            // The usual ranges move water by over 100 HU, which would turn fluid into muscle or fat.
            return Brightness::new().shift(-0.01..0.01).p(0.3) + GaussianNoise::new().std(0.0..0.04).p(0.15);
        }
        Gamma::new().gamma(0.7..1.4).p(0.3)
            + Brightness::new().p(0.3)
            + Contrast::new().p(0.3)
            + GaussianNoise::new().std(0.0..0.1).p(0.15)
    }
}

/// The dose comes first, since a real kernel acts on the noise too.
fn scanner_steps() -> PipelineBuilder {
    Dose::new().share(0.1..1.0).p(0.25) + Kernel::new().p(0.25)
}

fn flip(axes: [bool; 3]) -> PipelineBuilder {
    if axes == IN_PLANE {
        return Flip::new().into();
    }
    let all = [FlipAxis::Z, FlipAxis::Y, FlipAxis::X];
    let flipped: Vec<FlipAxis> = all.into_iter().zip(axes).filter_map(|(axis, is_on)| is_on.then_some(axis)).collect();
    Flip::new().axes(flipped).into()
}
