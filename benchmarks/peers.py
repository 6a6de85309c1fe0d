"""The systems that wenlei is measured against. Each trains from a file and labels a list of texts."""

import lzma
import pickle
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Labeller = Callable[[list[str]], list[str]]

ENCODER_EPOCHS = 2
SVM_COSTS = [0.03, 0.1, 0.3, 1, 3]


def read_rows(path: Path) -> tuple[list[str], list[str]]:
    opener = lzma.open if path.suffix == ".xz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        labels, texts = zip(*(line.rstrip("\n").split("\t", 1) for line in lines), strict=True)
    return list(texts), list(labels)


def segment(texts: list[str], threads: int) -> list[str]:
    """Words joined by spaces, with rjieba on every core."""
    import rjieba

    def segment_chunk(start: int) -> list[str]:
        return [" ".join(rjieba.cut(text)) for text in texts[start : start + 256]]

    if len(texts) <= 256:
        return segment_chunk(0)
    with ThreadPoolExecutor(threads) as pool:
        return [line for lines in pool.map(segment_chunk, range(0, len(texts), 256)) for line in lines]


class FastText:
    def __init__(
        self, threads: int, seed: int, learning_rate: float = 1.0, epochs: int = 25, word_ngrams: int = 1
    ) -> None:
        self.threads, self.seed = threads, seed
        self.options = {"lr": learning_rate, "epoch": epochs, "wordNgrams": word_ngrams}

    def train(self, data: Path, model: Path) -> None:
        import fasttext

        texts, labels = read_rows(data)
        spaced = segment(texts, self.threads)
        lines = [f"__label__{label} {words}\n" for label, words in zip(labels, spaced, strict=True)]
        random.Random(self.seed).shuffle(lines)
        shuffled = model.with_suffix(".txt")
        shuffled.write_text("".join(lines), encoding="utf-8")
        trained = fasttext.train_supervised(
            str(shuffled), thread=self.threads, seed=self.seed, verbose=0, **self.options
        )
        trained.save_model(str(model))

    def load(self, model: Path) -> Labeller:
        import fasttext

        trained = fasttext.load_model(str(model))

        def predict(texts: list[str]) -> list[str]:
            predicted = trained.predict(segment(texts, self.threads))[0]
            return [labels[0].removeprefix("__label__") for labels in predicted]

        return predict


class TfidfSvm:
    def __init__(self, threads: int, seed: int, words: bool, tune_c: bool = False) -> None:
        self.threads, self.seed, self.words, self.tune_c = threads, seed, words, tune_c

    def _analyse_texts(self, texts: list[str]) -> list[str]:
        return segment(texts, self.threads) if self.words else texts

    def train(self, data: Path, model: Path) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.model_selection import GridSearchCV, KFold
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        texts, labels = read_rows(data)
        terms = {"token_pattern": r"\S+"} if self.words else {"analyzer": "char", "ngram_range": (1, 2)}
        classifier = LinearSVC(random_state=self.seed)
        if self.tune_c:  # on a held-out fifth, or by five folds if that is under 2,000 rows
            folds = list(KFold(5, shuffle=True, random_state=self.seed).split(texts))
            classifier = GridSearchCV(classifier, {"C": SVM_COSTS}, cv=folds[: -(-10_000 // len(texts))])
        svm = make_pipeline(TfidfVectorizer(sublinear_tf=True, **terms), classifier)
        model.write_bytes(pickle.dumps(svm.fit(self._analyse_texts(texts), labels)))

    def load(self, model: Path) -> Labeller:
        svm = pickle.loads(model.read_bytes())
        return lambda texts: svm.predict(self._analyse_texts(texts)).tolist()


class SetFit:
    """With the batch size and the pairs for each text of its paper, on a multilingual sentence encoder."""

    ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def train(self, data: Path, model: Path) -> None:
        import datasets
        import setfit

        texts, labels = read_rows(data)
        trained = setfit.SetFitModel.from_pretrained(self.ENCODER)
        arguments = setfit.TrainingArguments(
            str(model.with_suffix(".run")),
            batch_size=16,
            num_iterations=20,
            seed=self.seed,
            save_strategy="no",
            report_to="none",
        )
        setfit.Trainer(
            trained, arguments, datasets.Dataset.from_dict({"text": texts, "label": labels})
        ).train()
        trained.save_pretrained(model)

    def load(self, model: Path) -> Labeller:
        import setfit

        trained = setfit.SetFitModel.from_pretrained(str(model))
        return lambda texts: list(trained.predict(texts))


def train_whole_encoder(name: str, texts: list[str], labels: list[str]) -> Labeller:
    """Stock PyTorch, in bfloat16 where that is native. Without a GPU it is not trained, and only gives a speed."""
    import torch
    import transformers

    from wenlei.training.components.neural.devices import choose_device, has_bfloat16

    device, classes = choose_device("auto"), sorted(set(labels))
    precision = torch.bfloat16 if has_bfloat16(device) else torch.float32
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes))

    def compute_logits(batch: list[str]) -> torch.Tensor:
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt")
        return network(**inputs.to(device)).logits

    if device.type == "cuda":
        optimiser = torch.optim.AdamW(network.to(device).train().parameters(), 5e-5)
        targets = torch.tensor(list(map(classes.index, labels)), device=device)
        for _ in range(ENCODER_EPOCHS):
            for rows in torch.randperm(len(texts)).split(32):
                with torch.autocast("cuda", precision):
                    loss = torch.nn.functional.cross_entropy(
                        compute_logits([texts[row] for row in rows]), targets[rows]
                    )
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    network.to(precision).eval()

    @torch.no_grad()
    def predict(texts: list[str]) -> list[str]:
        order, predicted = sorted(range(len(texts)), key=lambda row: len(texts[row])), {}
        for start in range(0, len(order), 64):
            rows = order[start : start + 64]
            predicted |= zip(
                rows, compute_logits([texts[row] for row in rows]).argmax(1).tolist(), strict=True
            )
        return [classes[predicted[row]] for row in range(len(texts))]

    return predict
