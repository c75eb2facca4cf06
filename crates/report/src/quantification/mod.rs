//! The report on the lungs of a scan, and that on a cohort.

mod cohort;
mod tables;

pub use cohort::{CohortEntry, CohortReport};
use lungaug_core::Warning;
use lungaug_lung::{Acquisition, Finding, Region};
use maud::{Html, html};

use crate::{Facts, Gallery, Histogram, Layout, LegendEntry, Page, Tile};

const PICTURE_SIDE: usize = 360;

/// What the report shows of one scan.
#[derive(Clone, Debug)]
pub struct ScanReport {
    /// The scan's name.
    pub name: String,
    /// Its figures, those of the whole lung first.
    pub regions: Vec<Region>,
    /// Its findings, in the whole scan.
    pub findings: Vec<Finding>,
    /// Its kernel, noise and slice thickness.
    pub acquisition: Acquisition,
    /// The lowest HU of each bin, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
    /// What the percentages of classes refer to, in words.
    pub percent_of: &'static str,
    /// Whether volumes are estimates.
    pub volume_is_estimate: bool,
    /// The slices to page through, each as a row of pictures that starts with the lung window.
    pub slices: Vec<Vec<Tile>>,
    /// Likewise, the coronal planes.
    pub coronal: Vec<Vec<Tile>>,
    /// The labels that are drawn over them.
    pub legend: Vec<LegendEntry>,
    /// What a reader should know before trusting the rest.
    pub warnings: Vec<Warning>,
    /// What it was made from, as names and values.
    pub provenance: Vec<(String, String)>,
}

impl ScanReport {
    /// The page.
    pub fn page(&self) -> Page {
        let gallery = |rows: &[Vec<Tile>]| Gallery {
            rows: rows.to_vec(),
            legend: self.legend.clone(),
            side: PICTURE_SIDE,
            layout: Layout::Paged(rows.len() / 2),
        };
        let acquisition = self.acquisition_facts();
        let body = html! {
            h2 { "Slices" }
            (gallery(&self.slices))
            @if !self.coronal.is_empty() {
                h2 { "Coronal view" }
                (gallery(&self.coronal))
            }
            (self.findings_table())
            (self.volume_and_density())
            (self.class_tables())
            div.beside {
                @if let Some(histogram) = self.histogram_plot() { section { h2 { "Histogram" } (histogram) } }
                @if !acquisition.0.is_empty() { section { h2 { "Acquisition" } (acquisition) } }
            }
        };
        let title = format!("Lung quantification: {}", self.name);
        let warnings = self.warnings.iter().map(|warning| warning.message.clone()).collect();
        Page { title, warnings, body, provenance: self.provenance.clone() }
    }

    /// All its tables.
    fn figures(&self) -> Html {
        html! { (self.findings_table()) (self.volume_and_density()) (self.class_tables()) (self.acquisition_facts()) }
    }

    fn acquisition_facts(&self) -> Facts {
        let Acquisition { kernel, slice_thickness_mm, slice_spacing_mm, noise_hu, sharpness, normalisation } =
            &self.acquisition;
        let reference = normalisation.map(|normalisation| {
            let ([fine_mm, coarse_mm], [fine_hu, coarse_hu]) = (normalisation.sigmas_mm, normalisation.reference_hu);
            format!(
                "a standard deviation in the lung of {fine_hu} HU for detail under {fine_mm} mm, and of {coarse_hu} HU \
                 from {fine_mm} to {coarse_mm} mm"
            )
        });
        let facts = [
            ("kernel", kernel.clone()),
            ("slice thickness", slice_thickness_mm.map(|mm| format!("{mm:.2} mm"))),
            ("slice spacing", slice_spacing_mm.map(|mm| format!("{mm:.2} mm"))),
            ("noise", noise_hu.map(|hu| format!("{hu:.0} HU in soft tissue"))),
            ("sharpness", sharpness.map(|ratio| format!("{ratio:.2} times the reference"))),
            ("normalised to", reference),
        ];
        Facts(facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect())
    }

    fn histogram_plot(&self) -> Option<Histogram> {
        let [[start, _], [next, _], ..] = self.histogram[..] else { return None };
        let bin_width = next - start;
        let mut marks = vec![("-950".into(), -950.0)];
        marks.extend(self.regions.first()?.perc15_hu.map(|hu| ("Perc15".into(), hu)));
        Some(Histogram {
            title: "Density of the whole lung".into(),
            x_label: "HU".into(),
            y_label: format!("% of lung in {bin_width} HU"),
            start,
            bin_width,
            heights: self.histogram.iter().map(|[_, percent]| *percent).collect(),
            marks,
        })
    }
}
