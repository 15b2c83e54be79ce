# Every stage in seconds. For tests: it learns nothing of use.
rig:
  lidar: {channels: 16, columns: 180}
  cameras: [{name: front, width: 64, height: 32}]
collect: {episodes: 2, route_length: 60, longest_s: 6}
jepa:
  voxels: {lower: [-6.4, -12.8, -1], upper: [32, 12.8, 3], size: [0.4, 0.4, 0.16], max_voxels: 3000}
  channels: [4, 8, 8, 8, 16]
detector: {width: 8}
objects:
  width: 8
  encoder:
    voxels: {lower: [-6.4, -12.8, 0.25], upper: [32, 12.8, 3.85], size: [0.4, 0.4, 0.15], levelled: true}
    channels: [4, 8, 8, 8, 16]
tokenizer:
  image: {height: 32, width: 64, channels: [16, 16], levels: [4, 4, 4], teacher: null}
  bev: {channels: [16, 16], levels: [4, 4, 4]}
world: {width: 32, layers: 2, heads: 2}
decoder: {patch: 4, channels: [32, 32]}
fine_tune: {episodes: 2}
paths: {clips: 16}
mdn-rnn: {length: 4, width: 16, latent: 4, generations: 2, population: 6, dreams: 4, horizon: 3}
dreamer: {length: 4, width: 16, groups: 4, classes: 4, free_nats: 0, horizon: 3}
muzero: {width: 16, unroll: 2, simulations: 10}
video-jepa: {height: 32, width: 64, channels: 32, layers: 1}
jepa-ac: {width: 32, layers: 1}
latent-actions: {codes: 4}
sampling: {decoder_steps: 2}
train:
  jepa: {steps: 6, batch: 2, held_out: 2}
  detector: {steps: 6, batch: 2, held_out: 4}
  objects: {steps: 6, batch: 2, held_out: 4}
  tokenizer: {steps: 6, batch: 2, held_out: 2}
  world: {steps: 6, batch: 2, held_out: 2}
  paths: {steps: 4, batch: 2, held_out: 2}
  casting: {steps: 4, batch: 4, held_out: 4}
  signals: {steps: 4, batch: 4, held_out: 4}
  policy: {steps: 4, batch: 4, held_out: 4}
  decoder: {steps: 4, batch: 1, held_out: 1}
  mdn-rnn: {steps: 6, batch: 4, held_out: 8}
  dreamer: {steps: 6, batch: 4, held_out: 8}
  muzero: {steps: 6, batch: 4, held_out: 8}
  video-jepa: {steps: 6, batch: 4, held_out: 8}
  jepa-ac: {steps: 6, batch: 4, held_out: 8}
  latent-actions: {steps: 6, batch: 4, held_out: 8}
