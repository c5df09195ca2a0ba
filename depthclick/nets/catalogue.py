"""The one table of the Hugging Face models that depthclick downloads by itself. It imports nothing heavy."""

from dataclasses import dataclass

DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Small-hf"
DINO = "facebook/dinov2-small"
DINO_LARGE = "facebook/dinov2-large"
SAM = "facebook/sam2.1-hiera-tiny"
DETECTOR = "facebook/detr-resnet-50"


@dataclass(frozen=True)
class HubModel:
    """`revision` is a commit, so that a later upload under the same name changes nobody's results."""

    revision: str
    megabytes: int
    purpose: str


CATALOGUE = {
    DEPTH_ANYTHING: HubModel("5426e4f0f36572d16453bbda7a8389317b1bef99", 99, "the default depth model"),
    DINO: HubModel("ed25f3a31f01632728cabb09d1542f84ab7b0056", 88, "the bundled model's backbone; selection"),
    SAM: HubModel("de431c4043854a71d8101e17995dfe596bf101a5", 156, "selection: outlines"),
    DETECTOR: HubModel("1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167, "selection: whole people, animals and things"),
    DINO_LARGE: HubModel("47b73eefe95e8d44ec3623f8890bd894b6ea2d6c", 1218, "bundled-large's backbone, on request"),
}
SELECTION = (SAM, DINO, DETECTOR)
DEFAULTS = (DEPTH_ANYTHING, *SELECTION)  # what the app fetches unasked
# Our own depth models, each with the downloads that it needs. They ship as models/NAME.safetensors.
SHIPPED: dict[str, tuple[str, ...]] = {"bundled": (DINO,), "bundled-large": (DINO_LARGE,), "fcrn": ()}
# The depth models that `auto` chooses from, best first, each with the downloads that it needs.
AUTO = {name: SHIPPED.get(name, (name,)) for name in (DEPTH_ANYTHING, "bundled", "fcrn")}
