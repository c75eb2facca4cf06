//! Segmentations with named segments, which may overlap, and how they become one label map.

use std::ops::Range;

use lungaug_core::{Remedy, Shape, Voxels, same_name};
use serde::Serialize;

use crate::error::Fault;
use crate::raw::zeroed;
use crate::read_options::ReadOptions;

/// A named part of a segmentation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Segment {
    /// Its name.
    pub name: String,
    /// Its value in its layer.
    pub label: u8,
    /// Its layer, from 0. Segments of different layers may overlap.
    pub layer: usize,
}

impl ReadOptions {
    /// These options with a label for each of `segments`. A segment keeps its own value where that is free.
    pub fn naming(&self, segments: &[Segment]) -> Result<Self, Fault> {
        let mut read_options = self.clone();
        let mut ordered: Vec<_> = segments.iter().collect();
        ordered.sort_by_key(|segment| segment.layer);
        read_options.adopt(ordered.into_iter().map(|segment| (Some(segment.label), segment.name.as_str())))?;
        Ok(read_options)
    }
}

/// The layers of a segmentation, as its segments are drawn into them.
pub struct Layers {
    shape: [usize; 3],
    layers: Vec<Vec<u8>>,
}

impl Layers {
    pub fn new(shape: [usize; 3]) -> Result<Self, Fault> {
        Ok(Self { shape, layers: vec![zeroed(shape)?] })
    }

    /// Draws [`runs`] into the first layer in which they overlap no other segment, and gives that layer's number.
    pub fn add(&mut self, label: u8, runs: &[Range<usize>]) -> Result<usize, Fault> {
        let is_free = |layer: &Vec<u8>| runs.iter().all(|run| layer[run.clone()].iter().max() <= Some(&0));
        let number = self.layers.iter().position(is_free).unwrap_or(self.layers.len());
        if number == self.layers.len() {
            let [depth, height, width] = self.shape;
            Shape([depth * (number + 1), height, width]).checked_len()?;
            self.layers.push(zeroed(self.shape)?);
        }
        for run in runs {
            self.layers[number][run.clone()].fill(label);
        }
        Ok(number)
    }

    pub fn into_voxels(self) -> Vec<Voxels<'static, u8>> {
        self.layers.into_iter().map(|layer| Voxels::new(self.shape, layer)).collect()
    }
}

/// The ranges of consecutive values that are set, as indices that count from `first`.
pub fn runs<T: Copy>(values: &[T], first: usize, is_set: impl Fn(T) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        // Most values are not set, and a block without an early exit is tested in SIMD.
        let is_empty = |block: &&[T; 32]| !block.iter().fold(false, |any, &value| any | is_set(value));
        end += 32 * values[end..].as_chunks().0.iter().take_while(is_empty).count();
        let start = end + values[end..].iter().position(|&value| is_set(value))?;
        end = start + values[start..].iter().take_while(|&&value| is_set(value)).count();
        Some(first + start..first + end)
    })
}

/// One label map from the layers of a segmentation. Where segments overlap, the options' priority says which wins.
pub fn merge_segments(
    layers: &[Voxels<u8>],
    segments: &[Segment],
    read_options: &ReadOptions,
) -> Result<Voxels<'static, u8>, Fault> {
    let read_options = read_options.naming(segments)?;
    let mut ranks = [usize::MAX; 256];
    for (rank, name) in read_options.priority.iter().enumerate().rev() {
        if let Some(label) = read_options.scheme.label_of(name) {
            ranks[usize::from(label)] = rank;
        }
    }
    // For each layer and value, its label. A value that no segment names is not part of the segmentation.
    let mut tables = vec![[0; 256]; layers.len()];
    for segment in segments.iter().filter(|segment| segment.layer < layers.len()) {
        tables[segment.layer][usize::from(segment.label)] = read_options.scheme.label_of(&segment.name).unwrap_or(0);
    }

    let mut merged = layers[0].map(|value| tables[0][usize::from(value)]);
    // Ties are settled last, since a third segment may win over both.
    let mut ties = Vec::new();
    for (layer, table) in layers.iter().zip(&tables).skip(1) {
        for (index, (held, &value)) in merged.values_mut().iter_mut().zip(layer.values()).enumerate() {
            let label = table[usize::from(value)];
            let held_rank = ranks[usize::from(*held)];
            let rank = ranks[usize::from(label)];
            if label != 0 && (*held == 0 || rank < held_rank) {
                *held = label;
            } else if label != 0 && label != *held && rank == held_rank {
                ties.push(Tie { index: index as u32, held: *held, other: label });
            }
        }
    }
    match ties.into_iter().find(|tie| merged.values()[tie.index as usize] == tie.held) {
        Some(tie) => Err(overlap_fault(&tie, segments, &read_options)),
        None => Ok(merged),
    }
}

/// A voxel that two labels of equal priority claim.
struct Tie {
    index: u32,
    held: u8,
    other: u8,
}

fn overlap_fault(tie: &Tie, segments: &[Segment], read_options: &ReadOptions) -> Fault {
    let first = &read_options.scheme.names[&tie.held];
    let second = &read_options.scheme.names[&tie.other];
    let is_unknown = |name: &&String| !segments.iter().any(|segment| same_name(&segment.name, name));
    let unknown = read_options.priority.iter().find(is_unknown);
    let hint = unknown.map_or(String::new(), |name| format!(" (it has no segment `{name}`)"));
    Fault::with_remedy(
        format!("the segments `{first}` and `{second}` overlap; say which has priority{hint}"),
        Remedy::RankSegments([second.clone(), first.clone()]),
    )
}
