use lungaug_io::ToHu;

use crate::{Error, Result};

const MOST_OVERLAP: f64 = 0.9;
const TILE_SIDES: std::ops::RangeInclusive<usize> = 4..=2048;

/// How a network is passed over an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PredictOptions {
    /// The side of a tile, in the network's pixels. By default, that of the ROIs that the model was trained on, or else
    /// the whole slice.
    pub tile: Option<usize>,
    /// The share of its side that a tile has in common with the next. By default a half, and a quarter for the tiles
    /// that only a very large slice is cut into.
    pub overlap: Option<f64>,
    /// Whether the logits of the four mirror images are averaged. By default, as the run's recipe says.
    pub flips: Option<bool>,
    /// How the stored values that a model was trained on relate to HU, so that it can be given HU.
    pub trained_as: Option<ToHu>,
}

impl PredictOptions {
    pub(super) fn check(&self) -> Result<()> {
        let fault = match (self.tile, self.overlap) {
            (Some(tile), _) if !TILE_SIDES.contains(&tile) => {
                format!("the tile's side is {tile}; set it from {} to {}", TILE_SIDES.start(), TILE_SIDES.end())
            }
            (_, Some(overlap)) if !(0.0..=MOST_OVERLAP).contains(&overlap) => {
                format!("the overlap is {overlap}; give a share of the tile's side, from 0 to {MOST_OVERLAP}")
            }
            _ => return Ok(()),
        };
        Err(Error::setting(fault))
    }
}
