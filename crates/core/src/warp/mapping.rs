//! The coordinate map that a warp gives, with its interpolation, padding mode and label swaps.

use std::array::from_fn;

use super::{Affine, Field, Swaps};
use crate::Frame;

crate::choice! {
    /// The padding mode: the values that lie outside an image.
    pub enum Border {
        /// The floor of the sample's scale, with its fill label.
        Air = "air",
        /// The image, mirrored at its edge.
        Reflect = "reflect",
        /// The nearest edge voxel.
        Edge = "edge",
    }
}

crate::choice! {
    /// The interpolation of an image.
    #[derive(PartialOrd, Ord)]
    pub enum Interpolation {
        /// Nearest neighbour.
        Nearest = "nearest",
        /// Bilinear or trilinear.
        Linear = "linear",
        /// Bicubic or tricubic (Catmull-Rom). It is sharper, and can overshoot at edges.
        Cubic = "cubic",
    }
}

crate::choice! {
    /// The interpolation of hard labels. Neither makes a new label.
    #[derive(PartialOrd, Ord)]
    pub enum LabelInterpolation {
        /// Nearest neighbour.
        Nearest = "nearest",
        /// The label with the largest linear weight: the argmax of the interpolated one-hot maps, as in nnU-Net.
        PartialVolume = "partial_volume",
    }
}

/// What a warp does: voxel `p` of its result comes from `affine(p) + field(p)` in its input.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The result's grid.
    pub frame: Frame,
    /// The affine part.
    pub affine: Affine,
    /// The displacement field.
    pub field: Option<Field>,
    /// The interpolation, linear by default. Fused warps use the highest order that any asks for.
    pub interpolation: Option<Interpolation>,
    /// The interpolation of hard labels. Fused warps use partial volumes if any asks for them.
    pub label_interpolation: LabelInterpolation,
    /// The padding mode, in place of the sample's own. Among fused warps the last one decides.
    pub border: Option<Border>,
    /// Labels to exchange.
    pub swaps: Swaps,
    /// Values of the lung mask to exchange.
    pub lung_swaps: Swaps,
    /// Set by a flip. The pipeline converts it to swaps if it reverses the sample's left-right axis.
    pub mirror: Option<Mirror>,
    /// Whether an image that shrinks by more than half is smoothed first, so that no voxel is skipped.
    pub antialias: bool,
    /// Whether the map changes the grid and leaves the anatomy where it is in the patient.
    pub(super) regrids: bool,
}

/// What a flip mirrors, and the label pairs that it states.
#[derive(Clone, Debug, Default)]
pub struct Mirror {
    /// Whether z, y and x are mirrored.
    pub axes: [bool; 3],
    /// Pairs of labels to swap with left and right, besides those of the sample's [`Laterality`](crate::Laterality).
    pub label_pairs: Vec<[u8; 2]>,
    /// Pairs of the lung mask's values to swap likewise.
    pub lung_pairs: Vec<[u8; 2]>,
}

impl Mapping {
    /// A map that moves the anatomy, onto `frame`.
    pub fn new(frame: Frame, affine: Affine) -> Self {
        Self {
            frame,
            affine,
            field: None,
            interpolation: None,
            label_interpolation: LabelInterpolation::Nearest,
            border: None,
            swaps: Swaps::default(),
            lung_swaps: Swaps::default(),
            mirror: None,
            antialias: false,
            regrids: false,
        }
    }

    /// This map with a smooth displacement.
    pub fn with_field(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }

    /// This map with its interpolation and border.
    pub fn sampled(self, interpolation: Interpolation, border: Option<Border>) -> Self {
        Self { interpolation: Some(interpolation), border, ..self }
    }

    /// This map with its interpolation of hard labels.
    pub fn with_label_interpolation(self, label_interpolation: LabelInterpolation) -> Self {
        Self { label_interpolation, ..self }
    }

    /// A crop or a padding: the block of `shape` that starts at `start` in `input`, and may reach outside it.
    pub fn block(input: Frame, start: [isize; 3], shape: [usize; 3]) -> Self {
        let affine = Affine::translation(start.map(|voxels| voxels as f64));
        Self { regrids: true, ..Self::new(Frame { shape, ..input }, affine) }
    }

    /// Covers the middle of `input` with `shape` voxels that are each `steps` of its voxels wide.
    pub fn regrid(input: Frame, shape: [usize; 3], steps: [f64; 3]) -> Self {
        let frame = Frame { shape, spacing: input.spacing.map(|spacing| from_fn(|axis| spacing[axis] * steps[axis])) };
        let affine = Affine::scaling(steps).pinned(frame.centre(), input.centre());
        Self { regrids: true, antialias: true, ..Self::new(frame, affine) }
    }

    /// Covers `input` from edge to edge with `shape` voxels.
    pub fn resize(input: Frame, shape: [usize; 3]) -> Self {
        Self::regrid(input, shape, from_fn(|axis| input.shape[axis] as f64 / shape[axis] as f64))
    }

    /// Where a point of the result comes from.
    pub fn source(&self, point: [f64; 3]) -> [f64; 3] {
        let moved = self.affine.point(point);
        let shift = self.field.as_ref().map_or([0.0; 3], |field| field.at(point));
        from_fn(|axis| moved[axis] + shift[axis])
    }

    /// Whether voxel centres come from whole coordinates along `axis`, so that it needs no interpolation.
    pub(super) fn is_whole_along(&self, axis: usize) -> bool {
        self.affine.is_whole_along(axis) && !self.field.as_ref().is_some_and(|field| field.moves_along(axis))
    }

    /// Whether this is a padding: a new grid with voxels outside `input`.
    pub(crate) fn pads(&self, input: Frame) -> bool {
        let first = self.affine.offset;
        let last = self.affine.point(self.frame.shape.map(|n| n as f64 - 1.0));
        self.regrids && (0..3).any(|axis| first[axis] < -0.501 || last[axis] > input.shape[axis] as f64 - 0.499)
    }
}
