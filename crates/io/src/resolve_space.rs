//! Resolves an image's geometry: drops what in its header is no measurement, and applies what the user stated.

use lungaug_core::{Geometry, Remedy, Warning};

use crate::error::Fault;
use crate::image::Image;
use crate::orientation::Orientation;
use crate::read_options::{ReadOptions, Spacing};
use crate::space::{Space, code};
use crate::vector::{Vector, dot, minus, plus, scaled};

/// A whole-body scan is about two metres long.
const MAX_EXTENT_MM: f64 = 3000.0;
/// Metres that are taken for millimetres give an axis less than both of these. Micro-CT of a mouse gives it more.
const MIN_EXTENT_MM: f64 = 2.5;
const MIN_SPACING_MM: f64 = 0.02;

impl Image {
    /// Sets [`space`](Self::space) from the header and the options, and warns of what remains doubtful.
    pub(crate) fn resolve_space(&mut self, read_options: &ReadOptions) -> Result<(), Fault> {
        let shape = self.voxels.shape();
        self.withhold_placeholders();
        if let Some(spacing) = read_options.spacing {
            self.space.state_spacing(spacing, shape)?;
        }
        if let Some(orientation) = read_options.orientation {
            self.space.state_orientation(orientation);
        }

        let geometry = &mut self.space.geometry;
        let has_spacing = geometry.spacing.is_some();
        let has_direction = geometry.direction.is_some();
        if geometry.origin.is_none()
            && has_direction
            && let Some(spacing) = geometry.spacing
        {
            // Centred, since a stated 1 mm grid at the origin would be a placeholder once it is written.
            let to_first_voxel = [0, 1, 2].map(|axis| -spacing[axis] * (shape[axis] - 1) as f64 / 2.0);
            *geometry = Geometry { origin: Some([0.0; 3]), ..*geometry }.shifted(to_first_voxel);
        }
        self.warnings.retain(|warning| match warning.remedy {
            Some(Remedy::StateSpacing) => !has_spacing,
            Some(Remedy::StateOrientation) => !has_direction,
            _ => true,
        });
        if read_options.spacing.is_some()
            && let Some(extent) = impossible_extent(&self.space.geometry, shape)
        {
            let message = format!("the stated spacing makes it {extent} mm across; check that it is in millimetres");
            self.warnings.push(Warning::new(code::IMPLAUSIBLE_SPACING, message));
        }
        self.warnings.extend(self.space.warnings());
        Ok(())
    }

    fn withhold_placeholders(&mut self) {
        let header = self.header_space.geometry;
        let warning = if header.is_identity() {
            self.space = Space::default();
            let message = "its header holds the identity affine that tools write when they are given none, so its \
                           spacing and orientation are unknown; state them";
            Warning::new(code::PLACEHOLDER, message)
        } else if let Some(extent) = impossible_extent(&header, self.voxels.shape()) {
            self.space = Geometry { direction: header.direction, ..Geometry::default() }.into();
            let message = format!(
                "its header makes it {extent} mm across, which no CT is, so its spacing is probably in the wrong unit \
                 and is not used; state the spacing"
            );
            Warning::new(code::IMPLAUSIBLE_SPACING, message)
        } else {
            return;
        };
        self.warnings.push(warning.with_remedy(Remedy::StateSpacing));
    }
}

/// The length in millimetres of an axis that no CT can have, if there is one.
fn impossible_extent(geometry: &Geometry, shape: [usize; 3]) -> Option<f32> {
    let spacing = geometry.spacing?;
    (0..3).filter(|&axis| shape[axis] > 1).find_map(|axis| {
        let extent = spacing[axis] * (shape[axis] - 1) as f64;
        let is_microscopic = extent < MIN_EXTENT_MM && spacing[axis] < MIN_SPACING_MM;
        (is_microscopic || extent > MAX_EXTENT_MM).then_some(extent as f32)
    })
}

impl Space {
    fn state_spacing(&mut self, stated: Spacing, shape: [usize; 3]) -> Result<(), Fault> {
        let own_gap = self.geometry.spacing.map(|spacing| spacing[0]);
        let Some(gap) = stated.z.or(own_gap).or((shape[0] == 1).then_some(1.0)) else {
            let text = "it has several slices and no gap between them; state the spacing along z too";
            return Err(Fault::with_remedy(text, Remedy::StateSpacing));
        };
        if stated.z.is_some()
            && let Some((step, own_gap)) = self.mean_step().zip(own_gap)
        {
            // The slices become evenly spaced, and keep any tilt.
            let first = self.slice_positions[0];
            for (z, position) in self.slice_positions.iter_mut().enumerate() {
                *position = plus(first, scaled(step, z as f64 * gap / own_gap));
            }
        }
        self.geometry.spacing = Some([gap, stated.y, stated.x]);
        Ok(())
    }

    /// Flips and exchanges the patient's axes about the first voxel, so that an oblique or tilted grid stays so.
    fn state_orientation(&mut self, orientation: Orientation) {
        let stated = orientation.direction();
        let Some(claimed) = self.geometry.nearest_aligned_direction() else {
            self.geometry.direction = Some(stated);
            return;
        };
        if claimed == stated {
            return;
        }
        let corrected = |vector: Vector| {
            (0..3).fold([0.0; 3], |sum, axis| plus(sum, scaled(stated[axis], dot(claimed[axis], vector))))
        };
        self.geometry.direction = self.geometry.direction.map(|direction| direction.map(corrected));
        let origin = self.geometry.origin.unwrap_or_default();
        for position in &mut self.slice_positions {
            *position = plus(origin, corrected(minus(*position, origin)));
        }
    }
}
