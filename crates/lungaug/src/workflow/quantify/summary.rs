//! Quantifies one scan in memory, and lays its figures out as `summary.json` has them.

use lungaug_core::Voxels;
use lungaug_io::{ReadOptions, Scan, Unlabelled, Warning};
use lungaug_lung::{
    Acquisition, Background, Basis, Finding, Labelling, LungMask, MaskQuality, Region, RegionMap, Stack,
};
use lungaug_models::Predictor;
use lungaug_report::NOTICE;
use serde::{Deserialize, Serialize};

use crate::workflow::cohort::FORMAT;
use crate::workflow::predict::report_slices;
use crate::{Listener, Result};

/// What `summary.json` holds for one scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuantifySummary {
    /// The version of this layout.
    pub format: u32,
    /// That this is a research tool.
    #[serde(skip_deserializing, default = "notice")]
    pub notice: &'static str,
    /// The volume of the whole lung, where it is known.
    pub lung_ml: Option<f64>,
    /// Whether volumes are estimates, since the slices have gaps.
    pub volume_is_estimate: bool,
    /// What the percentages of the classes refer to.
    pub percent_of: Basis,
    /// How many slices have labelled lung, if some with lung have none.
    pub labelled_slices: Option<usize>,
    /// Where the lung mask comes from, and how far to trust it.
    pub lungs: MaskQuality,
    /// The whole lung first, then the sides and the thirds where the orientation is known and fits the anatomy, the
    /// rind and the core where the spacing is known, and last the supplied regions.
    pub regions: Vec<Region>,
    /// Each finding in the whole scan, inside the lung or not.
    pub findings: Vec<Finding>,
    /// The kernel, the noise and the slice thickness.
    pub acquisition: Acquisition,
    /// What the figures were made from.
    pub provenance: Provenance,
    /// What a user should know before trusting them.
    pub warnings: Vec<Warning>,
}

/// What figures were made from. A file is given by its own name, or by its path within a cohort's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// The version of lungaug.
    #[serde(skip_deserializing, default = "version")]
    pub version: &'static str,
    /// The image. A scan in memory has no files.
    pub image: Option<String>,
    /// The label map.
    pub labels: Option<String>,
    /// The supplied lung mask.
    pub lungs: Option<String>,
    /// The supplied map of regions.
    pub regions: Option<String>,
    /// The run's folder.
    pub model: Option<String>,
    /// The number of voxels along each axis.
    pub shape_zyx: [usize; 3],
    /// Their spacing, where it is known.
    pub spacing_zyx_mm: Option<[f64; 3]>,
}

fn notice() -> &'static str {
    NOTICE
}

fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

/// The figures and the maps of one scan.
#[derive(Clone, Debug)]
pub struct Quantified {
    /// The figures.
    pub summary: QuantifySummary,
    /// 1 in the right lung and 2 in the left.
    pub lungs: Voxels<'static, u8>,
    /// The classes within the lungs and the findings outside them, if there were labels or a model.
    pub labels: Option<Voxels<'static, u8>>,
    /// For a scan in HU, the lowest HU of each bin, and its percent of the lung.
    pub histogram: Vec<[f64; 2]>,
}

impl AsRef<[Warning]> for QuantifySummary {
    fn as_ref(&self) -> &[Warning] {
        &self.warnings
    }
}

pub fn stack_of(scan: &Scan) -> Stack {
    Stack::new(scan.sample.frame().shape, scan.space.geometry, &scan.space.gaps())
}

/// Quantifies a scan in memory, with the classes of `model` or else with its own labels, if it has any.
///
/// `read_options` and `background` describe its own labels: their scheme, their empty slices, cells, and what 0 means.
/// The roles in that scheme also replace those of the model.
pub fn quantify_scan(
    scan: &Scan,
    model: Option<&mut Predictor>,
    read_options: &ReadOptions,
    background: Option<Background>,
    regions: Option<RegionMap>,
    listener: Listener,
) -> Result<Quantified> {
    let (lungs, labelling) = if let Some(model) = model {
        let (lungs, labelling) =
            model.segment_lungs(scan, &read_options.scheme, |progress| report_slices(progress, listener))?;
        (lungs, Some(labelling))
    } else if let Some(labels) = scan.sample.labels() {
        let (lungs, labelling) = segment_by_labels(scan, labels.hard().into_owned(), read_options, background)?;
        (lungs, Some(labelling))
    } else {
        (LungMask::of(&scan.sample, &scan.space.geometry, None)?, None)
    };
    let found = lungaug_lung::quantify(&scan.sample, &stack_of(scan), lungs, labelling, regions)?;

    let frame = scan.sample.frame();
    let summary = QuantifySummary {
        format: FORMAT,
        notice: NOTICE,
        lung_ml: found.regions[0].ml,
        volume_is_estimate: found.volume_is_estimate,
        percent_of: found.percent_of,
        labelled_slices: found.labelled_slices,
        lungs: found.quality,
        regions: found.regions,
        findings: found.findings,
        acquisition: Acquisition {
            kernel: scan.space.kernel().map(String::from),
            slice_thickness_mm: scan.space.slice_thickness_mm(),
            ..found.acquisition
        },
        provenance: Provenance {
            version: version(),
            shape_zyx: frame.shape,
            spacing_zyx_mm: frame.spacing,
            ..Provenance::default()
        },
        warnings: [scan.warnings.clone(), found.warnings].concat(),
    };
    Ok(Quantified { summary, lungs: found.lungs, labels: found.labels, histogram: found.histogram })
}

/// The lungs and the classes that a scan's label map gives, under the scheme that `lungaug-dataset` resolves for it.
fn segment_by_labels(
    scan: &Scan,
    mut map: Voxels<'static, u8>,
    read_options: &ReadOptions,
    background: Option<Background>,
) -> Result<(LungMask, Labelling)> {
    let frame = scan.sample.frame();
    let mut read_options = read_options.clone();
    read_options.scheme.names = scan.names.iter().cloned().chain(read_options.scheme.names).collect();
    let (scheme, warnings) = lungaug_dataset::resolve_labels(&mut map, frame, &read_options)?;

    let mut labelling = Labelling::drawn(map, &scheme)?;
    labelling.add_warnings(warnings);
    if let Some(meaning) = background {
        labelling.set_background(meaning);
    }
    if read_options.unlabelled == Some(Unlabelled::Background) {
        labelling.set_complete();
    }
    let lungs = LungMask::of(&scan.sample, &scan.space.geometry, Some(&mut labelling))?;
    if read_options.cells > 0 {
        let mut cell_labels = labelling.map().clone();
        lungaug_dataset::label_cells(&mut cell_labels, Some(&lungs.mask), frame, read_options.cells, &scheme)?;
        labelling.set_cells(read_options.cells, cell_labels);
    }
    Ok((lungs, labelling))
}
