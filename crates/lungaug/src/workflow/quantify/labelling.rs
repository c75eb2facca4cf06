//! The classes of a scan's voxels, from a label map or from a model.

use lungaug_core::{Class, Role, Voxels};
use lungaug_io::{ReadOptions, Scan, Unlabelled, Warning};
use lungaug_models::Predictor;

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
        Ok(Self {
            map,
            classes: lung.into_iter().cloned().collect(),
            background,
            meaning: has_outside.then_some(Background::Outside),
            origin: if rest.is_empty() { Origin::LungOnlyModel } else { Origin::Model },
            cells: run.mask_read_options().cells,
            warnings: run.summary.collapsed_to.map(collapse_warning).into_iter().collect(),
        })
    }
    /// The scan's own labels, if it has any.
    pub fn drawn(scan: &Scan, read_options: &ReadOptions, meaning: Option<Background>) -> Result<Option<Self>> {
        let Some(mut map) = scan.sample.labels().map(|labels| labels.hard().into_owned()) else { return Ok(None) };
        let mut read_options = read_options.clone();
        read_options.scheme.names = scan.names.iter().cloned().chain(read_options.scheme.names).collect();
        let (scheme, warnings) = lungaug_dataset::resolve_labels(&mut map, scan.sample.frame(), &read_options)?;
        let present = map.distinct();
        let is_class =
            |label: &u8| (present.contains(label) || scheme.describes(*label)) && !scheme.ignored.contains(label);
        Ok(Some(Self {
            map,
            classes: (1..=u8::MAX).filter(is_class).map(|label| scheme.class(label)).collect(),
            background: 0,
            meaning,
            origin: Origin::Drawn { is_complete: read_options.unlabelled == Some(Unlabelled::Background) },
            cells: read_options.cells,
            warnings,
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
            self.classes.insert(
                0,
                Class { label: self.background, name: "other lung".into(), role: None, members: vec![self.background] },
            );
        }
    }
}
