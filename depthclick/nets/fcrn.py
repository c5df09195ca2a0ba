"""FCRN (Laina et al., 2016): a ResNet-50 encoder and a decoder of four up-projections."""

from pathlib import Path

import torch
from torch import nn

from depthclick.errors import DepthclickError
from depthclick.nets.resnet import ResNet50
from depthclick.nets.weights import load_weights, save_weights

ENCODER = "microsoft/resnet-50"
PUBLISHED_WIDTH = 1024
AREA = 288 * 224
STRIDE = 32


def _unpool_convolve(inputs: int, outputs: int) -> list[nn.Module]:
    # Unpooling with zeros followed by a 5x5 convolution is this transposed convolution, at a quarter of the work.
    convolution = nn.ConvTranspose2d(inputs, outputs, 5, stride=2, padding=2, output_padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class UpProjection(nn.Module):
    """A residual block that doubles the resolution and halves the channels."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        outputs = inputs // 2
        self.main = nn.Sequential(
            *_unpool_convolve(inputs, outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Sequential(*_unpool_convolve(inputs, outputs))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.main(features) + self.shortcut(features))


class FCRN(nn.Module):
    """(B, 3, H, W) normalised photos to (B, H/2, W/2) depth. `width` is the decoder's first channel count."""

    def __init__(self, width: int = PUBLISHED_WIDTH) -> None:
        super().__init__()
        self.width = width
        self.encoder = ResNet50()
        last = nn.Conv2d(width // 16, 1, 3, padding=1, padding_mode="replicate")
        nn.init.constant_(last.weight, 0.012).data[:, ::2] *= -1  # half of the channels say nearer, and half farther
        self.decoder = nn.Sequential(
            nn.Conv2d(2048, width, 1, bias=False),
            nn.BatchNorm2d(width),
            *(UpProjection(width >> level) for level in range(4)),
            last,
        )

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        return self.decode(self.encoder(photos)[-1])

    def decode(self, features: torch.Tensor) -> torch.Tensor:
        log_depth: torch.Tensor = self.decoder(features)[:, 0].float()
        return (log_depth + 1).exp()  # an untrained decoder starts at a room's typical 2.7 m


def save_fcrn(path: Path, model: FCRN, **settings: int) -> None:
    save_weights(path, model.state_dict(), {"kind": "fcrn", "width": model.width, **settings}, compact=True)


def load_fcrn(path: Path, device: torch.device) -> FCRN:
    state, settings = load_weights(path)
    if settings.get("kind") != "fcrn":
        raise DepthclickError(f"{path} does not hold FCRN weights: make them with depthclick train fcrn.")
    with torch.device("meta"):  # skips drawing 25 million random numbers that would be overwritten
        model = FCRN(settings["width"])
    model.load_state_dict(state, assign=True)
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
