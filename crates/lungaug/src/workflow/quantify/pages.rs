//! Gathers what the HTML report shows of a scan: its figures, some slices with their labels, and the provenance.

use lungaug_core::{Shape, Voxels};
use lungaug_io::Scan;
use lungaug_lung::{LEFT, LOW_ATTENUATION_HU, RIGHT, RegionKind, is_hu};
use lungaug_report::LegendEntry;
use lungaug_report::quantification::ScanReport;

use super::pictures::Pictures;
use super::{Basis, LungSource, Quantified, QuantifySummary};

/// What is drawn over the slices.
struct Overlay<'a> {
    legend: Vec<LegendEntry>,
    /// The legend's labels, and 0 everywhere else.
    labels: Voxels<'a, u8>,
}

pub fn scan_report(name: &str, scan: &Scan, quantified: &Quantified) -> ScanReport {
    let summary = &quantified.summary;
    let Overlay { mut legend, labels } = match &quantified.labels {
        Some(labels) => class_overlay(labels, &quantified.lungs, summary),
        None => lung_overlay(&quantified.lungs, summary),
    };
    let low_attenuation_label = free_label(&legend).filter(|_| is_hu(&scan.sample));
    let low_attenuation = |label| LegendEntry { label, name: format!("below {LOW_ATTENUATION_HU} HU"), hatched: true };
    legend.extend(low_attenuation_label.map(low_attenuation));
    let pictures = Pictures::new(scan, &labels, &quantified.lungs, low_attenuation_label);
    let percent_of = match summary.percent_of {
        Basis::Lung => "the region's lung",
        Basis::LabelledSlices => "the region's lung in the labelled slices",
        Basis::Cells => "the region's cells that are at least half lung",
    };
    ScanReport {
        name: name.into(),
        regions: summary.regions.clone(),
        histogram: quantified.histogram.clone(),
        percent_of,
        volume_is_estimate: summary.volume_is_estimate,
        findings: summary.findings.clone(),
        acquisition: summary.acquisition.clone(),
        slices: pictures.slices(),
        coronal: pictures.coronal(),
        legend,
        warnings: summary.warnings.clone(),
        provenance: provenance(summary),
    }
}

/// The two lungs, which are called right and left only if the figures have sides.
fn lung_overlay<'a>(lungs: &'a Voxels<u8>, summary: &QuantifySummary) -> Overlay<'a> {
    let has_sides = summary.regions.iter().any(|region| region.kind == RegionKind::Side);
    let names = if has_sides { ["right lung", "left lung"] } else { ["lung 1", "lung 2"] };
    let entry = |(label, name): (u8, &str)| LegendEntry { label, name: name.into(), hatched: false };
    Overlay { legend: [RIGHT, LEFT].into_iter().zip(names).map(entry).collect(), labels: lungs.borrowed() }
}

/// The classes of lung, or else its outline, and the findings outside it.
fn class_overlay(labels: &Voxels<u8>, lungs: &Voxels<u8>, summary: &QuantifySummary) -> Overlay<'static> {
    let entry = |label: u8, name: &str, hatched: bool| LegendEntry { label, name: name.into(), hatched };
    let classes = &summary.regions[0].classes;
    let extrapulmonary = summary.findings.iter().filter(|finding| finding.extrapulmonary);
    // A hatching over most of the lung would hide it.
    let mut legend: Vec<_> = (classes.iter().map(|class| entry(class.label, &class.name, class.percent < Some(50.0))))
        .chain(extrapulmonary.clone().map(|finding| entry(finding.label, &finding.name, true)))
        .collect();

    // 0 is never drawn, so lung with that label or without a class borrows a free one.
    let spare = free_label(&legend).unwrap_or(0);
    let mut in_lung = [if classes.is_empty() { spare } else { 0 }; 256];
    let mut outside_lung = [0; 256];
    for (entry, class) in legend.iter_mut().zip(classes) {
        entry.label = if class.label == 0 { spare } else { class.label };
        in_lung[usize::from(class.label)] = entry.label;
    }
    for finding in extrapulmonary {
        outside_lung[usize::from(finding.label)] = finding.label;
    }
    if classes.is_empty() {
        legend.insert(0, entry(spare, "lung", false));
    }
    let drawn_as = |(&label, &side): (&u8, &u8)| if side == 0 { &outside_lung } else { &in_lung }[usize::from(label)];
    let drawn: Vec<u8> = labels.values().iter().zip(lungs.values()).map(drawn_as).collect();
    Overlay { legend, labels: Voxels::new(lungs.shape(), drawn) }
}

fn free_label(legend: &[LegendEntry]) -> Option<u8> {
    (1..=u8::MAX).find(|&label| legend.iter().all(|entry| entry.label != label))
}

fn provenance(QuantifySummary { provenance, lungs, .. }: &QuantifySummary) -> Vec<(String, String)> {
    let source = match lungs.source {
        LungSource::Supplied => "the supplied mask",
        LungSource::Anatomy => "HU and anatomy",
        LungSource::Extended => "HU and anatomy, extended by the classes",
        LungSource::Labels => "the classes",
    };
    let facts = [
        ("image", provenance.image.clone()),
        ("labels", provenance.labels.clone()),
        ("lung mask", provenance.lungs.clone()),
        ("regions", provenance.regions.clone()),
        ("model", provenance.model.clone()),
        ("lungs from", Some(source.into())),
        ("added by the classes", lungs.added_ml.map(|ml| format!("{ml:.0} ml of the lung"))),
        ("voxels", Some(Shape(provenance.shape_zyx).to_string())),
        ("spacing", provenance.spacing_zyx_mm.map(|[z, y, x]| format!("{z:.3} x {y:.3} x {x:.3} mm"))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}
