"""Compute wenlei's probabilities and labels from an exported directory, using only ONNX Runtime, NumPy and rjieba.

A model with an encoder needs `tokenizers` too.

wenlei export news.wenlei -o news
python predict_exported.py news "国足客场两球取胜"
python predict_exported.py news --labels "国足客场两球取胜"
"""

import itertools
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import rjieba

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # must be set before the import
import onnxruntime

TAG = r"<(?=[^<>]{0,3998}>)(/?)(?:([!?])[^<>]*|([A-Z][\x00-;?-\x7f]*)(=[^<>]*)?)>"
ENTITY = r"&(?:#[A-Z0-9]{1,8}|[A-Z0-9]{1,9});|&NBSP"
NUMERIC_ENTITY = r"&(?:AMP;)?#(?:X(?P<hex>[0-9A-F]{1,8})|(?P<decimal>[0-9]{1,8}));"
NOT_PUNCTUATION = re.compile("[^\x00-/:-@[-\xbf\u2000-\u206f\u3000-\u301f\ufe10-\ufe6f\ufffc]")
DELETED, START_MARKER = "\x01", "\x02"  # the character table maps accents to DELETED
UNIT = "[A-Z]+|[0-9]+|[^ ]"
SEED, MULTIPLIER = 0xCBF29CE484222325, 0x9E3779B97F4A7C15


def normalise(text, model, table):
    entity = f"{NUMERIC_ENTITY}|{ENTITY}" if model["decodes_entities"] else ENTITY

    def replace_entity(match):
        groups = match.groupdict()
        code = int(groups["hex"], 16) if groups.get("hex") else int(groups.get("decimal") or 0)
        return chr(code).translate(table) if 0 < code < 0x110000 else " "

    def replace_markup(tag):
        if tag[0][0] == "&":
            return replace_entity(tag)
        closing, _, name, attribute = tag.groups()[:4]
        is_tag = not name or closing or attribute or name.endswith("/") or name.split(" ")[0] in model["tags"]
        return " " if is_tag or not model["tags"] else "<" + re.sub(entity, replace_entity, tag[0][1:])

    text = re.sub(f"{TAG}|{entity}", replace_markup, text.translate(table)).replace(DELETED, "")
    return re.sub("(?<![A-Z0-9]) | (?![A-Z0-9])", "", re.sub(" +", " ", text))


def mask_pii(text, model):
    return re.sub(model["private_pattern"], lambda hit: hit[0] if hit.lastgroup else "\ufffc", text)


def strip_boilerplate(text, rules):
    folded, removed = re.sub("[0-9]", "0", text), set()
    for rule in rules:
        starts = {*range(min(rule["head"], len(text))), *range(max(len(text) - rule["tail"], 0), len(text))}
        for start, phrase in itertools.product(starts, rule["phrases"]):
            if start >= rule["spared"] and folded.startswith(phrase, start):
                clause = re.split("[,。!?;]", text[max(start - rule["before"], 0) : start])[-1]
                removed.update(range(start - len(clause), start + len(phrase) + rule["after"]))
    return "".join(character for index, character in enumerate(text) if index not in removed)


def build_word_pattern(word):
    """Return a whole-word regex: it does not find `IPHONE 15` in `IPHONE 150`."""
    first, last = (
        "0-9" if end.isdigit() else "A-Z" if "A" <= end <= "Z" else "" for end in (word[0], word[-1])
    )
    return (first and f"(?<![{first}])") + re.escape(word) + (last and f"(?![{last}])")


def mix_hash(state, value):
    mixed = (state ^ value) * MULTIPLIER % 2**64
    return mixed ^ mixed >> 32


def hash_term(units):
    """Return the 40-bit key of a word or n-gram. Bit 0 is set unless it is all punctuation."""
    state = None
    for unit in reversed(units):
        hashed = SEED
        for character in unit:
            hashed = mix_hash(hashed, ord(character))
        state = hashed if state is None else mix_hash(state * MULTIPLIER, hashed)
    return (state * MULTIPLIER % 2**64 >> 24) & ~1 | 2 | bool(NOT_PUNCTUATION.search("".join(units)))


class NgramScorer:
    def __init__(self, directory, part):
        self.arrays, self.order = dict(np.load(directory / part["file"])), part["order"]
        self.end_units, self.end_count = part["end_units"], part["end_count"]

    def score(self, text, words):
        """Return the logits and the TF-IDF norm (the evidence), which is 0 if no term is known."""
        # Order 0 means whole words. Otherwise a unit is a character, or a run of letters or digits.
        units = re.findall(UNIT, START_MARKER + text) if self.order else words
        counts, first = Counter(), int(self.order > 0)  # START_MARKER alone is not a term
        for last in range(first, len(units)):
            is_near_end = min(last - first, len(units) - 1 - last) < self.end_units
            for key in self.hash_terms_ending_at(units, last):
                counts[key] += self.end_count if is_near_end else 1
        keys, frequencies = np.array(list(counts), np.int64), np.array(list(counts.values()))
        rows, is_known = self.find_rows(keys)
        vector = (1 + np.log(np.minimum(frequencies[is_known], 255))) * self.arrays["importance"][rows]
        length = max(np.linalg.norm(vector), 1e-6)
        logits = vector / length * self.arrays["scales"][rows] @ self.arrays["weights"][rows]
        return logits, length if (keys[is_known] & 1).any() else 0

    def hash_terms_ending_at(self, units, last):
        return [
            hash_term(units[start : last + 1])
            for start in range(max(last + 1 - max(self.order, 1), 0), last + 1)
        ]

    def find_rows(self, keys):
        rows = np.searchsorted(self.arrays["keys"], keys) % len(self.arrays["keys"])
        is_known = self.arrays["keys"][rows] == keys
        return rows[is_known], is_known


class SentenceScorer(NgramScorer):
    def __init__(self, directory, part):
        super().__init__(directory, part)
        self.max_units = part["max_units"]

    def score(self, text, words):
        units, sentences, unit_count = re.findall(UNIT, START_MARKER + text), [[]], 0
        for last in range(1, len(units)):
            sentences[-1] += self.hash_terms_ending_at(units, last)
            unit_count += 1
            if units[last] in "。!?;" or unit_count == self.max_units:
                sentences, unit_count = [*sentences, []], 0
        logits, pooled_squares, squares, has_content = (
            np.zeros(self.arrays["weights"].shape[1] - 1),
            1e-12,
            1e-12,
            False,
        )
        for keys in (np.array(sentence, np.int64) for sentence in sentences):
            rows, is_known = self.find_rows(keys)
            values = self.arrays["importance"][rows].astype(np.float64)
            sums, norm_squared = (
                values * self.arrays["scales"][rows] @ self.arrays["weights"][rows],
                values @ values,
            )
            gain = np.exp(
                np.tanh(sums[-1] / np.sqrt(norm_squared + 1e-12))
            )  # the last column scores attention
            logits += gain * sums[:-1]
            pooled_squares, squares = pooled_squares + gain**2 * norm_squared, squares + norm_squared
            has_content |= (keys[is_known] & 1).any()
        return logits / np.sqrt(pooled_squares), np.sqrt(squares) * has_content


class NetworkScorer:
    def __init__(self, directory, part):
        self.part, self.table = part, np.load(directory / "embeddings.npy")
        self.vocabulary = json.loads((directory / "vocabulary.json").read_bytes())
        self.stop_words = set(self.vocabulary["stop_words"])
        onnxruntime.set_default_logger_severity(3)  # errors only
        self.session = onnxruntime.InferenceSession(directory / "network.onnx")

    def score(self, text, words):
        known, characters = self.vocabulary["words"], self.vocabulary["characters"]
        words = [word for word in words if word not in self.stop_words]
        words = [word for word in words if word in known or not self.vocabulary["drop_unknown"]]
        words = words[: self.part["max_tokens"] or None]
        rows = [[known.get(w, 0), characters.get(w[0], 0), characters.get(w[-1], 0)] for w in words]
        count = max(-(-len(rows) // self.part["window"]), 1) if self.part["window"] else 1
        bounds = np.arange(count + 1) * len(rows) // count  # windows of near-equal length
        embeddings = np.zeros((max(np.diff(bounds).max(), 1), count, self.table.shape[1]), np.float32)
        for window in range(count):
            for step, token in enumerate(rows[bounds[window] : bounds[window + 1]]):
                embeddings[step, window] = self.table[[row for row in token if row]].sum(axis=0)
        inputs = {
            "embeddings": embeddings,
            "lengths": np.diff(bounds),
            "owners": np.zeros(count, np.int64),
            "counts": np.array([count]),
            "inner": np.array([count - 2 if 0 < window < count - 1 else 0 for window in range(count)]),
            "explained": np.zeros(0, np.int64),
        }
        (logits,) = self.session.run(["logits"], {name: inputs[name] for name in self.part["inputs"]})
        return logits[0], sum(map(self.is_known, words))

    def is_known(self, word):
        """Return whether `word` is not punctuation, and it or a Chinese character at either end is known."""
        ends = [
            end for end in (word[0], word[-1]) if end >= "\u3400" and end in self.vocabulary["characters"]
        ]
        return bool((ends or word in self.vocabulary["words"]) and NOT_PUNCTUATION.search(word))


class EncoderScorer:
    def __init__(self, directory, part):
        from tokenizers import Tokenizer

        self.part, self.head = part, dict(np.load(directory / "head.npz"))
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(part["max_tokens"])
        self.tokenizer.encode_special_tokens = True
        self.session = onnxruntime.InferenceSession(directory / "encoder.onnx")

    def score(self, text, words):
        text = re.sub("[A-Z]+", lambda hit: hit[0].lower(), text[: 8 * self.part["max_tokens"]])
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        pieces = zip(tokens.ids, tokens.offsets, strict=True)
        known = [text[start:end] for token, (start, end) in pieces if token != self.part["unknown"]]
        if not (evidence := sum(any(map(str.isalnum, piece)) for piece in known)):
            return np.zeros(self.head["weights"].shape[1]), 0
        ids = np.array([self.part["prefix"] + tokens.ids + self.part["suffix"]])
        features = self.session.run(["features"], {"ids": ids})[0][0].astype(np.float64)
        return (features - self.head["centre"]) @ self.head["weights"], evidence


class ExportedModel:
    def __init__(self, directory):
        self.model = json.loads((Path(directory) / "model.json").read_bytes())
        kinds = {
            "ngrams": NgramScorer,
            "sentences": SentenceScorer,
            "network": NetworkScorer,
            "encoder": EncoderScorer,
        }
        self.parts = [kinds[part["kind"]](Path(directory), part) for part in self.model["parts"]]
        self.table, self.segmenter = dict(self.model["character_pairs"]), rjieba.Jieba()
        for word in self.model["user_words"]:
            self.segmenter.add_word(word, 1_000_000, None)

    def segment(self, text):
        forced = "|".join(map(build_word_pattern, self.model["forced_words"]))
        pieces = re.split(f"({forced})", text) if forced else [text]
        segments = [[piece] if index % 2 else self.segmenter.cut(piece) for index, piece in enumerate(pieces)]
        return [word for words in segments for word in words if word != " "]

    def get_path(self, label):
        parent = self.model["parents"].get(label)
        return [label] if parent is None else [*self.get_path(parent), label]

    def get_subtree_mask(self, node):
        return np.array([node in self.get_path(label) for label in self.model["labels"]])

    def normalise_text(self, text):
        return normalise(text if len(text) <= self.model["max_characters"] else "", self.model, self.table)

    def match_rules(self, normalised_text):
        return [
            rule["label"]
            for rule in self.model["rules"]
            if re.search(build_word_pattern(rule["normalised"]), normalised_text)
        ]

    def predict_labels(self, text):
        """Return the labels by descending probability. The list is empty where wenlei abstains."""
        blend, names = self.model["blend"], self.model["labels"]
        probabilities, matched_labels = self.probabilities(text), self.match_rules(self.normalise_text(text))
        priors = np.array(blend["priors"])
        if not matched_labels and np.array_equal(probabilities, priors):
            return []
        thresholds = np.array([blend["class_thresholds"].get(name, np.nan) for name in names])
        has_threshold = ~np.isnan(thresholds)
        if not self.model["multi_label"]:
            scores = probabilities / np.where(priors > 0, priors, 1) ** blend["prior_exponent"]
            if not matched_labels:  # a keyword rule takes precedence over thresholds
                reached = probabilities >= thresholds
                scores[~reached if reached.any() else has_threshold] = -1
            return [names[scores.argmax()]] if scores.max() >= 0 else []
        selected = probabilities >= np.where(has_threshold, thresholds, blend["thresholds"])
        for mask in map(self.get_subtree_mask, matched_labels):
            if not selected[mask].any():
                selected[np.where(mask, probabilities, -1).argmax()] = True
        top = probabilities.argmax()
        if not selected.any() and blend["at_least_one"] and not has_threshold[top]:
            selected[top] = probabilities[top] >= blend["least_forced"]
        labels = [names[column] for column in np.argsort(-probabilities, kind="stable") if selected[column]]
        ancestors = {ancestor for label in labels for ancestor in self.get_path(label)[:-1]}
        return [label for label in labels if label not in ancestors]

    def probabilities(self, text):
        """Return the probabilities in label order, or the class priors where wenlei abstains."""
        text = self.normalise_text(text)
        probabilities, matched_labels = (
            self.score_ensemble(mask_pii(text, self.model)),
            self.match_rules(text),
        )
        if self.model["multi_label"]:
            for mask in map(self.get_subtree_mask, matched_labels):
                probabilities[mask & (mask.sum() == 1)] = 1
        elif matched_labels:  # keep the most probable matched subtree, and renormalise
            candidate_masks = [
                self.get_subtree_mask(label)
                for label in matched_labels
                if not any(label in self.get_path(other)[:-1] for other in matched_labels)
            ]
            probabilities = (probabilities + 1e-300) * max(
                candidate_masks, key=lambda mask: probabilities[mask].sum()
            )
            probabilities /= probabilities.sum()
        return probabilities

    def score_ensemble(self, text):
        blend, multi_label = self.model["blend"], self.model["multi_label"]
        text = strip_boilerplate(text, self.model["boilerplate"])
        words, heads = self.segment(text), []

        def run_stage(stage):
            """Append the heads of this stage's parts, and return their evidence."""
            outputs = [
                scorer.score(text, words)
                for scorer, part in zip(self.parts, self.model["parts"], strict=True)
                if part["stage"] == stage
            ]
            heads.extend(
                head for logits, _ in outputs for head in np.reshape(logits, (-1, len(blend["priors"])))
            )
            return sum(evidence for _, evidence in outputs)

        def combine_heads(combination, evidence):
            basis = [
                np.interp(evidence, combination["knots"], unit) for unit in np.eye(len(combination["knots"]))
            ]
            return np.dot(basis, combination["weights"]) @ np.array(heads) + np.dot(
                basis, combination["biases"]
            )

        evidence = first_evidence = run_stage(0)
        total_logits = combine_heads(blend["combinations"][0], evidence)
        has_evidence, ood_score = evidence > 0, (total_logits.max() - total_logits.mean()) * np.sqrt(evidence)
        margin = np.abs(total_logits).min() if multi_label else np.diff(np.sort(total_logits))[-1]
        # The second stage gets low-margin texts and, if it is an encoder, texts with no known terms.
        stage = int(
            margin < (blend["gate"] or 0) if has_evidence else isinstance(self.parts[-1], EncoderScorer)
        )
        if stage:
            evidence = run_stage(1)
            total_logits = combine_heads(blend["combinations"][1], first_evidence + evidence)
        if not has_evidence and not evidence:
            return np.array(blend["priors"])
        # Only models of formats 1 and 2 have a temperature other than 1, `guessed` or `evidence_curves`.
        total_logits /= blend["temperatures"][stage]
        if (pseudo_labelled := blend["guessed"]) and hash_term([text]) in pseudo_labelled["keys"]:
            total_logits *= pseudo_labelled["scale"]  # this text was pseudo-labelled in training
        if curves := blend["evidence_curves"]:
            scale = max(np.interp(evidence, curves[stage]["evidence"], curves[stage]["scales"]), 0.01)
            total_logits = scale * total_logits + (1 - scale) * blend["centre"]
        probabilities = np.exp(
            -np.logaddexp(0, -total_logits)
            if multi_label
            else total_logits - np.logaddexp.reduce(total_logits)
        )
        if ood_threshold := blend["topic_floor"]:  # mix OOD texts with the uniform distribution
            ood_score /= np.interp(len(text), ood_threshold["lengths"], ood_threshold["floors"])
            kept_fraction = np.interp(ood_score, (0.7, 1, 1.15), (0.25, 0.6, 1))
            probabilities = kept_fraction * probabilities + (1 - kept_fraction) / len(probabilities)
        return probabilities


if __name__ == "__main__":
    exported = ExportedModel(sys.argv[1])
    if sys.argv[2:3] == ["--labels"]:
        for text in sys.argv[3:]:
            print(json.dumps(exported.predict_labels(text), ensure_ascii=False))
    else:
        for text in sys.argv[2:]:
            scores = dict(zip(exported.model["labels"], exported.probabilities(text).tolist(), strict=True))
            if exported.model["scale"]:  # the labels of an ordinal model are numbers
                scores["value"] = sum(float(label) * probability for label, probability in scores.items())
            print(json.dumps(scores, ensure_ascii=False))
