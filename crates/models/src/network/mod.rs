//! The networks of `lungaug-network` as candle-nn modules, with their loss.

mod layers;
mod loss;
mod model;

pub use loss::segmentation_loss;
pub use lungaug_network::{Graph, Weights};
pub use model::SegmentationNetwork;

impl From<lungaug_network::Error> for crate::Error {
    fn from(error: lungaug_network::Error) -> Self {
        Self::setting(error.to_string())
    }
}
