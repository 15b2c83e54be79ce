# For one GPU: the Leaderboard's full LiDAR, the standard VoxelBackBone8x and a larger transformer.
rig:
  lidar: {channels: 64, columns: 936, lowest: -0.5236}
  cameras: [{name: front, width: 256, height: 128}]
collect: {episodes: 2000, weather_changes: 3}
jepa:
  voxels: {lower: [-25.6, -25.6, -1], upper: [51.2, 25.6, 3], size: [0.1, 0.1, 0.1], max_voxels: 60000}
  channels: [16, 32, 64, 64, 128]
detector: {width: 128, layers: 5}
tokenizer:
  image:
    {height: 128, width: 256, patch: 2, channels: [128, 192, 256], levels: [8, 8, 8, 5], frames_per_sample: 1,
     teacher_share: 1, perceptual_weight: 0.1, dino_weight: 0.1}
  bev: {channels: [128, 192, 256], levels: [8, 8, 8, 5]}
world: {window: 4, width: 768, layers: 12, heads: 12, text_tokens: 8, tracks: 48}
decoder: {frames: 7, overlap: 2, token_dropout: 0.15, channels: [128, 256, 384, 384]}
paths: {clips: 20000}
sampling: {decoder_steps: 50, decoder_noise: 1}
train:
  jepa: {steps: 50000, batch: 16, learning_rate: 3.0e-4}
  detector: {steps: 50000, batch: 16}
  tokenizer: {steps: 100000, batch: 32, learning_rate: 3.0e-4, precision: bf16, held_out: 512}
  world: {steps: 100000, batch: 16, learning_rate: 3.0e-4, weight_decay: 0.1, precision: bf16, held_out: 512}
  paths: {steps: 50000, batch: 64, learning_rate: 3.0e-4}
  decoder: {steps: 100000, batch: 8, learning_rate: 1.0e-4, precision: bf16, held_out: 64}
