import json
import sys
import types

import numpy as np
import pytest

import wenlei
from wenlei import InputError

pandas, polars, pyarrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))

CONSTRUCTORS = {
    "pandas": lambda columns: pandas.DataFrame(columns).set_index(np.arange(len(columns["id"]))[::-1]),
    "pandas-nullable": lambda columns: pandas.DataFrame(columns).convert_dtypes(),
    "polars": polars.DataFrame,
    "polars-lazy": polars.LazyFrame,
    "arrow": pyarrow.table,
}


@pytest.fixture(scope="module")
def columns(demo_corpus):
    return {"id": list(range(len(demo_corpus))), "栏目": demo_corpus.labels, "正文": demo_corpus.texts}


@pytest.fixture(scope="module")
def frame_model(columns):
    return wenlei.train(pandas.DataFrame(columns), model="ngrams", progress=False)


@pytest.mark.parametrize("construct", CONSTRUCTORS.values(), ids=CONSTRUCTORS)
def test_frame_gives_the_same_results_as_lists(construct, columns, frame_model):
    frame, texts, labels = construct(columns), columns["正文"], columns["栏目"]
    corpus = wenlei.read(frame)
    assert (corpus.texts, corpus.labels, corpus.label_column) == (texts, labels, "栏目")
    assert np.array_equal(frame_model.predict_proba(frame), frame_model.predict_proba(texts))
    assert frame_model.evaluate(frame).to_dict() == frame_model.evaluate(texts, labels).to_dict()
    assert (
        frame_model.drift(frame, listing=False).to_dict() == frame_model.drift(texts, listing=False).to_dict()
    )


@pytest.mark.parametrize("construct", CONSTRUCTORS.values(), ids=CONSTRUCTORS)
def test_missing_values_are_not_text_or_labels(construct, frame_model):
    frame = construct(
        {"id": [1, 2, 3, None], "text": ["国足取胜", None, "央行降准", None], "label": [1, 2, None, None]}
    )
    assert [prediction.reason for prediction in frame_model.predict(frame)] == [None, "empty text"] * 2
    corpus = wenlei.read(frame)
    assert (corpus.labels, corpus.unlabelled_texts) == (["1", "2"], ["央行降准"])


def test_array_cells_are_label_lists():
    frame = pandas.DataFrame(
        {"text": ["国足取胜", "央行降准"], "tags": [np.array(["体育", "国内"]), np.array(["财经"])]}
    )
    assert list(map(set, wenlei.read(frame).labels)) == [{"体育", "国内"}, {"财经"}]


def test_frame_without_column_names_is_inferred_from_its_values(columns):
    corpus = wenlei.read(pandas.DataFrame(zip(columns["栏目"], columns["正文"], strict=True)))
    assert (corpus.texts, corpus.labels) == (columns["正文"], columns["栏目"])


def test_duplicate_column_names_raise_input_error():
    with pytest.raises(InputError, match="Cannot read this DataFrame"):
        wenlei.read(pandas.DataFrame([["国足取胜", "体育"]], columns=["text", "text"]))


def test_dataset_class_names_replace_ids(monkeypatch):
    features = {"text": {"_type": "Value"}, "label": {"_type": "ClassLabel", "names": ["体育", "财经"]}}
    table = pyarrow.table({"text": ["国足取胜", "央行降准"], "label": [0, 1]})

    class Dataset:
        def __init__(self):
            self.features = types.SimpleNamespace(to_dict=lambda: features)

        def with_format(self, name):
            return {"arrow": table}[name]

    monkeypatch.setitem(sys.modules, "datasets", types.SimpleNamespace(Dataset=Dataset))
    with_metadata = table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )
    assert wenlei.read(Dataset()).labels == wenlei.read(with_metadata).labels == ["体育", "财经"]
    with pytest.raises(InputError, match="the splits train, test"):
        wenlei.read({"train": Dataset(), "test": Dataset()})
