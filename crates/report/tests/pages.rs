//! Pages escape every name, and plots accept any values.

use lungaug_core::Voxels;
use lungaug_report::*;
use maud::{ToHtml, html};

/// A name that would break the page if it were not escaped.
const NAME: &str = "</svg><script>\"";
const ESCAPED: &str = "&lt;/svg&gt;&lt;script&gt;&quot;";

/// A line plot, an interval plot, a histogram and a Bland-Altman plot of these values, with [`NAME`] as every text.
fn plots(values: &[f64]) -> [String; 4] {
    let line = Line {
        name: NAME.into(),
        points: values.iter().map(|&value| [value; 2]).collect(),
        intervals: values.iter().map(|&value| Some([value - 1.0, value])).collect(),
    };
    let row = |&value: &f64| IntervalRow {
        name: NAME.into(),
        value,
        interval: Some([value; 2]),
        observations: values.into(),
    };
    let lines = LinePlot { title: NAME.into(), x_label: NAME.into(), y_label: NAME.into(), lines: vec![line; 2] };
    let rows = values.iter().map(row).collect();
    let intervals = IntervalPlot { title: NAME.into(), x_label: NAME.into(), rows, reference: values.last().copied() };
    let marks = values.iter().map(|&value| (NAME.into(), value)).collect();
    let histogram = Histogram {
        title: NAME.into(),
        x_label: NAME.into(),
        y_label: NAME.into(),
        start: -1000.0,
        bin_width: 10.0,
        heights: values.into(),
        marks,
    };
    let agreement = AgreementPlot {
        title: NAME.into(),
        x_label: NAME.into(),
        y_label: NAME.into(),
        points: values.iter().map(|&value| [value; 2]).collect(),
        bias: values.last().copied().unwrap_or(0.0),
        limits: values.last().map(|&value| [-value, value]),
    };
    [lines.to_html(), intervals.to_html(), histogram.to_html(), agreement.to_html()].map(|plot| plot.into_string())
}

#[test]
fn plots_escape_names() {
    assert_eq!(plots(&[1.0]).map(|plot| plot.matches(ESCAPED).count()), [5, 3, 4, 3]);
    assert!(plots(&[1.0]).iter().all(|plot| !plot.contains("<script")));
}

#[test]
fn plots_accept_empty_constant_and_non_finite_values() {
    let cases: [&[f64]; 5] = [&[], &[0.0; 2], &[0.3, 0.1 + 0.2], &[0.5, f64::INFINITY, f64::NAN], &[1e-3, 3e38]];
    for plot in cases.into_iter().flat_map(plots) {
        assert!(plot.contains("</svg>") && !plot.contains("NaN") && !plot.contains("inf"), "{plot}");
    }
}

fn tile(label: u8) -> Tile {
    let image = Voxels::filled([1, 30, 40], 0.5);
    let labels = Some(Voxels::filled([1, 30, 40], label));
    Tile { caption: NAME.into(), image, spacing: None, view: View::Grey([0.0, 1.0]), labels }
}

#[test]
fn only_labels_in_the_legend_are_drawn_and_labels_of_one_colour_differ() {
    let legend = [1, 8].map(|label| LegendEntry { label, name: "a".into(), hatched: true }).to_vec();
    let drawn = |label| {
        let gallery =
            Gallery { rows: vec![vec![tile(label)]], legend: legend.clone(), side: 40, layout: Layout::Stacked };
        html! { (gallery) }.into_string()
    };
    assert!(drawn(0) == drawn(255) && drawn(0) != drawn(1) && drawn(1) != drawn(8));
}

#[test]
fn a_training_page_escapes_all_text_and_loads_no_other_file() {
    let pair = || vec![(NAME.to_owned(), NAME.to_owned())];
    let point = |step| Validation { step, seconds: 1.0, train_loss: 0.5, val_loss: 0.625, val_f1: Some(0.75) };
    let page = TrainingPage {
        name: NAME.into(),
        summary: pair(),
        curve: vec![point(10), point(20)],
        plan: pair(),
        samples: vec![[tile(1), tile(2)]],
        legend: vec![LegendEntry { label: 1, name: NAME.into(), hatched: true }],
        methods: NAME.into(),
        warnings: vec![NAME.into()],
        provenance: pair(),
    };
    let html = page.html();
    assert_eq!((html.matches(ESCAPED).count(), html.matches("<script").count()), (15, 0));
    assert_eq!(html.matches("src=").count(), html.matches("src=\"data:").count());
    assert!(html.contains(NOTICE) && html.contains("<td>0.6250</td>") && html.contains("Validation F1"));
    assert_eq!(TrainingPage::default().html().matches("<h2>").count(), 1);
}
