//! Plots of a figure under perturbations, which the reports of an evaluation and of a study share.

use lungaug_metrics::Estimate;
use lungaug_study::{Perturbation, SweepLevel};
use maud::{Html, html};

use crate::plot::MAX_LINES;
use crate::{IntervalPlot, IntervalRow, Line, LinePlot};

/// The title of an axis of volumes.
pub const VOLUME: &str = "volume, % of reference";

/// The values of one class or one arm.
pub struct Series {
    pub name: String,
    /// The value without a perturbation.
    pub clean: Option<Estimate>,
    /// The value under each perturbation.
    pub perturbed: Vec<Option<Estimate>>,
}

/// A line plot for each sweep, and a forest plot for each perturbation that is part of none. `figure` names the values.
pub fn plots(figure: &str, perturbations: &[&Perturbation], series: &[Series]) -> Html {
    let mut sweeps: Vec<SweepLevel> = perturbations.iter().filter_map(|perturbation| perturbation.sweep).collect();
    sweeps.sort_by_key(|sweep| sweep.variable);
    sweeps.dedup_by_key(|sweep| sweep.variable);
    let alone = perturbations.iter().enumerate().filter(|(_, perturbation)| perturbation.sweep.is_none());
    html! {
        div.beside {
            @for &sweep in &sweeps {
                @for series in series.chunks(MAX_LINES) { (sweep_plot(figure, sweep, perturbations, series)) }
            }
            @for (index, perturbation) in alone { (forest_plot(figure, perturbation, index, series)) }
        }
    }
}

fn sweep_plot(figure: &str, sweep: SweepLevel, perturbations: &[&Perturbation], series: &[Series]) -> LinePlot {
    let SweepLevel { variable, as_acquired, .. } = sweep;
    let line = |series: &Series| {
        let mut points = vec![(as_acquired, series.clean)];
        for (perturbation, &value) in perturbations.iter().zip(&series.perturbed) {
            points.extend(perturbation.sweep.filter(|own| own.variable == variable).map(|own| (own.level, value)));
        }
        Line::through(&series.name, points)
    };
    // A single line has no legend.
    let subject = if let [only] = series { format!("{}: ", only.name) } else { String::new() };
    LinePlot {
        title: format!("{subject}{figure} against {variable}"),
        x_label: format!("{variable} ({as_acquired} is as acquired)"),
        y_label: figure.into(),
        lines: series.iter().map(line).collect(),
    }
}

/// Each series without a perturbation, and under the one with this index.
fn forest_plot(figure: &str, perturbation: &Perturbation, index: usize, series: &[Series]) -> IntervalPlot {
    let mut rows = Vec::new();
    for series in series {
        for (state, value) in [("as acquired", series.clean), ("perturbed", series.perturbed[index])] {
            let Some(Estimate { mean, interval, .. }) = value else { continue };
            let name = format!("{}, {state}", series.name);
            rows.push(IntervalRow { name, value: mean, interval, observations: Vec::new() });
        }
    }
    IntervalPlot {
        title: format!("{figure} under {}", perturbation.name()),
        x_label: figure.into(),
        rows,
        reference: None,
    }
}
