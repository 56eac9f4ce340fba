site_name: fsl
site_description: Few-shot and generalized few-shot image classification
strict: true
exclude_docs: |
  *.py
  __pycache__/
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
hooks: [docs/mkdocs_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub's

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_options: {warnings: false, warn_unknown_params: false}
            extensions: [docs/griffe_examples.py]
            filters: ["!^_"]
            inherited_members: [architecture, method, runtime, seen_classes, novel_classes, trained_shots, calibration, shots, removed, favour, gallery, classes, added_classes]
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start: [index.md, concepts.md, CHANGELOG.md]
  - Your photos: [photos/labelling.md, photos/classifier.md, photos/names.md, photos/data.md, photos/export.md]
  - Research:
      - research/recipes.md
      - research/data.md
      - research/imagenet.md
      - research/adapters.md
      - research/sweeps.md
      - Tuning: research/tuning.md
      - Clusters: research/clusters.md
      - research/tracking.md
      - research/python.md
      - research/devices.md
  - Plugins: [plugins/writing.md, plugins/extending.md]
  - Reference:
      - reference/options.md
      - reference/classifier.md
      - reference/methods.md
      - reference/evaluation.md
      - reference/backbones.md
      - reference/images.md
      - reference/cache.md
      - reference/formats.md
      - reference/api.md
  - Results:
      - Overview: results/README.md
      - Other people's weights: results/reproduce.md
      - Omniglot: results/omniglot.md
      - miniImageNet: results/mini-imagenet.md
      - tieredImageNet: results/tiered-imagenet.md
      - CIFAR-FS: results/cifar-fs.md
      - CIFAR-100 in sessions: results/sessions.md
      - Photos: results/photos.md
      - Class names: results/names.md
      - Adapters: results/adapters.md
      - Comparisons: results/comparisons.md
      - Labelling and shipping: results/labelling.md
      - Speed: results/speed.md
      - Reading data: results/data.md
  - Contribute: [CONTRIBUTING.md, architecture.md]
