import pytest

import wenlei


@pytest.fixture(scope="module")
def corpus(demo_corpus):
    return demo_corpus.take(range(0, 500, 7))


def test_setting_means_the_same_from_keyword_file_and_model_name(corpus, tmp_path):
    """32 is the default, so only the fact that it is explicit requests the network."""
    (tmp_path / "settings.toml").write_text("hidden_size = 32\n")
    sources = {"hidden_size": 32}, {"config": tmp_path / "settings.toml"}, {"model": "hybrid:hidden_size=32"}
    models = [wenlei.train(corpus, refit=False, progress=False, **source) for source in sources]
    assert len({model.id for model in models}) == 1
    assert models[0].artifact.ensemble.second_stage[-1].name == "network"


def test_train_warns_only_of_ignored_settings(corpus, capsys):
    wenlei.train(corpus, model="ngrams", hidden_size=8, svm_c=1.0)
    assert "Warning: ngrams ignores these settings: hidden_size." in capsys.readouterr().err
    wenlei.train(corpus, model="ngrams", svm_c=1.0)
    assert "ignores" not in capsys.readouterr().err
