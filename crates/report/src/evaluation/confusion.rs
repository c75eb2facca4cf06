use lungaug_metrics::Scores;
use maud::{Markup, html};

/// The shade of a whole row, which leaves dark text legible.
const DARKEST: f64 = 0.75;

/// Each cell is shaded by its share of its row, since counts would show nothing but the largest class.
pub fn matrix(scores: &Scores, second: &str) -> Markup {
    let rows = scores.classes.iter().zip(&scores.confusion).filter(|(class, _)| class.scores.pixels > 0);
    html! {
        p.note { "Pixels by their class in the reference (rows) and in the " (second) ", with their share of the row." }
        div.table { table {
            thead { tr { td {} @for class in &scores.classes { th scope="col" { (class.name) } } } }
            tbody { @for (class, counts) in rows { tr {
                th.name scope="row" { (class.name) }
                @for &count in counts {
                    @let share = count as f64 / class.scores.pixels as f64;
                    td style=(format!("background: rgb(86 180 233 / {:.3})", DARKEST * share)) {
                        (format!("{:.1}%", 100.0 * share)) br; small { (count) }
                    }
                }
            } } }
        } }
    }
}
