"""Download SmolLM2-135M-Instruct, and write it to the given path in llama.cpp's GGUF format.

The model knows almost no Chinese. It exercises the protocol, and says nothing about accuracy.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download_json(name: str) -> dict:
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text("utf-8"))


def add_hyperparameters(writer: gguf.GGUFWriter, config: dict) -> None:
    for key, add_value in {
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_hidden_layers": writer.add_block_count,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "bos_token_id": writer.add_bos_token_id,
        "eos_token_id": writer.add_eos_token_id,
    }.items():
        add_value(config[key])


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    tokenizer = download_json("tokenizer.json")
    token_ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    token_types = [gguf.TokenType.NORMAL] * len(token_ids)
    for token in tokenizer["added_tokens"]:
        token_types[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(token_ids, key=token_ids.get))
    writer.add_token_types(token_types)
    writer.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])
    writer.add_chat_template(download_json("tokenizer_config.json")["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, config: dict) -> None:
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers stores each head's rotary pairs in two halves, and llama.cpp interleaves them.
            tensor = tensor[np.arange(len(tensor)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()]
        dtype = np.float16 if tensor.ndim == 2 else np.float32
        writer.add_tensor(name_map.get_name(name, try_suffixes=[".weight"]), tensor.astype(dtype))


def main() -> None:
    writer, config = gguf.GGUFWriter(sys.argv[1], "llama"), download_json("config.json")
    add_hyperparameters(writer, config)
    add_tokenizer(writer)
    add_tensors(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
