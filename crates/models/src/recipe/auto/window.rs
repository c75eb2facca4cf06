//! The intensity window. Findings in soft tissue differ from their surroundings by tens of HU, which the whole range
//! from air to bone would leave barely visible.

use super::Planner;

/// The window reaches this far beyond the foreground's usual values.
const MARGIN_HU: f64 = 150.0;
/// Its ends are multiples of this.
const ROUNDING_HU: f64 = 50.0;
/// It always holds fat, muscle and enhanced vessels.
const NARROWEST: [f64; 2] = [-200.0, 200.0];
/// A foreground that reaches below this is aerated, and is given the whole range.
const AERATED_HU: f64 = -450.0;

impl Planner<'_> {
    pub(super) fn plan_window(&mut self) {
        let Some([low, high]) = self.data.foreground_hu else { return };
        if !self.is_planned("window") || self.data.trains_on_rois {
            return;
        }
        let values = format!("the labelled voxels lie from {low:.0} to {high:.0} HU");
        if low < AERATED_HU {
            return self.explain("window", format!("{values}, so they hold air"));
        }
        let rounded = |hu: f64| (hu / ROUNDING_HU).round() * ROUNDING_HU;
        self.recipe.window =
            vec![rounded(low - MARGIN_HU).min(NARROWEST[0]), rounded(high + MARGIN_HU).max(NARROWEST[1])];
        self.explain("window", values);
    }

    /// Whether the network sees HU in a window that leaves out aerated lung.
    pub(super) fn has_soft_tissue_window(&self) -> bool {
        self.data.foreground_hu.is_some()
            && self.recipe.window.first().is_some_and(|&low| low >= AERATED_HU - MARGIN_HU)
    }
}
