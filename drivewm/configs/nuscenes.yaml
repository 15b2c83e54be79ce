# OpenPCDet's nuScenes input and residual backbone, with the Waymo recipe. The paper has no nuScenes experiment.
extends: waymo
jepa:
  voxels:
    axes: lidar
    full_intensity: 255
    sweeps: 10
    lower: [-51.2, -51.2, -5]
    upper: [51.2, 51.2, 3]
    size: [0.1, 0.1, 0.2]
    max_points: 10
    max_voxels: 60000
    max_voxels_in_use: 60000
  residual: true
  channels: [16, 32, 64, 128, 128]
detector:
  classes: [car, truck, bus, trailer, construction_vehicle, pedestrian, motorcycle, bicycle, traffic_cone, barrier]
train:
  jepa: {steps: 52740}
  detector: {steps: 35160}
