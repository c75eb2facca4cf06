//! Recipes, studies and descriptions as editors save them, and as people mistype them.

use serde_json::json;

use crate::scratch::Scratch;

const RECIPE: &str = "steps = 1\nwidth = 2\n[names]\n2 = 'verre dépoli'\n";
const STUDY: &str = "dataset = 'index.csv'\nseeds = 3\narms = [{ augmentation = 'flip' }]\n[settings]\nsteps = 1\n";

/// As Notepad saves it, and as PowerShell does.
fn from_windows(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}

#[test]
fn files_from_windows_read_the_same() {
    let scratch = Scratch::with_cohort();
    scratch.write_text("recipe.toml", RECIPE);
    scratch.json("train index.csv --recipe recipe.toml -o plain");
    let scores = scratch.json("evaluate plain index.csv");
    for (name, text) in
        [("recipe.toml", RECIPE), ("study.toml", STUDY), ("plain/run.json", &scratch.text("plain/run.json"))]
    {
        for bytes in from_windows(text) {
            std::fs::write(scratch.path(name), bytes).unwrap();
            match name {
                "recipe.toml" => {
                    scratch.json("train index.csv --recipe recipe.toml --force -o run");
                    assert_eq!(scratch.text("run/recipe.toml"), scratch.text("plain/recipe.toml"));
                }
                "study.toml" => assert_eq!(scratch.json("compare study.toml --dry-run -o study")["runs"], 6),
                _ => assert_eq!(scratch.json("evaluate plain index.csv"), scores),
            }
        }
    }
}

#[test]
fn a_description_s_labels_may_be_written_as_any_whole_number() {
    let scratch = Scratch::with_cohort();
    scratch.write_text("dataset.json", r#"{"labels": {"outside": 0, "normal": "1", "fibrosis": 2.0}}"#);
    let labels = &scratch.json("inspect index.csv")["labels"];
    assert_eq!([0, 1, 2].map(|label| &labels[label]["name"]), ["outside", "normal", "fibrosis"]);
}

#[test]
fn a_description_from_windows_is_carried_into_an_augmented_data_set() {
    let scratch = Scratch::with_cohort();
    std::fs::create_dir(scratch.path("data")).unwrap();
    for folder in ["images", "labels"] {
        std::fs::rename(scratch.path(folder), scratch.path(&format!("data/{folder}Tr"))).unwrap();
    }
    let pair = |n| json!({"image": format!("./imagesTr/{n}.nii.gz"), "label": format!("./labelsTr/{n}.nii.gz")});
    let description = json!({"licence": "CC BY", "training": Vec::from_iter((0..5).map(pair))});
    for bytes in from_windows(&format!("{description:#}")) {
        std::fs::write(scratch.path("data/dataset.json"), bytes).unwrap();
        scratch.json("augment data -a flip --force -o more");
        assert!(scratch.text("more/dataset.json").contains(r#""licence": "CC BY""#));
    }
}

#[test]
fn a_slip_is_named() {
    let scratch = Scratch::with_cohort();
    let index = scratch.text("index.csv");
    let slips = [
        ("train index.csv --recipe", "key.toml", RECIPE.replace("width", "widht")),
        ("train index.csv --recipe", "table.toml", format!("{RECIPE}[reading]\ncels = 20\n")),
        ("train index.csv --recipe", "semicolon.toml", RECIPE.replace("= 1", "= 1;")),
        ("train index.csv --recipe", "comma.toml", format!("learning_rate = 0,01\n{RECIPE}")),
        ("train index.csv --recipe", "range.toml", format!("balance = 2\n{RECIPE}")),
        ("compare", "step.toml", STUDY.replace("flip", "flipp")),
        ("compare", "bound.toml", STUDY.replace("steps", "balance = 2\nsteps")),
        ("compare", "arm.toml", STUDY.replace("augmentation", "augmentaton")),
        ("compare", "setting.toml", STUDY.replace("steps", "stesp")),
        ("train", "split.csv", index.replace(',', ";").replace("split", "spilt")),
        ("train", "label.csv", index.replace("label,", "lable,")),
        ("train", "image.csv", index.replace("image,", "imgae,")),
    ];
    let mut messages = slips
        .map(|(command, name, text)| {
            scratch.write_text(name, &text);
            scratch.failure(&format!("{command} {name} -o out"))
        })
        .to_vec();
    std::fs::write(scratch.path("latin.toml"), b"[names]\n2 = 'd\xe9poli'\n").unwrap();
    let others = ["train index.csv --recipe latin.toml", "train index.csv --recipe kayel", "compare absent.toml"];
    messages.extend(others.map(|line| scratch.failure(&format!("{line} -o out"))));
    insta::assert_snapshot!(messages.join("\n"));
}
