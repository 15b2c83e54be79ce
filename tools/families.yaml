# The data and the schedules of tools/families.py. The models are the tiny preset's.
extends: tiny
rig: {rate_hz: 2}
# An agent that learns from reward has to see what goes wrong.
collect: {episodes: 700, longest_s: 40, hazard_spacing: 60, mistake_share: 0.8}
tokenizer: {image: {teacher: null}}  # for the token model that latent actions condition
mdn-rnn: {generations: 400}
train:
  mdn-rnn: {steps: 10000, held_out: 4000}
  dreamer: {steps: 5000, held_out: 4000}
  muzero: {steps: 6000, held_out: 4000}
  video-jepa: {steps: 3500}
  jepa-ac: {steps: 3500, held_out: 512}
  latent-actions: {steps: 1000, held_out: 4000}
  tokenizer: {steps: 1000}
  world: {steps: 1200, held_out: 256}
