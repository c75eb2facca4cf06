//! Splits a pipeline into the steps that model the scanner and the others, so that a resampling can come between.

use super::{Pipeline, Record, Step, StepRecord};
use crate::Frame;
use crate::erased::Action;
use crate::params::{Range, Unit, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Scanner,
    AfterScanner,
}

impl Stage {
    /// A group runs in both stages, since its branches may hold steps of either.
    pub fn includes(self, step: &Step) -> bool {
        matches!(step.action, Action::Group(_)) || step.descriptor.models_scanner == (self == Self::Scanner)
    }
}

impl Pipeline {
    /// This pipeline with all steps switched off but those that [model the
    /// scanner](crate::registry::Descriptor::models_scanner), or `None` if it has none.
    ///
    /// Given the same seed, it and [`without_scanner_steps`](Self::without_scanner_steps) draw what the whole pipeline
    /// would, and take the same branches. Both keep its text.
    pub fn scanner_steps(&self) -> Option<Self> {
        let has_any = self.steps_at_any_depth().iter().any(|step| step.descriptor.models_scanner);
        has_any.then(|| Self { stage: Some(Stage::Scanner), ..self.clone() })
    }

    /// This pipeline with the steps that model the scanner switched off.
    pub fn without_scanner_steps(&self) -> Self {
        Self { stage: Some(Stage::AfterScanner), ..self.clone() }
    }

    /// How many slices to either side of its own a voxel may depend on, through the steps that need a volume. It is
    /// half the longest length among their parameters.
    pub fn reach_across_slices(&self, frame: Frame) -> usize {
        let steps = self.steps_at_any_depth().into_iter().filter(|step| step.descriptor.needs_volume);
        let slices = |value: &Value| {
            let (Value::Number(length, unit) | Value::Range(Range { high: length, .. }, unit)) = *value else {
                return 0;
            };
            let spacing = frame.spacing.filter(|_| unit == Unit::Millimetres).unwrap_or(frame.aspect());
            (length / spacing[frame.slice_axis()] / 2.0).ceil() as usize
        };
        steps.flat_map(|step| &step.arguments.0).map(|argument| slices(&argument.value)).max().unwrap_or(0)
    }

    pub(super) fn steps_at_any_depth(&self) -> Vec<&Step> {
        let mut steps = Vec::new();
        for step in self.steps.iter() {
            steps.push(step);
            if let Action::Group(group) = &step.action {
                steps.extend(group.branches().iter().flat_map(Self::steps_at_any_depth));
            }
        }
        steps
    }
}

impl Record {
    /// Whether any step ran, other than a group.
    pub fn has_applied_steps(&self) -> bool {
        fn any_applied(steps: &[StepRecord]) -> bool {
            steps.iter().any(|step| step.applied && (step.steps.is_empty() || any_applied(&step.steps)))
        }
        any_applied(&self.steps)
    }
}
