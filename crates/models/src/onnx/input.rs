//! The image that an exported model takes: one grid and one kind of units for all members of an ensemble.

use std::mem::discriminant;

use crate::{Domain, Error, Preprocessing, Result, Run};

/// Along each axis it has the finest resolution of any member.
pub struct ModelInput {
    pub dimensions: usize,
    pub domain: Domain,
    pub pixel_mm: Option<f64>,
    pub slice_mm: Option<f64>,
    pub zoom: f64,
}

impl ModelInput {
    pub fn of(run: &Run) -> Result<Self> {
        let members = || run.members().iter().map(|member| member.preprocessing);
        let kind = |member: Preprocessing| (discriminant(&member.domain), member.pixel_mm.is_some());
        if members().any(|member| kind(member) != kind(run.preprocessing)) {
            return Err(Error::data(
                "its members differ in their intensity units, or in whether they have a spacing, so no one image \
                 suits them all; export the folder of each member",
            ));
        }
        Ok(Self {
            dimensions: run.dimensions(),
            domain: run.preprocessing.domain,
            pixel_mm: members().filter_map(|member| member.pixel_mm).reduce(f64::min),
            slice_mm: members().filter_map(|member| member.slice_mm).reduce(f64::min),
            zoom: members().map(|member| member.zoom).fold(0.0, f64::max),
        })
    }

    /// The factors along z, y and x that resize it to a member's resolution.
    pub fn factors_for(&self, member: &Preprocessing) -> [f64; 3] {
        let ratio = |own: Option<f64>, target: Option<f64>| Some(own? / target?);
        let in_plane = ratio(self.pixel_mm, member.pixel_mm).unwrap_or(member.zoom / self.zoom);
        [ratio(self.slice_mm, member.slice_mm).unwrap_or(1.0), in_plane, in_plane]
    }
}
