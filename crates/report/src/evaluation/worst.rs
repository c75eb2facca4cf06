//! Pictures of the cases with the lowest Dice.

use lungaug_core::Voxels;
use lungaug_metrics::{ClassResult, Scores};
use maud::{Html, html};

use crate::{Gallery, Layout, LegendEntry, Tile, View};

/// The longer edge of an image, in pixels.
const IMAGE_SIDE: usize = 360;

/// One slice of a case with a low score.
#[derive(Clone, Debug)]
pub struct WorstCase {
    /// The whole case's mean Dice, or `None` if its reference has no foreground.
    pub mean_dice: Option<f64>,
    /// The slice with its reference labels, captioned with the case's name.
    pub reference: Tile,
    /// The predicted labels of that slice.
    pub predicted: Voxels<'static, u8>,
}

impl WorstCase {
    /// The reference, the prediction and their disagreement. `compared` is what the page calls the prediction.
    fn tiles(self, compared: &str) -> Vec<Tile> {
        let Self { mean_dice, reference, predicted } = self;
        let is_wrong =
            |position| reference.labels.as_ref().is_some_and(|truth| truth.at(position) != predicted.at(position));
        let differences = Tile {
            caption: "disagreement, in red".into(),
            image: Voxels::from_fn(predicted.shape(), |position| is_wrong(position).into()),
            spacing: reference.spacing,
            view: View::Difference(1.0),
            labels: None,
        };
        let caption = match mean_dice {
            Some(dice) => format!("{compared}: mean Dice {dice:.3}"),
            None => format!("{compared}, where the reference has no finding"),
        };
        let predicted = Tile { caption, labels: Some(predicted), ..reference.clone() };
        let reference = Tile { caption: format!("reference: {}", reference.caption), ..reference };
        vec![reference, predicted, differences]
    }
}

pub fn gallery(scores: &Scores, worst: Vec<WorstCase>, compared: &str) -> Html {
    if worst.is_empty() {
        return html! { p { "The two maps agree on every scored pixel." } };
    }
    let drawn = || scores.classes.iter().filter(|class| class.label != 0);
    // The largest class is usually normal lung, whose hatching would hide the rest.
    let largest = drawn().max_by_key(|class| class.scores.pixels).filter(|_| drawn().count() > 1);
    let entry = |class: &ClassResult| LegendEntry {
        label: class.label,
        name: class.name.clone(),
        hatched: largest.is_none_or(|largest| largest.label != class.label),
    };
    let rows = worst.into_iter().map(|case| case.tiles(compared)).collect();
    html! {
        p.note {
            "The images with the lowest mean Dice, each at the slice where most pixels differ. "
            "Label 0 and the pixels that are not scored have no overlay."
        }
        (Gallery { rows, legend: drawn().map(entry).collect(), side: IMAGE_SIDE, layout: Layout::Stacked })
    }
}
