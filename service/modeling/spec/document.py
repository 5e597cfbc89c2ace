"""The stored form of a model, and the steps from each earlier format to today's.

A change to `Model`, or to a class that it holds, changes the format. Once a format has been released, raise `FORMAT`
and add a step to `UPGRADES`, even for a new field: an older server must be able to tell that it cannot read the model.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from service.errors import Conflict
from service.modeling.design.distribution import level_distribution, merged_groups
from service.modeling.spec.model import Model

Document = dict[str, Any]

FORMAT = 2


def model_from(document: Document) -> Model:
    """The model in a document of this or any earlier format."""
    if document["format"] > FORMAT:
        detail = (
            f"A newer version of clinlogit wrote this model, in format {document['format']}. "
            f"This server reads formats up to {FORMAT}: upgrade it."
        )
        raise Conflict("newer_format", detail)
    for earlier in range(document["format"], FORMAT):
        document = UPGRADES[earlier](document) | {"format": earlier + 1}
    return Model.model_validate(document)


def _from_format_1(document: Document) -> Document:
    """Format 1 had no derived columns, so its predictors were its inputs. Nothing was asked about its data."""
    summary = document["summary"]
    document["estimates"] = document.pop("weights")
    for design in filter(None, [document["design"], document["candidates"]]):
        design["inputs"] = design.pop("predictors")
        design["names"] = [variable["name"] for variable in design["inputs"]]
        for variable in design["inputs"]:
            if variable["shares"] and summary["origin"] == "trained":
                n_gaps = summary["n_missing"].get(variable["name"], 0) if design["imputer"] else 0
                variable |= _without_small_groups(variable, max(summary["n_rows"] - n_gaps, 1))
    if summary["recipe"]:
        summary["recipe"]["as_is"] = True
    if recalibration := summary["recalibration"]:
        recalibration["data"] = {"patient_id": recalibration["patient_id"], "extrapolate": True, "as_is": True}
    if summary["n_rows"] is not None:
        n_unknown = summary["n_missing"].get(summary["outcome"], 0)
        left_out = {"unknown_outcome": n_unknown, "missing": summary["n_dropped"] - n_unknown}
        summary["flow"] = {
            "n_file": summary["n_rows"] + summary["n_dropped"],
            "left_out": {reason: count for reason, count in left_out.items() if count},
        }
    return document


def _without_small_groups(variable: Document, n_rows: int) -> Document:
    counts = (np.array(variable["shares"]) * n_rows).round(6)
    if variable["type"] == "category":
        return level_distribution(variable["levels"], counts)
    return merged_groups(variable["cuts"], counts.tolist())


UPGRADES: dict[int, Callable[[Document], Document]] = {1: _from_format_1}
