//! Validates a recipe's values, alone and against each other.

use super::{AXIS_NAMES, Recipe, Task};
use crate::Error;

/// An error in a recipe, with the keys of the settings that cause it.
pub(super) struct InvalidSettings {
    pub keys: Vec<&'static str>,
    pub error: Box<Error>,
}

type Checked = Result<(), InvalidSettings>;

fn invalid(keys: &[&'static str], message: impl Into<String>) -> Checked {
    Err(InvalidSettings { keys: keys.to_vec(), error: Box::new(Error::setting(message.into())) })
}

impl Recipe {
    pub(super) fn check(&self) -> Checked {
        self.check_ranges()?;
        self.check_roles()?;
        if self.dimensions.is_some_and(|dimensions| !(2..=3).contains(&dimensions)) {
            return invalid(&["dimensions"], "a network is 2D or 3D; set `dimensions` to 2 or 3");
        }
        let is_window =
            matches!(self.window[..], [low, high] if (low as f32) < high as f32 && low >= -1e9 && high <= 1e9);
        if !self.window.is_empty() && !is_window {
            let message = format!("`window` is {:?}; give a lower and a higher value, such as -400,300", self.window);
            return invalid(&["window"], message);
        }
        if let Some(axes) = self.flip_axes.as_ref().filter(|axes| !axes.chars().all(|name| AXIS_NAMES.contains(&name)))
        {
            return invalid(&["flip_axes"], format!("`flip_axes` is {axes:?}; give some of the letters z, y and x"));
        }
        if self.steps.is_none() && self.epochs.is_none() && self.max_seconds.is_none() {
            let message = "training would never end; set `steps`, `epochs` or `max_seconds`";
            return invalid(&["steps", "epochs", "max_seconds"], message);
        }
        if self.closing.is_some() && self.task != Task::Binary {
            let message = "`closing` fills holes in a binary prediction; set `task` to \"binary\", or `closing` to 0";
            return invalid(&["closing", "task"], message);
        }
        self.pipeline().map_err(|error| InvalidSettings { keys: vec!["augmentation"], error: Box::new(error) })?;
        Ok(())
    }

    fn check_ranges(&self) -> Checked {
        let count = |setting: Option<usize>| setting.unwrap_or(0) as f64;
        let ranges = [
            ("zoom", self.zoom, 0.01..=8.0),
            ("crop", count(self.crop), 0.0..=4096.0),
            ("crop_depth", count(self.crop_depth), 0.0..=4096.0),
            ("slice_mm", self.slice_mm.unwrap_or(0.0), 0.0..=100.0),
            ("batch", self.batch as f64, 1.0..=4096.0),
            ("copies", count(self.copies), 0.0..=1000.0),
            ("balance", self.balance, 0.0..=1.0),
            ("rois_per_class", count(self.rois_per_class), 0.0..=100_000.0),
            ("roi_size", self.roi_size as f64, 4.0..=512.0),
            ("average", self.average.unwrap_or(0.0), 0.0..=1.0),
            ("checkpoint_seconds", self.checkpoint_seconds, 0.0..=1e8),
            ("learning_rate", self.learning_rate, 1e-12..=100.0),
            ("weight_decay", self.weight_decay, 0.0..=10.0),
            ("max_seconds", self.max_seconds.unwrap_or(0.0), 0.0..=1e8),
            ("min_improvement", self.min_improvement, 0.0..=100.0),
            ("closing", count(self.closing), 0.0..=99.0),
            ("memory_gb", self.memory_gb, 0.0001..=1e6),
        ];
        for (key, value, range) in ranges {
            if !range.contains(&value) {
                return invalid(
                    &[key],
                    format!("`{key}` is {value}; set it from {} to {}", range.start(), range.end()),
                );
            }
        }
        Ok(())
    }

    /// A label has at most one role.
    fn check_roles(&self) -> Checked {
        // A finding outside the lung may be disease too.
        let extrapulmonary =
            self.extrapulmonary.iter().copied().filter(|label| !self.disease.contains(label)).collect();
        let roles = [
            ("disease", &self.disease),
            ("extrapulmonary", &extrapulmonary),
            ("outside", &self.outside),
            ("ignore", &self.ignore),
        ];
        for label in roles.iter().flat_map(|(_, labels)| *labels) {
            let keys: Vec<&str> =
                roles.iter().filter(|(_, labels)| labels.contains(label)).map(|(key, _)| *key).collect();
            if keys.len() > 1 {
                return invalid(
                    &keys,
                    format!("label {label} is in both `{}` and `{}`; keep it in one", keys[0], keys[1]),
                );
            }
        }
        Ok(())
    }
}
