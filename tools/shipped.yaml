# The data and the schedules of the shipped weights. The models are the tiny preset's.
extends: tiny
rig: {rate_hz: 2}  # the world model's own rate: more towns for the same number of frames
collect: {episodes: 700, longest_s: 40, hazard_spacing: 80, mistake_share: 0.5, weather_changes: 5}
paths: {clips: 11000}
train:
  jepa: {steps: 1500, batch: 4}
  objects: {steps: 8000, batch: 6, learning_rate: 3.5e-3, precision: bf16, held_out: 600}
  tokenizer: {steps: 5000, batch: 8, precision: bf16, held_out: 512}
  world: {steps: 8000, batch: 8, weight_decay: 0.05, precision: bf16, compile: true, held_out: 256}
  paths: {steps: 5000, precision: bf16, held_out: 512}
  decoder: {steps: 3300, batch: 4, precision: bf16, held_out: 64}
  signals: {steps: 5000, batch: 32, precision: bf16, held_out: 4000}
  policy: {steps: 4000, batch: 256, precision: bf16, held_out: 8000}
