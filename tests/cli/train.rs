use lungaug::core::warp::Border;
use lungaug::core::{Geometry, Voxels};
use lungaug::models::{Checkpoint, Device, Hardware, Run, Settings, TrainingData};
use lungaug::phantom::{Grid, patient};

use crate::scratch::{Scratch, kill, wait_until, warning_codes};

#[test]
fn a_run_learns_scores_and_predicts_on_the_input_s_grid() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv -a dwt+flip+affine+elastic --steps 150 --set batch=4 --names 2=lesion -o run");
    assert_eq!(scratch.listing("run"), ["curve.csv", "recipe.toml", "report.html", "run.json", "weights.safetensors"]);
    let scores = scratch.json("evaluate run index.csv --split test");
    assert!(
        scores["classes"][1]["f1"].as_f64().unwrap() > 0.7
            && scores["accuracy"].as_f64() > scores["majority_accuracy"].as_f64(),
        "{scores}"
    );
    assert_eq!(scores["classes"][2]["name"], "lesion");

    scratch.json("predict run images/4.nii.gz -o found.nii.gz");
    let image = scratch.read("images/4.nii.gz");
    let truth = scratch.read("labels/4.nii.gz");
    let found = scratch.read("found.nii.gz");
    let right = truth.voxels.values().iter().zip(found.voxels.values()).filter(|(a, b)| a == b).count();
    assert_eq!(
        (right as f64 / truth.voxels.values().len() as f64, found.space.geometry),
        (scores["accuracy"].as_f64().unwrap(), image.space.geometry)
    );

    // The same scan stored coronally, from the front, gets the same labels.
    let [z, y, x] = image.space.geometry.direction.unwrap();
    let [dz, dy, dx] = image.space.geometry.spacing.unwrap();
    let coronal =
        Geometry { direction: Some([y.map(|part| -part), z, x]), spacing: Some([dy, dz, dx]), ..image.space.geometry };
    let [_, to_stored] = coronal.reorientation([57, 3, 57]);
    scratch.write("coronal.nii.gz", &to_stored.image(&image.voxels, 0.0), &coronal);
    scratch.json("predict run coronal.nii.gz -o out");
    assert_eq!(
        scratch.read("out/coronal_labels.nii.gz").labels(&Default::default()).unwrap(),
        to_stored.labels(&found.labels(&Default::default()).unwrap(), Border::Air, 0)
    );
}

#[test]
fn steps_repeat_to_the_bit_on_any_threads_and_from_the_saved_recipe() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv -a flip+perlin_mix(edge=3)+dct --steps 6 --seed 5 --threads 1 -o a");
    scratch.json("train index.csv --recipe a/recipe.toml --threads 2 -o b");
    scratch.json("train index.csv --recipe a/recipe.toml --seed 6 -o c");
    let [a, b, c] = ["a", "b", "c"].map(|run| scratch.bytes(&format!("{run}/weights.safetensors")));
    assert!(a == b && a != c);
}

#[test]
fn the_models_crate_alone_trains_the_command_s_weights() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --steps 3 --set width=4 --device cpu -o run");
    let mut settings = Settings::default();
    settings.set("steps", 3).unwrap();
    settings.set("width", 4).unwrap();
    let data = TrainingData::open(scratch.path("index.csv"), &settings).unwrap();
    let run = data.train(&Hardware::open(Device::Cpu).unwrap()).unwrap();
    assert_eq!(run.digest(), Run::open(&scratch.path("run")).unwrap().digest());
}

#[test]
fn a_flip_of_labels_with_no_mirror_image_is_refused_before_training() {
    let scratch = Scratch::with_cohort();
    scratch.write_text("dataset.json", r#"{"labels": {"background": 0, "lung": 1, "right middle lobe": 2}}"#);
    let message = scratch.failure("train index.csv -a flip(p=0.2) --steps 500 --set batch=1 --set width=2 -o run");
    assert!(message.contains("flip: "), "{message}");
    assert!(!scratch.path("run").exists());
}

#[test]
fn kayal_replicates_diseased_slices_and_stops_early() {
    let scratch = Scratch::with_cohort();
    let has_disease =
        |number: usize, z| scratch.read(&format!("labels/{number}.nii.gz")).voxels.slice(z).values().contains(&2.0);
    let diseased = (0..9).filter(|slice| has_disease(slice / 3, slice % 3)).count();
    let run = scratch.json(
        "train index.csv --recipe kayal --disease 2 --set width=4 --set patience=2 --set min_improvement=5 -o run",
    );
    assert_eq!((&run["steps"], &run["stopped_early"]), (&(9 + 5 * diseased).into(), &true.into()));
    let scores = scratch.json("evaluate run index.csv");
    assert_eq!([&scores["classes"][0]["label"], &scores["classes"][1]["label"]], [0, 2]);
}

#[test]
fn the_plain_executor_follows_the_tuned_one() {
    let scratch = Scratch::with_cohort();
    let loss = |executor: &str| {
        let run = scratch.json(&format!(
            "train index.csv --steps 4 --set batch=2 --set width=4 --executor {executor} -o {executor}"
        ));
        run["kept"]["val_loss"].as_f64().unwrap()
    };
    assert!((loss("plain") - loss("tuned")).abs() < 5e-3);
}

#[test]
fn the_doctor_checks_both_executors_and_a_missing_gpu_is_named() {
    let scratch = Scratch::new();
    let diagnosis = scratch.json("doctor --device cpu");
    let executors = diagnosis["executors"].as_array().unwrap();
    assert_eq!(
        executors.iter().map(|checked| checked["executor"].clone()).collect::<Vec<_>>(),
        ["tuned f32", "plain f32"]
    );
    let error = executors[0]["checks"][2]["gradient_error"].as_f64().unwrap();
    assert!(diagnosis["passed"] == true && error > 0.0 && error < 1e-3);
    assert!(scratch.failure("doctor --device cuda:99").contains("CUDA is not available"));
    assert!(scratch.failure("bench --device cpu --precision bf16").contains("set the precision to f32"));
}

#[test]
fn a_collapse_is_reported() {
    let scratch = Scratch::with_cohort();
    let line = "train index.csv --set task=binary --disease 2 --set loss=cross_entropy --set balance=0 --set width=1 --set depth=0 \
                --set learning_rate=0.1 --steps 60 -o run";
    assert_eq!(warning_codes(&scratch.json(line)), ["collapsed"]);
    assert_eq!(warning_codes(&scratch.json("evaluate run index.csv")), ["collapsed"]);
}

#[test]
fn ignored_labels_enter_no_score() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --ignore 0 --steps 2 -o run");
    let scores = scratch.json("evaluate run index.csv");
    let counted: u64 =
        scores["classes"].as_array().unwrap().iter().map(|class| class["pixels"].as_u64().unwrap()).sum();
    assert_eq!(
        counted as usize,
        scratch.read("labels/4.nii.gz").voxels.values().iter().filter(|&&label| label > 0.0).count()
    );
}

#[test]
fn the_demo_leaves_a_run_and_pictures_and_bench_times_a_step() {
    let scratch = Scratch::new();
    assert_eq!(scratch.json("demo --seconds 1")["evaluation"]["classes"].as_array().unwrap().len(), 7);
    assert_eq!(
        scratch.listing("demo"),
        [
            "augmented.png",
            "cohort",
            "copies",
            "new_patient.nii.gz",
            "predictions.png",
            "quantification",
            "run",
            "spectral.png"
        ]
    );
    assert!(
        scratch.json("bench --model=unet --width=3 --batch=2 --size=17 --device=cpu")["step_seconds"].as_f64().unwrap()
            > 0.0
    );
}

#[test]
fn auto_plans_from_the_labels_and_the_budget() {
    let planned = |label: fn([usize; 2]) -> bool, flags: &str| {
        let scratch = Scratch::new();
        let scan = patient(0, 0, Grid::covering(2, 288));
        let labels = Voxels::from_fn([1, 288, 288], |[_, y, x]| u8::from(label([y, x])).into());
        for z in 0..2 {
            scratch.write(&format!("{z}.npy"), &scan.image.slice(z), &Geometry::default());
        }
        scratch.write("mask.npy", &labels, &Geometry::default());
        scratch.write_text("index.csv", "image,label,split\n0.npy,mask.npy,train\n1.npy,mask.npy,val\n");
        scratch.json(&format!("train index.csv --set epochs=1 {flags} -o run"));
        let recipe = Settings::load(scratch.path("run/recipe.toml").to_str().unwrap()).unwrap().draft().unwrap();
        (recipe.zoom, recipe.width, recipe.augmentation.contains("flip"))
    };
    assert_eq!(planned(|[y, _]| y < 99, ""), (0.5, 16, true));
    assert_eq!(planned(|[y, _]| y < 99, "--steps 99999").1, 32);
    assert_eq!(planned(|[y, x]| y % 50 < 4 && x % 50 < 4, ""), (1.0, 16, true));
    assert_eq!(planned(|[_, x]| x < 144, ""), (0.5, 16, false));
}

/// Holds `index.csv`: contiguous volumes of different spacings, with the lungs as label 1.
fn with_volumes() -> Scratch {
    let scratch = Scratch::new();
    let mut index = String::from("image,label,patient,split\n");
    for (number, split) in (0..).zip(["train", "train", "val", "test"]) {
        let scan = patient(0, number, Grid::covering(64 + 3 * number as usize, 40 + number as usize));
        scratch.write(&format!("images/{number}.nii"), &scan.image, &scan.geometry);
        scratch.write(&format!("labels/{number}.nii"), &scan.labels.map(|label| label.min(1).into()), &scan.geometry);
        index += &format!("images/{number}.nii,labels/{number}.nii,p{number},{split}\n");
    }
    scratch.write_text("index.csv", &index);
    scratch
}

const SMALL_3D: &str = "--set width=4 --set crop=16 --set crop_depth=8 --set batch=4";

#[test]
fn volumes_train_a_3d_network_that_learns_and_says_why() {
    let scratch = with_volumes();
    let output = scratch.run(&format!("train index.csv {SMALL_3D} --steps 150 --set learning_rate=0.01 -o run"));
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("2 training and 1 validation volume") && printed.contains("3D: the median"), "{printed}");
    let run = Run::open(&scratch.path("run")).unwrap();
    assert!(run.network.kind.dimensions() == 3 && run.summary.kept.val_f1 > Some(0.8), "{:?}", run.summary);
    assert!(scratch.text("run/report.html").contains("A 3D U-Net"));
}

#[test]
fn a_3d_run_repeats_from_its_recipe_on_any_threads_and_can_be_fine_tuned() {
    let scratch = with_volumes();
    scratch.json(&format!("train index.csv {SMALL_3D} --steps 3 --threads 1 -o a"));
    scratch.json("train index.csv --recipe a/recipe.toml --threads 2 --memory 0.0001 -o b");
    assert!(scratch.bytes("a/weights.safetensors") == scratch.bytes("b/weights.safetensors"));
    assert!(scratch.text("a/recipe.toml").starts_with("format = 2"));

    scratch.json("train index.csv --init a --steps 1 -o tuned");
    let [parent, tuned] = ["a", "tuned"].map(|run| Run::open(&scratch.path(run)).unwrap());
    assert_eq!((parent.network, parent.preprocessing), (tuned.network, tuned.preprocessing));
    scratch.json("train index.csv --init a --set network=unet --set dimensions=3 --steps 1 -o named");
    let message = scratch.failure("train index.csv --init a --set dimensions=2 -o other");
    assert!(message.contains("`dimensions` is 2, but 3"), "{message}");
}

#[test]
fn a_killed_3d_run_resumes_to_the_weights_of_an_unbroken_one() {
    let scratch = with_volumes();
    let line = format!("train index.csv {SMALL_3D} --steps 60 --set validations=1 --set checkpoint_seconds=0");
    scratch.json(&format!("{line} -o unbroken"));
    let mut child = scratch.start(&format!("{line} -o run"));
    wait_until(&mut child, || scratch.path("run").join(Checkpoint::FILE).exists());
    kill(child);
    assert!(scratch.json("train index.csv --resume -o run")["resumed_from"].as_u64() >= Some(1));
    assert!(scratch.bytes("run/weights.safetensors") == scratch.bytes("unbroken/weights.safetensors"));
}
