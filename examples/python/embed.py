"""Ranks sentences by how near their meaning is to a question's.

    pip install . huggingface_hub 'tokenizers>=1'
    python examples/python/embed.py "How do I get there?" "Take the second left." "It rained."

With `--onnxruntime`, the same code runs on ONNX Runtime.
"""

import argparse
import importlib
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 128  # The tokenizer cuts a sentence off there.


class Embedder:
    def __init__(self, session: Any) -> None:
        """`session` is the class `InferenceSession`, of tuck or of ONNX Runtime."""
        # One plan serves sentences of every length. ONNX Runtime ignores the option.
        dims = {"batch_size": 1, "sequence_length": (1, MOST_TOKENS)}
        self.session = session(hf_hub_download(MODEL, "onnx/model.onnx"), dims=dims)
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()

    def embed(self, sentence: str) -> NDArray[np.float32]:
        """The mean of the tokens' vectors, scaled to a length of 1."""
        ids = np.array([self.tokenizer.encode(sentence, padding=None).ids])
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (tokens,) = self.session.run(["last_hidden_state"], feed)
        mean: NDArray[np.float32] = tokens[0].mean(axis=0)
        mean /= np.linalg.norm(mean)
        return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--onnxruntime", action="store_true")
    arguments = parser.parse_args()

    runtime = importlib.import_module("onnxruntime" if arguments.onnxruntime else "tuck")
    embedder = Embedder(runtime.InferenceSession)

    question = embedder.embed(arguments.question)
    scores = {it: float(question @ embedder.embed(it)) for it in arguments.sentences}
    for sentence, score in sorted(scores.items(), key=lambda item: -item[1]):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
