//! Runs, checkpoints, recipes and studies that are truncated, or come from a newer lungaug.

use super::{CHECKPOINT, refusals, with_checkpoint};
use crate::scratch::Scratch;

fn replace_in(scratch: &Scratch, name: &str, old: &str, new: &str) {
    let mut bytes = scratch.bytes(name);
    let start = bytes.windows(old.len()).position(|found| found == old.as_bytes()).expect(name);
    bytes.splice(start..start + old.len(), new.bytes());
    std::fs::write(scratch.path(name), bytes).unwrap();
}

#[test]
fn a_file_that_is_truncated_anywhere_is_named() {
    let scratch = with_checkpoint();
    let readers = [
        (CHECKPOINT, ["train index.csv --resume -o unfinished", "train index.csv --init unfinished -o out"]),
        ("run/weights.safetensors", ["predict run images/4.nii.gz -o out", "train index.csv --init run -o out"]),
        ("run/run.json", ["quantify images/4.nii.gz --model run -o out", "evaluate run index.csv"]),
    ];
    for (name, lines) in readers {
        let whole = scratch.bytes(name);
        for len in [0, 4, 100, whole.len() / 2, whole.len() - 1] {
            std::fs::write(scratch.path(name), &whole[..len]).unwrap();
            for message in lines.map(|line| refusals(&scratch, [line])) {
                assert!(message.contains(&format!("error: {name}: it is")) && message.contains("damaged"), "{message}");
            }
        }
        std::fs::write(scratch.path(name), whole).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_kept() {
    let scratch = with_checkpoint();
    scratch.json("compare index.csv -a flip --seeds 1 --steps 1 --set width=2 -o study");
    replace_in(&scratch, CHECKPOINT, r#"{\"format\":1"#, r#"{\"format\":3"#);
    replace_in(&scratch, "run/run.json", r#""format": 1"#, r#""format": 3, "novelty": 1"#);
    for name in ["run/recipe.toml", "study/study.toml"] {
        replace_in(&scratch, name, "format = 1", "format = 3\nnovelty = 1");
    }
    let lines = [
        "predict run images/4.nii.gz -o out",
        "lungs images/4.nii.gz --model run -o out",
        "quantify images/4.nii.gz --model run -o out",
        "train index.csv --init run -o out",
        "train index.csv --recipe run/recipe.toml -o out",
        "train index.csv --resume -o unfinished",
        "train index.csv --init unfinished -o out",
        "compare study/study.toml --merge -o study",
        "compare index.csv -a flip --seeds 1 --steps 1 --set width=2 -o study",
    ];
    insta::assert_snapshot!(refusals(&scratch, lines));
}
