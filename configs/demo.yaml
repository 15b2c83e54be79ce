# The tiny model, trained for a few minutes.
extends: tiny
collect: {episodes: 24}
train:
  jepa: {steps: 150, held_out: 32}
  tokenizer: {steps: 500, held_out: 32}
  world: {steps: 450}
  decoder: {steps: 200, held_out: 8}
