//! The report on the lungs of a scan, and that on a cohort.

mod cohort;

pub use cohort::{CohortEntry, CohortReport};
use lungaug_core::Warning;
use lungaug_lung::{ClassFigures, Region};
use maud::{Html, html};

use crate::{Gallery, Histogram, Layout, LegendEntry, Page, Table, Tile, decimals};

const PICTURE_SIDE: usize = 520;

/// What the report shows of one scan.
#[derive(Clone, Debug)]
pub struct ScanReport {
    /// The scan's name.
    pub name: String,
    /// Its figures, those of the whole lung first.
    pub regions: Vec<Region>,
    /// The lowest HU of each bin, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
    /// What the percentages of classes refer to, in words.
    pub percent_of: &'static str,
    /// Whether volumes are estimates.
    pub volume_is_estimate: bool,
    /// The slices to page through.
    pub slices: Vec<Tile>,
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
        let rows = self.slices.iter().map(|tile| vec![tile.clone()]).collect();
        let layout = Layout::Paged(self.slices.len() / 2);
        let body = html! {
            div.beside {
                section {
                    h2 { "Slices" }
                    (Gallery { rows, legend: self.legend.clone(), side: PICTURE_SIDE, layout })
                }
                section { (self.volume_and_density()) }
            }
            (self.class_tables())
        };
        let title = format!("Lung quantification: {}", self.name);
        let warnings = self.warnings.iter().map(|warning| warning.message.clone()).collect();
        Page { title, warnings, body, provenance: self.provenance.clone() }
    }

    /// The table of volumes and densities, and the histogram.
    fn volume_and_density(&self) -> Html {
        let Some(whole) = self.regions.first().filter(|whole| whole.ml.or(whole.mean_hu).is_some()) else {
            return html! {};
        };
        let volume = if self.volume_is_estimate { "est. ml" } else { "ml" };
        let rows = self.regions.iter().map(|region| [vec![title(region).into()], density_cells(region)].concat());
        html! {
            h2 { "Volume and density" }
            (Table::new(["region", volume, "mean HU", "LAA-950 %", "Perc15 HU"], rows))
            p.note {
                "LAA-950 is the lung below -950 HU, and 15% of the lung lies at or below Perc15."
                @if self.regions.len() > 3 { " The thirds are of equal volume." }
            }
            @if let Some(histogram) = self.histogram_plot(whole) { (histogram) }
        }
    }

    fn histogram_plot(&self, whole: &Region) -> Option<Histogram> {
        let [[start, _], [next, _], ..] = self.histogram[..] else { return None };
        let bin_width = next - start;
        let mut marks = vec![("-950".into(), -950.0)];
        marks.extend(whole.perc15_hu.map(|hu| ("Perc15".into(), hu)));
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

    /// The tables of each class's percent and millilitres, with a column for each region.
    fn class_tables(&self) -> Html {
        let Some(whole) = self.regions.first().filter(|whole| !whole.classes.is_empty()) else { return html! {} };
        let header = || ["class"].into_iter().chain(self.regions.iter().map(title));
        let row = |name: &str, cell: &dyn Fn(&Region) -> Option<f64>| {
            [name.into()].into_iter().chain(self.regions.iter().map(|region| decimals(cell(region), 1))).collect()
        };
        let rows = |figure: fn(&ClassFigures) -> Option<f64>| {
            let classes = whole.classes.iter().enumerate();
            classes.map(move |(index, class)| row(&class.name, &|region| region.classes.get(index).and_then(figure)))
        };
        let disease = whole.disease_percent.map(|_| row("all disease", &|region| region.disease_percent));
        html! {
            h2 { "Classes" }
            h3 { "Percent of " (self.percent_of) }
            (Table::new(header(), rows(|class| class.percent).chain(disease)))
            @if whole.classes.iter().any(|class| class.ml.is_some()) {
                h3 { "Millilitres" @if self.volume_is_estimate { " (estimates)" } }
                (Table::new(header(), rows(|class| class.ml)))
            }
        }
    }
}

fn title(region: &Region) -> &'static str {
    match region.region {
        "whole" => "whole lung",
        "upper" => "upper third",
        "middle" => "middle third",
        "lower" => "lower third",
        side => side,
    }
}

/// A region's millilitres, mean HU, LAA-950 and Perc15.
fn density_cells(region: &Region) -> Vec<String> {
    vec![
        decimals(region.ml, 0),
        decimals(region.mean_hu, 0),
        decimals(region.laa950_percent, 2),
        decimals(region.perc15_hu, 0),
    ]
}
