//! Studies.

use serde_json::Value;

use crate::scratch::{Scratch, kill, wait_until};

const SMALL: &str = "--steps 30 --set width=4 --set batch=2 --set crop=32 --set validations=1";

fn tables(scratch: &Scratch, folder: &str) -> [String; 4] {
    ["results.csv", "results.json", "results.md", "runs.csv"].map(|name| scratch.text(&format!("{folder}/{name}")))
}

fn finished(scratch: &Scratch, folder: &str) -> usize {
    let runs = scratch.path(folder).join("runs").read_dir().into_iter().flatten().flatten();
    runs.filter(|run| run.path().join("scores.json").exists()).count()
}

#[test]
fn killed_sharded_and_parallel_studies_give_the_tables_of_an_unbroken_one() {
    let scratch = Scratch::with_cohort();
    let line = format!(
        "compare index.csv -a identity -a dwt+flip --seeds 2 --sizes 1,100% {SMALL} --set checkpoint_seconds=0"
    );
    assert_eq!(scratch.json(&format!("{line} -o unbroken"))["trained"], 8);

    let mut child = scratch.start(&format!("{line} -o killed"));
    let has_checkpoint = |run: &String| scratch.path(&format!("killed/runs/{run}/checkpoint.safetensors")).exists();
    let is_midway = || finished(&scratch, "killed") >= 2 && scratch.listing("killed/runs").iter().any(has_checkpoint);
    wait_until(&mut child, is_midway);
    kill(child);
    let kept = finished(&scratch, "killed");
    assert_eq!(scratch.json(&format!("{line} -o killed"))["trained"], 8 - kept);

    assert_eq!(scratch.json(&format!("{line} --shard 2/3 -o shards"))["pending"], 5);
    assert!(
        scratch.failure("compare shards/study.toml --merge -o shards").contains("5 of its 8 runs are not finished")
    );
    let others =
        ["1/3", "3/3"].map(|shard| scratch.start(&format!("compare shards/study.toml --shard {shard} -o shards")));
    assert!(others.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
    assert_eq!(scratch.json("compare shards/study.toml --merge -o shards")["trained"], 0);

    scratch.json(&format!("{line} --jobs 2 -o parallel"));
    for folder in ["killed", "shards", "parallel"] {
        assert_eq!(tables(&scratch, folder), tables(&scratch, "unbroken"), "{folder}");
    }
}

#[test]
fn identical_arms_differ_by_exactly_zero_over_folds() {
    let scratch = Scratch::with_cohort();
    let compared = scratch.json(&format!(
        "compare index.csv -a flip+dct -a flip+dct --seeds 1 --folds 5 --pair patients {SMALL} -o study"
    ));
    let results = &compared["results"];
    let zero = Value::from(0.0);
    let row = &results["comparisons"][0]["rows"][1];
    assert_eq!(
        (&compared["trained"], &row["arm"], &row["test"]["count"]),
        (&10.into(), &"flip+dct (2)".into(), &5.into())
    );
    let difference = &row["versus_baseline"]["difference"];
    assert_eq!([&difference["mean"], &difference["interval"][0], &difference["interval"][1]], [&zero; 3]);
    assert!(
        row["test"]["mean"].as_f64().unwrap() > 0.0
            && results["conclusions"][0].as_str().unwrap().contains("cannot tell")
    );
}

#[test]
fn a_changed_setting_or_data_set_reuses_no_result() {
    let scratch = Scratch::with_cohort();
    let line = |rest: &str| format!("compare index.csv -a flip {SMALL} --set steps=2 {rest} -o study");
    let trained = |rest: &str| scratch.json(&line(rest))["trained"].as_u64().unwrap();
    assert!(
        scratch.json(&line("--seeds 1 --dry-run"))["estimated_seconds"].as_f64().unwrap() > 0.0
            && !scratch.path("study").exists()
    );
    assert_eq!([trained("--seeds 1"), trained("--seeds 1 --memory 2")], [2, 0]);
    assert!(scratch.failure(&line("--seeds 2")).contains("other settings or data"));
    assert_eq!([trained("--seeds 2 --force"), trained("--seeds 2 --set learning_rate=0.01 --force")], [2, 4]);

    let mut mask = scratch.read("labels/4.nii.gz");
    mask.voxels.values_mut()[0] = 1.0;
    scratch.write("labels/4.nii.gz", &mask.voxels, &mask.space.geometry);
    assert_eq!(trained("--seeds 2 --force"), 4);
}

#[test]
fn a_study_s_file_keeps_its_names_as_text_and_names_its_faults() {
    let scratch = Scratch::with_cohort();
    let study = "\u{feff}dataset = '../index.csv'\r\nseeds = 2\r\narms = [{ name = '=1+1', augmentation = 'dct(eta=0.01)' }, \
                 { name = '<script>|', augmentation = 'dct(eta=0.1)' }]\r\n[settings]\r\nsteps = 2\r\nwidth = 2\r\n";
    std::fs::create_dir(scratch.path("plans")).unwrap();
    scratch.write_text("plans/a.toml", study);
    scratch.json("compare plans/a.toml -o study");
    let page = scratch.text("study/report.html");
    let [csv, _, markdown, runs] = tables(&scratch, "study");
    assert!(page.contains("&lt;script&gt;|") && !page.contains("<script>|") && page.contains("against noise level"));
    assert!(csv.contains(",'=1+1,") && runs.contains("\n'=1+1,") && markdown.contains(r"\<script>\|"));

    scratch.write_text("plans/b.toml", &study.replace("seeds", "seed"));
    scratch.write_text("plans/empty.toml", "");
    let lines = [
        "plans/b.toml",
        "plans/empty.toml",
        "index.csv",
        "index.csv -a flip --sizes 9",
        "index.csv -a flip --folds 2",
        "index.csv -a flip --folds 9",
        "index.csv -a flip --set max_seconds=5",
        "index.csv -a flip -a flop",
        "index.csv -a flip --shard 0/2",
    ];
    insta::assert_snapshot!(lines.map(|line| scratch.failure(&format!("compare {line} -o other"))).join("\n"));
}

#[test]
fn the_arm_auto_is_the_planner_s_pipeline_and_nothing_else() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("train index.csv {SMALL} -o planned"));
    let recipe = scratch.text("planned/recipe.toml");
    let pipeline = recipe.lines().find(|line| line.starts_with("augmentation = ")).unwrap();
    let arms = format!("[[arms]]\naugmentation = 'auto'\n[[arms]]\nname = 'spelt out'\n{pipeline}\n");
    // The arm `auto` also overrides a pipeline that the shared settings name.
    scratch
        .write_text("a.toml", &format!("dataset = 'index.csv'\nseeds = 1\n[settings]\naugmentation = 'dct'\n{arms}"));
    let results = &scratch.json(&format!("compare a.toml {SMALL} -o study"))["results"];
    let rows = &results["comparisons"][0]["rows"];
    assert!(rows[0]["arm"] == "auto" && rows[0]["test"] == rows[1]["test"] && rows[0]["test"]["mean"] != 0.0);
    let run = scratch.listing("study/runs").swap_remove(0);
    assert!(
        scratch.bytes(&format!("study/runs/{run}/weights.safetensors")) == scratch.bytes("planned/weights.safetensors")
    );
    assert_eq!(scratch.json("compare study/study.toml --merge -o study")["results"], *results);
}

#[test]
fn the_tables_name_each_patient_as_text() {
    let scratch = Scratch::with_cohort();
    scratch.write_text("index.csv", &scratch.text("index.csv").replace("p1,", "=<b>|,"));
    let line = "compare index.csv -a flip --seeds 1 --folds 3 --score accuracy --steps 2 --set width=2 -o study";
    let results = &scratch.json(line)["results"];
    let patients = results["patients"].as_array().unwrap();
    assert_eq!(Vec::from_iter(patients.iter().map(|row| &row["patient"])), ["=<b>|", "p0", "p2", "p3", "p4"]);

    let table = scratch.text("study/patients.csv");
    let start = format!("flip,{},{},0,test,'=<b>|,", results["sizes"][0], patients[0]["fold"]);
    let row = table.lines().find(|row| row.starts_with(&start)).unwrap();
    assert_eq!(row.split(',').nth(7).unwrap().parse::<f64>().unwrap(), patients[0]["scores"][1]);
    assert_eq!(table.lines().count(), 1 + 2 * 2 * 5);
    assert!(scratch.text("study/results.md").contains(r"| =\<b>\| | fold "));
    assert!(scratch.text("study/report.html").contains("=&lt;b&gt;|</th>"));
}

#[test]
fn runs_on_other_hardware_must_be_allowed_and_are_reported() {
    let scratch = Scratch::with_cohort();
    let line = "compare index.csv -a flip --seeds 1 --steps 1 --set width=2 --set crop=16 -o study";
    scratch.json(&format!("{line} --shard 1/2"));
    insta::assert_snapshot!(scratch.failure(&format!("{line} --executor plain")));
    let results = &scratch.json(&format!("{line} --executor plain --allow-mixed-hardware"))["results"];
    assert_eq!(results["trained_with"], serde_json::json!({"cpu, plain f32": 1, "cpu, tuned f32": 1}));
    assert_eq!(scratch.json(&format!("{line} --merge"))["results"], *results);
    for name in ["study/report.html", "study/results.md"] {
        assert!(scratch.text(name).contains("The runs differ in device, executor or precision"), "{name}");
    }
    assert!(scratch.text("study/runs.csv").ends_with(",\"cpu, plain f32\"\n"));
}

#[test]
fn an_interrupted_run_keeps_a_study_on_its_hardware() {
    let scratch = Scratch::with_cohort();
    let line = "compare index.csv -a flip --seeds 1 --steps 1000000 --set width=2 --set crop=16 -o study";
    let mut child = scratch.start(line);
    let runs = || scratch.path("study/runs").read_dir().into_iter().flatten().flatten();
    wait_until(&mut child, || runs().any(|run| run.path().join("checkpoint.safetensors").exists()));
    kill(child);
    assert!(scratch.failure(&format!("{line} --executor plain --dry-run")).contains("trained with cpu, tuned f32"));
}
