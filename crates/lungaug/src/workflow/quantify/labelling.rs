//! The classes of a scan's voxels, from a label map or from a model.

use std::collections::BTreeMap;

use lungaug_core::Voxels;
use lungaug_io::{Reading, Scan, UNLABELLED, Unlabelled, Warning};
use lungaug_lung::Class;
use lungaug_models::{Predictor, Role};

use crate::workflow::predict::labels_of;
use crate::workflow::train::collapse_warning;
use crate::{Listener, Result};

lungaug_core::choice! {
    /// What 0 means in a label map.
    pub enum Background {
        /// It is not lung: the other labels cover the lung.
        Outside = "outside",
        /// It is healthy lung too: the other labels mark findings.
        Healthy = "healthy",
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A label map, and whether its empty slices are known to hold nothing.
    Drawn {
        is_complete: bool,
    },
    Model,
    /// A model that has seen only lung.
    LungOnlyModel,
}

pub struct Labelling {
    pub map: Voxels<'static, u8>,
    /// The classes of lung.
    pub classes: Vec<Class>,
    /// The label of what is none of them.
    pub background: u8,
    /// What that label means, where it is stated.
    pub meaning: Option<Background>,
    pub origin: Origin,
    /// The side of the cells that are counted, or 0.
    pub cells: usize,
    pub warnings: Vec<Warning>,
}

impl Labelling {
    /// A model's labels of a scan, or of a `region` of it.
    pub fn predicted(
        predictor: &mut Predictor,
        scan: &Scan,
        region: Option<&Voxels<u8>>,
        listener: Listener,
    ) -> Result<Self> {
        let mut map = labels_of(predictor, scan, region, None, listener)?;
        let (run, all) = (predictor.run(), &predictor.run().classes.classes);
        let has_outside = all.iter().any(|class| class.role == Some(Role::Outside));
        let (rest, lung): (Vec<_>, Vec<_>) = all.iter().partition(|class| match class.role {
            None => class.label == 0 && !has_outside && !run.lung_only,
            role => role == Some(Role::Outside),
        });
        let background = rest.first().map_or(run.classes.outside_label(), |class| class.label);
        for other in rest.iter().skip(1) {
            map.values_mut().iter_mut().filter(|label| **label == other.label).for_each(|label| *label = background);
        }
        let class = |class: &lungaug_models::Class| Class {
            label: class.label,
            name: class.name.clone(),
            is_disease: class.role == Some(Role::Disease),
        };
        Ok(Self {
            map,
            classes: lung.into_iter().map(class).collect(),
            background,
            meaning: has_outside.then_some(Background::Outside),
            origin: if rest.is_empty() { Origin::LungOnlyModel } else { Origin::Model },
            cells: run.mask_reading().cells,
            warnings: run.summary.collapsed_to.map(collapse_warning).into_iter().collect(),
        })
    }
    /// The scan's own labels, if it has any.
    pub fn drawn(scan: &Scan, reading: &Reading, meaning: Option<Background>) -> Result<Option<Self>> {
        let Some(mut map) = scan.sample.labels().map(|labels| labels.hard().into_owned()) else { return Ok(None) };
        let mut names: BTreeMap<u8, String> = scan.names.iter().cloned().chain(reading.names.clone()).collect();
        let (mut present, mut disease) = (map.distinct(), reading.disease.clone());
        // Pictures mark their one class in white.
        if present == [0, UNLABELLED] && reading.map.iter().all(|(_, label)| *label != UNLABELLED) {
            (map, present) = (map.map(|label| label.min(1)), vec![1]);
            disease.extend(disease.contains(&UNLABELLED).then_some(1));
            names.remove(&UNLABELLED).into_iter().for_each(|name| drop(names.insert(1, name)));
        }
        reading.settle_empty_slices(&mut map, scan.sample.frame())?;
        let is_class = |label: &u8| present.contains(label) || names.contains_key(label) || disease.contains(label);
        let class = |label: u8| Class {
            label,
            name: names.get(&label).cloned().unwrap_or_else(|| format!("label {label}")),
            is_disease: disease.contains(&label),
        };
        Ok(Some(Self {
            map,
            classes: (1..UNLABELLED).filter(is_class).map(class).collect(),
            background: 0,
            meaning,
            origin: Origin::Drawn { is_complete: reading.unlabelled == Some(Unlabelled::Background) },
            cells: reading.cells,
            warnings: Vec::new(),
        }))
    }

    /// 1 wherever there is a class of lung.
    pub fn marked(&self) -> Voxels<'static, u8> {
        let mut marks = [0; 256];
        self.classes.iter().for_each(|class| marks[usize::from(class.label)] = 1);
        self.map.map(|label| marks[usize::from(label)])
    }

    /// Clears the map outside `lungs`. What is background within them becomes a class, and what lay outside is reported.
    pub fn confine(&mut self, lungs: &Voxels<u8>) {
        let (before, mut has_background) = (self.map.histogram(), false);
        for (label, &side) in self.map.values_mut().iter_mut().zip(lungs.values()) {
            has_background |= (side != 0) & (*label == self.background);
            *label = if side == 0 { self.background } else { *label };
        }
        let after = self.map.histogram();
        for class in self.classes.iter().filter(|_| matches!(self.origin, Origin::Drawn { .. })) {
            let [before, after] = [before, after].map(|counts| counts[usize::from(class.label)] as f64);
            if after < 0.9 * before {
                let (name, percent) = (&class.name, 100.0 * (1.0 - after / before));
                let message = format!("{percent:.0}% of `{name}` lies outside the lung mask, and is not counted");
                self.warnings.push(Warning::new("labels_outside_lungs", message));
            }
        }
        if has_background {
            self.classes.insert(0, Class { label: self.background, name: "other lung".into(), is_disease: false });
        }
    }
}
