//! Scores one set of label maps against another, with no model.

use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Remedy, Voxels};
use lungaug_dataset::{Case, DataSet};
use lungaug_io::{Mask, ReadOptions, Scan, Warning};
use lungaug_metrics::Scores;
use lungaug_report::Scored;

use super::report::Report;
use super::scorer::reoriented_like;
use super::{EvaluateOptions, Evaluation, LabelledCase, Scorer};
use crate::error::in_file;
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::path_text::shown_name;
use crate::{Listener, Progress, Result};

/// Two sets of label maps of the same images. The paths are all files, or all folders whose files pair by name.
#[derive(Clone, Debug, Default)]
pub struct MapFiles {
    /// The reference (ground truth). It alone decides which pixels are scored.
    pub reference: PathBuf,
    /// The maps that are scored: another reader's, or a tool's.
    pub other: PathBuf,
    /// The images. Both sets of maps are placed on their grid, and the report draws the maps over them.
    pub images: Option<PathBuf>,
    /// Lung masks. With them, only the lung is scored.
    pub lungs: Option<PathBuf>,
    /// How both sets are read. With cells, the maps are scored by pixel and by cell.
    pub read_options: ReadOptions,
    /// Remaps values to labels in the other maps only, before the remapping in `read_options`.
    pub other_map: Vec<(i32, u8)>,
}

/// Scores one set of label maps against another. The split in `options` is not used.
pub fn evaluate_maps(files: &MapFiles, options: &EvaluateOptions, listener: Listener) -> Result<Evaluation> {
    let images = files.images.as_deref();
    let lungs = files.lungs.as_deref();
    // The maps are read pixel by pixel, and the scorer derives any cells from them.
    let mut by_pixel = ReadOptions { cells: 0, ..files.read_options.clone() };
    by_pixel.scheme.ignored.extend(&options.ignore);
    let (data, other_paths) = DataSet::of_maps([&files.reference, &files.other], images, lungs, &by_pixel)?;
    let other_map = [&files.other_map[..], &data.read_options.map].concat();
    let other_read_options = ReadOptions { map: other_map, ..data.read_options.clone() };

    let options = EvaluateOptions { inside_lung: options.inside_lung || lungs.is_some(), ..options.clone() };
    let scorer = Scorer::new(&data, &options).with_cells(Some(files.read_options.cells));
    let mut report = Report::new(&scorer, &options, data.files().chain(other_paths.iter().map(PathBuf::as_path)))?;
    report.warnings.clone_from(&data.warnings);

    let cases: Vec<&Case> = data.cases.iter().collect();
    let measure = |index: usize, scan: Scan| -> Result<_> {
        let other = read_on_grid(&other_paths[index], &scan, &other_read_options)?;
        let mut case = LabelledCase::new(&data, cases[index], scan);
        if images.is_none() && options.report.is_some() {
            // The reference stands in for its image, and would show through under the other map.
            let black = case.sample.scale.floor;
            case.sample.image_mut().fill(black);
        }
        Ok((scorer.measure(&case, &other)?, case, other))
    };
    listener(Progress::Stage("scoring", cases.len()));
    for (index, result) in data.load_each(&cases, DEFAULT_MEMORY / 4, measure) {
        let (measured, case, other) = result??;
        report.add(index, case, &other, measured);
        listener(Progress::Advanced);
    }

    let scores = report.scores()?;
    report.warnings.extend(check_numbering(&scores, &files.other)?);
    report.finish(scores, Scored::OtherMaps, provenance(files))
}

/// Reads a label map onto a scan's grid, and [reorients](reoriented_like) it.
fn read_on_grid(path: &Path, scan: &Scan, read_options: &ReadOptions) -> Result<Voxels<'static, u8>> {
    let shape = scan.sample.frame().shape;
    let labels = Mask::read(path)?.on_grid(shape, &scan.space, read_options)?.labels;
    Ok(reoriented_like(&labels, scan))
}

/// Warns if the two sets of maps seem to number their classes differently, and fails if they certainly do.
fn check_numbering(scores: &Scores, other: &Path) -> Result<Option<Warning>> {
    let unmatched = scores.unmatched_labels().map_err(|error| in_file(other, error.to_message()))?;
    Ok(unmatched.map(|labels| {
        let message = format!("{labels}; if these are the same classes, renumber the other maps");
        Warning::new("unmatched_labels", message).with_remedy(Remedy::MapOtherMaps)
    }))
}

/// The names of the inputs, for the report.
fn provenance(files: &MapFiles) -> Vec<(&'static str, String)> {
    let paths = [
        ("reference", Some(&files.reference)),
        ("other maps", Some(&files.other)),
        ("images", files.images.as_ref()),
        ("lungs", files.lungs.as_ref()),
    ];
    paths.into_iter().filter_map(|(name, path)| Some((name, shown_name(path?)))).collect()
}
