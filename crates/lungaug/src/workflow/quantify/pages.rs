//! What the report shows of a scan.

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Sample, Shape, Voxels};
use lungaug_io::Scan;
use lungaug_lung::{LEFT, RIGHT};
use lungaug_report::quantification::ScanReport;
use lungaug_report::{LegendEntry, Tile};

use super::{Basis, LungSource, Quantified, QuantifySummary, stack_of};
use crate::workflow::preview::tile;

const MOST_SLICES: usize = 16;
/// The room around the lungs in a picture, as a share of their extent.
const MARGIN: f64 = 0.12;

pub fn report(name: &str, scan: &Scan, quantified: &Quantified) -> ScanReport {
    let (summary, (legend, shown)) = (&quantified.summary, legend(scan, quantified));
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
        is_doubtful: summary.lungs.doubtful,
        slices: slices(scan, &shown),
        legend,
        warnings: summary.warnings.iter().map(|warning| warning.message.clone()).collect(),
        provenance: provenance(summary),
    }
}

/// The legend, and a map of its labels in which all else is 0.
fn legend<'a>(
    scan: &Scan,
    Quantified { summary, lungs, labels, .. }: &'a Quantified,
) -> (Vec<LegendEntry>, Voxels<'a, u8>) {
    let Some(labels) = labels else {
        let names = if stack_of(scan).has_sides() { ["right lung", "left lung"] } else { ["lung", "other lung"] };
        let entry = |(label, name): (u8, &str)| LegendEntry { label, name: name.into(), hatched: false };
        return ([RIGHT, LEFT].into_iter().zip(names).map(entry).collect(), lungs.borrowed());
    };
    let classes = &summary.regions[0].classes;
    let spare = (1..=u8::MAX).find(|&label| classes.iter().all(|class| class.label != label)).unwrap_or(0);
    let mut drawn_as = [0; 256];
    let entry = |class: &lungaug_lung::ClassShare| {
        let label = if class.label == 0 { spare } else { class.label };
        drawn_as[usize::from(class.label)] = label;
        // A hatching over most of the lung would hide it.
        LegendEntry { label, name: class.name.clone(), hatched: class.percent < Some(50.0) }
    };
    let legend = classes.iter().map(entry).collect();
    let shown =
        labels.values().iter().zip(lungs.values()).map(|(&label, &side)| drawn_as[usize::from(label)] * side.min(1));
    (legend, Voxels::new(lungs.shape(), shown.collect::<Vec<_>>()))
}

/// Slices spread from the head to the feet over those that show anything, as a radiologist views them.
fn slices(scan: &Scan, shown: &Voxels<u8>) -> Vec<Tile> {
    let [turn, _] = scan.space.geometry.reorientation(shown.shape());
    let (turned, [depth, height, width]) = (turn.labels(shown, Border::Air, 0), turn.frame.shape);
    let mut is_used = [depth, height, width].map(|len| vec![false; len]);
    for (index, row) in
        turned.values().chunks(width).enumerate().filter(|(_, row)| row.iter().fold(0, |all, label| all | label) != 0)
    {
        (is_used[0][index / height], is_used[1][index % height]) = (true, true);
        is_used[2].iter_mut().zip(row).for_each(|(is_used, &label)| *is_used |= label != 0);
    }
    let [levels, rows, columns] = is_used.map(|used| (0..used.len()).filter(|&index| used[index]).collect::<Vec<_>>());
    let [rows, columns] = [(rows, height), (columns, width)].map(|(used, len)| {
        let (first, last) = (used.first().copied().unwrap_or(0), used.last().copied().unwrap_or(len - 1));
        let margin = (MARGIN * (last - first) as f64) as usize;
        first.saturating_sub(margin)..len.min(last + margin + 1)
    });

    let (count, frame) = (levels.len().min(MOST_SLICES), Frame { shape: [1, rows.len(), columns.len()], ..turn.frame });
    let axis = (0..3).find(|&axis| turn.affine.linear[axis][0] != 0.0).unwrap_or(0);
    let picture = |number: usize| {
        let corner = turn.source(
            [levels[(2 * number + 1) * levels.len() / (2 * count)], rows.start, columns.start].map(|at| at as f64),
        );
        let cut = Mapping::new(frame, Affine { offset: corner, ..turn.affine });
        let mut slice = Sample::new(cut.image(scan.sample.image(), 0.0)).ok()?.with_spacing(frame.spacing).ok()?;
        slice.scale = scan.sample.scale;
        let caption = format!("slice {} along {}", corner[axis].round(), ["z", "y", "x"][axis]);
        Some(Tile { labels: Some(cut.labels(shown, Border::Air, 0)), ..tile(&slice, caption) })
    };
    (0..count).rev().filter_map(picture).collect()
}

fn provenance(QuantifySummary { provenance: from, lungs, .. }: &QuantifySummary) -> Vec<(String, String)> {
    let files = [("image", &from.image), ("labels", &from.labels), ("lung mask", &from.lungs), ("model", &from.model)];
    let source = match lungs.source {
        LungSource::Supplied => "the supplied mask",
        LungSource::Anatomy => "HU and anatomy",
        LungSource::Extended => "HU and anatomy, extended by the classes",
        LungSource::Labels => "the classes",
    };
    let facts = [
        ("lungs from", Some(source.into())),
        ("voxels", Some(Shape(from.shape_zyx).to_string())),
        ("spacing", from.spacing_zyx_mm.map(|[z, y, x]| format!("{z:.3} x {y:.3} x {x:.3} mm"))),
    ];
    let files = files.map(|(name, path)| (name, path.as_ref().map(|path| path.display().to_string())));
    files.into_iter().chain(facts).filter_map(|(name, value)| Some((name.into(), value?))).collect()
}
