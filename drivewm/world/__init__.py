"""The token world model: tokenizers, conditioning, transformer, sampling and decoder."""
