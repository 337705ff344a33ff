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
  - Guides:
      - guides/start.md
      - guides/understand.md
      - guides/decisions.md
      - guides/anomalies.md
      - guides/forecast.md
      - guides/embed.md
      - tutorial.md
  - ガイド:
      - guides/start.ja.md
      - guides/understand.ja.md
      - guides/decisions.ja.md
      - guides/anomalies.ja.md
      - guides/forecast.ja.md
      - guides/embed.ja.md
      - tutorial.ja.md
  - Data:
      - command.md
      - files.md
      - tables.md
      - features.md
      - outliers.md
  - Models:
      - trees.md
      - several-targets.md
      - anomalies.md
      - forecasting.md
  - Boosting:
      - boosting.md
      - losses.md
      - ranking.md
      - quantiles.md
      - training.md
      - additive.md
      - from-lightgbm.md
      - cluster.md
  - Understanding:
      - trace.md
      - pictures.md
      - segments.md
      - explaining.md
      - evaluating.md
  - In an app:
      - predicting.md
      - embedding.md
      - converting.md
      - first-run.md
  - The project:
      - api.md
      - model-format.md
      - limits.md
      - benchmarks.md
      - architecture.md
