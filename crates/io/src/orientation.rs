//! Orientation codes such as LPS and RAS.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::vector::Vector;

/// Each letter, with the direction in LPS that it names.
const LETTERS: [(char, Vector); 6] = [
    ('L', [1.0, 0.0, 0.0]),
    ('R', [-1.0, 0.0, 0.0]),
    ('P', [0.0, 1.0, 0.0]),
    ('A', [0.0, -1.0, 0.0]),
    ('S', [0.0, 0.0, 1.0]),
    ('I', [0.0, 0.0, -1.0]),
];

/// The sides of the patient that the stored x, y and z axes point to, as nibabel's `aff2axcodes` gives them.
///
/// It parses from three letters. The usual axial DICOM series is `LPS`: left, posterior, superior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Orientation {
    direction: [Vector; 3],
}

impl Orientation {
    /// The unit vectors of the z, y and x axes, in LPS.
    pub fn direction(self) -> [[f64; 3]; 3] {
        self.direction
    }
}

impl FromStr for Orientation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const SYNTAX: &str = "give three letters for x, y and z, one each of L or R, P or A, and S or I, such as LPS";
        let vector_of = |letter: char| LETTERS.iter().find(|known| known.0.eq_ignore_ascii_case(&letter));
        let axes: Option<Vec<Vector>> = text.trim().chars().rev().map(|letter| Some(vector_of(letter)?.1)).collect();
        let direction: [Vector; 3] = axes.and_then(|axes| axes.try_into().ok()).ok_or(SYNTAX)?;
        let spans_space = (0..3).all(|i| direction.iter().any(|axis| axis[i] != 0.0));
        if spans_space { Ok(Self { direction }) } else { Err(SYNTAX) }
    }
}

impl fmt::Display for Orientation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter_of = |axis: &Vector| LETTERS.iter().find(|known| known.1 == *axis).map(|known| known.0);
        f.write_str(&self.direction.iter().rev().filter_map(letter_of).collect::<String>())
    }
}

impl TryFrom<String> for Orientation {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Orientation> for String {
    fn from(orientation: Orientation) -> Self {
        orientation.to_string()
    }
}
