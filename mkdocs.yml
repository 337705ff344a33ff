site_name: kigi
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            extensions: [.ci/manual_signatures.py]
            heading_level: 3
            filters: ["!^_"]
nav:
  - index.md
  - Tutorial:
      - tutorial.md
      - tutorial.ja.md
  - Data:
      - command.md
      - files.md
      - tables.md
      - features.md
  - Models:
      - trees.md
      - c45.md
      - forests.md
      - boosting.md
      - from-lightgbm.md
      - outliers.md
      - anomalies.md
      - isolation.md
      - forecasting.md
      - cluster.md
  - Understanding:
      - trace.md
      - pictures.md
      - segments.md
      - explaining.md
  - Deciding:
      - evaluating.md
      - decisions.ja.md
  - In an app:
      - predicting.md
      - embedding.md
      - converting.md
  - Reference:
      - api.md
      - model-format.md
      - limits.md
      - architecture.md
      - benchmarks.md
