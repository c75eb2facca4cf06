//! Every augmentation that is linked into the program.
//!
//! The linker drops a crate that no source names, so a program that only parses pipeline text names each one:
//! `use lungaug_spectral as _;`.

use std::sync::LazyLock;

use crate::erased::Action;
use crate::params::{Arguments, BadArgument, Param};
use crate::{Error, Result, nearest_match};

/// What a step does to a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Changes the image alone.
    Intensity,
    /// Transforms the image and its masks spatially.
    Warp,
    /// Combines two samples.
    Mix,
    /// Runs other steps.
    Group,
}

impl Kind {
    /// The kind in lower case.
    pub fn word(self) -> &'static str {
        match self {
            Self::Intensity => "intensity",
            Self::Warp => "warp",
            Self::Mix => "mix",
            Self::Group => "group",
        }
    }
}

type Build = fn(&Arguments) -> Result<Action, BadArgument>;

/// All that an augmentation declares about itself, through [`augmentation!`](crate::augmentation).
#[derive(Debug)]
pub struct Descriptor {
    /// Its name in a pipeline.
    pub name: &'static str,
    /// What it does to a sample.
    pub kind: Kind,
    /// Its parameters, without the `p` that every step takes.
    pub params: &'static [Param],
    /// Where the method was published.
    pub citation: Option<&'static str>,
    /// A pipeline that shows its effect.
    pub example: &'static str,
    /// Whether it works across slices, so that a pipeline refuses to run it on a 2D image.
    pub needs_volume: bool,
    /// Whether its defaults reorder or resample the slices of a thick stack. Other steps work within each slice.
    pub moves_slices: bool,
    /// Whether it models the scanner, so that training runs it on the scan as acquired, before any resampling.
    pub models_scanner: bool,
    doc: &'static str,
    pub(crate) build: Build,
}

inventory::collect!(Descriptor);

impl Descriptor {
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        kind: Kind,
        doc: &'static str,
        params: &'static [Param],
        build: Build,
    ) -> Self {
        Self {
            name,
            kind,
            params,
            citation: None,
            example: name,
            needs_volume: false,
            moves_slices: false,
            models_scanner: false,
            doc,
            build,
        }
    }

    /// Sets where the method was published.
    pub const fn citation(self, citation: &'static str) -> Self {
        Self { citation: Some(citation), ..self }
    }

    /// Sets a pipeline that shows the effect better than the defaults do.
    pub const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    /// Declares that the step works across slices, and cannot run on a 2D image.
    pub const fn needs_volume(self, needs_volume: bool) -> Self {
        Self { needs_volume, ..self }
    }

    /// Declares that the step's defaults reorder or resample the slices of a thick stack.
    pub const fn moves_slices(self, moves_slices: bool) -> Self {
        Self { moves_slices, ..self }
    }

    /// Declares that the step, which must change intensities only, models the scanner.
    pub const fn models_scanner(self, models_scanner: bool) -> Self {
        Self { models_scanner, ..self }
    }

    /// The doc comment's paragraphs, each on one line. The first is the summary.
    pub fn paragraphs(&self) -> Vec<String> {
        self.doc.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// The name as a class would have it: `GaussianNoise`.
    pub fn type_name(&self) -> String {
        let capitalised = |word: &str| {
            word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
        };
        self.name.split('_').map(capitalised).collect()
    }

    /// The whole explanation as plain text: what it does, its parameters, an example and its source.
    pub fn help(&self) -> String {
        let param_help = |param: &Param| {
            format!("  {}={}\n      {}\n      Takes {}.\n", param.name, param.default, param.help(), param.accepts())
        };
        let prose = self.doc.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let params: String = self.all_params().map(param_help).collect();
        let citation = self.citation.map_or(String::new(), |citation| format!("\nFrom {citation}."));
        format!("{prose}\n\n{params}\nExample: {}{citation}", self.example)
    }

    /// The parameters, with `p` last.
    pub fn all_params(&self) -> impl Iterator<Item = &'static Param> + Clone + use<> {
        self.params.iter().chain([&Param::PROBABILITY])
    }
}

// The linker's order is unspecified.
static SORTED: LazyLock<Vec<&'static Descriptor>> = LazyLock::new(|| {
    let mut all: Vec<_> = inventory::iter::<Descriptor>.into_iter().collect();
    all.sort_by_key(|descriptor| descriptor.name);
    all
});

/// Every registered augmentation, by name. Fails if two share a name.
pub fn all() -> Result<&'static [&'static Descriptor]> {
    match SORTED.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some(pair) => Err(Error::invalid(format!("two augmentations are named `{}`; rename one", pair[0].name))),
        None => Ok(&SORTED),
    }
}

/// The augmentation with this name, or an error that gives the nearest match.
pub fn find(name: &str) -> Result<&'static Descriptor> {
    let all = all()?;
    all.iter().copied().find(|descriptor| descriptor.name == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|descriptor| descriptor.name).collect();
        let remedy = match nearest_match(name, names.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if names.is_empty() => {
                "none is linked: name the crate that holds it, as in `use its_crate as _;`".into()
            }
            None => format!("choose from {}", names.join(", ")),
        };
        Error::invalid(format!("unknown augmentation `{name}`; {remedy}"))
    })
}
