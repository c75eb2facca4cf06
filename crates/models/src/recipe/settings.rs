//! The settings that a user chose, in layers: the defaults, a recipe, then overrides. Each remembers its origin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, nearest_match};
use lungaug_io::{Fault, ReadOptions, read_text};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::check::InvalidSettings;
use super::{Compute, FORMAT, Recipe};
use crate::{Checkpoint, Device, Error, NetworkKind, Result, Run};

const DEFAULTS: &str = include_str!("../../recipes/auto.toml");
/// The name of each built-in recipe, and what it sets on top of the defaults.
const BUILT_IN: [(&str, &str); 3] = [
    ("auto", ""),
    ("bae", include_str!("../../recipes/bae.toml")),
    ("kayal", include_str!("../../recipes/kayal.toml")),
];
/// Placeholders for the settings that are planned from the data unless they are set.
const PLACEHOLDERS: &str =
    "augmentation = 'identity'\nnetwork = 'unet'\nwidth = 1\ndepth = 0\nzoom = 1.0\ncrop = 0\nbatch = 1\nflips = false";
/// Placeholders for the settings that format 2 added. Each is also the setting's default.
const FORMAT_2_PLACEHOLDERS: &str = "dimensions = 0\nslice_mm = 0.0\ncrop_depth = 0\nkernel_sizes = []\npool_sizes = []\n\
                                     window = []\nflip_axes = ''\npostprocess = false\nextrapulmonary = []";
/// The limits on a run's length.
pub(super) const LIMITS: [&str; 3] = ["steps", "epochs", "max_seconds"];

fn parse_built_in(text: &str) -> Table {
    text.parse().expect("the built-in recipes are TOML")
}

pub(super) fn is_of_format_2(key: &str) -> bool {
    parse_built_in(FORMAT_2_PLACEHOLDERS).contains_key(key)
}

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is the default that every recipe starts from.
    Default,
    /// The built-in recipe of this name.
    BuiltIn(&'static str),
    /// A recipe or study file.
    File(PathBuf),
    /// A call of [`Settings::set`] or [`Settings::set_text`].
    Override,
    /// It is not set, and will be planned from the data.
    Planner,
}

/// The settings that were chosen. The others have their defaults, or are planned from the data.
///
/// A value's type is checked when it is set. Its range is checked by [`draft`](Self::draft), since an override may
/// still correct it. An error names the file that the value came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings {
    chosen: Table,
    /// The origin of each value that is no default.
    #[serde(skip)]
    origins: BTreeMap<String, Origin>,
    /// The limits that were set on top of the recipe.
    #[serde(skip)]
    overridden_limits: Vec<String>,
    #[serde(skip)]
    recipe_file: Option<PathBuf>,
    #[serde(skip)]
    compute: Compute,
}

impl Default for Settings {
    /// The recipe `auto`.
    fn default() -> Self {
        let chosen = parse_built_in(DEFAULTS);
        Self {
            chosen,
            origins: BTreeMap::new(),
            overridden_limits: Vec::new(),
            recipe_file: None,
            compute: Compute::Cpu,
        }
    }
}

impl Settings {
    /// A built-in recipe by its name (`auto`, `bae` or `kayal`), or else the TOML file at this path.
    pub fn load(recipe: &str) -> Result<Self> {
        Self::built_in(recipe).map_or_else(|| Self::from_file(Path::new(recipe)), Ok)
    }

    fn built_in(recipe: &str) -> Option<Self> {
        let (name, values) = built_in_recipe(recipe)?;
        let mut settings = Self::default();
        for (key, value) in values {
            settings.insert(&key, value, Origin::BuiltIn(name));
        }
        Some(settings)
    }

    fn from_file(path: &Path) -> Result<Self> {
        let mut table = read_recipe(path)?;
        let mut settings = match table.remove("base") {
            None => Self::default(),
            Some(base) => (base.as_str().and_then(Self::built_in))
                .ok_or_else(|| Error::file(path, format!("set `base` to one of {}", built_in_names())))?,
        };
        settings.set_from_file(table, path)?;
        settings.overridden_limits.clear();
        settings.recipe_file = Some(path.to_owned());
        Ok(settings)
    }

    /// Overrides a setting. `names.2` is the name of label 2.
    ///
    /// Setting any of `steps`, `epochs` and `max_seconds` removes the recipe's own limits.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.set_with_origin(key, value.into(), Origin::Override)
    }

    /// Overrides a setting with text as it is typed: `0.5`, `adamw`, `2,3`, or any TOML value.
    pub fn set_text(&mut self, key: &str, text: &str) -> Result<()> {
        let text = text.trim();
        let value = match self.with_placeholders().get(key) {
            Some(Value::Array(_)) if !text.starts_with('[') => format!("[{text}]").parse().ok(),
            Some(Value::String(_)) if !text.starts_with(['"', '\'']) => None,
            _ => text.parse::<Value>().ok(),
        };
        self.set(key, value.unwrap_or_else(|| text.into()))
    }

    /// Overrides settings with values that were read from `file`, which any error about them will name.
    pub fn set_from_file(&mut self, values: Table, file: &Path) -> Result<()> {
        for (key, value) in values {
            let origin = Origin::File(file.to_owned());
            self.set_with_origin(&key, value, origin).map_err(|error| Error::file(file, error.to_message()))?;
        }
        Ok(())
    }

    /// Whether the text of an augmentation is `auto`, which leaves the pipeline to the planner.
    pub fn is_auto(augmentation: &str) -> bool {
        augmentation.trim().eq_ignore_ascii_case("auto")
    }

    fn set_with_origin(&mut self, key: &str, value: Value, origin: Origin) -> Result<()> {
        if let Some(label) = key.strip_prefix("names.") {
            let mut names = self.chosen.get("names").and_then(Value::as_table).cloned().unwrap_or_default();
            names.insert(label.into(), value);
            return self.set_with_origin("names", names.into(), origin);
        }
        if key == "augmentation" && value.as_str().is_some_and(Self::is_auto) {
            self.chosen.remove(key);
            self.origins.remove(key);
            return Ok(());
        }
        self.check_value(key, &value)?;
        let is_zero = value.as_integer() == Some(0) || value.as_float() == Some(0.0);
        if LIMITS.contains(&key) && !is_zero {
            self.remove_recipe_limits(&origin);
            self.overridden_limits.push(key.into());
        }
        self.insert(key, value, origin);
        Ok(())
    }

    pub(super) fn insert(&mut self, key: &str, value: Value, origin: Origin) {
        self.chosen.insert(key.into(), value);
        self.origins.insert(key.into(), origin);
    }

    fn remove_recipe_limits(&mut self, origin: &Origin) {
        for limit in LIMITS {
            if !self.overridden_limits.iter().any(|overridden| overridden == limit) {
                self.insert(limit, Value::Integer(0), origin.clone());
            }
        }
    }

    /// Checks that the setting exists, and that the value has its type.
    fn check_value(&self, key: &str, value: &Value) -> Result<()> {
        let mut table = self.with_placeholders();
        if !table.contains_key(key) {
            let known: Vec<&str> = table.keys().map(String::as_str).collect();
            let advice = match nearest_match(key, known.iter().copied()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("choose from {}", known.join(", ")),
            };
            return Err(Error::setting(format!("unknown setting `{key}`; {advice}")));
        }
        table.insert(key.into(), value.clone());
        let recipe: Recipe = table.try_into().map_err(|error: toml::de::Error| {
            Error::setting(format!("`{key}` cannot be {value}: {}", error.message()))
        })?;
        let is_label = |text: &str| text.parse::<u8>().is_ok_and(|label| label.to_string() == text);
        match recipe.names.keys().find(|text| !is_label(text)) {
            None => Ok(()),
            Some(text) => Err(Error::setting(format!(
                "`names` has the key `{text}`; its keys are labels from 0 to 255, as in names.2=infection"
            ))),
        }
    }

    /// Changes how files are read. Label names that `change` adds become the recipe's.
    pub fn edit_read_options(&mut self, change: impl FnOnce(&mut ReadOptions)) -> Result<()> {
        let mut read_options = self.unchecked_recipe()?.full_read_options();
        change(&mut read_options);
        let names = &read_options.scheme.names;
        let names: Table = names.iter().map(|(label, name)| (label.to_string(), name.as_str().into())).collect();
        self.set("names", names)?;
        let reading = Value::try_from(read_options).map_err(|error| Error::setting(error.to_string()))?;
        self.set("reading", reading)
    }

    /// These settings, to be planned for an open [`Hardware`](crate::Hardware)'s device and not for the CPU.
    pub fn for_device(&self, device: Device) -> Self {
        Self { compute: device.into(), ..self.clone() }
    }

    pub(super) fn compute(&self) -> Compute {
        self.compute
    }

    /// Gives the settings of format 2 that are not set their defaults, so that the planner chooses none of them.
    pub fn plan_as_format_1(&mut self) {
        for (key, value) in parse_built_in(FORMAT_2_PLACEHOLDERS) {
            self.chosen.entry(key).or_insert(value);
        }
    }

    /// Whether the planner is to choose a setting.
    ///
    /// A paper's recipe, and one that a run saved, are complete: the keys of format 2 that they omit have their defaults.
    pub(super) fn is_planned(&self, key: &str) -> bool {
        let follows_paper = self.chosen.get("paper").and_then(Value::as_str).is_some_and(|paper| !paper.is_empty());
        let is_saved =
            parse_built_in(PLACEHOLDERS).keys().all(|key| key == "augmentation" || self.chosen.contains_key(key));
        self.origin(key) == Origin::Planner && !(is_of_format_2(key) && (follows_paper || is_saved))
    }

    /// A setting in their `draft` that only a 2D network can follow, in words.
    pub(super) fn setting_for_slices(&self, draft: &Recipe) -> Option<&'static str> {
        let settings = [
            (draft.network == NetworkKind::FusionNet, "FusionNet"),
            (draft.copies.is_some(), "`copies`"),
            (draft.closing.is_some(), "`closing`"),
            (draft.crop.is_none() && !self.is_planned("crop"), "a `crop` of 0"),
        ];
        settings.into_iter().find_map(|(is_set, name)| is_set.then_some(name))
    }

    /// Where the value of a setting came from.
    pub fn origin(&self, key: &str) -> Origin {
        match self.origins.get(key) {
            Some(origin) => origin.clone(),
            None if self.chosen.contains_key(key) => Origin::Default,
            None => Origin::Planner,
        }
    }

    /// The key of the first setting that differs from `earlier`. Plain defaults ask for nothing, so they never differ.
    pub fn first_change(&self, earlier: &Self) -> Option<String> {
        let defaults = Self::default();
        let has_same_keys = self.chosen.len() == defaults.chosen.len();
        if has_same_keys && self.unchecked_recipe().ok() == defaults.unchecked_recipe().ok() {
            return None;
        }
        let mut keys = self.chosen.keys().chain(earlier.chosen.keys());
        keys.find(|&key| self.chosen.get(key) != earlier.chosen.get(key)).cloned()
    }

    /// All settings that are not left to the planner.
    pub fn chosen(&self) -> &Table {
        &self.chosen
    }

    /// The files that a training reads besides its data: the recipe, and those of the run that it fine-tunes.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.recipe_file.clone());
        if let Some(parent) = self.unchecked_recipe().ok().and_then(|recipe| recipe.init) {
            files.extend(Run::FILES.map(|name| parent.join(name)));
            files.push(parent.join(Checkpoint::FILE));
        }
        files
    }

    /// The validated recipe, with placeholders for what is planned from the data. It needs no data to be read.
    pub fn draft(&self) -> Result<Recipe> {
        let recipe = self.unchecked_recipe()?;
        recipe.check().map_err(|InvalidSettings { keys, error }| self.locate_error(&keys, *error))?;
        Ok(recipe)
    }

    /// Names the file that set any of these keys, unless an override has a part in the error.
    pub(super) fn locate_error(&self, keys: &[&str], error: Error) -> Error {
        let mut file = None;
        for key in keys {
            match self.origin(key) {
                Origin::Override => return error,
                Origin::File(path) => file = file.or(Some(path)),
                Origin::Default | Origin::BuiltIn(_) | Origin::Planner => {}
            }
        }
        match file {
            Some(file) => Error::file(file, error.to_message()),
            None => error,
        }
    }

    fn unchecked_recipe(&self) -> Result<Recipe> {
        self.with_placeholders().try_into().map_err(|error: toml::de::Error| Error::setting(error.to_string()))
    }

    fn with_placeholders(&self) -> Table {
        let mut table = parse_built_in(PLACEHOLDERS);
        table.extend(parse_built_in(FORMAT_2_PLACEHOLDERS));
        table.extend(self.chosen.clone());
        table
    }
}

/// A built-in recipe's own spelling of its name, and what it sets on top of the defaults.
pub(super) fn built_in_recipe(name: &str) -> Option<(&'static str, Table)> {
    let (name, text) = BUILT_IN.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some((name, parse_built_in(text)))
}

fn built_in_names() -> String {
    BUILT_IN.map(|(name, _)| name).join(", ")
}

fn read_recipe(path: &Path) -> Result<Table> {
    let names = built_in_names();
    let text = read_text(path).map_err(|fault| match fault {
        Fault::Missing => Error::file(path, format!("file not found; give a TOML file, or one of {names}")),
        _ => Error::file(path, fault.to_message()),
    })?;
    let table: Table = text.parse().map_err(|error: toml::de::Error| Error::file(path, error.to_string()))?;
    if table.is_empty() {
        return Err(Error::file(path, format!("it holds no setting; add some, or give one of {names}")));
    }
    if table.get("format").and_then(Value::as_integer).is_some_and(|format| format > FORMAT.into()) {
        return Err(Error::file(path, "it comes from a newer lungaug; upgrade to read it"));
    }
    if let Some(key) = table.keys().find(|key| *key != "base" && key.eq_ignore_ascii_case("base")) {
        return Err(Error::file(path, format!("unknown setting `{key}`; did you mean `base`?")));
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(text: &str) -> Result<Settings> {
        let mut settings = Settings::load("bae")?;
        settings.set_from_file(text.parse().unwrap(), Path::new("mine.toml"))?;
        Ok(settings)
    }

    #[test]
    fn each_value_remembers_its_origin() {
        let mut settings = with_file("depth = 1").unwrap();
        settings.set("batch", 2).unwrap();
        assert_eq!(settings.origin("seed"), Origin::Default);
        assert_eq!(settings.origin("width"), Origin::BuiltIn("bae"));
        assert_eq!(settings.origin("depth"), Origin::File("mine.toml".into()));
        assert_eq!(settings.origin("batch"), Origin::Override);
        assert_eq!(settings.origin("crop"), Origin::Planner);
    }

    #[test]
    fn an_error_names_the_file_only_while_the_bad_value_is_the_file_s() {
        let mut settings = with_file("balance = 2").unwrap();
        assert!(matches!(settings.draft(), Err(Error::File { path, .. }) if path == Path::new("mine.toml")));
        settings.set("balance", 2).unwrap();
        assert!(matches!(settings.draft(), Err(Error::Setting(_))));
        settings.set("balance", 0.5).unwrap();
        assert_eq!(settings.draft().unwrap().balance, 0.5);
    }

    #[test]
    fn a_mistyped_key_or_number_is_refused_by_name() {
        let slips = [
            ("Steps = 10", "did you mean `steps`"),
            ("steps = 10.0", "`steps` cannot be 10.0"),
            ("steps = '10'", "`steps` cannot be \"10\""),
            ("names = { two = 'lesion' }", "the key `two`"),
        ];
        for (text, expected) in slips {
            let message = with_file(text).unwrap_err().to_string();
            assert!(message.starts_with("mine.toml: ") && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn every_built_in_recipe_is_valid_and_stores_none_as_zero() {
        for (name, _) in BUILT_IN {
            let recipe = Settings::load(name).unwrap().draft().unwrap();
            assert!(recipe.init.is_none() && recipe.max_seconds.is_none());
            let json = serde_json::to_string(&recipe).unwrap();
            assert!(json.contains(r#""init":"""#) && json.contains(r#""max_seconds":0.0"#), "{json}");
        }
    }
}
