"""Ctrl-C ends a long call early. Each test sends a real SIGINT to a process of its own."""

import subprocess
import sys

import numpy as np
import pytest

import lungaug

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sends SIGINT, and counts threads in /proc")

# Uninterrupted, each call that is held to this bound would take many minutes.
GENEROUS_SECONDS = 60

PRELUDE = '''
import os, signal, sys, threading, time, warnings
import numpy as np
import lungaug

warnings.simplefilter("ignore")
signal.signal(signal.SIGINT, signal.default_int_handler)


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def interrupt(native_name, call):
    """Sends SIGINT once `call` is inside this native function. Gives how many threads it has left running."""
    entered = threading.Event()
    checked = threading.Event()

    def send():
        entered.wait()
        os.kill(os.getpid(), signal.SIGINT)
        checked.wait()

    def on_event(frame, event, function):
        if event == "c_call" and function.__name__ == native_name:
            entered.set()

    # With no switching, the sender runs only when the native function releases the GIL.
    sys.setswitchinterval(1000)
    threading.Thread(target=send, daemon=True).start()
    threads_before = thread_ids()
    sys.setprofile(on_event)
    try:
        call()
    except KeyboardInterrupt:
        return len(thread_ids() - threads_before)
    finally:
        sys.setprofile(None)
        checked.set()
    raise AssertionError("the call was not interrupted")


def succeeds_in_a_fork(check):
    child = os.fork()
    if child == 0:
        os._exit(0 if check() else 1)
    return os.waitpid(child, 0)[1] == 0
'''


def run_script(script, folder):
    subprocess.run([sys.executable, "-c", PRELUDE + script], cwd=folder, check=True, timeout=GENEROUS_SECONDS)


@pytest.fixture(scope="module")
def folder_with_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupts")
    for patient in range(2):
        scan = lungaug.phantom(patient, slices=4, size=96)
        for kind in ["image", "mask"]:
            lungaug.write(folder / f"{kind}{patient}.nii", scan[kind], spacing=scan["spacing"])
    (folder / "index.csv").write_text("image,label,split\nimage0.nii,mask0.nii,train\nimage1.nii,mask1.nii,val\n")
    train = ["train", "index.csv", "--steps=2", "--set=width=4", "--set=batch=2", "-o", "run"]
    subprocess.run([sys.executable, "-m", "lungaug", *train], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(
    ("native_name", "function"),
    [
        ("predict", "run.predict"),
        ("predict", "run.probabilities"),
        ("quantify", "partial(lungaug.quantify, model=run)"),
    ],
)
def test_inference_stops_and_leaves_the_run_usable(folder_with_run, native_name, function):
    script = f"""
from functools import partial

run = lungaug.Run("run", device="cpu")
small = lungaug.read("image1.nii")
expected = run.predict(small)
large = np.tile(small.array, (1500, 1, 1))
options = dict(spacing=small.spacing, tile=32, overlap=0.75, flips=True, threads=1)
interrupt("{native_name}", lambda: {function}(large, **options))
assert succeeds_in_a_fork(lambda: np.array_equal(run.predict(small), expected))
assert np.array_equal(run.predict(small), expected)
"""
    run_script(script, folder_with_run)


@pytest.mark.parametrize(
    ("native_name", "call"),
    [
        ("copies", "pipe.copies(image, n=10**6)"),
        ("batch", "pipe.batch([image] * 20000)"),
        ("batch", "pipe.batch([image] * 20000, threads=3)"),
    ],
)
def test_a_pipeline_stops_between_items(tmp_path, native_name, call):
    script = f"""
image = np.tile(lungaug.phantom()["image"], (16, 1, 1))
pipe = lungaug.Pipeline("dct + elastic + " * 5 + "resize(size=8)")
interrupt("{native_name}", lambda: {call})
"""
    run_script(script, tmp_path)


def test_a_write_is_abandoned_and_leaves_the_old_file(tmp_path):
    script = """
lungaug.write("ct.nii.gz", np.ones((2, 8, 8)))
noise = np.random.default_rng(0).random((128, 512, 512), np.float32)
assert interrupt("write", lambda: lungaug.write("ct.nii.gz", noise, replace=True, threads=1)) == 1
assert os.listdir() == ["ct.nii.gz"]
# The fork waits for the abandoned work.
assert succeeds_in_a_fork(lambda: lungaug.read("ct.nii.gz").array.shape == (2, 8, 8))
"""
    run_script(script, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["ct.nii.gz"]


def test_a_read_is_abandoned(tmp_path):
    noise = np.random.default_rng(0).normal(0, 20, (8, 512, 512)).round().astype(np.float32)
    lungaug.write(tmp_path / "ct.nii.gz", np.tile(noise, (50, 1, 1)))
    run_script('assert interrupt("read", lambda: lungaug.read("ct.nii.gz", threads=1)) == 1', tmp_path)


@pytest.mark.parametrize("name", ["lungs", "quantify"])
def test_lung_segmentation_is_abandoned(tmp_path, name):
    script = f"""
image = lungaug.phantom(slices=8, size=256)["image"].repeat(150, 0)
assert interrupt("{name}", lambda: lungaug.{name}(image, spacing=(0.2, 1.4, 1.4), threads=1)) == 1
"""
    run_script(script, tmp_path)


@pytest.mark.parametrize(
    ("name", "arguments", "checkpoints"),
    [("train", "", "stopped/*.safetensors"), ("compare", '["flip"], ', "stopped/runs/*/*.safetensors")],
)
def test_training_stops_within_a_run(folder_with_run, tmp_path, name, arguments, checkpoints):
    for path in folder_with_run.glob("*.nii"):
        (tmp_path / path.name).symlink_to(path)
    scan = lungaug.phantom(2, slices=4, size=96)
    for kind in ["image", "mask"]:
        lungaug.write(tmp_path / f"{kind}2.nii", scan[kind], spacing=scan["spacing"])
    (tmp_path / "index.csv").write_text((folder_with_run / "index.csv").read_text() + "image2.nii,mask2.nii,test\n")
    script = f"""
import glob

def send():
    while not glob.glob("{checkpoints}"):
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=send, daemon=True).start()
try:
    lungaug.{name}("index.csv", {arguments}output="stopped", steps=10**6, settings=dict(width=4, batch=2))
except KeyboardInterrupt:
    # The fork waits for the abandoned work.
    assert succeeds_in_a_fork(lambda: True)
"""
    run_script(script, tmp_path)
    assert [path.name for path in tmp_path.glob(checkpoints)] == ["checkpoint.safetensors"]
