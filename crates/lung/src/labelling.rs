//! The class of each voxel of a scan, from a drawn label map or from a model.

use lungaug_core::{Class, LabelScheme, Role, Voxels, Warning};

use crate::{Error, Result};

/// A class gets a warning if the lung mask keeps less than this fraction of it.
const MIN_KEPT_FRACTION: f64 = 0.9;
/// A class of unknown role is asked about only if what lies outside the lungs is over this fraction of their volume.
const MIN_FRACTION_TO_ASK: f64 = 0.001;
/// Labels of the whole lung usually hold some consolidation that the anatomy misses, so there it takes this much.
const MIN_FRACTION_TO_ASK_OF_OUTLINE: f64 = 0.03;

lungaug_core::choice! {
    /// What 0 means in a label map.
    pub enum Background {
        /// It is not lung: the other labels cover the lung.
        Outside = "outside",
        /// It is healthy lung too: the other labels mark findings.
        Healthy = "healthy",
    }
}

/// Where the labels come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// A label map. It is complete if its empty slices are known to hold nothing.
    Drawn { is_complete: bool },
    /// A model with a class for what is not lung, or not a finding.
    Model,
    /// A model whose every class is lung, so that it has no say in the lung mask.
    LungOnlyModel,
}

/// What a [`Labelling`] needs to know of the model that predicted it.
#[derive(Clone, Copy, Debug)]
pub struct ModelClasses<'a> {
    /// The classes that it predicts.
    pub classes: &'a [Class],
    /// Whether it was trained on nothing but lung.
    pub is_lung_only: bool,
    /// The label that it leaves outside the region that it was run on.
    pub outside_label: u8,
    /// The side of the square cells that it was trained on, in pixels, if it was.
    pub cell_side: Option<usize>,
}

/// A label map on a scan's grid, and what its labels mean.
#[derive(Clone, Debug)]
pub struct Labelling {
    pub(crate) map: Voxels<'static, u8>,
    /// The classes of lung.
    pub(crate) classes: Vec<Class>,
    /// The findings outside the lung.
    pub(crate) extrapulmonary: Vec<Class>,
    /// The label of what is none of them.
    pub(crate) background: u8,
    /// What the background means, where that is stated.
    pub(crate) background_meaning: Option<Background>,
    /// The label of voxels that enter no percentage.
    pub(crate) unlabelled: u8,
    pub(crate) origin: Origin,
    /// The side of the square cells that are counted in place of voxels.
    pub(crate) cell_side: Option<usize>,
    /// The drawn labels converted to cells.
    pub(crate) cell_labels: Option<Voxels<'static, u8>>,
    pub(crate) warnings: Vec<Warning>,
}

impl Labelling {
    /// Labels that someone drew. Each label but 0 is a class of lung, unless `scheme` ignores it, puts it outside or
    /// makes it a finding outside the lung.
    pub fn drawn(mut map: Voxels<'static, u8>, scheme: &LabelScheme) -> Result<Self> {
        let present = map.distinct();
        let is_ignored = |label: u8| scheme.ignored.contains(&label);
        let is_outside = |label: u8| scheme.outside.contains(&label);
        let is_in_use = |label: u8| present.contains(&label) || scheme.describes(label);
        let classes: Vec<Class> = (1..=u8::MAX)
            .filter(|&label| is_in_use(label) && !is_ignored(label) && !is_outside(label))
            .map(|label| scheme.class(label))
            .collect();
        let unlabelled = unlabelled_marker(scheme.clone(), &classes)?;

        let replacements: [u8; 256] = std::array::from_fn(|label| match label as u8 {
            label if is_ignored(label) => unlabelled,
            label if is_outside(label) => 0,
            label => label,
        });
        if present.iter().any(|&label| replacements[usize::from(label)] != label) {
            map = map.map(|label| replacements[usize::from(label)]);
        }
        let (extrapulmonary, classes) = classes.into_iter().partition(Class::is_extrapulmonary);
        Ok(Self {
            map,
            classes,
            extrapulmonary,
            background: 0,
            background_meaning: is_outside(0).then_some(Background::Outside),
            unlabelled,
            origin: Origin::Drawn { is_complete: false },
            cell_side: None,
            cell_labels: None,
            warnings: Vec::new(),
        })
    }

    /// Labels that a model predicted. Its classes that are not lung merge into one background label.
    pub fn predicted(mut map: Voxels<'static, u8>, model: ModelClasses) -> Result<Self> {
        let mut classes = model.classes.to_vec();
        let has_outside = |classes: &[Class]| classes.iter().any(|class| class.role == Some(Role::Outside));
        let is_zero_lung = classes.iter().any(|class| class.label == 0 && class.role != Some(Role::Outside));
        if is_zero_lung && has_outside(&classes) && surrounds_slices(&map, 0) {
            // Then 0 is the background, and the classes that were said to lie outside the lung are findings there.
            for class in &mut classes {
                if class.label == 0 {
                    class.role = None;
                } else if class.role == Some(Role::Outside) {
                    class.role = Some(Role::Extrapulmonary);
                }
            }
        }
        let has_outside_class = has_outside(&classes);
        let is_background = |class: &Class| match class.role {
            Some(role) => role == Role::Outside && !class.is_extrapulmonary(),
            None => class.label == 0 && !has_outside_class && !model.is_lung_only,
        };
        let (background_classes, classes): (Vec<_>, Vec<_>) = classes.into_iter().partition(is_background);
        let (extrapulmonary, classes) = classes.into_iter().partition(Class::is_extrapulmonary);
        let background = background_classes.first().map_or(model.outside_label, |class| class.label);
        for merged in background_classes.iter().skip(1) {
            map = map.map(|label| if label == merged.label { background } else { label });
        }
        Ok(Self {
            map,
            classes,
            extrapulmonary,
            background,
            background_meaning: has_outside_class.then_some(Background::Outside),
            unlabelled: unlabelled_marker(LabelScheme::default(), model.classes)?,
            origin: if background_classes.is_empty() { Origin::LungOnlyModel } else { Origin::Model },
            cell_side: model.cell_side,
            cell_labels: None,
            warnings: Vec::new(),
        })
    }

    /// States what 0 means, which is otherwise judged from how much of the lung the other labels cover.
    pub fn set_background(&mut self, meaning: Background) {
        self.background_meaning = Some(meaning);
    }

    /// States that the empty slices of drawn labels hold nothing, so that none is taken as undrawn.
    pub fn set_complete(&mut self) {
        if let Origin::Drawn { is_complete } = &mut self.origin {
            *is_complete = true;
        }
    }

    /// Counts square cells of `side` pixels in place of voxels. `cell_labels` is [`map`](Self::map) with each pixel
    /// given its cell's label.
    pub fn set_cells(&mut self, side: usize, cell_labels: Voxels<'static, u8>) {
        self.cell_side = Some(side);
        self.cell_labels = Some(cell_labels);
    }

    /// Adds warnings about the labels, which are reported with the figures.
    pub fn add_warnings(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        self.warnings.extend(warnings);
    }

    /// Each voxel's label. Ignored labels and undrawn slices share the highest label that is no class.
    pub fn map(&self) -> &Voxels<'static, u8> {
        &self.map
    }

    pub(crate) fn is_drawn(&self) -> bool {
        matches!(self.origin, Origin::Drawn { .. })
    }

    /// Whether it has findings outside the lung, and no class of lung.
    pub(crate) fn has_only_extrapulmonary(&self) -> bool {
        self.classes.is_empty() && !self.extrapulmonary.is_empty()
    }

    /// A mask of 1 wherever there is a class of lung.
    pub(crate) fn foreground(&self) -> Voxels<'static, u8> {
        self.mask_of(&self.classes)
    }

    /// A mask of 1 wherever there is one of `classes`.
    pub(crate) fn mask_of<'a>(&self, classes: impl IntoIterator<Item = &'a Class>) -> Voxels<'static, u8> {
        let is_class = label_flags(classes);
        self.map.map(|label| is_class[usize::from(label)].into())
    }

    /// The classes that are not known to be healthy lung, by label.
    pub(crate) fn findings(&self) -> Vec<&Class> {
        let is_finding = |class: &&Class| match class.role {
            Some(Role::Normal) => class.usual_role() == Some(Role::Disease),
            Some(_) => true,
            None => class.usual_role() != Some(Role::Normal),
        };
        let mut findings: Vec<&Class> = self.classes.iter().filter(is_finding).chain(&self.extrapulmonary).collect();
        findings.sort_by_key(|class| class.label);
        findings
    }

    /// Fails if a class that nobody has said to be lung lies mostly outside `lungs`.
    pub(crate) fn check_roles(&self, lungs: &Voxels<u8>) -> Result<()> {
        let is_stated_outline = self.is_drawn() && self.background_meaning == Some(Background::Outside);
        // Where disease is stated, the other drawn labels are only presumed to be healthy lung.
        let is_unknown = |class: &&Class| {
            class.usual_role().is_none()
                && (class.role.is_none() || class.role == Some(Role::Normal) && self.is_drawn())
        };
        if is_stated_outline || !self.classes.iter().any(|class| is_unknown(&class)) {
            return Ok(());
        }
        let all = self.map.histogram();
        let inside = histogram_within(&self.map, lungs);
        let lung_voxels: usize = inside.iter().sum();
        // A class that fills much of the lungs is lung, however far a weak model lets it spread.
        let fills_lungs = |label: u8| 4 * inside[usize::from(label)] > lung_voxels;
        let is_outline = self.is_drawn() && self.classes.iter().any(|class| fills_lungs(class.label));
        let min_outside =
            if is_outline { MIN_FRACTION_TO_ASK_OF_OUTLINE } else { MIN_FRACTION_TO_ASK } * lung_voxels as f64;
        for &Class { label, ref name, .. } in self.classes.iter().filter(is_unknown) {
            let total = all[usize::from(label)];
            let outside = total - inside[usize::from(label)];
            if 2 * outside > total && outside as f64 > min_outside && !fills_lungs(label) {
                return Err(Error::UnknownRole { label, name: name.clone(), percent_outside: 100 * outside / total });
            }
        }
        Ok(())
    }

    /// Clears the classes of lung outside `lungs`. Background within them becomes the class "other lung".
    pub(crate) fn confine_to(&mut self, lungs: &Voxels<u8>) {
        let counts_before = self.map.histogram();
        let is_extrapulmonary = label_flags(&self.extrapulmonary);
        let mut has_background_in_lung = false;
        for (label, &side) in self.map.values_mut().iter_mut().zip(lungs.values()) {
            has_background_in_lung |= (side != 0) & (*label == self.background);
            let is_kept = (side != 0) | is_extrapulmonary[usize::from(*label)];
            *label = if is_kept { *label } else { self.background };
        }
        self.warn_of_lost_labels(&counts_before);
        if has_background_in_lung && !self.has_only_extrapulmonary() {
            let label = self.background;
            self.classes.insert(0, Class { label, name: "other lung".into(), role: None, members: vec![label] });
        }
    }

    fn warn_of_lost_labels(&mut self, counts_before: &[usize; 256]) {
        let counts_after = self.map.histogram();
        for class in &self.classes {
            let before = counts_before[usize::from(class.label)] as f64;
            let after = counts_after[usize::from(class.label)] as f64;
            if after < MIN_KEPT_FRACTION * before {
                let percent = 100.0 * (1.0 - after / before);
                let message = format!(
                    "{percent:.0}% of `{}` lies outside the lung mask, and is not among the regions' figures",
                    class.name
                );
                self.warnings.push(Warning::new("labels_outside_lungs", message));
            }
        }
    }
}

/// For each label, the number of its voxels in the `lungs`.
pub(crate) fn histogram_within(map: &Voxels<u8>, lungs: &Voxels<u8>) -> [usize; 256] {
    let mut counts = [0; 256];
    for (&label, _) in map.values().iter().zip(lungs.values()).filter(|(_, side)| **side != 0) {
        counts[usize::from(label)] += 1;
    }
    counts
}

/// For each label, whether it is that of one of `classes`.
fn label_flags<'a>(classes: impl IntoIterator<Item = &'a Class>) -> [bool; 256] {
    let mut flags = [false; 256];
    for class in classes {
        flags[usize::from(class.label)] = true;
    }
    flags
}

/// Whether most rows of a map start and end with `label`.
fn surrounds_slices(map: &Voxels<u8>, label: u8) -> bool {
    let rows = map.values().chunks(map.shape()[2]);
    2 * rows.clone().filter(|row| row[0] == label && row[row.len() - 1] == label).count() > rows.len()
}

/// The scheme's marker for unlabelled voxels, once it knows of every class, named or not.
fn unlabelled_marker(mut scheme: LabelScheme, classes: &[Class]) -> Result<u8> {
    scheme.names.extend(classes.iter().map(|class| (class.label, class.name.clone())));
    let marker = scheme.unlabelled_marker();
    if classes.iter().any(|class| class.label == marker) { Err(Error::TooManyLabels) } else { Ok(marker) }
}
