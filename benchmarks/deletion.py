"""Measure the drop in a document's margin when five words are deleted, for each selection strategy.

    python benchmarks/deletion.py TRAIN TEST MODEL...

The margin is the log-odds of the predicted class against the runner-up. TRAIN provides the IDF.
"""

import argparse
import math
import random
from collections import Counter

import numpy as np

import wenlei
from wenlei.results.explanations import MAX_KEYWORDS, Explanation
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor

PREPROCESSOR = TextPreprocessor(build_character_pairs(), [])


def normalise_words(explanation: Explanation) -> list[str]:
    return PREPROCESSOR.normalise_words([word.text for word in explanation.words])


def select_words(explanation: Explanation, idf: dict[str, float], rng: random.Random) -> dict[str, list[str]]:
    """Return five normalised words for each selection strategy."""
    pairs = [
        pair
        for pair in zip(normalise_words(explanation), explanation.words, strict=True)
        if any(map(str.isalnum, pair[0]))
    ]
    counts = Counter(normalised for normalised, _ in pairs)
    attention: Counter[str] = Counter()
    for normalised, word in pairs:
        attention[normalised] += word.attention or 0
    by_idf = sorted(counts, key=lambda word: -counts[word] * idf.get(word, idf[""]))
    return {
        "keywords": [normalised for normalised, word in pairs if word.text in explanation.keywords],
        # Empty if the model has no attention.
        "most attended": [word for word, weight in attention.most_common(MAX_KEYWORDS) if weight],
        "count × IDF": by_idf[:MAX_KEYWORDS],
        "random": rng.sample(list(counts), min(MAX_KEYWORDS, len(counts))),
    }


def delete_words(explanation: Explanation, deleted: list[str]) -> str:
    characters = list(explanation.text)
    for normalised, word in zip(normalise_words(explanation), explanation.words, strict=True):
        if normalised in deleted:
            characters[word.start : word.end] = [""] * (word.end - word.start)
    return "".join(characters)


def compute_margins(model: wenlei.Classifier, texts: list[str], columns: list[int]) -> np.ndarray:
    scores = np.log(model.predict_proba(texts))
    predicted_scores = scores[np.arange(len(texts)), columns].copy()
    scores[np.arange(len(texts)), columns] = -np.inf
    return predicted_scores - scores.max(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--documents", type=int, default=1000)
    options = parser.parse_args()
    rng = random.Random(0)
    training, test = wenlei.read(options.train).texts, wenlei.read(options.test).texts
    test = rng.sample(test, min(options.documents, len(test)))
    models = {name: wenlei.load(name) for name in options.models}
    preprocessor = next(iter(models.values())).artifact.preprocessor
    document_frequency = Counter(
        word for text in training for word in set(preprocessor.preprocess([text]).to_word_lists()[0])
    )
    idf = {
        word: math.log((1 + len(training)) / (1 + document_frequency[word])) + 1
        for word in ["", *document_frequency]
    }
    for name, model in models.items():
        explanations = [explanation for explanation in model.explain(test) if explanation.label]
        columns = [model.labels.index(explanation.label) for explanation in explanations]
        before = compute_margins(model, [explanation.text for explanation in explanations], columns)
        selections = [select_words(explanation, idf, rng) for explanation in explanations]
        margin_drops = {}
        for strategy in selections[0]:
            texts = [
                delete_words(explanation, words[strategy])
                for explanation, words in zip(explanations, selections, strict=True)
            ]
            margin_drops[strategy] = (before - compute_margins(model, texts, columns)).mean()
        summary = ", ".join(f"{strategy} {drop:.3f}" for strategy, drop in margin_drops.items())
        print(
            f"{name}: {summary}; keywords / count × IDF = {margin_drops['keywords'] / margin_drops['count × IDF']:.2f}"
        )


if __name__ == "__main__":
    main()
