import itertools
import time
from types import SimpleNamespace

import pytest

import wenlei
from wenlei import api
from wenlei.training import trainer, tuning
from wenlei.training.components import registry


def test_tune_fixes_poor_settings_within_the_deadline(demo_corpus, monkeypatch):
    pytest.importorskip("optuna")
    ticks = itertools.count()  # a clock that advances one second per call
    clock = SimpleNamespace(monotonic=lambda: next(ticks), perf_counter=time.perf_counter)
    monkeypatch.setattr(tuning, "time", clock)
    monkeypatch.setattr(api, "time", clock)
    poor = {"model": "tfidf-svm", "min_count": 25, "progress": False}
    before, after = (wenlei.train(demo_corpus, tune=seconds, **poor) for seconds in (None, 150))
    assert next(ticks) <= 155
    assert after.settings.min_count < 25
    assert (
        after.summary.scores["tfidf-svm"]["accuracy"] > before.summary.scores["tfidf-svm"]["accuracy"] + 0.2
    )


def test_tune_deadline_includes_pruning(demo_corpus, monkeypatch):
    pytest.importorskip("optuna")
    fits = []  # a clock that advances ten seconds per fit
    clock = SimpleNamespace(monotonic=lambda: 10 * len(fits))
    for module in (tuning, trainer, api):
        monkeypatch.setattr(module, "time", clock)
    original = registry.NGRAMS
    monkeypatch.setattr(
        registry, "NGRAMS", original._replace(fit=lambda context: fits.append(1) or original.fit(context))
    )
    pruned = wenlei.train(demo_corpus, tune=500, max_size=0.1, progress=False)
    assert len(pruned.to_bytes()) <= 100_000
    assert 300 < clock.monotonic() <= 500
