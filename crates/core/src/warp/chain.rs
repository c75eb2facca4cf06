//! Composes consecutive warps into one map, so that the image is interpolated once.

use std::array::from_fn;

use super::{Affine, Field, Mapping, Swaps};
use crate::{Frame, Laterality, Result, Sample, Shape, Voxels};

/// Warps in the order they were drawn, waiting to be resampled as one.
#[derive(Default)]
pub(crate) struct Chain(Vec<Mapping>);

impl Chain {
    /// The grid that these warps make of `input`.
    pub fn frame(&self, input: Frame) -> Frame {
        self.0.last().map_or(input, |last| last.frame)
    }

    /// Adds a warp, after resampling the sample if the warp cannot be composed with those before it.
    pub fn push(&mut self, mapping: Mapping, sample: &mut Sample) -> Result<()> {
        // Fused, a padding would show what the warps before it had cut away.
        if mapping.pads(self.frame(sample.frame())) {
            self.flush(sample);
        }
        self.append(mapping, &sample.laterality)
    }

    /// Adds a warp. A flip along the left-right axis gets its label swaps here.
    pub fn append(&mut self, mut mapping: Mapping, laterality: &Laterality) -> Result<()> {
        Shape(mapping.frame.shape).checked_len()?;
        if let Some(mirror) = mapping.mirror.take().filter(|mirror| mirror.axes.get(laterality.axis) == Some(&true)) {
            mapping.swaps = laterality.labels.swaps(&mirror.label_pairs)?;
            mapping.lung_swaps = laterality.lungs.swaps(&mirror.lung_pairs)?;
        }
        self.0.push(mapping);
        Ok(())
    }

    /// Resamples the sample through all the warps, and empties the chain.
    pub fn flush(&mut self, sample: &mut Sample) {
        let Some(fused) = self.fused() else { return };
        sample.origin_shift = self.moved_origin(sample.origin_shift, sample.frame());
        self.0.clear();
        fused.resample(sample);
    }

    /// Where these warps move an origin, in millimetres along the axes of `input`.
    pub fn moved_origin(&self, mut origin: [f64; 3], input: Frame) -> [f64; 3] {
        let mut spacing = input.spacing;
        for mapping in &self.0 {
            if let Some(spacing) = spacing.filter(|_| mapping.regrids) {
                origin = from_fn(|axis| origin[axis] + spacing[axis] * mapping.affine.offset[axis]);
            }
            spacing = mapping.frame.spacing;
        }
        origin
    }

    /// The one map that equals the whole chain, unless that is empty.
    pub fn fused(&self) -> Option<Mapping> {
        let frame = self.0.last()?.frame;
        let affine = compose(&self.0);
        Some(Mapping {
            field: self.fused_field(frame, &affine),
            interpolation: self.0.iter().filter_map(|mapping| mapping.interpolation).max(),
            label_interpolation: self.0.iter().map(|mapping| mapping.label_interpolation).max()?,
            border: self.0.iter().rev().find_map(|mapping| mapping.border),
            swaps: Swaps(self.0.iter().flat_map(|mapping| mapping.swaps.0.iter().copied()).collect()),
            lung_swaps: Swaps(self.0.iter().flat_map(|mapping| mapping.lung_swaps.0.iter().copied()).collect()),
            antialias: self.0.iter().any(|mapping| mapping.antialias),
            ..Mapping::new(frame, affine)
        })
    }

    /// What the chain adds to the product of its affine parts.
    fn fused_field(&self, frame: Frame, affine: &Affine) -> Option<Field> {
        let mut fields = Vec::new();
        for (index, mapping) in self.0.iter().enumerate() {
            if let Some(field) = &mapping.field {
                fields.push(PlacedField {
                    field,
                    to_grid: compose(&self.0[index + 1..]),
                    to_source: compose(&self.0[..index]),
                });
            }
        }
        match &fields[..] {
            [] => return None,
            [only] if only.to_grid.is_diagonal() => {
                return Some(only.field.clone().seen_through(&only.to_grid).transformed(&only.to_source));
            }
            _ => {}
        }

        // A rotated or nested spline is not separable. A finer spline through its values is, and is within 0.1 voxel.
        const NODES_PER_CELL: f64 = 8.0;
        let rate = from_fn(|axis| {
            let rates = fields.iter().map(|placed| placed.field.rate_through(&placed.to_grid)[axis]);
            (rates.fold(0.0, f64::max) * NODES_PER_CELL).min(1.0)
        });
        Some(Field::fit(frame.shape, rate, |point| {
            let exact = self.0.iter().rev().fold(point, |point, map| map.source(point));
            let linear = affine.point(point);
            from_fn(|axis| exact[axis] - linear[axis])
        }))
    }
}

/// One warp's displacement field, with its place in the chain.
struct PlacedField<'c> {
    field: &'c Field,
    /// From the chain's result to the grid that the field is defined on.
    to_grid: Affine,
    /// From the field's vectors to the chain's source.
    to_source: Affine,
}

/// The product of the affine parts, from the last warp's result to the first warp's source.
fn compose(mappings: &[Mapping]) -> Affine {
    mappings.iter().rev().fold(Affine::IDENTITY, |later, mapping| later.then(&mapping.affine))
}

/// What a warp may look at when it draws: the sample as the steps before leave it.
pub struct WarpInput<'r> {
    sample: &'r Sample<'r>,
    pending: &'r Chain,
}

impl<'r> WarpInput<'r> {
    pub(crate) fn new(sample: &'r Sample<'r>, pending: &'r Chain) -> Self {
        Self { sample, pending }
    }

    /// The size and the spacing.
    pub fn frame(&self) -> Frame {
        self.pending.frame(self.sample.frame())
    }

    /// The labels, or else the first named mask. Earlier warps are applied to them alone, so the image is still
    /// resampled once.
    pub fn labels(&self) -> Option<Voxels<'r, u8>> {
        let labels = match self.sample.labels() {
            Some(labels) => labels.hard(),
            None => self.sample.named_masks.first()?.labels.borrowed(),
        };
        let Some(fused) = self.pending.fused() else { return Some(labels) };
        Some(fused.labels(&labels, fused.border.unwrap_or(self.sample.border), self.sample.fill_label))
    }
}
