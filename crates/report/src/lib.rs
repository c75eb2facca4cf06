//! Pictures for people, from plain arrays.

mod canvas;
mod palette;
mod sheet;
mod tile;

pub use sheet::Sheet;
pub use tile::{Tile, View};
