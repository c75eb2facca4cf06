use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{HasRemedy, Seed};
use lungaug_dataset::{Case, DataSet, Split, Target};
use lungaug_io::{Outputs, ReadOptions};
use lungaug_report::{Sheet, Tile, View};

use super::augment_dataset::CasePartners;
use super::preview::{check_is_png, fullest_slice, tile};
use super::{Augmentation, Destination, USUAL_MEMORY, Written, condensed};
use crate::Result;
use crate::error::in_file;

const COLUMNS: usize = 8;
/// Images with masks are of no one class, and get this many rows.
const MASK_ROWS: usize = 3;
const MOST_ROWS: usize = 32;
const TILE_SIDE: usize = 176;

/// Draws a contact sheet of a data set's training cases, each put through the pipeline once: a row of ROIs for each
/// class, or slices with their outlines.
pub fn preview_dataset(
    dataset: &Path,
    read_options: &ReadOptions,
    augmentation: &Augmentation,
    destination: &Destination,
) -> Result<Written> {
    check_is_png(destination)?;
    let (data, seed) = (DataSet::open(dataset, read_options)?, augmentation.seed.unwrap_or_else(Seed::entropy));
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, data.files())?;
    let (training, mut groups) = (data.split(Split::Train)?, BTreeMap::<Option<u8>, Vec<&Case>>::new());
    for case in &training {
        groups.entry(case.class()).or_default().push(case);
    }
    let evenly = |(class, cases): (&Option<u8>, &Vec<_>)| {
        let count = cases.len().min(if class.is_some() { COLUMNS } else { COLUMNS * MASK_ROWS });
        (0..count).map(|place| cases[place * cases.len() / count]).collect::<Vec<&Case>>()
    };
    let shown: Vec<Vec<&Case>> = groups.iter().take(MOST_ROWS).map(evenly).collect();
    let (cases, partners) = (shown.concat(), CasePartners::new(&data, training));

    let draw = |number: usize, scan: lungaug_io::Scan| {
        let case = cases[number];
        let result = augmentation.pipeline.apply(scan.sample, Some(&partners), Seed::new(seed).index(number as u64));
        let sample = result.map_err(|error| data.locate_error(case, in_file(&case.image, error.to_message())))?.sample;
        Ok::<_, lungaug_io::Error>((
            tile(&sample.slice(fullest_slice(&sample)), caption(case, &data.read_options)),
            scan.warnings,
        ))
    };
    let (mut tiles, mut warnings) = (vec![None; cases.len()], Vec::new());
    for (number, result) in data.load_each(&cases, USUAL_MEMORY, draw) {
        let (tile, found) = result??;
        tiles[number] = Some(tile);
        warnings.extend(found);
    }
    if !groups.contains_key(&None) {
        share_one_window(&mut tiles);
    }

    let mut tiles = tiles.into_iter();
    let rows = shown
        .iter()
        .flat_map(|group| group.chunks(COLUMNS))
        .map(|row| tiles.by_ref().take(row.len()).collect())
        .collect();
    let steps = Some(augmentation.pipeline.to_string()).filter(|text| text != "identity");
    let title =
        steps.as_ref().map_or("Training cases".into(), |steps| format!("Training cases through {steps} (seed {seed})"));
    let sheet = Sheet { title, rows, names: data.scheme().names.clone().into_iter().collect() };
    let files = vec![outputs.bytes(name, sheet.png(TILE_SIDE))?];
    outputs.commit()?;
    Ok(Written { files, seed: steps.map(|_| seed), warnings: condensed(warnings) })
}

/// Files are often named after patients, so a case is shown by its class and its line.
fn caption(case: &Case, read_options: &ReadOptions) -> String {
    let class = if let Target::Class(label) = case.target {
        read_options.scheme.names.get(&label).cloned().or(Some(format!("class {label}")))
    } else {
        None
    };
    class.into_iter().chain(case.line.map(|line| format!("line {line}"))).collect::<Vec<_>>().join(", ")
}

/// Stretched one by one, dense and clear ROIs would look alike.
fn share_one_window(tiles: &mut [Option<Tile>]) {
    let windows =
        tiles.iter().flatten().filter_map(|tile| if let View::Grey(window) = tile.view { Some(window) } else { None });
    if let Some(window) = windows.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) {
        tiles.iter_mut().flatten().for_each(|tile| tile.view = View::Grey(window));
    }
}
