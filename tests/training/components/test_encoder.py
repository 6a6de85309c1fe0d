import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from server.harness import start_server

import wenlei
from wenlei.model.persistence.export import export_model
from wenlei.model.stacker import Combination
from wenlei.sklearn import TextClassifier
from wenlei.training.components.neural import devices
from wenlei.training.components.pretrained.loading import load_encoder
from wenlei.training.components.pretrained.runner import EncoderRunner

transformers = pytest.importorskip("transformers")

# Only the encoder knows these. There are many, so that their random parts cancel out as a sentence's do.
UNSEEN = "麒麟貔貅饕餮魑魅魍魉鲲螭虬夔犼狻猊狴犴睚眦赑屃鸱鸮獬豸梼杌蛟鼋鼍"
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
FINE_TUNED = {"fine_tune": True, "encoder_layers": 1, "teacher_learning_rate": 0.003, "teacher_epochs": 12}


@pytest.fixture(scope="module")
def tokens(demo_corpus):
    return [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted(set(UNSEEN + "下面是一段类文字" + "".join(demo_corpus.texts))),
    ]


@pytest.fixture(scope="module")
def bert(tokens, demo_corpus, tmp_path_factory):
    """A tiny BERT whose only knowledge is in its embeddings: each character lies towards its classes."""
    directory = tmp_path_factory.mktemp("encoder")
    (directory / "vocab.txt").write_text("\n".join(tokens), "utf-8")
    transformers.set_seed(0)
    network = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(tokens), **SIZES))
    counts = np.zeros((len(tokens), 5))
    for text, label in [*zip(demo_corpus.texts, demo_corpus.labels, strict=True), *[(UNSEEN, "体育")] * 5]:
        counts[[tokens.index(character) for character in set(text)], demo_corpus.classes.index(label)] += 1
    network.get_input_embeddings().weight.data[:, :5] += torch.tensor(
        counts / (counts.sum(1, keepdims=True) + 1)
    )
    network.save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def encoder_model(few, bert):
    return wenlei.train(few[0], encoder=bert, progress=False)


def test_encoder_improves_accuracy_and_reads_unseen_characters(encoder_model, few, bert):
    assert (
        encoder_model.evaluate(few[2]).accuracy
        > wenlei.train(few[0], progress=False).evaluate(few[2]).accuracy + 0.1
    )
    assert list(encoder_model.summary.scores) == ["n-grams", "encoder", "hybrid"]
    assert encoder_model.predict([UNSEEN, "龘", "。", ""]).labels == ["体育", None, None, None]
    assert bytes(bert) not in encoder_model.to_bytes() and str(bert) not in str(encoder_model.info())


def test_encoder_scores_are_additive_and_batch_independent(encoder_model, few):
    texts = ["麒麟", "<mask> iPhone 15 [MASK]比赛", *few[2].texts[::8], "".join(few[2].texts)]
    np.testing.assert_allclose(
        np.vstack(list(map(encoder_model.predict_proba, texts))),
        encoder_model.predict_proba(texts),
        atol=1e-5,
    )
    for explanation in encoder_model.explain(texts):
        for breakdown in explanation.by_label.values():
            assert sum(word.contribution for word in breakdown.words) + breakdown.bias == pytest.approx(
                breakdown.score, abs=1e-4
            )
    assert any(keyword in UNSEEN for keyword in encoder_model.explain(UNSEEN + "的").keywords[:2])


def test_encoder_predictions_match_across_interfaces_without_torch(encoder_model, few, bert, tmp_path):
    texts = ["麒麟", "龘", *few[2].texts[::30]]
    encoder_model.save(tmp_path / "m")
    script = (
        "import sys; sys.modules['torch'] = None; import wenlei; wenlei.load(sys.argv[1]).explain('麒麟')"
    )
    subprocess.run([sys.executable, "-X", "utf8", "-c", script, tmp_path / "m"], check=True)
    export_model(encoder_model.artifact, encoder_model.id, tmp_path / "folder")
    exported = runpy.run_path(str(Path(__file__).parents[3] / "examples/predict_exported.py"))[
        "ExportedModel"
    ](tmp_path / "folder")
    with start_server(tmp_path / "m", tmp_path) as server:
        served = server.http.post("/predict", json={"texts": texts}).json()["results"]
    estimator = TextClassifier(encoder=str(bert)).fit(few[0].texts, few[0].labels)
    http_probabilities = [[line["scores"][label] for label in encoder_model.labels] for line in served]
    for actual in (
        list(map(exported.probabilities, texts)),
        http_probabilities,
        estimator.predict_proba(texts),
    ):
        np.testing.assert_allclose(actual, encoder_model.predict_proba(texts), atol=1e-5)


def test_compare_uses_encoder_only_for_default_model(few, bert):
    result = wenlei.compare(few[0], ["hybrid", "ngrams"], test=few[2], encoder=bert, progress=False)
    assert result["hybrid"]["accuracy"] > result["ngrams"]["accuracy"] + 0.04


def test_encoder_supports_multi_label(demo_corpus, bert):
    pairs = [(row, (7 * row + 3) % 500) for row in range(300)]
    corpus = wenlei.Corpus.from_lists(
        [demo_corpus.texts[a] + demo_corpus.texts[b] for a, b in pairs],
        [[demo_corpus.labels[a], demo_corpus.labels[b]] for a, b in pairs],
    )
    model = wenlei.train(corpus, encoder=bert, progress=False)
    assert model.summary.scores["encoder"]["micro_f1"] > 0.8
    assert model.summary.network_share > 0 and model.evaluate(corpus).micro_f1 > 0.9


def test_teacher_distils_into_linear_model_and_caches_features(few, bert, tmp_path, monkeypatch):
    labelled, unlabelled, test = few
    options = {"teacher": bert, "unlabelled": unlabelled, "run_dir": tmp_path, "progress": False}
    student = wenlei.train(labelled, **options)
    assert [component.name for component in student.artifact.ensemble.components] == ["n-grams"]
    assert student.evaluate(test).accuracy > 0.85 and "teacher" in student.summary.scores
    # A second run, with labels for two of the unlabelled texts, must not load the encoder.
    monkeypatch.setattr(EncoderRunner, "__init__", None)
    extended = labelled.concatenate(wenlei.Corpus.from_lists(unlabelled[:2], [labelled.labels[0]] * 2))
    assert wenlei.train(extended, **options).summary.documents == 17


def test_sentence_encoder_trains_from_class_names_only(few, bert, tmp_path):
    transformers.BertModel.from_pretrained(bert).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_bytes((bert / "vocab.txt").read_bytes())
    model = wenlei.train(label_table=few[0].classes, unlabelled=few[1], teacher=tmp_path, progress=False)
    assert model.evaluate(few[2]).accuracy > 0.7
    assert (model.summary.scores, "has not been measured" in model.summary.summary_message) == ({}, True)


def test_fine_tuned_encoder_is_reused_from_run_directory(demo_corpus, bert, tmp_path, capsys):
    model = wenlei.train(demo_corpus, encoder=bert, run_dir=tmp_path, **FINE_TUNED)
    assert "Fine-tuning" in capsys.readouterr().err
    assert model.summary.scores["encoder"]["accuracy"] > 0.85
    stacker = model.artifact.ensemble.stacker
    encoder_only = Combination(np.zeros(1), np.array([[0.0, 0.0, 1.0]]), np.zeros((1, len(model.labels))))
    stacker.cascade = replace(stacker.cascade, combination=encoder_only, threshold=1e30)
    assert wenlei.Classifier(model.artifact).evaluate(demo_corpus).accuracy > 0.9
    student = wenlei.train(demo_corpus, teacher=bert, run_dir=tmp_path, **FINE_TUNED)
    assert "Fine-tuning" not in capsys.readouterr().err
    assert student.summary.scores["teacher"] == model.summary.scores["encoder"]


def save_architecture(kind, bert, tokens, tmp_path):
    sizes = {
        "GPT2": {"n_embd": 8, "n_layer": 1, "n_head": 2},
        "XLNet": {"d_model": 8, "n_layer": 1, "n_head": 2, "d_inner": 8},
        "T5": {"d_model": 8, "num_layers": 1, "num_heads": 2, "d_ff": 8},
    }[kind]
    transformers.AutoModel.from_config(
        getattr(transformers, f"{kind}Config")(vocab_size=len(tokens), **sizes)
    ).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(tmp_path)


@pytest.mark.parametrize("kind", ["GPT2", "XLNet"])
def test_encoder_supports_other_architectures(kind, few, bert, tokens, tmp_path):
    save_architecture(kind, bert, tokens, tmp_path)
    model = wenlei.train(few[0], encoder=tmp_path, progress=False)
    assert model.predict(few[2].texts).labelled_mask.all()


def test_encoder_rejects_encoder_decoder_architecture(few, bert, tokens, tmp_path):
    save_architecture("T5", bert, tokens, tmp_path)
    with pytest.raises(wenlei.InputError, match="as an encoder"):
        wenlei.train(few[0], encoder=tmp_path, progress=False)


def test_mask_features_reproduce_masked_lm_logits(bert):
    """Fails if replacing the vocabulary projection of a `transformers` model stops working."""
    encoder, reference = (
        load_encoder(str(bert), 0, 16, True),
        transformers.BertForMaskedLM.from_pretrained(bert),
    )
    ids = torch.tensor([encoder.subwords.encode("比赛").ids])
    mask_states = encoder(ids)[0].view(3, -1)[1:]
    actual = mask_states @ encoder.output_embeddings.T + reference.get_output_embeddings().bias
    torch.testing.assert_close(actual, reference(ids).logits[0, encoder.mask_positions])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_has_bfloat16_matches_cpu_flags():
    """Fails if the private PyTorch function that it calls changes."""
    assert devices.has_bfloat16(torch.device("cpu")) == ("avx512_bf16" in Path("/proc/cpuinfo").read_text())


def test_train_reports_invalid_encoder_options(few, bert, tmp_path):
    with pytest.raises(wenlei.InputError, match="as an encoder"):
        wenlei.train(few[0], teacher=tmp_path, progress=False)
    transformers.BertModel.from_pretrained(bert).save_pretrained(tmp_path)
    with pytest.raises(wenlei.InputError, match="tokenizer"):
        wenlei.train(few[0], teacher=tmp_path, progress=False)
    with pytest.raises(wenlei.InputError, match="no directory"):
        wenlei.train(few[0], encoder=tmp_path / "absent", progress=False)
    with pytest.raises(wenlei.InputError, match="takes the place"):
        wenlei.train(few[0], encoder=bert, epochs=2)


def test_choose_device_skips_unusable_gpu_and_cpu_avoids_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "_is_usable", lambda device: device == "cuda:1")
    assert str(devices.choose_device("auto")) == "cuda:1"
    with pytest.raises(wenlei.InputError, match="cannot run on cuda"):
        devices.choose_device("cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert not devices.has_bfloat16(torch.device("cuda:1"))
    monkeypatch.setattr(torch.cuda, "device_count", None)
    assert str(devices.choose_device("cpu")) == "cpu"
