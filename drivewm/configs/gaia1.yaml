# GAIA-1's published settings (arXiv 2309.17080), for a cluster. The paper gives totals, not depths or widths of levels.
rig:
  lidar: null
  cameras: [{name: front, width: 512, height: 288}]
tokenizer:
  lidar: false
  image:
    {height: 288, width: 512, patch: 2, channels: [256, 512, 1024, 2048], levels: [8, 8, 8, 4, 4], frames_per_sample: 1,
     teacher: facebook/dinov2-base, teacher_share: 1, perceptual_weight: 0.1, dino_weight: 0.1, adversarial_weight: 1,
     adversarial_from: 0}
world:
  {step_s: 0.16, history: 1, window: 26, width: 4096, layers: 24, heads: 32, text_model: google-t5/t5-large,
   text_tokens: 32, conditioning: {neither: 0.2, text: 0.35, action: 0.35, both: 0.1}, one_pass_share: 0.1}
decoder: {frames: 7, overlap: 2, patch: 1, channels: [640, 1280, 2560, 3584, 4352], token_dropout: 0.15, backward_share: 0.5}
sampling: {temperature: 1, decoder_steps: 50, decoder_noise: 1, backward: true, upsample: 4}
train:
  tokenizer: {steps: 200000, batch: 160, learning_rate: 1.0e-4, optimiser: adamw, warm_up: 0.025,
    precision: bf16, shard: true, recompute: true, save_every_s: 1800}
  world: {steps: 100000, batch: 128, learning_rate: 1.0e-4, optimiser: adamw, warm_up: 0.025, weight_decay: 0.1,
    precision: bf16, shard: true, recompute: true, save_every_s: 1800}
  decoder: {steps: 300000, batch: 64, learning_rate: 5.0e-5, optimiser: adamw, warm_up: 0.01,
    precision: bf16, shard: true, recompute: true, save_every_s: 1800}
