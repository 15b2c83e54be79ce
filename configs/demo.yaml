# The tiny model, trained for a few minutes.
extends: tiny
rig: {rate_hz: 2}  # the world model's own rate: more towns for the same number of frames
collect: {episodes: 30}
train:
  jepa: {steps: 200, held_out: 32}
  tokenizer: {steps: 900, held_out: 32}
  world: {steps: 450}
  decoder: {steps: 400, held_out: 8}
