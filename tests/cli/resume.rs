//! Checkpoints, and what starts from them.

use lungaug::models::Checkpoint;

use crate::scratch::{Scratch, kill, wait_until};

const SETTINGS: &str = "--steps 120 --seed 3 --set width=4 --set batch=2 --set average=0.9 --set checkpoint_seconds=0";

/// Kills the command, as `kill -9` does, once its checkpoint has passed a step.
fn kill_after(scratch: &Scratch, line: &str, step: usize) {
    let mut child = scratch.start(line);
    let path = scratch.path("run").join(Checkpoint::FILE);
    wait_until(&mut child, || Checkpoint::open(&path).is_ok_and(|checkpoint| checkpoint.steps() >= step));
    kill(child);
}

#[test]
fn a_killed_run_goes_on_to_the_weights_of_an_unbroken_one() {
    for keep in ["last", "best"] {
        let scratch = Scratch::with_cohort();
        let line = format!("train index.csv {SETTINGS} --set keep={keep}");
        let unbroken = scratch.json(&format!("{line} -o unbroken"));
        kill_after(&scratch, &format!("{line} -o run"), 5);
        kill_after(&scratch, &format!("{line} --resume --threads 1 -o run"), 40);
        let resumed = scratch.json("train index.csv --resume -o run");
        assert!(resumed["resumed_from"].as_u64().unwrap() >= 40);
        assert!(scratch.bytes("run/weights.safetensors") == scratch.bytes("unbroken/weights.safetensors"), "{keep}");
        assert_eq!(resumed["kept"]["train_loss"], unbroken["kept"]["train_loss"]);
        assert_eq!(scratch.listing("run"), scratch.listing("unbroken"));
    }
}

#[test]
fn a_checkpoint_is_neither_lost_nor_mixed_with_another_run() {
    let scratch = Scratch::with_cohort();
    let line = "train index.csv --steps 1000000 --set width=2 -o run";
    let mut first = scratch.start(line);
    wait_until(&mut first, || scratch.path("run").join(Checkpoint::FILE).exists());
    let second = scratch.run("train index.csv --resume -o run");
    kill(first);
    assert!(String::from_utf8_lossy(&second.stderr).contains("another process is writing to it"));

    scratch.write_text("fewer.csv", &scratch.text("index.csv").replace("p2,train", "p2,test"));
    let lines = [
        line,
        "train index.csv --resume --steps 5 -o run",
        "train fewer.csv --resume -o run",
        "evaluate run index.csv",
    ];
    let mut messages = lines.map(|line| scratch.failure(line)).join("\n");
    scratch.json("train index.csv --init run --steps 1 -o tuned");
    let whole = scratch.bytes("run/checkpoint.safetensors");
    std::fs::write(scratch.path("run/checkpoint.safetensors"), &whole[..whole.len() - 9]).unwrap();
    messages += &scratch.failure("train index.csv --resume -o run");
    insta::assert_snapshot!(messages);
}

#[test]
fn a_loss_that_turns_nan_leaves_the_last_good_checkpoint() {
    let scratch = Scratch::with_cohort();
    let growing = "--set learning_rate=100 --set weight_decay=10 --set schedule=constant --set checkpoint_seconds=0";
    let output = scratch.run(&format!("train index.csv --steps 500 --set width=2 {growing} -o run"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the loss became NaN at step"));
    assert_eq!(scratch.listing("run"), [Checkpoint::FILE]);
    let bytes = scratch.bytes("run/checkpoint.safetensors");
    let values = bytes[8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize..].as_chunks().0;
    assert!(values.iter().all(|value| f32::from_le_bytes(*value).is_finite()));
}

#[test]
fn fine_tuning_starts_from_what_a_run_has_learnt() {
    let scratch = Scratch::with_cohort();
    let loss = |line: &str| scratch.json(&format!("train {line}"))["kept"]["val_loss"].as_f64().unwrap();
    let learnt = loss("index.csv --steps 100 --set batch=4 --set width=8 -o parent");
    let tuned = loss("index.csv --steps 3 --set learning_rate=1e-5 --init parent -o tuned");
    assert!(tuned < 1.2 * learnt && 1.5 * learnt < loss("index.csv --steps 3 --set width=8 -o fresh"));
    loss("index.csv --steps 2 --set task=binary --disease 2 --init parent -o other_classes");
    assert!(scratch.failure("train index.csv --init parent --set width=4 -o wider").contains("`width` is 4, but 8"));

    // What the parent was trained on is no test of the child.
    scratch.write_text("moved.csv", &scratch.text("index.csv").replace("p2,train", "p2,test"));
    loss("moved.csv --steps 1 --init parent -o child");
    assert!(scratch.failure("evaluate child moved.csv").contains("was trained on this image"));
}

#[test]
fn a_run_records_each_executor_that_it_was_trained_with() {
    let scratch = Scratch::with_cohort();
    let line = "train index.csv --steps 40 --set width=2 --set depth=1 --set crop=16 --set checkpoint_seconds=0 -o run";
    kill_after(&scratch, &format!("{line} --executor plain"), 1);
    let output = scratch.run(&format!("{line} --resume"));
    for text in
        [String::from_utf8(output.stdout).unwrap(), scratch.text("run/run.json"), scratch.text("run/report.html")]
    {
        assert!(text.contains("cpu, plain f32; then cpu, tuned f32"), "{text}");
    }
}
