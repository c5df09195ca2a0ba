"""Reading projects of format 1, which hold no solution and no matte's pixels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from depthclick.core.depth import DepthMap
from depthclick.core.document import Document, Settings, Step
from depthclick.core.edits import Edit
from depthclick.core.geometry import Patch
from depthclick.core.inserts import Insert
from depthclick.core.photo import Photo
from depthclick.core.resolved import SIDES, Area, Ends, Overlaid, Painted, Resolved
from depthclick.core.solution import Overlay
from depthclick.errors import DepthclickError
from depthclick.files.edit_lists import edits_from_json
from depthclick.files.project_settings import with_settings
from depthclick.files.values import Arrays, decode


def _ends(moves: Any, near: Patch, far: Patch) -> Ends:
    if moves not in SIDES:
        raise ValueError("an edit moves an unknown end")
    return Ends((near, far), moves, joint=True)


# Format 1 stores the end that moves and a list of regions for every kind of edit.
_FORMS: dict[type[Resolved], Callable[..., Resolved]] = {
    Ends: _ends,
    Area: lambda _, influence: Area(influence),
    Painted: lambda _, weight: Painted(weight),
    Overlaid: lambda _, weight, target: Overlaid(Overlay(weight, target)),
    Resolved: lambda _: Resolved(),
}


def _value(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"$photo": parts}:
            return Photo(**_value(parts, arrays))
        case {"$array": _} | {"$bytes": _} | {"$path": _}:
            return decode(value, arrays)
        case dict():
            return {key: _value(item, arrays) for key, item in value.items()}
    return value


def _resolved(edit: Edit, index: int, entry: dict[str, Any], arrays: Arrays) -> Resolved:
    regions = enumerate(entry["boxes"])
    patches = [Patch(tuple(box), arrays[f"scene/region-{index}-{part}"]) for part, box in regions]
    return _FORMS[edit.form](entry["moves"], *patches)


def read(data: dict[str, Any], arrays: Arrays) -> tuple[Document, list[str]]:
    scene, settings, notes = data["scene"], dict(data["settings"]), []
    base = DepthMap(arrays["scene/base"], bool(scene["metric"]), bool(scene["scale_only"]), str(scene["model"]))
    regions = {
        edit.unadjusted(): _resolved(edit, index, entry, arrays)
        for index, entry in enumerate(scene["resolved"])
        for edit in edits_from_json([entry["edit"]])
    }
    asked = str(settings.get("model") or "auto")  # a folder or weights file is known in full only from this
    estimated = base.model in ("bundled", "fcrn") or "/" in base.model
    document = Document(
        _value(data["photo"], arrays),
        base,
        arrays.get("scene/confidence"),
        tuple(Step(edit, regions.get(edit.unadjusted())) for edit in edits_from_json(data["edits"])),
        tuple(Insert(**_value(values, arrays)) for values in data["inserts"]),
        settings=Settings(network=base.model if estimated else asked if Path(asked).name == base.model else "auto"),
    )
    try:
        document = with_settings(document, settings)
    except DepthclickError as error:
        document = with_settings(document, {"refiner": settings.get("refiner", "auto"), "damaged": settings})
        notes.append(f"{error} The default lens is used.")
    return document.with_settings(first_admm=document.settings.refiner == "paper"), notes
