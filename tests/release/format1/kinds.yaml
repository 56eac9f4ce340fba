plugins: [kinds.py]
dataset: {name: albums, root: photos, pattern: "*.png"}
preprocess: {size: 16}
backbone: {name: perceptron, width: 32}
method: protonet
stages:
  pretrain: {steps: 50, sampler: {name: bootstrap, images: 32}}
evaluate: {ways: 3, shots: 1, queries: 5, tasks: 100, metrics: [hm, {name: top_k, k: 2}]}
callbacks: [{name: announce, word: finished}]
tracker: {name: journal, file: results.jsonl}
