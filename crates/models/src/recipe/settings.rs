use std::path::{Path, PathBuf};

use lungaug_core::nearest_match;
use lungaug_io::{Fault, ReadOptions, read_text};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{FORMAT, Recipe};
use crate::{Checkpoint, Error, Result, Run};

const AUTO: &str = include_str!("../../recipes/auto.toml");
const BUILT_IN: [(&str, &str); 3] = [
    ("auto", ""),
    ("bae", include_str!("../../recipes/bae.toml")),
    ("kayal", include_str!("../../recipes/kayal.toml")),
];
/// What is planned from the data unless it is set. These values only give each setting's type.
const PLANNED: &str =
    "augmentation = 'identity'\nnetwork = 'unet'\nwidth = 1\ndepth = 0\nzoom = 1.0\ncrop = 0\nbatch = 1\nflips = false";
const LIMITS: [&str; 3] = ["steps", "epochs", "max_seconds"];

fn built_in(text: &str) -> Table {
    text.parse().expect("the built-in recipes are TOML")
}

/// The settings that were chosen. What they leave open is taken from `auto`, or planned from the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings {
    pub(super) chosen: Table,
    /// The limits that [`set`](Self::set) has set.
    #[serde(skip)]
    own_limits: Vec<String>,
    /// The recipe's file, unless it is built in.
    #[serde(skip)]
    file: Option<PathBuf>,
    /// A fault that a file brought, which a later setting may still mend.
    #[serde(skip)]
    fault: Option<(PathBuf, String)>,
}

impl Settings {
    /// A built-in recipe by its name, or else the TOML file at this path.
    pub fn load(recipe: &str) -> Result<Self> {
        let mut settings = Self::auto();
        if let Some(choices) = Self::built_in_choices(recipe) {
            settings.chosen.extend(choices);
            return Ok(settings);
        }
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        let text = read_text(Path::new(recipe)).map_err(|fault| match fault {
            Fault::Missing => Error::file(recipe, format!("file not found; give a TOML file, or one of {names}")),
            _ => Error::file(recipe, fault.to_string()),
        })?;
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| Error::file(recipe, error.to_string()))?;
        if table.is_empty() {
            return Err(Error::file(recipe, format!("it holds no setting; add some, or give one of {names}")));
        }
        if table.get("format").and_then(Value::as_integer).is_some_and(|format| format > FORMAT.into()) {
            return Err(Error::file(recipe, "it comes from a newer lungaug; upgrade to read it"));
        }
        if let Some(base) = table.remove("base") {
            let choices = base.as_str().and_then(Self::built_in_choices);
            settings
                .chosen
                .extend(choices.ok_or_else(|| Error::file(recipe, format!("set `base` to one of {names}")))?);
        }
        table
            .into_iter()
            .try_for_each(|(key, value)| settings.set(&key, value))
            .map_err(|error| Error::file(recipe, error.to_string()))?;
        settings.lay_fault_on(Path::new(recipe));
        Ok(Self { own_limits: Vec::new(), file: Some(recipe.into()), ..settings })
    }

    /// Makes [`draft`](Self::draft) name `file` for as long as it finds the fault that the settings have now.
    pub fn lay_fault_on(&mut self, file: &Path) {
        if let Err(fault @ (Error::Setting(_) | Error::Augmentation(_))) = self.draft() {
            self.fault = Some((file.into(), fault.to_string()));
        }
    }

    /// Overrides a setting with text as it is typed: `0.5`, `adamw`, `2,3`, or any TOML value.
    pub fn set_text(&mut self, key: &str, text: &str) -> Result<()> {
        let text = text.trim();
        let value = match self.complete().get(key) {
            Some(Value::Array(_)) if !text.starts_with('[') => format!("[{text}]").parse().ok(),
            Some(Value::String(_)) if !text.starts_with(['"', '\'']) => None,
            _ => text.parse::<Value>().ok(),
        };
        self.set(key, value.unwrap_or_else(|| text.into()))
    }

    /// Overrides a setting. `names.2` is the name of label 2. The limits on a run's length that are set this way
    /// replace all of the recipe's own.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        let (known, mut changed) = (self.complete(), self.clone());
        let (key, value) = match key.split_once('.') {
            Some(("names", label)) => {
                let mut names = known["names"].as_table().cloned().unwrap_or_default();
                names.insert(label.into(), value.into());
                ("names", Value::Table(names))
            }
            _ => (key, value.into()),
        };
        if !known.contains_key(key) {
            let keys: Vec<&str> = known.keys().map(String::as_str).collect();
            let remedy = nearest_match(key, keys.clone())
                .map_or(format!("choose from {}", keys.join(", ")), |near| format!("did you mean `{near}`?"));
            return Err(Error::setting(format!("unknown setting `{key}`; {remedy}")));
        }
        if LIMITS.contains(&key) && value.as_integer() != Some(0) && value.as_float() != Some(0.0) {
            changed.own_limits.push(key.into());
            let inherited = LIMITS.into_iter().filter(|limit| !self.own_limits.iter().any(|own| own == limit));
            changed.chosen.extend(inherited.map(|limit| (limit.to_owned(), Value::Integer(0))));
        }
        changed.chosen.insert(key.into(), value.clone());
        let wrong = |error: toml::de::Error| Error::setting(format!("`{key}` cannot be {value}: {}", error.message()));
        changed.complete().try_into::<Recipe>().map_err(wrong)?;
        *self = changed;
        Ok(())
    }

    /// Changes how files are read. Names that `change` adds become the recipe's.
    pub fn edit_read_options(&mut self, change: impl FnOnce(&mut ReadOptions)) -> Result<()> {
        let mut read_options = self.unchecked()?.full_read_options();
        change(&mut read_options);
        self.set(
            "names",
            read_options
                .scheme
                .names
                .iter()
                .map(|(label, name)| (label.to_string(), name.as_str().into()))
                .collect::<Table>(),
        )?;
        self.set("reading", Value::try_from(read_options).map_err(|error| Error::setting(error.to_string()))?)
    }

    /// The first setting that differs from `earlier`, unless these are `auto` untouched and so ask for nothing.
    pub fn first_change(&self, earlier: &Self) -> Option<String> {
        let auto = Self::auto();
        let is_untouched = self.chosen.len() == auto.chosen.len() && self.unchecked().ok() == auto.unchecked().ok();
        let mut keys = self.chosen.keys().chain(earlier.chosen.keys());
        keys.find(|&key| !is_untouched && self.chosen.get(key) != earlier.chosen.get(key)).cloned()
    }

    /// The settings that are not left open.
    pub fn chosen(&self) -> &Table {
        &self.chosen
    }

    /// The files that a training with them reads, besides its data: the recipe, and the run that it starts from.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let parent = self.chosen.get("init").and_then(Value::as_str).filter(|init| !init.is_empty()).map(Path::new);
        let names = Run::FILES.into_iter().chain([Checkpoint::FILE]);
        names.filter_map(move |name| Some(parent?.join(name))).chain(self.file.clone())
    }

    fn auto() -> Self {
        Self { chosen: built_in(AUTO), own_limits: Vec::new(), file: None, fault: None }
    }

    /// What a built-in recipe sets beyond `auto`.
    pub(super) fn built_in_choices(recipe: &str) -> Option<Table> {
        BUILT_IN.iter().find(|(name, _)| name.eq_ignore_ascii_case(recipe)).map(|(_, text)| built_in(text))
    }

    fn unchecked(&self) -> Result<Recipe> {
        self.complete().try_into().map_err(|error: toml::de::Error| Error::setting(error.to_string()))
    }

    fn complete(&self) -> Table {
        built_in(PLANNED).into_iter().chain(self.chosen.clone()).collect()
    }

    /// The recipe with stand-ins for what is planned from the data, so that it can be checked before any is read.
    pub fn draft(&self) -> Result<Recipe> {
        let recipe = self.unchecked()?;
        recipe.check().map_err(|error| match &self.fault {
            Some((file, fault)) if *fault == error.to_string() => Error::file(file, fault.as_str()),
            _ => error,
        })?;
        Ok(recipe)
    }
}
