//! From the logits of a slice to its labels, for one network or for an ensemble.

use lungaug_core::{Voxels, morphology};

use crate::Run;
use crate::batch::{most_likely, probabilities};
use crate::ensemble::matching_class;

/// The prediction for one slice, on the slice's own grid.
pub struct SlicePrediction {
    /// Each pixel's label.
    pub labels: Vec<u8>,
    /// For each class, each pixel's probability. Empty unless asked for.
    pub probabilities: Vec<Vec<f32>>,
    /// For each pixel, the percentage of the members that prefer another class. Empty unless asked for.
    pub disagreement: Vec<u8>,
}

/// Labels the slices of one scan.
pub struct SliceLabeller<'a> {
    pub run: &'a Run,
    /// The shape of a slice.
    pub shape: [usize; 3],
    pub with_probabilities: bool,
    pub with_disagreement: bool,
}

impl SliceLabeller<'_> {
    /// The argmax, the run's morphological closing, and the region. `logits` gives each member's in turn.
    pub fn label(&self, logits: impl Iterator<Item = Vec<Vec<f32>>>, region: Option<Voxels<u8>>) -> SlicePrediction {
        let Self { run, shape, .. } = *self;
        let Votes { mut classes, mut probabilities, mut disagreement } = self.vote(logits);
        if run.closing > 1 {
            let foreground = Voxels::new(shape, classes).map(|class| class > 0);
            classes = morphology::close(&foreground, run.closing).map(u8::from).into_vec();
        }
        let mut labels: Vec<u8> =
            classes.into_iter().map(|class| run.classes.classes[usize::from(class)].label).collect();
        if let Some(region) = region {
            fill_outside(&mut labels, &region, run.classes.outside_label());
            fill_outside(&mut disagreement, &region, 0);
            for plane in &mut probabilities {
                fill_outside(plane, &region, 0.0);
            }
        }
        SlicePrediction { labels, probabilities, disagreement }
    }

    fn vote(&self, mut logits: impl Iterator<Item = Vec<Vec<f32>>>) -> Votes {
        if self.run.is_ensemble() {
            return self.average(logits);
        }
        // The softmax does not change the argmax, so it can be saved.
        let logits = logits.next().expect("a run is its own member");
        let probabilities = if self.with_probabilities { probabilities(&logits) } else { Vec::new() };
        Votes { classes: most_likely(&logits), probabilities, disagreement: Vec::new() }
    }

    /// Averages the members' probabilities. A member gives 0 to a class that it does not have.
    fn average(&self, logits: impl Iterator<Item = Vec<Vec<f32>>>) -> Votes {
        let members = self.run.members();
        let all_classes = &self.run.classes.classes;
        let weight = (members.len() as f32).recip();
        let mut means = vec![vec![0.0; self.shape.iter().product()]; all_classes.len()];
        let mut choices: Vec<Vec<u8>> = Vec::new();
        for (member, logits) in members.iter().zip(logits) {
            let index_of = |class| matching_class(all_classes, class).expect("an ensemble has its members' classes");
            let indices: Vec<usize> = member.classes.classes.iter().map(index_of).collect();
            for (&index, plane) in indices.iter().zip(probabilities(&logits)) {
                for (mean, probability) in means[index].iter_mut().zip(plane) {
                    *mean += weight * probability;
                }
            }
            if self.with_disagreement {
                choices.push(most_likely(&logits).into_iter().map(|class| indices[usize::from(class)] as u8).collect());
            }
        }
        let classes = most_likely(&means);
        let disagreement = if self.with_disagreement { percent_differing(&choices, &classes) } else { Vec::new() };
        Votes { classes, probabilities: if self.with_probabilities { means } else { Vec::new() }, disagreement }
    }
}

/// A slice's most likely class indices, and the maps that were asked for.
struct Votes {
    classes: Vec<u8>,
    probabilities: Vec<Vec<f32>>,
    disagreement: Vec<u8>,
}

/// For each pixel, the percentage of `choices` that differ from `classes`. It is rounded up, so 0 means none.
fn percent_differing(choices: &[Vec<u8>], classes: &[u8]) -> Vec<u8> {
    let mut counts = vec![0u8; classes.len()];
    for choice in choices {
        for ((count, own), class) in counts.iter_mut().zip(choice).zip(classes) {
            *count += u8::from(own != class);
        }
    }
    let percentages: Vec<u8> = (0..=choices.len()).map(|count| (100 * count).div_ceil(choices.len()) as u8).collect();
    counts.into_iter().map(|count| percentages[usize::from(count)]).collect()
}

fn fill_outside<T: Copy>(values: &mut [T], region: &Voxels<u8>, fill: T) {
    for (value, &inside) in values.iter_mut().zip(region.values()) {
        *value = if inside == 0 { fill } else { *value };
    }
}
