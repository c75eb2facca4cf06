//! Maps that divide the lung into further regions: the rind and the core, and those that a user supplies.

use std::collections::BTreeMap;

use lungaug_core::{Geometry, Voxels, Warning, counted};
use rayon::prelude::*;

use super::RegionKind;
use crate::axial::Axial;
use crate::labelling::histogram_within;
use crate::plane::{Plane, dilated_by_ball};

/// The rind is the lung within this of its surface.
pub const RIND_MM: f64 = 10.0;
/// A supplied mask may leave out vessels, whose holes of up to this area are no surface.
const VESSEL_MM2: f64 = 500.0;
/// A supplied map gets a warning if its regions hold less than this fraction of the lung.
const MIN_COVERED_FRACTION: f64 = 0.9;

/// A map of regions on a scan's grid, such as lobes. Label 0 is no region.
#[derive(Clone, Debug)]
pub struct RegionMap {
    pub(super) map: Voxels<'static, u8>,
    pub(super) names: BTreeMap<u8, String>,
    pub(super) kind: RegionKind,
}

impl RegionMap {
    /// A label without a name is called `region N`.
    pub fn new(map: Voxels<'static, u8>, names: &BTreeMap<u8, String>) -> Self {
        let name = |label: u8| (label, names.get(&label).cloned().unwrap_or_else(|| format!("region {label}")));
        let names = map.distinct().into_iter().filter(|&label| label != 0).map(name).collect();
        Self { map, names, kind: RegionKind::Named }
    }

    /// The rind and the core of the lungs. They need a spacing.
    pub(crate) fn by_depth(lungs: &Voxels<u8>, geometry: &Geometry) -> Option<Self> {
        geometry.spacing?;
        let axial = Axial::new(lungs.shape(), geometry);
        let lungs = axial.planes(&axial.mask(lungs));
        let outside: Vec<Plane> = lungs.par_iter().map(|lung| lung.with_holes_filled(VESSEL_MM2).inverse()).collect();
        let zoom = axial.raster.pixel[0] / axial.true_pixel[0];
        // No part of an image is further from another than this, however small its spacing.
        let radius = (RIND_MM * zoom)
            .min(2.0 * axial.raster.longest_pixel_side() * axial.raster.size[0].max(axial.raster.size[1]) as f64);
        let near_surface = dilated_by_ball(&outside, axial.gap, radius);
        let zones: Vec<_> =
            lungs.iter().zip(&near_surface).map(|(lung, near)| [lung.and(near), lung.without(near)]).collect();
        let names = [(1, "rind".into()), (2, "core".into())].into();
        Some(Self { map: axial.stored_mask(&zones), names, kind: RegionKind::Depth })
    }

    /// Keeps the regions of which a quarter lies in the `lungs`, so that a map of all organs will do, and says what is amiss.
    pub(crate) fn keep_lung_regions(&mut self, lungs: &Voxels<u8>) -> Vec<Warning> {
        let all = self.map.histogram();
        let in_lung = histogram_within(&self.map, lungs);
        let is_outside = |label: &u8, _: &mut String| 4 * in_lung[usize::from(*label)] < all[usize::from(*label)];
        let left_out: Vec<String> = self.names.extract_if(.., is_outside).map(|(_, name)| name).collect();

        let mut warnings = Vec::new();
        if let Some(first) = left_out.first() {
            let regions = counted(left_out.len(), "regions");
            let message = format!("left out {regions} lying mostly outside the lung mask, such as `{first}`");
            warnings.push(Warning::new("regions_outside_lungs", message));
        }
        let covered: usize = self.names.keys().map(|&label| in_lung[usize::from(label)]).sum();
        let fraction = covered as f64 / in_lung.iter().sum::<usize>() as f64;
        if fraction < MIN_COVERED_FRACTION {
            let message = format!("the regions hold only {:.0}% of the lung", 100.0 * fraction);
            warnings.push(Warning::new("partial_regions", message));
        }
        warnings
    }
}
