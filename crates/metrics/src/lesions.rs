//! Lesion-wise detection: the connected components of a class that were found, missed or falsely predicted.

use lungaug_core::Voxels;
use lungaug_core::components::{Connectivity, Run, component_numbers, runs_of};
use rayon::prelude::*;
use serde::Serialize;

/// How many lesions of a class were detected. A lesion is a component of voxels that share at least a corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LesionCounts {
    /// The reference lesions of which the prediction holds at least one voxel.
    pub found: usize,
    /// The other reference lesions.
    pub missed: usize,
    /// The predicted lesions that share no voxel with a reference lesion.
    #[serde(rename = "false")]
    pub false_positives: usize,
}

impl LesionCounts {
    /// Counts the lesions with this label in two maps of one shape.
    pub fn of(truth: &Voxels<u8>, predicted: &Voxels<u8>, label: u8) -> Self {
        let in_reference = overlaps(truth, predicted, label);
        let in_prediction = overlaps(predicted, truth, label);
        let found = in_reference.iter().filter(|&&overlaps| overlaps).count();
        let false_positives = in_prediction.iter().filter(|&&overlaps| !overlaps).count();
        Self { found, missed: in_reference.len() - found, false_positives }
    }
}

impl std::iter::Sum for LesionCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, more| Self {
            found: total.found + more.found,
            missed: total.missed + more.missed,
            false_positives: total.false_positives + more.false_positives,
        })
    }
}

/// For each component of `label` in `map`, whether `other` has that label in any of its voxels.
fn overlaps(map: &Voxels<u8>, other: &Voxels<u8>, label: u8) -> Vec<bool> {
    let [depth, height, width] = map.shape();
    let runs_in = |z: usize| runs_of(map.slice(z).values(), width, label);
    let slices: Vec<Vec<Run>> = (0..depth).into_par_iter().map(runs_in).collect();
    let numbers = component_numbers(&slices, Connectivity::Corners);

    let mut overlaps = vec![false; numbers.iter().max().map_or(0, |last| last + 1)];
    let runs = slices.iter().enumerate().flat_map(|(z, runs)| runs.iter().map(move |run| (z, run)));
    for ((z, run), number) in runs.zip(numbers) {
        let row = &other.values()[(z * height + run.row()) * width..];
        overlaps[number] |= row[run.columns()].contains(&label);
    }
    overlaps
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;

    use super::*;

    /// [`overlaps`] for label 1, by flood fill.
    fn naive_overlaps(map: &Voxels<u8>, other: &Voxels<u8>) -> Vec<bool> {
        let ones = (0..map.values().len()).map(|index| map.position(index)).filter(|&voxel| map.at(voxel) == 1);
        let mut unvisited: Vec<[usize; 3]> = ones.collect();
        let mut overlaps = Vec::new();
        while !unvisited.is_empty() {
            let mut frontier = vec![unvisited.remove(0)];
            let mut is_shared = false;
            while let Some(voxel) = frontier.pop() {
                is_shared |= other.at(voxel) == 1;
                frontier
                    .extend(unvisited.extract_if(.., |next| (0..3).all(|axis| next[axis].abs_diff(voxel[axis]) < 2)));
            }
            overlaps.push(is_shared);
        }
        overlaps
    }

    #[test]
    fn components_are_those_of_a_flood_fill() {
        for (seed, shape, rarity) in [(0, [1, 30, 31], 3), (1, [7, 12, 15], 9), (2, [9, 1, 40], 4), (3, [20, 20, 1], 3)]
        {
            let mut draws = Seed::new(seed).draws();
            let [map, other] = [(); 2].map(|()| Voxels::from_fn(shape, |_| draws.below(rarity) as u8));
            let expected = naive_overlaps(&map, &other);
            assert!(expected.contains(&true) && expected.contains(&false));
            assert_eq!(overlaps(&map, &other, 1), expected, "{shape:?}");
        }
    }

    #[test]
    fn a_split_or_a_merged_lesion_is_found_and_not_false() {
        let row = |digits: &str| Voxels::from_fn([1, 1, digits.len()], |[_, _, x]| digits.as_bytes()[x] - b'0');
        let counts = LesionCounts::of(&row("1110101010000"), &row("1010111020101"), 1);
        assert_eq!(counts, LesionCounts { found: 3, missed: 1, false_positives: 2 });
    }
}
