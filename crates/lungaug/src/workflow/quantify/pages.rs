//! Gathers what the HTML report shows of a scan: its figures, some slices with their labels, and the provenance.

use std::ops::Range;

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Sample, Shape, Voxels};
use lungaug_io::Scan;
use lungaug_lung::{ClassFigures, LEFT, RIGHT};
use lungaug_report::quantification::ScanReport;
use lungaug_report::{LegendEntry, Tile};

use super::{Basis, LungSource, Quantified, QuantifySummary};
use crate::workflow::preview::tile;

const MAX_SLICES: usize = 16;
/// The margin around the lungs in a picture, as a fraction of their extent.
const MARGIN: f64 = 0.12;

/// What is drawn over the slices.
struct Overlay<'a> {
    legend: Vec<LegendEntry>,
    /// The legend's labels, and 0 everywhere else.
    labels: Voxels<'a, u8>,
}

pub fn scan_report(name: &str, scan: &Scan, quantified: &Quantified) -> ScanReport {
    let summary = &quantified.summary;
    let overlay = match &quantified.labels {
        Some(labels) => class_overlay(labels, &quantified.lungs, &summary.regions[0].classes),
        None => lung_overlay(&quantified.lungs, summary),
    };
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
        slices: slice_pictures(scan, &overlay.labels),
        legend: overlay.legend,
        warnings: summary.warnings.clone(),
        provenance: provenance(summary),
    }
}

/// The two lungs, which are called right and left only if the figures have sides.
fn lung_overlay<'a>(lungs: &'a Voxels<u8>, summary: &QuantifySummary) -> Overlay<'a> {
    let has_sides = summary.regions.iter().any(|region| region.region == "right");
    let names = if has_sides { ["right lung", "left lung"] } else { ["lung", "other lung"] };
    let entry = |(label, name): (u8, &str)| LegendEntry { label, name: name.into(), hatched: false };
    Overlay { legend: [RIGHT, LEFT].into_iter().zip(names).map(entry).collect(), labels: lungs.borrowed() }
}

fn class_overlay(labels: &Voxels<u8>, lungs: &Voxels<u8>, classes: &[ClassFigures]) -> Overlay<'static> {
    // 0 is never drawn, so a class with that label borrows a free one.
    let free_label = (1..=u8::MAX).find(|&label| classes.iter().all(|class| class.label != label)).unwrap_or(0);
    let mut drawn_as = [0; 256];
    let mut legend = Vec::new();
    for class in classes {
        let label = if class.label == 0 { free_label } else { class.label };
        drawn_as[usize::from(class.label)] = label;
        // A hatching over most of the lung would hide it.
        legend.push(LegendEntry { label, name: class.name.clone(), hatched: class.percent < Some(50.0) });
    }
    let labels_and_sides = labels.values().iter().zip(lungs.values());
    let drawn: Vec<u8> = labels_and_sides.map(|(&label, &side)| drawn_as[usize::from(label)] * side.min(1)).collect();
    Overlay { legend, labels: Voxels::new(lungs.shape(), drawn) }
}

/// Slices spread from the head to the feet over those with an overlay, cropped to it, as a radiologist views them.
fn slice_pictures(scan: &Scan, overlay: &Voxels<u8>) -> Vec<Tile> {
    let [to_view, _] = scan.space.geometry.reorientation(overlay.shape());
    let [_, height, width] = to_view.frame.shape;
    let [levels, rows, columns] = occupied_indices(&to_view.labels(overlay, Border::Air, 0));
    let rows = with_margin(&rows, height);
    let columns = with_margin(&columns, width);
    let frame = Frame { shape: [1, rows.len(), columns.len()], ..to_view.frame };
    let stored_axis = (0..3).find(|&axis| to_view.affine.linear[axis][0] != 0.0).unwrap_or(0);

    let picture = |level: usize| {
        let corner = to_view.source([level, rows.start, columns.start].map(|index| index as f64));
        let crop = Mapping::new(frame, Affine { offset: corner, ..to_view.affine });
        let mut slice = Sample::new(crop.image(scan.sample.image(), 0.0)).ok()?.with_spacing(frame.spacing).ok()?;
        slice.scale = scan.sample.scale;
        let caption = format!("slice {} along {}", corner[stored_axis].round(), ["z", "y", "x"][stored_axis]);
        Some(Tile { labels: Some(crop.labels(overlay, Border::Air, 0)), ..tile(&slice, caption) })
    };
    let count = levels.len().min(MAX_SLICES);
    let middle_of_part = |part: usize| levels[(2 * part + 1) * levels.len() / (2 * count)];
    (0..count).rev().map(middle_of_part).filter_map(picture).collect()
}

/// Along each axis, the indices at which a mask is not all 0.
fn occupied_indices(mask: &Voxels<u8>) -> [Vec<usize>; 3] {
    let [_, height, width] = mask.shape();
    let [mut along_z, mut along_y, mut along_x] = mask.shape().map(|len| vec![false; len]);
    for (index, row) in mask.values().chunks(width).enumerate() {
        if row.iter().fold(0, |bits, label| bits | label) == 0 {
            continue;
        }
        along_z[index / height] = true;
        along_y[index % height] = true;
        for (is_occupied, &label) in along_x.iter_mut().zip(row) {
            *is_occupied |= label != 0;
        }
    }
    [along_z, along_y, along_x].map(|flags| (0..flags.len()).filter(|&index| flags[index]).collect())
}

/// The range of some ascending indices and a margin around it, within an axis of `len`.
fn with_margin(indices: &[usize], len: usize) -> Range<usize> {
    let first = indices.first().copied().unwrap_or(0);
    let last = indices.last().copied().unwrap_or(len - 1);
    let margin = (MARGIN * (last - first) as f64) as usize;
    first.saturating_sub(margin)..len.min(last + margin + 1)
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
        ("model", provenance.model.clone()),
        ("lungs from", Some(source.into())),
        ("voxels", Some(Shape(provenance.shape_zyx).to_string())),
        ("spacing", provenance.spacing_zyx_mm.map(|[z, y, x]| format!("{z:.3} x {y:.3} x {x:.3} mm"))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}
