site_name: lineal
site_description: Fast, exact linear regression from one pass over the rows

theme:
  name: readthedocs

nav:
  - index.md
  - Guide:
      - guide/least-squares.md
      - guide/penalties.md
      - guide/cross-validation.md
      - guide/inference.md
      - guide/diagnostics.md
      - guide/formulas.md
      - guide/groups.md
      - guide/curves.md
      - guide/bayes.md
      - guide/bias-variance.md
      - guide/densities.md
      - guide/plots.md
      - guide/streams.md
      - guide/files.md
      - guide/saving.md
      - guide/command-line.md
      - guide/cpp.md
  - Reference:
      - reference/least-squares.md
      - reference/penalties.md
      - reference/inference.md
      - reference/formulas.md
      - reference/groups.md
      - reference/basis.md
      - reference/bayes.md
      - reference/density.md
      - reference/plot.md
      - reference/files.md
      - reference/model-format.md
  - About:
      - accuracy.md
      - performance.md
      - migrating.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.snippets:
      check_paths: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            heading_level: 2
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
