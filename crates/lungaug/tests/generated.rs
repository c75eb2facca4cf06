//! The catalogue and the Python stubs derive from the registry. `cargo xtask generate` rewrites them.

use std::fmt::Write;
use std::path::PathBuf;

use lungaug::core::params::{Param, ParamType};
use lungaug::core::registry::{self, Descriptor};
use lungaug::core::{Pipeline, Sample, Seed};
use lungaug::phantom::{Grid, patient};
use lungaug::report::{Sheet, Tile, View};

const PICTURE_SIDE: usize = 192;

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

fn regenerates() -> bool {
    std::env::var_os("LUNGAUG_REGENERATE").is_some()
}

/// Checks that the file has these contents, after writing them if it is being regenerated.
fn ensure(name: &str, contents: &str) {
    if regenerates() {
        std::fs::write(path(name), contents).unwrap();
    }
    assert!(
        std::fs::read_to_string(path(name)).is_ok_and(|found| found == contents),
        "{name} is stale; run `cargo xtask generate`"
    );
}

#[test]
fn the_catalogue_is_current() {
    let all = registry::all().unwrap();
    let mut page = String::from(
        "# Augmentations\n\n<!-- Written by `cargo xtask generate` from each augmentation's declaration. -->\n\n\
         [Pipelines](pipelines.md) explains the text and the units. Every step also takes `p`, the probability that it runs.\n\
         Each picture shows a synthetic scan and two draws of the example under it.\n\n| name | kind | what it does |\n|---|---|---|\n",
    );
    for step in all {
        writeln!(page, "| [`{0}`](#{0}) | {1} | {2} |", step.name, step.kind.word(), step.paragraphs()[0]).unwrap();
    }
    for step in all {
        let name = step.name;
        let prose = step.paragraphs().join("\n\n");
        writeln!(page, "\n## {name}\n\n{prose}\n\n![{name}](pictures/{name}.png)\n\n    {}", step.example).unwrap();
        if !step.params.is_empty() {
            page += "\n| parameter | default | takes | meaning |\n|---|---|---|---|\n";
        }
        for param in step.params {
            writeln!(page, "| `{}` | `{}` | {} | {} |", param.name, param.default, param.accepts(), param.help())
                .unwrap();
        }
        if let Some(citation) = step.citation {
            writeln!(page, "\nFrom {citation}.").unwrap();
        }
    }
    ensure("docs/augmentations.md", &page);
}

/// Pixels depend on the processor's rounding, so a picture is only checked to be there.
#[test]
fn each_augmentation_has_a_picture() {
    let scans = |slices| {
        [1, 3].map(|number| patient(0, number, Grid { shape: [slices, 192, 192], spacing: [1.7; 3] }).into_sample())
    };

    for step in registry::all().unwrap() {
        let file = path(&format!("docs/pictures/{}.png", step.name));
        if regenerates() {
            let pair = scans(if step.needs_volume { 15 } else { 1 });
            std::fs::create_dir_all(path("docs/pictures")).unwrap();
            std::fs::write(&file, picture(step, &pair)).unwrap();
        }
        assert!(file.exists(), "{} has no picture; run `cargo xtask generate`", step.name);
    }
}

/// A PNG of the sample and of two draws of the step's example.
fn picture(step: &Descriptor, [sample, partner]: &[Sample; 2]) -> Vec<u8> {
    let pipeline: Pipeline = step.example.parse().unwrap();
    let original = sample.scale.calibration;
    let tile = |sample: &Sample, caption: &str| {
        let slice = sample.slice(sample.frame().shape[0] / 2);
        let [water, thousand] = sample.scale.calibration.expect("a phantom is in HU");
        // A lower contrast also narrows the scale, but keeps the units, and must be seen through the original's window.
        let is_windowed = sample.scale.calibration != original && sample.scale.span() < (thousand - water);
        let view = View::Grey(if is_windowed {
            [sample.scale.floor, sample.scale.ceiling]
        } else {
            [-1.1, 0.3].map(|at| water + at * (thousand - water))
        });
        let labels = slice.labels().map(|labels| labels.hard().into_owned());
        Tile { caption: caption.into(), spacing: slice.frame().spacing, image: slice.into_parts().0, view, labels }
    };
    let mut row = vec![tile(sample, "original")];
    row.extend(pipeline.mixes().then(|| tile(partner, "partner")));
    for seed in 1..=2 {
        let result = pipeline.apply(sample.borrowed(), Some(partner), Seed::new(seed)).unwrap().sample;
        row.push(tile(&result, &format!("seed {seed}, {}", lungaug::core::Shape(result.slice(0).frame().shape))));
    }
    let names = (0..).zip(lungaug::phantom::LABEL_NAMES.map(String::from)).collect();
    Sheet { title: String::new(), rows: vec![row.into_iter().map(Some).collect()], names }.png(PICTURE_SIDE)
}

fn python_type(kind: ParamType) -> String {
    match kind {
        ParamType::Number => "float".into(),
        ParamType::Integer => "int".into(),
        ParamType::Flag => "bool".into(),
        ParamType::Range => "float | tuple[float, float]".into(),
        ParamType::Length => "float | str".into(),
        ParamType::LengthRange => "float | tuple[float, float] | str".into(),
        ParamType::Choice(words) => format!("Literal{words:?}"),
        ParamType::Optional(inner) => format!("{} | None", python_type(*inner)),
        ParamType::List(inner) => format!("{0} | Sequence[{0}]", python_type(*inner)),
        ParamType::Pair(inner) => format!("Sequence[{}]", python_type(*inner)),
        ParamType::Pipelines => "Pipeline | str | Sequence[Pipeline | str]".into(),
    }
}

#[test]
fn the_python_stubs_are_current() {
    let mut stubs = String::from(
        "# Written by `cargo xtask generate` from each augmentation's declaration.\n# fmt: off\nfrom collections.abc import Sequence\n\
         from typing import Literal\n\nfrom ._pipeline import Pipeline\n",
    );
    for step in registry::all().unwrap() {
        let (unnamed, named): (Vec<&Param>, Vec<&Param>) =
            step.all_params().partition(|param| param.kind == ParamType::Pipelines);
        let first = unnamed.first().map_or("*".into(), |param| format!("*{}: {}", param.name, python_type(param.kind)));
        let named: String =
            named.iter().map(|param| format!("        {}: {} = ...,\n", param.name, python_type(param.kind))).collect();
        let help: String = step.help().lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
        let name = step.type_name();
        let help = help.trim_start();
        write!(stubs, "\nclass {name}(Pipeline):\n    r\"\"\"{help}    \"\"\"\n    def __init__(\n        self,\n        {first},\n{named}    ) -> None: ...\n").unwrap();
        for param in step.all_params() {
            // `Pipeline.invert` keeps its name.
            let suffix = if param.name == "invert" { "_" } else { "" };
            let kind =
                if param.kind == ParamType::Pipelines { "list[Pipeline]".into() } else { python_type(param.kind) };
            writeln!(stubs, "    @property\n    def {}{suffix}(self) -> {kind}: ...", param.name).unwrap();
        }
    }
    ensure("crates/python/python/lungaug/augmentations.pyi", &stubs);
}
