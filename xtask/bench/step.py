"""Times one training step (forward pass, loss, backward pass and optimiser step) in PyTorch and in lungaug.

PyTorch runs channels last, in float32 and with bfloat16 autocast, and on CUDA also with torch.compile.
"""

import argparse
import json
import os
import statistics
import subprocess
import time

import torch
import torch.nn.functional as F
from common import NETWORKS, soft_dice_loss

CASES = ["unet:32:3:512", "unet:32:8:96", "unet:16:4:200", "fusionnet:32:16:20", "unet3d:16:2:64", "unet3d:32:2:48"]


def torch_step_seconds(model: str, width: int, batch: int, size: int, device: str, mode: str) -> float:
    """The median time of a step. `mode` is "f32", "bf16" or "compiled"."""
    torch.backends.cudnn.benchmark = True
    dimensions, layout = (3, torch.channels_last_3d) if model == "unet3d" else (2, torch.channels_last)
    image = torch.randn(batch, 1, *[size] * dimensions, device=device).contiguous(memory_format=layout)
    net = NETWORKS[model](width).to(device, memory_format=layout)
    if model != "fusionnet":
        label = (image > 1).float()
        criterion = soft_dice_loss
        optimiser = torch.optim.Adagrad(net.parameters(), 0.01)
    else:
        label = torch.randint(6, (batch, size, size), device=device)
        criterion = F.cross_entropy
        optimiser = torch.optim.Adam(net.parameters(), fused=True)
    forward = torch.compile(net, mode="reduce-overhead") if mode == "compiled" else net

    def step() -> float:
        start = time.perf_counter()
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=mode != "f32"):
            loss = criterion(forward(image), label)
        loss.backward()
        optimiser.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    warmup_steps = 5 if device == "cuda" else 1
    for _ in range(warmup_steps):
        step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1.5:
        times.append(step())
    return statistics.median(times)


def lungaug_step_seconds(binary: str, case: str, device: str) -> float:
    model, width, batch, size = case.split(":")
    flags = [f"--model={model}", f"--width={width}", f"--batch={batch}", f"--size={size}", f"--device={device}"]
    # The allocator settings that speed PyTorch up are not passed on, so lungaug runs as it does for a user.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    return json.loads(subprocess.check_output([binary, "bench", "--json", *flags], env=environment))["step_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungaug", default="lungaug", help="the binary to time, or '' for PyTorch alone")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("cases", nargs="*", default=CASES, metavar="MODEL:WIDTH:BATCH:SIZE")
    args = parser.parse_args()
    modes = ["f32", "bf16", "compiled"] if args.device == "cuda" else ["f32", "bf16"]
    for case in args.cases:
        model, *sizes = case.split(":")
        row: dict = {"case": case}
        for mode in modes:
            row[f"torch_{mode}"] = round(torch_step_seconds(model, *map(int, sizes), args.device, mode), 5)
        if args.lungaug:
            row["lungaug"] = lungaug_step_seconds(args.lungaug, case, args.device)
            for mode in modes:
                row[f"speedup_{mode}"] = round(row[f"torch_{mode}"] / row["lungaug"], 2)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
