"""Writes down the English speech in a WAV file of 16 kHz, 16 bits and one channel.

    pip install . huggingface_hub 'tokenizers>=1'
    python examples/python/transcribe.py speech.wav

Whisper's decoder keeps the keys and values of the tokens so far. Here they are state that grows in
the arena, so one plan serves every token.
"""

import argparse
import sys
import wave
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/whisper-tiny"
RATE = 16000
WINDOW = 30 * RATE  # The model hears 30 seconds at a time.
FRAME = 400
HOP = 160
BANDS = 80
MOST_TOKENS = 448
# Start a transcript, in English, of what is said, with no times.
PROMPT = [50258, 50259, 50359, 50363]
END_OF_TEXT = 50257
# Each layer's keys and values of the audio.
AUDIO_CACHE = [f"{layer}.encoder.{part}" for layer in range(4) for part in ("key", "value")]


def read_speech(path: str) -> NDArray[np.float32]:
    with wave.open(path) as file:
        if (file.getframerate(), file.getsampwidth(), file.getnchannels()) != (RATE, 2, 1):
            sys.exit(f"convert it first: sox {path} -r {RATE} -b 16 -c 1 speech.wav")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return np.asarray(samples / 2**15, np.float32)


def mel_filters() -> NDArray[np.float64]:
    """Triangles of equal area, on a scale that is linear to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)[:, None]
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    height = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    filters: NDArray[np.float64] = np.maximum(height, 0) * 2 / (high - low)
    return filters


def log_mel(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The spectrogram of one window, as `[1, bands, frames]`."""
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:WINDOW:HOP]
    taper = np.hanning(FRAME + 1)[:-1].astype(np.float32)
    power = np.abs(np.fft.rfft(frames * taper)) ** 2
    level = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    scaled = (np.maximum(level, level.max() - 8) + 4) / 4
    return np.asarray(scaled[None], np.float32)


class Whisper:
    def __init__(self, session: Any) -> None:
        """`session` is `tuck.InferenceSession`, or something that stands in for it."""
        encoder = hf_hub_download(MODEL, "onnx/encoder_model.onnx")
        self.encoder = session(encoder, outputs=["last_hidden_state"])
        # The merged decoder has two branches. One makes the audio's cache, and the other reads it.
        merged = hf_hub_download(MODEL, "onnx/decoder_model_merged.onnx")
        self.listener = session(
            merged,
            fix={"use_cache_branch": False},
            outputs=[f"present.{name}" for name in AUDIO_CACHE],
        )
        self.decoder = session(
            merged,
            fix={"use_cache_branch": True},
            outputs=["logits"],
            dims={
                "batch_size": 1,
                "decoder_sequence_length": 1,
                "past_decoder_sequence_length": (0, MOST_TOKENS - 1),
                "encoder_sequence_length_out": WINDOW // HOP // 2,
            },
            state={
                "past_key_values.*.decoder.key": "present.*.decoder.key",
                "past_key_values.*.decoder.value": "present.*.decoder.value",
                # A state that is its own next value stays in the arena until it is set again.
                "past_key_values.*.encoder.key": "past_key_values.*.encoder.key",
                "past_key_values.*.encoder.value": "past_key_values.*.encoder.value",
            },
        )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()

    def transcribe(self, samples: NDArray[np.float32]) -> str:
        """The text of up to 30 seconds of speech."""
        (heard,) = self.encoder.run(None, {"input_features": log_mel(samples)})
        first = {"encoder_hidden_states": heard, "input_ids": np.array([PROMPT[:1]])}
        cache = self.listener.run(None, first)
        self.decoder.reset()
        for name, value in zip(AUDIO_CACHE, cache, strict=True):
            self.decoder.set_state({f"past_key_values.{name}": value})

        tokens = list(PROMPT)
        for position in range(MOST_TOKENS - 1):
            (logits,) = self.decoder.run(None, {"input_ids": np.array([[tokens[position]]])})
            if position + 1 < len(PROMPT):
                continue
            # The tokens after the end of text are for languages and times.
            token = int(logits[0, 0, : END_OF_TEXT + 1].argmax())
            if token == END_OF_TEXT:
                break
            tokens.append(token)
        text: str = self.tokenizer.decode(tokens[len(PROMPT) :])
        return text.strip()


def main() -> None:
    import tuck

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wav")
    samples = read_speech(parser.parse_args().wav)
    whisper = Whisper(tuck.InferenceSession)
    for start in range(0, len(samples), WINDOW):
        print(whisper.transcribe(samples[start : start + WINDOW]))


if __name__ == "__main__":
    main()
