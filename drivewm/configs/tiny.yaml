# For two CPU cores. Every other config starts from this one; model sizes are the defaults in each config.py.
rig:
  lidar: {}
  cameras: [{name: front}]
train:
  jepa: {steps: 300, batch: 2, learning_rate: 3.0e-3, warm_up: 0.4, clip: 10}
  detector: {steps: 2000, batch: 4, learning_rate: 3.0e-3, warm_up: 0.4, clip: 10, held_out: 1000}
  objects: {steps: 1500, batch: 4, learning_rate: 3.0e-3, optimiser: muon, weight_decay: 0.05, clip: 10, held_out: 256}
  tokenizer: {steps: 600, batch: 4, learning_rate: 2.5e-3, optimiser: muon, clip: 10}
  world: {steps: 600, batch: 4, learning_rate: 2.5e-3, optimiser: muon}
  paths: {steps: 1000, batch: 16, learning_rate: 1.5e-3, optimiser: muon, weight_decay: 0.1, held_out: 256}
  casting: {steps: 700, batch: 32, learning_rate: 2.0e-3, weight_decay: 0.5, held_out: 1000}
  signals: {steps: 500, batch: 32, learning_rate: 3.0e-3, optimiser: muon, weight_decay: 0.1, held_out: 512, failure_weight: 3}
  policy: {steps: 600, batch: 128, learning_rate: 2.0e-3, optimiser: muon, weight_decay: 0.2, held_out: 2000, failure_weight: 3}
  decoder: {steps: 300, batch: 2, learning_rate: 2.0e-3, optimiser: muon, held_out: 16}
  mdn-rnn: {steps: 4000, batch: 64, learning_rate: 2.0e-3, optimiser: muon, weight_decay: 0.1, held_out: 1000}
  dreamer: {steps: 4000, batch: 32, learning_rate: 1.5e-3, optimiser: muon, weight_decay: 0.1, clip: 100, held_out: 1000}
  muzero: {steps: 4000, batch: 64, learning_rate: 1.5e-3, optimiser: muon, weight_decay: 0.1, clip: 5, held_out: 1000}
  video-jepa: {steps: 2000, batch: 32, learning_rate: 1.5e-3, optimiser: muon, weight_decay: 0.05, held_out: 1000}
  jepa-ac: {steps: 2000, batch: 16, learning_rate: 2.0e-3, optimiser: muon, held_out: 256}
  latent-actions: {steps: 1000, batch: 32, learning_rate: 5.0e-3, held_out: 2000}
