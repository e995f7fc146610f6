# MV-ReID as published (Yu et al., Knowledge-Based Systems 283, 2024). It needs a GPU.
# The paper renders SMPL, whose file is yours to bring: add `smpl: PATH` under `views`.
backbone:
  name: resnet50.a1_in1k
  height: 256
  width: 128
  last_stride: 2
  cafm: false
  msfm: false
  deam: false
  parts: false
  neck: false
views:
  encoder: resnet50.a1_in1k
  look: grey
  height: 256
  drawn: 12
  groups: 3
  beta: 1.5
  balanced: false
schedule:
  optimiser: sgd
  momentum: 0.9
  weight_decay: 0.0001
  # The paper gives nothing from here on; these are usual for a ResNet-50 under SGD.
  rate: 0.01
  epochs: 60
  drops: [40]
data:
  batch_people: 8
  batch_crops: 4
