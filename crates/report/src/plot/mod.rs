//! Plots as inline SVG. Values that are not finite are left out.

mod agreement;
mod chart;
mod histogram;
mod interval;
mod line;

pub use agreement::AgreementPlot;
pub use histogram::Histogram;
pub use interval::{IntervalPlot, IntervalRow};
pub(crate) use line::MAX_LINES;
pub use line::{Line, LinePlot};
