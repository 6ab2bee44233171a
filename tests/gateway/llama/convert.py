"""`python convert.py FILE` downloads SmolLM2-135M-Instruct, and writes it as llama.cpp reads it."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

folder = Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
config, tokenizer, chat = (
    json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
file = gguf.GGUFWriter(sys.argv[1], "llama")
file.add_block_count(config["num_hidden_layers"])
file.add_context_length(config["max_position_embeddings"])
file.add_embedding_length(config["hidden_size"])
file.add_feed_forward_length(config["intermediate_size"])
file.add_head_count(heads["q_proj"])
file.add_head_count_kv(heads["k_proj"])
file.add_layer_norm_rms_eps(config["rms_norm_eps"])
file.add_rope_freq_base(config["rope_theta"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {each["content"] for each in tokenizer["added_tokens"]}
file.add_tokenizer_model("gpt2")
file.add_tokenizer_pre("smollm")
file.add_token_list(tokens)
file.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
file.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]])
file.add_bos_token_id(config["bos_token_id"])
file.add_eos_token_id(config["eos_token_id"])
file.add_add_bos_token(False)
file.add_chat_template(chat["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
    # NumPy has no bfloat16, which is the upper half of a float32.
    values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    values = values.reshape(tensor["shape"])
    # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
    if count := heads.get(name.split(".")[-2]):
        values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    file.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values.astype("f2" if values.ndim == 2 else "f4"))
file.write_header_to_file()
file.write_kv_data_to_file()
file.write_tensors_to_file()
file.close()
