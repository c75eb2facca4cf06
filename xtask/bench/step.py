"""One full training step (forward, loss, backward, update) in PyTorch and in lungaug.

usage: step.py [--lungaug BINARY] [--device cpu|cuda] [MODEL:WIDTH:BATCH:SIZE ...]
PyTorch runs channels-last: in f32 and bf16 autocast, and on CUDA also compiled into a graph.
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

CASES = ["unet:32:3:512", "unet:32:8:96", "unet:16:4:200", "fusionnet:32:16:20"]


def torch_step(model: str, width: int, batch: int, size: int, device: str, mode: str) -> float:
    torch.backends.cudnn.benchmark = True
    image = torch.randn(batch, 1, size, size, device=device).contiguous(memory_format=torch.channels_last)
    net = NETWORKS[model](width).to(device, memory_format=torch.channels_last)
    if model == "unet":
        label, loss, optimiser = (image > 1).float(), soft_dice_loss, torch.optim.Adagrad(net.parameters(), 0.01)
    else:
        label = torch.randint(6, (batch, size, size), device=device)
        loss, optimiser = F.cross_entropy, torch.optim.Adam(net.parameters(), fused=True)
    forward = torch.compile(net, mode="reduce-overhead") if mode == "compiled" else net

    def step() -> float:
        start = time.perf_counter()
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=mode != "f32"):
            value = loss(forward(image), label)
        value.backward()
        optimiser.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(5 if device == "cuda" else 1):
        step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1.5:
        times.append(step())
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lungaug", default="lungaug")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("cases", nargs="*", default=CASES)
    args = parser.parse_args()
    modes = ["f32", "bf16"] + ["compiled"] * (args.device == "cuda")
    for case in args.cases:
        model, width, batch, size = case.split(":")
        row: dict = {"case": case}
        for mode in modes:
            row[f"torch_{mode}"] = round(torch_step(model, int(width), int(batch), int(size), args.device, mode), 5)
        if args.lungaug:
            flags = {"model": model, "width": width, "batch": batch, "size": size, "device": args.device}
            command = [args.lungaug, "bench", "--json", *(f"--{k}={v}" for k, v in flags.items())]
            untuned = {k: v for k, v in os.environ.items() if not k.startswith("MALLOC_")}
            row["lungaug"] = json.loads(subprocess.check_output(command, env=untuned))["step_seconds"]
            row |= {f"speedup_{mode}": round(row[f"torch_{mode}"] / row["lungaug"], 2) for mode in modes}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
