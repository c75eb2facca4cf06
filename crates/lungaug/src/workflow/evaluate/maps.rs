use std::path::{Path, PathBuf};

use lungaug_core::Voxels;
use lungaug_core::warp::Border;
use lungaug_dataset::{Case, DataSet};
use lungaug_io::{ReadOptions, Scan, Warning, read};
use lungaug_metrics::{ClassResult, Scores};

use super::report::Report;
use super::{EvaluateOptions, Evaluation, LabelledCase, Scorer};
use crate::error::in_file;
use crate::workflow::USUAL_MEMORY;
use crate::workflow::path_text::shown_name;
use crate::{Listener, Progress, Result};

/// Two sets of label maps of the same images. The paths are all files, or all folders whose files pair by name.
#[derive(Clone, Debug, Default)]
pub struct MapFiles {
    /// The maps that are taken as true. They alone say which pixels are scored.
    pub reference: PathBuf,
    /// The maps that are scored: another reader's, or a tool's.
    pub other: PathBuf,
    /// The images, on whose grid both are placed and over which the report draws them.
    pub images: Option<PathBuf>,
    /// Lung masks. With them, only the lung is scored.
    pub lungs: Option<PathBuf>,
    /// How both sets are read. With cells, the maps are scored by pixel and by cell.
    pub read_options: ReadOptions,
    /// Values of the other maps alone, and the labels that they become.
    pub other_map: Vec<(i32, u8)>,
}

/// Scores one set of label maps against another. The options' split plays no part.
pub fn evaluate_maps(files: &MapFiles, options: &EvaluateOptions, listener: Listener) -> Result<Evaluation> {
    let (images, lungs) = (files.images.as_deref(), files.lungs.as_deref());
    let mut by_pixel = ReadOptions { cells: 0, ..files.read_options.clone() };
    by_pixel.scheme.ignored.extend(&options.ignore);
    let (data, others) = DataSet::of_maps([&files.reference, &files.other], images, lungs, &by_pixel)?;
    let other_read_options =
        ReadOptions { map: [&files.other_map[..], &data.read_options.map].concat(), ..data.read_options.clone() };
    let options = EvaluateOptions { inside_lung: options.inside_lung || lungs.is_some(), ..options.clone() };
    let scorer = Scorer::new(&data, &options).with_cells(files.read_options.cells);
    let mut report = Report::new(&scorer, &options, data.files().chain(others.iter().map(PathBuf::as_path)))?;

    report.warnings.clone_from(&data.warnings);
    let cases: Vec<&Case> = data.cases.iter().collect();
    listener(Progress::Stage("scoring", cases.len()));
    let compare = |number: usize, scan: Scan| -> Result<_> {
        let other = placed(&others[number], &scan, &other_read_options)?;
        let mut case = LabelledCase::new(&data, cases[number], scan);
        if images.is_none() && options.report.is_some() {
            // The reference stands in for its image, and would show through under the other map.
            let black = case.sample.scale.floor;
            case.sample.image_mut().fill(black);
        }
        Ok((scorer.measure(&case, &other)?, case, other))
    };
    for (number, compared) in data.load_each(&cases, USUAL_MEMORY / 4, compare) {
        let (measured, case, other) = compared??;
        report.add(number, case, &other, measured);
        listener(Progress::Advanced);
    }

    let scores = report.scores()?;
    report.warnings.extend(check_numbering(&scores, &files.other)?);
    let paths = [
        ("reference", Some(&*files.reference)),
        ("other maps", Some(&files.other)),
        ("images", images),
        ("lungs", lungs),
    ];
    let provenance = paths.into_iter().filter_map(|(name, path)| Some((name, shown_name(path?))));
    report.finish(scores, None, provenance.collect())
}

/// A map on a scan's grid, turned as a [`LabelledCase`] turns the scan.
fn placed(path: &Path, scan: &Scan, read_options: &ReadOptions) -> Result<Voxels<'static, u8>> {
    let shape = scan.sample.frame().shape;
    let labels = read(path, &ReadOptions::default())?.labels_on(shape, &scan.space, read_options);
    Ok(scan.space.geometry.reorientation(shape)[0].labels(&labels.map_err(|fault| fault.at(path))?, Border::Air, 0))
}

/// Labels that only one side uses suggest two ways of numbering. Where one side spells 1 as 255, that is certain.
fn check_numbering(scores: &Scores, other: &Path) -> Result<Option<Warning>> {
    let is_true = |index: usize| scores.classes[index].scores.pixels > 0;
    let is_predicted = |index: usize| scores.confusion.iter().any(|row| row[index] > 0);
    let labels_where = |test: &dyn Fn(usize) -> bool| -> Vec<u8> {
        let kept = |(index, class): (usize, &ClassResult)| (class.label != 0 && test(index)).then_some(class.label);
        scores.classes.iter().enumerate().filter_map(kept).collect()
    };
    let only_true = labels_where(&|index| is_true(index) && !is_predicted(index));
    let only_predicted = labels_where(&|index| is_predicted(index) && !is_true(index));
    let cause =
        format!("only the reference holds the labels {only_true:?}, and only the other maps {only_predicted:?}");
    match (&only_true[..], &only_predicted[..]) {
        ([], _) | (_, []) => Ok(None),
        ([label], [u8::MAX]) | ([u8::MAX], [label]) if labels_where(&is_true).len() == 1 => {
            Err(in_file(other, format!("{cause}; give them one number, with --map 255={label}")).into())
        }
        _ => {
            Ok(Some(Warning::new("unmatched_labels", format!("{cause}; if they are numbered apart, use --map-other"))))
        }
    }
}
