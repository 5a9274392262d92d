# The default recipe, which a workstation can run without a GPU. gpu.yaml has the changes for a large one.
version: 1
seed: 1
data:
  shots: 500
  first_shots: null
  validation_shots: 32
  held_out: 0.17
  synthetic: 0.4
  frames: 17
  size: [352, 640]
  masks: {walker: 5.5, object: 1.5, curve: 0.3, rig: 0.7, stationary: 0.6, wires: 0.8, markers: 0.8}
  targets: 4
picture: {steps: 10000, batch: 2, learning_rate: 0.001, validate_every: 1000, patience: 8}
motion: {steps: 8000, batch: 8, learning_rate: 0.001, validate_every: 500, patience: 8}
crop: 192
losses:
  low: 1
  alignment: 0.05
  detail: 0.5
  picture: 1.5
  strength: 1.4
  distribution: 0.25
  adversarial: 0.02
  confidence: 0.2
  flicker: 0.5
  shimmer: 1.5
  washing: 0.5
cuda_graph: true
