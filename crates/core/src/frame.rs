//! A voxel grid, and the rule that decides whether it is augmented in 2D or in 3D.

use std::array::from_fn;

use crate::params::{Length, Unit};
use crate::{Error, Result};

/// A volume whose slice spacing is over this many times its pixel spacing is a thick stack, and is augmented in 2D.
const THICK_RATIO: f64 = 3.0;

/// The voxel grid that a step works on: its shape and its spacing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// Voxels along z, y and x.
    pub shape: [usize; 3],
    /// Millimetres between voxels along z, y and x, where known.
    pub spacing: Option<[f64; 3]>,
}

impl Frame {
    /// The axes that steps work along: all but the one across slices in a 2D image or a thick stack.
    pub fn active(&self) -> [bool; 3] {
        let across = self.slice_axis();
        let in_plane = self.shape[across] == 1 || self.aspect()[across] > THICK_RATIO * (1.0 + 1e-6);
        from_fn(|axis| axis != across || !in_plane)
    }

    /// The [active](Self::active) axes of a step that can be told to keep within slices.
    pub fn active_axes(&self, in_plane: bool) -> [bool; 3] {
        let mut active = self.active();
        active[self.slice_axis()] &= !in_plane;
        active
    }

    /// Whether steps work along all three axes.
    pub fn is_3d(&self) -> bool {
        self.active() == [true; 3]
    }

    /// The axis across slices: z, unless the spacing shows a thick stack stored in another order.
    pub fn slice_axis(&self) -> usize {
        let Some(spacing) = self.spacing.filter(|_| self.shape[0] > 1) else { return 0 };
        let is_thick = |axis: usize| (0..3).all(|other| other == axis || spacing[axis] > THICK_RATIO * spacing[other]);
        (1..3).find(|&axis| is_thick(axis)).unwrap_or(0)
    }

    /// The two axes within a slice.
    pub fn plane(&self) -> [usize; 2] {
        match self.slice_axis() {
            0 => [1, 2],
            1 => [0, 2],
            _ => [0, 1],
        }
    }

    /// The voxel's extent along each axis, in pixels. A pixel is the finer in-plane spacing.
    pub fn aspect(&self) -> [f64; 3] {
        let Some(spacing) = self.spacing else { return [1.0; 3] };
        let [rows, columns] = self.plane();
        spacing.map(|mm| mm / spacing[rows].min(spacing[columns]))
    }

    /// How many voxels `length` spans along each axis, and 0 along an axis that is not [active](Self::active).
    pub fn voxels(&self, length: Length) -> Result<[f64; 3]> {
        let extent = match length.unit {
            Unit::Pixels => self.aspect(),
            Unit::Millimetres => self.known_spacing()?,
        };
        let active = self.active();
        Ok(from_fn(|axis| if active[axis] { length.value / extent[axis] } else { 0.0 }))
    }

    /// The spacing, or an error that asks for it.
    pub fn known_spacing(&self) -> Result<[f64; 3]> {
        self.spacing.ok_or(Error::MissingSpacing)
    }

    /// Fails on a spacing that no scan has.
    pub(crate) fn check_spacing(&self) -> Result<()> {
        match self.spacing {
            Some(spacing) if !spacing.iter().all(|mm| (1e-6..=1e6).contains(mm)) => Err(Error::invalid(format!(
                "the spacing is {spacing:?}; give a positive number of millimetres an axis"
            ))),
            _ => Ok(()),
        }
    }

    /// The coordinates of the middle of the grid.
    pub fn centre(&self) -> [f64; 3] {
        self.shape.map(|n| (n as f64 - 1.0) / 2.0)
    }
}
