"""Usage: llama_model.py FILE. Writes a small llama with random weights, for llama-bench."""
import sys

import gguf
import numpy

WIDTH, HIDDEN, HEADS, LAYERS, VOCABULARY = 1024, 2816, 8, 4, 2048

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_block_count(LAYERS)
writer.add_feed_forward_length(HIDDEN)
writer.add_head_count(HEADS)
writer.add_head_count_kv(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_rope_dimension_count(WIDTH // HEADS)
writer.add_vocab_size(VOCABULARY)
writer.add_tokenizer_model("none")

shapes = {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,), "output": (VOCABULARY, WIDTH)}
layer = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,), "ffn_down": (WIDTH, HIDDEN)}
layer |= {name: (WIDTH, WIDTH) for name in ("attn_q", "attn_k", "attn_v", "attn_output")}
layer |= {name: (HIDDEN, WIDTH) for name in ("ffn_gate", "ffn_up")}
shapes |= {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}

random = numpy.random.default_rng(0)
for name, shape in shapes.items():
    weights = 0.05 * random.standard_normal(shape)
    writer.add_tensor(name + ".weight", weights.astype(numpy.float16 if len(shape) > 1 else numpy.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
