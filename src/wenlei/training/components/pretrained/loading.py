"""A Hugging Face encoder and its tokenizer, as one module from token ids to features."""

from bisect import bisect_right
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wenlei.files import hub
from wenlei.text.subwords import SubwordTokenizer
from wenlei.training.components.pretrained.model_files import locate_config, locate_model
from wenlei.training.components.pretrained.pooling import pool_states, read_pooling_modes
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences

# A domain-neutral cloze prompt, "below is a piece of [MASK][MASK] text". The masks stand for a class name.
PROMPT = ("下面是一段", "类文字：")
MASK_COUNT = 2
# An ONNX graph is a protobuf message, whose limit is 2 GiB. The margin is for the nodes and a masked-LM head.
MAX_EXPORTED_BYTES = 2**31 - 2**24
_PROBE_TEXT = "今天的新闻很多"
_LOCAL_OPTIONS = {"trust_remote_code": False, "local_files_only": True}
_USAGE_HINT = _(
    "Give a Hugging Face encoder's name, such as google-bert/bert-base-chinese, or a directory that holds one."
)


class Encoder(nn.Module):
    """With a prompt, the features include the states at `mask_positions`, which `output_embeddings` decodes."""

    def __init__(
        self,
        model: Any,
        subwords: SubwordTokenizer,
        mask_positions: list[int],
        output_embeddings: Tensor | None,
        pooling_modes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.model, self.subwords, self.pooling_modes = model, subwords, pooling_modes or ["mean"]
        self.mask_positions, self.output_embeddings = mask_positions, output_embeddings

    def forward(self, ids: Tensor, attention_mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the features, and each token's state."""
        output = self.model(
            input_ids=ids, attention_mask=attention_mask, output_hidden_states=bool(self.mask_positions)
        )
        states = (output.hidden_states[-1] if self.mask_positions else output.last_hidden_state).float()
        features = [pool_states(mode, states, attention_mask) for mode in self.pooling_modes]
        features += [output.logits[:, index].float() for index in self.mask_positions]
        return torch.cat(features, 1), states


def load_encoder(
    name: str, layer_count: int, max_tokens: int, prompted: bool, exported: bool = False
) -> Encoder:
    """Load the first `layer_count` layers (0 for all).

    `prompted` takes effect only with a masked-LM head. `exported` refuses a model that is too large for ONNX.
    """
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError(
            _('An encoder needs transformers. In wenlei\'s directory, run: pip install ".[teacher]"')
        ) from None
    transformers.logging.set_verbosity_error()  # it would list the unused layers
    transformers.logging.disable_progress_bar()
    if not Path(name).is_dir() and not hub.is_repo_id(name):
        raise InputError(join_sentences(_("There is no directory {name}.", name=name), _USAGE_HINT))
    try:
        if exported:  # before the weights are downloaded
            _check_exportable_size(transformers, name, layer_count)
        return _load_directory(transformers, name, layer_count, max_tokens, prompted)
    except InputError:
        raise
    except Exception as error:  # the exception type depends on the files and the architecture
        message = _("Cannot use {name} as an encoder ({cause}).", name=name, cause=summarise_error(error))
        raise InputError(join_sentences(message, _USAGE_HINT)) from None


def _check_exportable_size(transformers: Any, name: str, layer_count: int) -> None:
    config = transformers.AutoConfig.from_pretrained(locate_config(name), **_LOCAL_OPTIONS)

    def count_bytes(count: int) -> int:
        truncated = deepcopy(config)
        if count < config.num_hidden_layers:
            truncated.num_hidden_layers = count
        with torch.device("meta"):  # allocates nothing
            return 4 * transformers.AutoModel.from_config(truncated, trust_remote_code=False).num_parameters()

    layer_count = min(layer_count or config.num_hidden_layers, config.num_hidden_layers)
    if (size := count_bytes(layer_count)) <= MAX_EXPORTED_BYTES:
        return
    message = _(
        "{name} has {size:.1f} GiB of weights, but a model can keep at most 2 GiB.",
        name=name,
        size=size / 2**30,
    )
    if max_layers := bisect_right(range(1, layer_count), MAX_EXPORTED_BYTES, key=count_bytes):
        hint = _(
            "Set encoder_layers to {count} or less, or use it with {option}.",
            count=max_layers,
            option=Option("teacher"),
        )
    else:
        hint = _("No value of encoder_layers makes it fit. Use it with {option}.", option=Option("teacher"))
    raise InputError(join_sentences(message, hint))


def _load_directory(
    transformers: Any, name: str, layer_count: int, max_tokens: int, prompted: bool
) -> Encoder:
    directory = locate_model(name)
    source = {"pretrained_model_name_or_path": directory, **_LOCAL_OPTIONS}
    config = transformers.AutoConfig.from_pretrained(**source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
    probe = tokenizer(_PROBE_TEXT, return_special_tokens_mask=True)
    text_positions = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
    if all(probe["input_ids"][index] == tokenizer.unk_token_id for index in text_positions):
        raise InputError(
            _(
                "{name} has no tokenizer that reads Chinese. Copy the model's tokenizer files into its directory.",
                name=name,
            )
        )
    if 0 < layer_count < config.num_hidden_layers:
        config.num_hidden_layers, prompted = layer_count, False
    model_options = source | {"config": config, "dtype": torch.float32, "attn_implementation": "eager"}
    prefix, suffix = probe["input_ids"][: text_positions[0]], probe["input_ids"][text_positions[-1] + 1 :]
    model, mask_positions, output_embeddings, pooling_modes = None, [], None, read_pooling_modes(directory)
    has_masks = (
        tokenizer.mask_token_id is not None and type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    )
    # A sentence encoder was trained without the prompt, and without any head that its checkpoint still holds.
    if prompted and has_masks and not pooling_modes:
        model, output_embeddings = _load_language_model(transformers, model_options)
    if model is None:
        model = _load_base_model(transformers, name, model_options)
    else:
        before, after = (tokenizer(piece, add_special_tokens=False)["input_ids"] for piece in PROMPT)
        mask_positions = [len(prefix) + len(before) + index for index in range(MASK_COUNT)]
        prefix = [*prefix, *before, *[tokenizer.mask_token_id] * MASK_COUNT, *after]
    # Some encoders reserve their first two positions, and some have no limit.
    positions = getattr(config, "max_position_embeddings", 0)
    available = positions - 2 - len(prefix) - len(suffix) if positions > 0 else max_tokens
    serialised = tokenizer.backend_tokenizer.to_str().encode()
    subwords = SubwordTokenizer(
        serialised, prefix, suffix, tokenizer.unk_token_id, max(min(max_tokens, available), 1)
    )
    encoder = Encoder(model, subwords, mask_positions, output_embeddings, pooling_modes).eval()
    with torch.no_grad():
        encoder(torch.tensor([subwords.encode(_PROBE_TEXT).ids]))
    return encoder


def _load_base_model(transformers: Any, name: str, model_options: dict[str, Any]) -> Any:
    model, loading_info = transformers.AutoModel.from_pretrained(**model_options, output_loading_info=True)
    # The pooler's output is not used, and masked-LM checkpoints have none.
    if missing := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key.split(".")):
        message = _(
            "The checkpoint of {name} is missing {count:,} of the encoder's weights, such as {key}, so they would "
            "be random. Check model_type in config.json, and that the keys have no extra prefix such as 'module.'.",
            name=name,
            count=len(missing),
            key=missing[0],
        )
        raise InputError(message)
    return model


def summarise_error(error: Exception) -> str:
    return str(error).strip().split("\n")[0][:200]


def _load_language_model(transformers: Any, model_options: dict[str, Any]) -> tuple[Any, Tensor | None]:
    """Return the model without its vocabulary projection, and that projection; Nones if it has no head."""
    model, loading_info = transformers.AutoModelForMaskedLM.from_pretrained(
        **model_options, output_loading_info=True
    )
    decoder = model.get_output_embeddings()
    # Only the head's biases may be missing: they start at zero, whereas other weights would be random.
    base_prefix = f"{model.base_model_prefix}."
    missing = [
        key for key in loading_info["missing_keys"] if key.startswith(base_prefix) or not key.endswith("bias")
    ]
    if not isinstance(decoder, nn.Linear) or missing:
        return None, None
    path = next(path for path, module in model.named_modules() if module is decoder)
    model.set_submodule(path, nn.Identity())
    return model, decoder.weight.detach()
