//! The confusion matrix as a shaded table.

use lungaug_metrics::Scores;
use maud::{Html, html};

/// The opacity of a cell that holds 100% of its row. Dark text is still legible on it.
const MAX_OPACITY: f64 = 0.75;

/// The matrix is normalised by row, since raw counts would show nothing but the largest class.
///
/// `compared` names what was scored against the reference, such as "prediction".
pub fn matrix(scores: &Scores, compared: &str) -> Html {
    let rows = scores.classes.iter().zip(&scores.confusion).filter(|(class, _)| class.scores.pixels > 0);
    html! {
        p.note {
            "Rows are the classes of the reference, and columns those of the " (compared) ". Each entry gives the "
            "percentage of its row, and the number of pixels."
        }
        div.table { table {
            thead { tr { td {} @for class in &scores.classes { th scope="col" { (class.name) } } } }
            tbody { @for (class, counts) in rows { tr {
                th.name scope="row" { (class.name) }
                @for &count in counts {
                    @let fraction = count as f64 / class.scores.pixels as f64;
                    td style=(format!("background: rgb(86 180 233 / {:.3})", MAX_OPACITY * fraction)) {
                        (format!("{:.1}%", 100.0 * fraction)) br; small { (count) }
                    }
                }
            } } }
        } }
    }
}
