"""Augmentation inside a PyTorch DataLoader. Run it as it is: the scans are synthetic."""

import torch
from torch.utils.data import DataLoader, Dataset

import lungaug


class Slices(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    def __init__(self, count: int) -> None:
        self.scans = [lungaug.phantom(patient) for patient in range(count)]
        self.augment = lungaug.Pipeline("dwt + flip + affine + elastic + crop(size=128, on=[2, 3]) + window")

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        scan = self.scans[index]
        # With no seed, every worker and epoch draws anew. For a repeatable run, add seed=, epoch= and index=.
        result = self.augment(image=scan["image"], mask=scan["mask"], spacing=scan["spacing"])
        return torch.from_numpy(result["image"])[None], torch.from_numpy(result["mask"]).long()


def main() -> None:
    network = torch.nn.Conv2d(1, 7, 5, padding=2)
    optimiser = torch.optim.Adam(network.parameters(), 0.05)
    loader = DataLoader(Slices(16), batch_size=4, shuffle=True, num_workers=2)
    for epoch in range(3):
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(network(images), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
