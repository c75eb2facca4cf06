use lungaug_core::Voxels;
use lungaug_metrics::{ClassResult, Scores};
use maud::{Markup, html};

use crate::{Gallery, Layout, LegendEntry, Tile, View};

const SIDE: usize = 360;

/// One slice of a case with a low score.
#[derive(Clone, Debug)]
pub struct WorstCase {
    /// The whole case's mean Dice.
    pub mean_dice: f64,
    /// The slice with its true labels, captioned with its name.
    pub reference: Tile,
    /// The predicted labels of that slice.
    pub predicted: Voxels<'static, u8>,
}

impl WorstCase {
    fn tiles(self, second: &str) -> Vec<Tile> {
        let Self { mean_dice, reference, predicted } = self;
        let is_wrong = |place| reference.labels.as_ref().is_some_and(|truth| truth.at(place) != predicted.at(place));
        let differences = Tile {
            caption: "where they differ".into(),
            image: Voxels::from_fn(predicted.shape(), |place| is_wrong(place).into()),
            spacing: reference.spacing,
            view: View::Difference(1.0),
            labels: None,
        };
        let caption = format!("{second}: mean Dice {mean_dice:.3}");
        let predicted = Tile { caption, labels: Some(predicted), ..reference.clone() };
        vec![Tile { caption: format!("reference: {}", reference.caption), ..reference }, predicted, differences]
    }
}

pub fn gallery(scores: &Scores, worst: Vec<WorstCase>, second: &str) -> Markup {
    if worst.is_empty() {
        return html! { p { "No scored pixel differs." } };
    }
    let drawn = || scores.classes.iter().filter(|class| class.label != 0);
    // The largest class is mostly normal lung, whose hatching would hide the rest.
    let largest = drawn().max_by_key(|class| class.scores.pixels).filter(|_| drawn().count() > 1);
    let entry = |class: &ClassResult| LegendEntry {
        label: class.label,
        name: class.name.clone(),
        hatched: largest.is_none_or(|largest| largest.label != class.label),
    };
    let rows = worst.into_iter().map(|case| case.tiles(second)).collect();
    html! {
        p.note {
            "The images with the lowest mean Dice, each at the slice where most pixels differ. "
            "Label 0 and the pixels that are not scored are left clear."
        }
        (Gallery { rows, legend: drawn().map(entry).collect(), side: SIDE, layout: Layout::Stacked })
    }
}
