use lungaug::core::{Geometry, Voxels};

use crate::scratch::Scratch;

#[test]
fn bad_images_and_arguments() {
    let (scratch, scan) = Scratch::with_scan(4);
    scratch.write("short.nii.gz", &Voxels::filled([3, 64, 64], 1.0), &scan.geometry);
    scratch.write("moved.nii.gz", &Voxels::filled([4, 64, 64], 1.0), &scan.geometry.shifted([0.0, 2.0, 0.0]));
    scratch.write("nan.npy", &Voxels::new([1, 1, 3], vec![0.0, f32::NAN, 1.0]), &Geometry::default());
    std::fs::write(scratch.path("cut.nii.gz"), &scratch.bytes("ct.nii.gz")[..3000]).unwrap();
    scratch.json("augment ct.nii.gz -a flip -o taken");
    let lines = [
        "augment absent.nii.gz -a dwt -o out",
        "augment cut.nii.gz -a dwt -o out",
        "augment nan.npy -a dwt -o out",
        "augment ct.nii.gz --mask short.nii.gz -a dwt -o out",
        "augment ct.nii.gz --mask moved.nii.gz -a dwt -o out",
        "augment mask.nii.gz --mask cut.nii.gz -a dwt -o out",
        "augment ct.nii.gz -a dwt+elastik -o out",
        "augment ct.nii.gz -a perlin_mix -o out",
        "augment ct.nii.gz -a dwt --copies 0 -o out",
        "augment mask.nii.gz -a dose -o out",
        "augment ct.nii.gz -a flip -o taken",
        "convert ct.nii.gz ct.nii.gz --force",
        "convert ct.nii.gz ct.png --slice 1",
        "convert mask.nii.gz mask.png",
        "convert ct.nii.gz ct.jpg",
        "preview ct.nii.gz -a dwt --slice 4 -o sheet.png",
        "list guassian_noise",
    ];
    insta::assert_snapshot!(lines.map(|line| scratch.failure(line)).join("\n"));
}

#[test]
fn bad_data_sets_recipes_and_runs() {
    let scratch = Scratch::with_cohort();
    let index = scratch.text("index.csv");
    let image = scratch.read("images/1.nii.gz");
    scratch.write("nan.nii.gz", &image.voxels.map(|hu| if hu > 50.0 { f32::NAN } else { hu }), &image.space.geometry);
    scratch.write("grey.nii.gz", &image.voxels.map(|hu| ((hu + 1024.0) / 8.0).round()), &image.space.geometry);
    scratch.write("twin.nii.gz", &image.voxels, &image.space.geometry);
    scratch.write("small.npy", &Voxels::filled([3, 40, 40], 1.0), &Geometry::default());
    for (name, from, to) in [
        ("missing", "images/1", "images/9"),
        ("wrong_size", "labels/1.nii.gz", "small.npy"),
        ("nan", "images/1", "nan"),
        ("mixed_units", "images/1", "grey"),
        ("no_train", ",train", ",val"),
        ("no_test", ",test", ",val"),
        ("shared_patient", "p4", "P1"),
        ("twin", "images/3.nii.gz,labels/3", "twin.nii.gz,labels/1"),
        ("misspelt", "patient", "patinet"),
        ("leaky", "p1,train", "p1,test"),
    ] {
        scratch.write_text(&format!("{name}.csv"), &index.replace(from, to));
    }
    scratch.write_text("recipe.toml", "base = \"kayal\"\nlearning_rat = 0.1\n");
    scratch.write_text("empty.toml", "");
    for run in ["run", "cut", "newer"] {
        scratch.json(&format!("train index.csv --steps 1 -o {run}"));
    }
    std::fs::write(scratch.path("cut/weights.safetensors"), &scratch.bytes("run/weights.safetensors")[..9000]).unwrap();
    scratch.write_text("newer/run.json", r#"{"format": 999}"#);
    let training = ["missing", "wrong_size", "nan", "mixed_units", "no_train", "shared_patient", "twin", "misspelt"];
    let others = [
        "train index.csv --recipe kayal -o out",
        "train index.csv --recipe recipe.toml -o out",
        "train index.csv --recipe empty.toml -o out",
        "train index.csv --set optimiser=sgd -o out",
        "train index.csv --set batch=0 -o out",
        "train index.csv -a flipp -o out",
        "train index.csv -o run",
        "evaluate run no_test.csv",
        "evaluate run leaky.csv",
        "evaluate cut index.csv",
        "evaluate newer index.csv",
        "predict run grey.nii.gz -o out",
    ];
    let lines = training.map(|name| format!("train {name}.csv -o out")).into_iter().chain(others.map(String::from));
    insta::assert_snapshot!(lines.map(|line| scratch.failure(&line)).collect::<Vec<_>>().join("\n"));
}
