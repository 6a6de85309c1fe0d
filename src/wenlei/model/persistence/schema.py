"""The stored keys of the current format, which docs/model-file.md describes.

The keywords below are the file format. To rename a Python attribute, keep the keyword and pair the new name with
the codec. To change a keyword, add a format version and a migration.
"""

from wenlei.model.artifact import ModelArtifact
from wenlei.model.classes import LabelSchema
from wenlei.model.decision_rules import DecisionRule
from wenlei.model.drift_reference import DriftReference
from wenlei.model.ensemble import Component, Ensemble
from wenlei.model.legacy_calibration import EvidenceCurve, EvidenceScaling, PoolScaling, TemperatureScaling
from wenlei.model.ood import OodThreshold
from wenlei.model.persistence.codecs import Array, Blob, Codec, ListOf, Nullable, Record, TaggedUnion
from wenlei.model.scorers.encoder import EncoderScorer
from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.scorers.mean_vectors import MeanVectors, NeighbourScorer, QuadraticScorer
from wenlei.model.scorers.network import NetworkScorer
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.model.scorers.sentence_attention import SentenceAttentionScorer
from wenlei.model.stacker import Cascade, Combination, Stacker
from wenlei.results.drift import DriftStatistics
from wenlei.results.operating_points import OperatingPoint
from wenlei.results.training import CurvePoint, LlmLabelSummary, RuleCount, TrainingSummary
from wenlei.text.boilerplate import BoilerplateRule
from wenlei.text.documents import TextPreprocessor
from wenlei.text.subwords import SubwordTokenizer
from wenlei.text.tfidf import Tfidf
from wenlei.text.vocabulary import Vocabulary

JSON, ARRAY, GRAPH = Codec(), Array("npy"), Blob("onnx")


def _list_json_keys(keys: str) -> dict[str, Codec]:
    return dict.fromkeys(keys.split(), JSON)


QUANTISED = Record(QuantisedMatrix, values=ARRAY, scales=ARRAY)
VOCABULARY = Record(Vocabulary, **_list_json_keys("words characters stop_words drop_unknown"))
TFIDF = Record(
    Tfidf, keys=ARRAY, importance=("term_weights", ARRAY), **_list_json_keys("order end_units end_count")
)
MEAN_VECTORS = Record(MeanVectors, vocabulary=VOCABULARY, embeddings=QUANTISED)
SUBWORDS = Record(
    SubwordTokenizer, tokenizer=Blob("json"), **_list_json_keys("prefix suffix unknown max_tokens")
)
SCORER = TaggedUnion(
    LinearScorer=Record(LinearScorer, features=TFIDF, weights=QUANTISED, bias=ARRAY),
    SentenceAttentionScorer=Record(SentenceAttentionScorer, features=TFIDF, weights=QUANTISED, bias=ARRAY),
    NetworkScorer=Record(
        NetworkScorer,
        vocabulary=VOCABULARY,
        embeddings=QUANTISED,
        graph=GRAPH,
        bias=ARRAY,
        **_list_json_keys("pooling window max_tokens"),
    ),
    EncoderScorer=Record(
        EncoderScorer,
        subwords=SUBWORDS,
        graph=GRAPH,
        centre=("feature_mean", ARRAY),
        weights=ARRAY,
        bias=ARRAY,
    ),
    QuadraticScorer=Record(QuadraticScorer, features=MEAN_VECTORS, weights=ARRAY, bias=ARRAY),
    NeighbourScorer=Record(
        NeighbourScorer,
        features=MEAN_VECTORS,
        examples=ARRAY,
        targets=QUANTISED,
        bias=ARRAY,
        **_list_json_keys("neighbours multi_label"),
    ),
)
COMPONENT = Record(Component, name=JSON, scorer=SCORER)
CALIBRATOR = TaggedUnion(
    temperature=Record(TemperatureScaling, temperatures=ARRAY),
    pool=Record(PoolScaling, keys=ARRAY, scale=JSON),
    evidence=Record(EvidenceScaling, curves=ListOf(Record(EvidenceCurve, evidence=ARRAY, scales=ARRAY))),
    ood=Record(OodThreshold, lengths=ARRAY, floors=("thresholds", ARRAY), confidence_factor=JSON),
)
COMBINATION = Record(Combination, knots=ARRAY, weights=ARRAY, biases=ARRAY)
STACKER = Record(
    Stacker,
    classes=Record(
        LabelSchema, **_list_json_keys("names multi_label ids aliases parents rules descriptions scale_kind")
    ),
    combination=COMBINATION,
    cascade=Nullable(
        Record(Cascade, combination=COMBINATION, **_list_json_keys("threshold escalates_unknown_text"))
    ),
    calibrators=ListOf(CALIBRATOR),
    decision_rule=Record(
        DecisionRule,
        priors=ARRAY,
        thresholds=Nullable(ARRAY),
        **_list_json_keys("prior_exponent at_least_one min_forced_probability class_thresholds"),
    ),
)
BOILERPLATE = ListOf(Record(BoilerplateRule, **_list_json_keys("phrases head tail before after spared")))
PREPROCESSOR = Record(
    TextPreprocessor,
    character_pairs=ARRAY,
    private_pattern=("pii_pattern", JSON),
    boilerplate=BOILERPLATE,
    **_list_json_keys("user_words force_user_words tags decodes_entities"),
)
CURVE_POINT = Record(
    CurvePoint,
    **_list_json_keys("step epoch training_loss training_accuracy validation_loss validation_accuracy"),
)
LLM_LABELS = Record(
    LlmLabelSummary,
    **_list_json_keys(
        "label_count agreement human_validation_count human_scores correct_count checked_count"
    ),
)
OPERATING_POINT = Record(
    OperatingPoint,
    **_list_json_keys("label metric target outcome positives threshold"),
    **_list_json_keys("precision recall precision_range recall_range"),
)
SUMMARY = Record(
    TrainingSummary,
    operating_points=ListOf(OPERATING_POINT),
    curve=ListOf(CURVE_POINT),
    rules=ListOf(Record(RuleCount, **_list_json_keys("word label fired contradicted"))),
    llm_labels=Nullable(LLM_LABELS),
    unlabelled=("unlabelled_count", JSON),
    guessing=("pseudo_label_outcome", JSON),
    **_list_json_keys("documents validation validation_documents folds scores network_share epochs"),
    **_list_json_keys("strongest_words boilerplate validation_start"),
)
DRIFT_STATISTICS = Record(
    DriftStatistics,
    unknown_share=("mean_oov_rate", JSON),
    unsure=("low_confidence_share", JSON),
    unfamiliar=("high_oov_share", JSON),
    weak_matches=("ood_share", JSON),
    **_list_json_keys("documents class_shares confidence median_length"),
)
DRIFT_REFERENCE = Record(
    DriftReference,
    accuracy=JSON,
    unsure_below=("low_confidence_threshold", JSON),
    unfamiliar_above=("high_oov_threshold", JSON),
    traits=("statistics", DRIFT_STATISTICS),
)
MODEL = Record(
    ModelArtifact,
    settings=JSON,
    recipe=("auto_config", JSON),
    text=("preprocessor", PREPROCESSOR),
    ensemble=Record(Ensemble, first_stage=ListOf(COMPONENT), second_stage=ListOf(COMPONENT), stacker=STACKER),
    summary=SUMMARY,
    baseline=("drift_reference", Nullable(DRIFT_REFERENCE)),
    **_list_json_keys("text_columns label_column label_separator time_column"),
)
