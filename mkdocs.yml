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
            docstring_style: null
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start: [index.md, concepts.md]
  - Use: [classifier.md, recipes.md, data.md, sweeps.md, tracking.md, python.md]
  - Understand: [methods.md, evaluation.md, results.md, performance.md]
  - Extend: [plugins.md, extending.md, architecture.md]
  - Look up: [reference.md, api.md, CONTRIBUTING.md]
