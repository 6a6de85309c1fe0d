"""Migrations of a manifest from each released format to the next. Old behaviour is preserved as data.

A key that a migration does not know is carried over, so that the schema refuses it.
"""

import re
from typing import Any

import numpy as np

from wenlei.model.persistence.codecs import Members
from wenlei.model.persistence.schema import ARRAY

Manifest = dict[str, Any]

_FORMAT_1_PII_PATTERN = (
    r"[A-Z0-9._+%-]{1,64}@[A-Z0-9-]*\.[A-Z0-9.-]*[A-Z0-9]"
    r"|[0-9](?:[ .)-]?[0-9]){16}X|[0-9](?:[ .)-]?[0-9]){6,}"
)


def migrate_manifest(manifest: Manifest, members: Members, format_version: int) -> None:
    """Migrate `manifest` and `members` in place, from `format_version` to the current format."""
    if format_version < 2:
        _migrate_format_1(manifest)
    if format_version < 3:
        _migrate_format_2(manifest, members)


def _migrate_format_1(manifest: Manifest) -> None:
    blend, summary = manifest["blend"], manifest["summary"]
    classes = {"names": manifest.pop("labels"), "multi_label": blend.get("thresholds") is not None}
    manifest |= {"recipe": {}, "baseline": None}
    manifest["text"] |= {
        "force_user_words": False,
        "tags": [],
        "private_pattern": _FORMAT_1_PII_PATTERN,
        "boilerplate": [],
    }
    blend |= {"least_forced": 0.0, "evidence_curves": [], "topic_floor": None, "guessed": None}
    blend["classes"] = classes | {key: {} for key in ("ids", "aliases", "parents", "rules")}
    blend["gate"] = blend["gate"] if len(blend["weights"]) > 1 else None
    folds = re.search(r"\d+", summary["validation"])
    summary["validation"] = {"given": "given", "held": "held-out"}.get(
        summary["validation"].split()[0], "too-few"
    )
    summary |= {
        "folds": int(folds[0]) if folds else 1,
        "boilerplate": {},
        "unlabelled": 0,
        "guessing": None,
        "rules": [],
    }
    for scorer in manifest["scorers"]:
        if scorer["kind"] == "LinearScorer":
            scorer["features"] = {"end_units": 0, "end_count": 1} | scorer["features"]


def _migrate_format_2(manifest: Manifest, members: Members) -> None:
    manifest["summary"]["operating_points"] = []
    manifest["text"]["decodes_entities"] = False
    manifest["time_column"] = manifest["summary"]["validation_start"] = None
    manifest["summary"]["llm_labels"], manifest["blend"]["classes"]["descriptions"] = None, {}
    manifest["blend"]["classes"]["scale_kind"] = None
    blend, model = manifest.pop("blend"), manifest["settings"]["model"]
    linear_names = iter(["n-grams", "vectors"] if model in ("hybrid", "ngrams") else [])
    names = {"NetworkScorer": "network", "EncoderScorer": "encoder"}
    components = [
        {"name": names.get(scorer["kind"]) or next(linear_names, model), "scorer": scorer}
        for scorer in manifest.pop("scorers")
    ]
    first_bias, second_bias = ARRAY.decode(blend.pop("biases"), "", members)
    weights, second_stage, cascade = blend.pop("weights"), [], None

    def encode_combination(stage_weights: list[float], bias: np.ndarray, path: str) -> dict[str, str]:
        arrays = {"knots": [0], "weights": [stage_weights], "biases": [bias]}
        return {
            key: ARRAY.encode(np.array(array, np.float64), f"{path}{key}.", members)
            for key, array in arrays.items()
        }

    if (threshold := blend.pop("gate")) is not None:
        second_stage = [components.pop()]
        cascade = {
            "combination": encode_combination(weights, second_bias, "cascade."),
            "threshold": threshold,
            "escalates_unknown_text": second_stage[0]["name"] == "encoder",
        }
    curves = blend.pop("evidence_curves")
    calibrators = {
        "pool": blend.pop("guessed", None),
        "temperature": {"temperatures": blend.pop("temperatures")},
        "evidence": curves and {"curves": curves},
        "ood": (floor := blend.pop("topic_floor")) and floor | {"confidence_factor": 1.0},
    }
    decision_rule = {key: blend.pop(key) for key in ("priors", "thresholds", "at_least_one")}
    decision_rule |= {"min_forced_probability": blend.pop("least_forced"), "prior_exponent": 0.0}
    decision_rule["class_thresholds"] = {}
    stacker = blend | {
        "combination": encode_combination(weights[: len(components)], first_bias, "stacker."),
        "cascade": cascade,
        "calibrators": [{"kind": kind} | fields for kind, fields in calibrators.items() if fields],
        "decision_rule": decision_rule,
    }
    manifest["ensemble"] = {"first_stage": components, "second_stage": second_stage, "stacker": stacker}
