"""Exporting a model as a directory of standard files. examples/predict_exported.py shows how to run it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wenlei.files.atomic import open_atomic
from wenlei.model.artifact import ModelArtifact
from wenlei.model.legacy_calibration import EvidenceScaling, PoolScaling, TemperatureScaling
from wenlei.model.ood import OodThreshold
from wenlei.model.persistence.schema import BOILERPLATE
from wenlei.model.stacker import Stacker
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

FORMAT = {"format": "wenlei-export", "format_version": 3}
DESCRIPTION_FILE = "model.json"
_COMPONENT_FILES = (
    *("ngrams.npz", "vectors.npz", "sentences.npz"),
    *("network.onnx", "embeddings.npy", "vocabulary.json"),
    *("encoder.onnx", "tokenizer.json", "head.npz"),
)


def export_model(model: ModelArtifact, model_id: str, directory: Path) -> list[str]:
    """Write `model` to `directory`, and return the names of the files."""
    files = _build_files(model, model_id)
    try:
        if directory.is_dir() and any(directory.iterdir()) and not _is_export(directory):
            raise InputError(
                _("{folder} holds other files. Export to a new or an empty folder.", folder=directory)
            )
        directory.mkdir(parents=True, exist_ok=True)
        # An interrupted export then lacks files, and never mixes those of two models.
        for name in _COMPONENT_FILES:
            (directory / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            _(
                "Cannot write to the folder {folder}: {cause}. Choose another.",
                folder=directory,
                cause=describe_os_error(error),
            )
        ) from None
    for name, content in files.items():
        with open_atomic(directory / name) as file:
            file.write(content if isinstance(content, bytes) else _serialize_json(content))
    return list(files)


def _is_export(directory: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((directory / DESCRIPTION_FILE).read_bytes())["format"] == FORMAT["format"]
    return False


def _build_files(model: ModelArtifact, model_id: str) -> dict[str, Any]:
    preprocessor, ensemble, matcher = model.preprocessor, model.ensemble, model.rule_matcher
    parts = []
    files: dict[str, Any] = {}
    for index, component in enumerate(ensemble.components):
        if (exported := component.scorer.export(component.name)) is None:
            raise InputError(
                _(
                    "A {model} model cannot be exported. Train hybrid, ngrams, a network or tfidf-svm.",
                    model=model.settings["model"],
                )
            )
        parts.append(exported.description | {"stage": int(index >= len(ensemble.first_stage))})
        files |= exported.files
    description = FORMAT | {
        "id": model_id,
        "labels": model.labels,
        "multi_label": model.classes.multi_label,
        "scale": model.classes.scale_kind,
        "parents": model.classes.parents,
        "rules": [
            {"label": name, "word": word, "normalised": normalised}
            for name, word, normalised in (matcher.rules if matcher else ())
        ],
        "text_columns": model.text_columns,
        "parts": parts,
        "blend": _describe_stacker(ensemble.stacker),
        "max_characters": MAX_DOCUMENT_CHARACTERS,
        "user_words": list(filter(None, preprocessor.normalise_words(preprocessor.user_words))),
        "forced_words": preprocessor.segmenter.forced_words,
        "tags": preprocessor.tags,
        "decodes_entities": preprocessor.decodes_entities,
        "private_pattern": preprocessor.pii_pattern,
        "boilerplate": BOILERPLATE.encode(preprocessor.boilerplate, "", {}),
        "character_pairs": preprocessor.character_pairs,
    }
    return {DESCRIPTION_FILE: description} | files


def _describe_stacker(stacker: Stacker) -> dict[str, Any]:
    cascade, rule = stacker.cascade, stacker.decision_rule
    temperature, evidence = (
        stacker.get_calibrator(TemperatureScaling),
        stacker.get_calibrator(EvidenceScaling),
    )
    ood, pool = stacker.get_calibrator(OodThreshold), stacker.get_calibrator(PoolScaling)
    return {
        "gate": cascade and cascade.threshold,
        "combinations": [
            {"knots": each.knots, "weights": each.weights, "biases": each.biases}
            for each in stacker.combinations
        ],
        "temperatures": temperature.temperatures if temperature else [1.0, 1.0],
        "evidence_curves": [
            {"evidence": curve.evidence, "scales": curve.scales}
            for curve in (evidence.curves if evidence else ())
        ],
        "centre": stacker.neutral_logit,
        "topic_floor": ood and {"lengths": ood.lengths, "floors": ood.thresholds * ood.confidence_factor},
        "guessed": pool and {"keys": pool.keys, "scale": pool.scale},
        "priors": rule.priors,
        "prior_exponent": rule.prior_exponent,
        "thresholds": rule.thresholds,
        "class_thresholds": rule.class_thresholds,
        "at_least_one": rule.at_least_one,
        "least_forced": rule.min_forced_probability,
    }


def _serialize_json(fields: dict[str, Any]) -> bytes:
    """Write one field per line, so that the short fields stay readable."""
    encode = json.JSONEncoder(ensure_ascii=False, default=np.ndarray.tolist).encode
    lines = ",\n".join(f" {encode(name)}: {encode(value)}" for name, value in fields.items())
    return f"{{\n{lines}\n}}\n".encode("utf-8", "backslashreplace")
