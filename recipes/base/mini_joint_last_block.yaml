# GCR's protocols, sized for a CPU: Conv-4's last block trains on episodes that have the novel shots.
extends: mini_conv4_pretrained.yaml
stages:
  # ProtoNet's episodes of base classes. GCR's loss alone leaves one-shot distances unreliable.
  protonet: {steps: 0, objective: meta, method: protonet, last_blocks: 1, optimizer: adamw, lr: 1e-3, sampler: {ways: 20, shots: 1, queries: 5}}
  hallucinator: {steps: 0}
  meta:
    novel: true
    steps: 1500
    last_blocks: 1
    optimizer: adamw
    lr: 1e-3
    sampler: {ways: 20, shots: 5, queries: 5}
evaluate: {shots: 5, queries: 5, tasks: 600, metrics: u_to_u, evaluations: [episodic, all_classes], draws: 3}
